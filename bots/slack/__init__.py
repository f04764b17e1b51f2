"""The Slack adapter. Only `settings` and `manifest` can be imported without loading Slack's SDK."""
