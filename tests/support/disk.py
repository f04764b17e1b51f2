"""Searching the bytes of a data folder, and the rows of its journal if that is in PostgreSQL."""

import os
import subprocess

from tests.support import journals


def files_holding(folder, *words):
    """In another process: closing a database's file in this one would drop SQLite's locks on it."""
    patterns = [part for word in words for part in ("-e", word)]
    grep = ["grep", "-rliaF", "-D", "skip", *patterns, str(folder)]
    # Many times faster, where no other alphabet's cases have to be known.
    plain = {"LC_ALL": "C"} if "".join(words).isascii() else {}
    found = subprocess.run(grep, capture_output=True, text=True, env=os.environ | plain)
    names = [line.removeprefix(f"{folder}/") for line in found.stdout.splitlines()]
    url = journals.url_for(folder)
    return sorted([*names, *(["journal.db"] if url and journals.holds(url, words) else [])])
