"""Learning what people say, and recalling it."""
