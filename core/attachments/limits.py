"""How much of a message's files is read. docs/attachments.md states the same."""

MOST_FILES = 5
MOST_BYTES = 20_000_000
MOST_CHARS = 200_000
MOST_PAGES = 300
MOST_PIXELS = 60_000_000
FETCH_SECONDS = 30
CONVERT_SECONDS = 20
CONVERT_MEMORY_BYTES = 1_500_000_000
