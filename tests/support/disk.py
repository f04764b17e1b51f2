"""Searching the bytes of a data folder, and the rows of its journal if that is in PostgreSQL."""

import subprocess

from tests.support import journals


def files_holding(folder, *words):
    """In another process: closing a database's file in this one would drop SQLite's locks on it."""
    patterns = [part for word in words for part in ("-e", word)]
    found = subprocess.run(["grep", "-rliaF", "-D", "skip", *patterns, str(folder)], capture_output=True, text=True)
    names = [line.removeprefix(f"{folder}/") for line in found.stdout.splitlines()]
    url = journals.url_for(folder)
    return sorted([*names, *(["journal.db"] if url and journals.holds(url, words) else [])])
