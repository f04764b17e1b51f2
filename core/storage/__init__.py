"""Storage: the journal (all SQL), the graph (all Graphiti) and the job queue."""
