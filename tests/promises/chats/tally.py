"""A long run's record, a line for each chat. `python -m tests.promises.chats.tally FILE...` adds up such records."""

import json
import os
import sys
from collections import Counter
from pathlib import Path


def processor_seconds():
    """Of this process, and of those that it has started and seen end, such as the graph database."""
    return sum(os.times()[:4])


def record(seed, **outcome):
    if path := os.environ.get("PROMISES_RECORD"):
        with Path(path).open("a") as file:
            print(json.dumps({"seed": seed, **outcome}), file=file)


def summary(lines):
    """A seed counts once, as it went the last time, and not at all if it failed."""
    chats = {(chat["seed"], chat.get("kind", "personal")): chat for chat in map(json.loads, lines)}
    passed = [chat for chat in chats.values() if "failure" not in chat]
    steps, checks = (sum((Counter(chat[part]) for chat in passed), Counter()) for part in ("steps", "checks"))
    yield f"{len(passed):,} chats, {steps.total():,} steps, {sum(c['seconds'] for c in passed):,.0f} processor seconds"
    for counts in (checks, steps):
        yield ", ".join(f"{count:,} {what}" for what, count in counts.most_common())
    yield from (f"Seed {seed} ({kind}) failed: {c['failure']}" for (seed, kind), c in chats.items() if "failure" in c)


if __name__ == "__main__":
    print(*summary(line for name in sys.argv[1:] for line in Path(name).read_text().splitlines()), sep="\n")
