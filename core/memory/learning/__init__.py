"""Turning each exchange into facts, in the background."""
