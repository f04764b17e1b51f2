"""A memory as its person sees it listed, with the ids that they type."""
