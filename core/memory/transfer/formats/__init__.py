"""Telling what kind of file it is, and reading each kind as entries. Nothing here touches the journal."""
