"""Chat and embedding models, and what it takes to work with any server."""
