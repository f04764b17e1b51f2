"""Files that would take gigabytes or minutes to read. Run with a name, it reads that one under caps, and reports."""

import json
import re
import resource
import sys
import time
from pathlib import Path

from core import InputError
from core.memory import transfer
from tests.imports.files import conversation, node, zipped

MB = 2**20
MAX_BYTES, MAX_SECONDS = 1024 * MB, 60


def packed(text):
    """As anybody can send it in the chat: a few kilobytes that unpack to nearly the limit."""
    return zipped({"conversations.json": text})


def under_headings():
    return "".join(f"{'#' * level} {'h' * 190}\n" for level in range(1, 7)) + "a\n\n" * 190_000


def long_id():
    nodes = {f"n{at}": node(f"n{at - 1}" if at else "root", "user", "hi") for at in range(20_000)}
    return packed(json.dumps([conversation("n19999", id="x" * 9 * MB, **nodes)]))


FILES = {
    "a long key on every part": (lambda: json.dumps({"k" * 900_000: "a " * 400_000}), "50 MB of text"),
    "a long heading on every passage": (under_headings, "50 MB of text"),
    "one value of empty objects": (lambda: packed('{"a": [' + "{}," * 16 * MB + "{}]}"), "3,000,000 values"),
    "a list of empty objects": (lambda: packed("[" + "{}," * 16 * MB + "{}]"), "200,000 rows"),
    "empty lists without end": (lambda: packed("[]" * 24 * MB), "200,000 lists"),
    "nesting without end": (lambda: packed("[" * 49 * MB), "64 levels"),
    "a long text deep inside": (
        lambda: packed('{"a":' * 60 + f'"{"a " * 24 * MB}"' + "}" * 60),
        "1,000,000 characters",
    ),
    "one endless message": (
        lambda: json.dumps([{"time": 1e9, "speaker": "a", "text": "a" * 9 * MB}]),
        "1,000,000 char",
    ),
    "a zip that unpacks to too much": (lambda: packed(" " * 51 * MB), "50 MB"),
    "a wide table": (
        lambda: "time,speaker,text" + "," * 3000 + "x\n" + "2026-03-01,a,b\n" * 190_000,
        "10,000,000 cells",
    ),
    "one endless row": (lambda: "time,speaker,text\n" + "," * 10 * MB, "1,000,000 characters"),
    "endless blank lines": (lambda: "\n" * 10 * MB + "a", "2,000,000 lines"),
    "endless paragraphs": (lambda: "a\n\n" * 900_000, "200,000 passages"),
    "a file too large": (lambda: b"a" * (200 * MB + 1), "200 MB"),
    "a long id on every message": (long_id, "read"),
    "a pile of accents": (lambda: "a" + "\u0301\u0316" * MB, "read"),
    "endless backticks": (lambda: "a\n" + "`" * 9 * MB + "a`", "read"),
    "endless digits": (lambda: "1 2 3 4 " * MB, "read"),
}
"""Each with words of its refusal, or "read"."""

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS,) * 2)
    file = FILES[sys.argv[1]][0]()
    file = file.encode() if isinstance(file, str) else file
    began = time.process_time()
    try:
        transfer.parse_file(file, transfer.ParseOptions(max_unpacked_bytes=transfer.limits.MAX_CHAT_UNPACKED_BYTES))
        outcome = "read"
    except InputError as refusal:
        outcome = str(refusal)
    # Not `ru_maxrss`, which starts at that of the parent.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
    print(json.dumps([outcome, round(1000 * (time.process_time() - began)), peak]))
