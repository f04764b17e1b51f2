"""The baselines of the recall benchmark: how BM25, vectors alone and mem0 rank the messages for each question."""

import json
import math
import subprocess
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.recall_sets import History, Question
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain import words
from core.llm.embedding import Embedder
from core.memory.recall.passages import split_passages

type Rankings = list[list[str]]
"""For each question of a history, the ids of the messages that were said by then, best first."""


def bm25(history: History) -> Rankings:
    """Okapi BM25 (k1 1.2, b 0.75) over Whilom's own stems and stop list."""
    turns = {turn: Counter(words.tokenize(history.spoken(turn))) for turn in history.messages}
    document_counts = Counter(term for counts in turns.values() for term in counts)
    idf = {term: math.log(1 + (len(turns) - count + 0.5) / (count + 0.5)) for term, count in document_counts.items()}
    mean_length = sum(counts.total() for counts in turns.values()) / len(turns)
    length_norm = {turn: 1.2 * (0.25 + 0.75 * counts.total() / mean_length) for turn, counts in turns.items()}

    def ranked(question: Question) -> list[str]:
        terms = set(words.tokenize(question.text))

        def score(turn: str) -> float:
            counts = turns[turn]
            return sum(idf[term] * counts[term] / (counts[term] + length_norm[turn]) for term in terms & counts.keys())

        return sorted(history.said_before(question), key=score, reverse=True)

    return list(map(ranked, history.questions))


async def vectors(history: History, embedder: Embedder) -> Rankings:
    """Rank each message by the best cosine of its passages."""
    passages = [split_passages(line["text"]) for line in history.messages.values()]
    starts = np.cumsum([0, *map(len, passages[:-1])])
    matrix, rankings = await embedder.embed([passage for parts in passages for passage in parts]), []
    for question in history.questions:
        [vector] = await embedder.embed([question.text])
        cosines = dict(zip(history.messages, np.maximum.reduceat(matrix @ vector, starts).tolist(), strict=True))
        rankings.append(sorted(history.said_before(question), key=cosines.__getitem__, reverse=True))
    return rankings


def mem0(histories: Sequence[History], python: Path) -> list[Rankings]:
    job = [
        {
            "turns": {turn: history.spoken(turn) for turn in history.messages},
            "questions": [{"text": q.text, "turns": history.said_before(q)} for q in history.questions],
        }
        for history in histories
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
