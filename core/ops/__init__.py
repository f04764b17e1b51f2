"""What an operator sets and watches: limits, allow-lists, retention, metrics and checks."""
