"""Searching the bytes of a data folder."""

import subprocess


def files_holding(folder, *words):
    """In another process: closing a database's file in this one would drop SQLite's locks on it."""
    patterns = [part for word in words for part in ("-e", word)]
    found = subprocess.run(["grep", "-rliaF", "-D", "skip", *patterns, str(folder)], capture_output=True, text=True)
    return sorted(line.removeprefix(f"{folder}/") for line in found.stdout.splitlines())
