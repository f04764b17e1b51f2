"""Loads the chat histories of the recall benchmark, and scores what was shown for a question."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from itertools import accumulate
from pathlib import Path
from typing import Any

from benchmarks import locomo_data

type Shown = Sequence[tuple[str, str]]
"""The id and the text, or an excerpt of it, of each message that was found, best first."""

_MIN_EXCERPT_CHARS = 150
_MIN_EXCERPT_SHARE = 0.9


class Method(Enum):
    """How a question's evidence is counted."""

    MESSAGES = auto()
    """The share of the evidence that is shown. An excerpt counts from 150 characters, or 90% of a shorter message."""
    WHOLE_TURNS = auto()
    """LoCoMo's method: each turn uses up the budget with its whole text and its speaker's name."""
    CHARACTERS = auto()
    """For long spans of a meeting: the characters of evidence that are shown, over the most that would fit."""


@dataclass(frozen=True)
class Question:
    text: str
    asked_at: datetime | None = None
    evidence: frozenset[str] = frozenset()
    patterns: Sequence[str] = ()
    """In place of evidence, what the shown text should contain: plain text or regular expressions, in any case."""


@dataclass(frozen=True)
class History:
    name: str
    person: str | None
    messages: dict[str, dict[str, str]] = field(repr=False)
    """The transcript's lines, by id."""
    questions: list[Question] = field(repr=False)
    method: Method

    def spoken(self, message_id: str) -> str:
        return f"{self.messages[message_id]['speaker']}: {self.messages[message_id]['text']}"

    def said_before(self, question: Question) -> list[str]:
        return [
            message_id
            for message_id, line in self.messages.items()
            if not question.asked_at or datetime.fromisoformat(line["time"]) <= question.asked_at
        ]

    def whole(self, message_ids: Iterable[str]) -> Shown:
        return [(message_id, self.messages[message_id]["text"]) for message_id in message_ids]

    def score(self, question: Question, shown: Shown, budget: int) -> float:
        """Return the question's score from 0 to 1, for the messages before the first that does not fit the budget."""
        whole_turns = self.method is Method.WHOLE_TURNS
        used = accumulate(len(self.spoken(message_id) if whole_turns else text) for message_id, text in shown)
        kept = dict(item for item, total in zip(shown, used, strict=True) if total <= budget)
        if question.patterns:
            text = "\n".join(kept.values())
            return sum(contains(text, pattern) for pattern in question.patterns) / len(question.patterns)
        lengths = [(len(kept.get(message_id, "")), len(text)) for message_id, text in self.whole(question.evidence)]
        if self.method is Method.CHARACTERS:
            return sum(map(min, lengths)) / min(budget, sum(whole for _, whole in lengths))
        return sum(part >= min(_MIN_EXCERPT_CHARS, _MIN_EXCERPT_SHARE * whole) for part, whole in lengths) / len(
            lengths
        )


def contains(text: str, pattern: str) -> bool:
    return pattern.casefold() in text.casefold() or bool(re.search(pattern, text, re.IGNORECASE))


def load(path: Path, method: Method = Method.MESSAGES) -> list[History]:
    """Read LoCoMo's JSON file, or JSON Lines with one history on each line, which may be compressed with gzip."""
    if path.suffix == ".json":
        return list(_load_locomo(path))
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [_history(json.loads(line), method) for line in data.splitlines() if line.strip()]
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
        raise SystemExit(f"Cannot read {path} ({error!r}). docs/recall.md describes the format.") from None


def _history(item: dict[str, Any], method: Method) -> History:
    messages = {line["id"]: line for line in item["messages"]}
    questions = []
    for asked in item["questions"]:
        evidence, patterns = frozenset(asked.get("evidence", ())), asked.get("patterns", ())
        if not (evidence or patterns) or not evidence <= messages.keys():
            raise ValueError(f"{asked['text']!r} needs patterns, or evidence that names messages of its history")
        questions.append(Question(asked["text"], datetime.fromisoformat(asked["asked_at"]), evidence, patterns))
    return History(item["name"], item["person"], messages, questions, method)


def _load_locomo(path: Path) -> Iterator[History]:
    for item in locomo_data.load(path):
        questions = [Question(q.text, evidence=q.evidence) for q in item.questions]
        yield History(item.name, item.person, item.turns, questions, Method.WHOLE_TURNS)
