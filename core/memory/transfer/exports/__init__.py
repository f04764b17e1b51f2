"""A person's whole memory as a file, and back. docs/export.md describes the format."""
