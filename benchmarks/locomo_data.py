"""Loads LoCoMo's conversations as transcripts, and scores evidence recall."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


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
    """The transcript's lines, by id."""
    questions: list[Question]


def load(path: Path) -> list[Conversation]:
    try:
        return [_conversation(sample) for sample in json.loads(path.read_bytes())]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise SystemExit(f"Cannot read {path} ({error!r}). Give LoCoMo's locomo10.json, or a part of it.") from None


def share_found(question: Question, turns: Iterable[str]) -> float:
    return len(question.evidence.intersection(turns)) / len(question.evidence)


def _conversation(sample: dict[str, Any]) -> Conversation:
    sessions, turns = sample["conversation"], {}
    for session in filter(re.compile(r"session_\d+").fullmatch, sessions):
        time = datetime.strptime(sessions[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in sessions[session]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            line = {"id": turn["dia_id"], "conversation": session, "time": time.isoformat(), "speaker": turn["speaker"]}
            turns[turn["dia_id"]] = line | {"text": turn["text"] + photo}
    questions = []
    for item in sample["qa"]:
        cited = {f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(item.get("evidence", [])))}
        if item["category"] <= 4 and (evidence := frozenset(cited & turns.keys())):
            questions.append(Question(item["question"], evidence, item["category"]))
    return Conversation(sample["sample_id"], sessions["speaker_a"], turns, questions)
