"""LoCoMo's conversations as transcripts, and its evidence recall."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

TOP = 10
BUDGETS = (4000, 8000)


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: int


@dataclass(frozen=True)
class Conversation:
    name: str
    person: str
    turns: dict[str, dict[str, str]]
    """The lines of its transcript, by id."""
    questions: list[Question]

    def spoken(self, turn: str) -> str:
        return f"{self.turns[turn]['speaker']}: {self.turns[turn]['text']}"

    def within(self, ranked: Iterable[str], budget: int) -> list[str]:
        """Whole turns with their speakers' names, in order, up to the first that does not fit."""
        turns = list(dict.fromkeys(ranked))
        used = accumulate(len(self.spoken(turn)) for turn in turns)
        return [turn for turn, total in zip(turns, used, strict=True) if total <= budget]


def load(path: Path) -> list[Conversation]:
    try:
        return [_conversation(sample) for sample in json.loads(path.read_bytes())]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SystemExit(f"Cannot read {path} ({error!r}). Give LoCoMo's locomo10.json, or a part of it.") from None


def share_found(question: Question, turns: Iterable[str]) -> float:
    return len(question.evidence.intersection(turns)) / len(question.evidence)


def _conversation(sample: dict[str, Any]) -> Conversation:
    talk, turns = sample["conversation"], {}
    for session in filter(re.compile(r"session_\d+").fullmatch, talk):
        time = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[session]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            line = {"id": turn["dia_id"], "conversation": session, "time": time.isoformat(), "speaker": turn["speaker"]}
            turns[turn["dia_id"]] = line | {"text": turn["text"] + photo}
    questions = []
    for asked in sample["qa"]:
        named = {f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(asked.get("evidence", [])))}
        if asked["category"] <= 4 and (evidence := frozenset(named & turns.keys())):
            questions.append(Question(asked["question"], evidence, asked["category"]))
    return Conversation(sample["sample_id"], talk["speaker_a"], turns, questions)
