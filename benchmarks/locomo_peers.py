"""The baselines for LoCoMo: how BM25 and mem0 rank the turns for each question."""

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
    document_counts = Counter(term for counts in turns.values() for term in counts)
    idf = {term: math.log(1 + (len(turns) - count + 0.5) / (count + 0.5)) for term, count in document_counts.items()}
    mean_length = sum(counts.total() for counts in turns.values()) / len(turns)
    length_norm = {turn: 1.2 * (0.25 + 0.75 * counts.total() / mean_length) for turn, counts in turns.items()}

    def ranked(terms: set[str]) -> list[str]:
        def score(turn: str) -> float:
            counts = turns[turn]
            return sum(idf[term] * counts[term] / (counts[term] + length_norm[turn]) for term in terms & counts.keys())

        return sorted(turns, key=score, reverse=True)

    return [ranked(set(words.tokenize(question.text))) for question in conversation.questions]


def mem0(conversations: Sequence[Conversation], python: Path) -> list[Rankings]:
    job = [
        {
            "turns": {turn: conversation.spoken(turn) for turn in conversation.turns},
            "questions": [question.text for question in conversation.questions],
        }
        for conversation in conversations
    ]
    command = [python, "-P", Path(__file__).with_name("mem0_peer.py")]
    request = json.dumps({"model": DEFAULT_EMBEDDING_MODEL, "conversations": job})
    try:
        process = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"--mem0: {error}. Give the Python of an environment with mem0ai[nlp] and fastembed."
        ) from None
    rankings: list[Rankings] = json.loads(process.stdout)
    return rankings
