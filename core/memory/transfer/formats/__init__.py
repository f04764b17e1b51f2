"""One reader for each file format, and what they share. None of them uses the journal."""
