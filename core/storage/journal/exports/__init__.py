"""The rows of an export: their shape, and the queries that take them out of the journal and put them in."""
