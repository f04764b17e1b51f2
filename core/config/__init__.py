"""Settings, the `.env` file, and the metrics that every layer above may count."""
