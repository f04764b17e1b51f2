"""Fills an SQLite journal with one real conversation, followed by up to millions of made-up messages with vectors."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import batched
from pathlib import Path

import numpy as np

from benchmarks.locomo_data import Conversation
from core import Account
from core.llm.embedding import Vectors

FIRST_ID = 1000
"""The id of the first account and of its audience. The others follow."""
_START = datetime(2024, 6, 1, tzinfo=UTC)
_DURATION = timedelta(days=500)
_TURNS_PER_CONVERSATION = 25
_SPEAKERS = ["Ada", "Bruno", "Chidi", "Dagny", "Emeka", "Farid", "Greta", "Hiro"]


@dataclass(frozen=True)
class Shape:
    accounts: int
    messages: int
    """In all. The accounts take turns, a conversation at a time, and the first has the real conversation."""
    are_rooms: bool = False

    def __str__(self) -> str:
        whose = ("room", "rooms") if self.are_rooms else ("person", "people")
        return f"{self.accounts:,} {whose[self.accounts > 1]}, {self.messages:,} messages"


@dataclass(frozen=True)
class Material:
    conversation: Conversation
    turn_vectors: list[bytes]
    sentences: list[str]
    sentence_vectors: Vectors


def fill(path: Path, shape: Shape, material: Material, model: str) -> None:
    """Use only the columns that release 4ed7ef7 has too, unless the accounts are rooms."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-300000; BEGIN")
        for number in range(FIRST_ID, FIRST_ID + shape.accounts):
            key = f"room:test:r{number}" if shape.are_rooms else Account.parse(f"p{number}").key
            account = {"id": number, "key": key, "name": "", "zone": "UTC", "locale": "en", "revision": 1}
            account |= dict.fromkeys(["group_id", "generation", "origin", "person"], f"g{number}")
            _insert(db, "accounts", [account | {"zone_chosen": 0, "paused": 0, "introduced": 1}])
            kind = "open" if shape.are_rooms else "dm"
            _insert(db, "audiences", [{"id": number, "room": f"test:r{number}", "space": "test", "kind": kind}])
        fixed = {"zone": "UTC", "link": "", "borrowed": 0, "indexed": 1, "fleeting": 0, "settled": 0}
        owners = ["account_id", "audience_id", *(["author_id"] if shape.are_rooms else [])]
        for part in batched(enumerate(_messages(shape, material), FIRST_ID), 10_000):
            rows = [{"id": n} | row | fixed | dict.fromkeys(owners, FIRST_ID + owner) for n, (owner, row, _) in part]
            _insert(db, "messages", rows)
            _insert(db, "message_vectors", [{"id": n, "model": model, "vector": vector} for n, (*_, vector) in part])
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode=WAL")


def _messages(shape: Shape, material: Material) -> Iterator[tuple[int, dict[str, object], bytes]]:
    """A made-up message is two sentences and a number. Its vector is the mean of theirs, to save hours."""

    def row(source_id: str | None, conversation: str, speaker: str, text: str, time: datetime) -> dict[str, object]:
        is_own = not shape.are_rooms and speaker in (material.conversation.person, *_SPEAKERS[::2])
        said = {"kind": "said" if is_own else "heard", "speaker": "" if is_own else speaker, "text": text}
        said_at = time.replace(tzinfo=None).isoformat(" ", "microseconds")
        return {"source_id": source_id, "conversation": conversation, "said_at": said_at, **said}

    turns = material.conversation.turns.values()
    for turn, stored in zip(turns, material.turn_vectors, strict=True):
        time = datetime.fromisoformat(turn["time"])
        yield 0, row(turn["id"], turn["conversation"], turn["speaker"], turn["text"], time), stored
    rng, count = np.random.default_rng(1), shape.messages - len(turns)
    for numbers in batched(range(count), 1000):
        pairs = rng.integers(len(material.sentences), size=(len(numbers), 2))
        vectors = material.sentence_vectors[pairs].sum(axis=1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        tags = rng.integers(count // 10 + 1, size=len(numbers)).tolist()
        for number, (first, second), tag, vector in zip(numbers, pairs.tolist(), tags, vectors, strict=True):
            conversation, time = number // _TURNS_PER_CONVERSATION, _START + _DURATION * (number / count)
            text = f"{material.sentences[first]} {material.sentences[second]} {tag}"
            speaker = _SPEAKERS[(conversation + number % 2) % len(_SPEAKERS)]
            yield conversation % shape.accounts, row(None, f"c{conversation}", speaker, text, time), vector.tobytes()


def _insert(db: sqlite3.Connection, table: str, rows: list[dict[str, object]]) -> None:
    names = ", ".join(f'"{name}"' for name in rows[0])
    statement = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(rows[0]))})"
    db.executemany(statement, [tuple(row.values()) for row in rows])
