"""Settings, the `.env` file, and the metrics that the layers above record."""
