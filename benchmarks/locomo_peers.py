"""The peers' rankings of each question's turns."""

import json
import math
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.locomo_data import Conversation
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain import words

type Rankings = list[list[str]]


def bm25(conversation: Conversation) -> Rankings:
    """Okapi BM25 (k1 1.2, b 0.75) over Whilom's own stems and stop list."""
    turns = {turn: Counter(words.tokenize(conversation.spoken(turn))) for turn in conversation.turns}
    held = Counter(term for counts in turns.values() for term in counts)
    rarity = {term: math.log(1 + (len(turns) - count + 0.5) / (count + 0.5)) for term, count in held.items()}
    mean = sum(counts.total() for counts in turns.values()) / len(turns)
    damping = {turn: 1.2 * (0.25 + 0.75 * counts.total() / mean) for turn, counts in turns.items()}

    def ranked(terms: set[str]) -> list[str]:
        def score(turn: str) -> float:
            counts = turns[turn]
            return sum(rarity[term] * counts[term] / (counts[term] + damping[turn]) for term in terms & counts.keys())

        return sorted(turns, key=score, reverse=True)

    return [ranked(set(words.tokenize(question.text))) for question in conversation.questions]


def mem0(conversations: Sequence[Conversation], python: Path) -> list[Rankings]:
    job = [
        {
            "turns": {turn: each.spoken(turn) for turn in each.turns},
            "questions": [asked.text for asked in each.questions],
        }
        for each in conversations
    ]
    command = [python, "-P", Path(__file__).with_name("mem0_peer.py")]
    sent = json.dumps({"model": DEFAULT_EMBEDDING_MODEL, "conversations": job})
    try:
        done = subprocess.run(command, input=sent, stdout=subprocess.PIPE, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"--mem0: {error}. Give the Python of an environment with mem0ai[nlp] and fastembed."
        ) from None
    rankings: list[Rankings] = json.loads(done.stdout)
    return rankings
