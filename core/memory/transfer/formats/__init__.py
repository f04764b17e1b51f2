"""One parser for each file format, and `rows`, which reads JSON and CSV for them. None of them uses the journal."""
