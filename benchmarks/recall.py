"""Evidence recall without a chat model: how much of each question's evidence is shown within a budget of characters."""

import argparse
import asyncio
import json
import shelve
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np

from benchmarks import fitting, recall_peers
from benchmarks.memory import Person, add_person, fresh_store
from benchmarks.recall_sets import History, Method, Question, Shown, load
from core.app import Store
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.messages import Overheard
from core.llm.embedding import Embedder, Vectors
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.recall.weights import Weights

_MAX_PEER_RESULTS = 1000


@dataclass(frozen=True)
class Imported:
    """A history in Whilom's memory, with the room in which its questions are asked."""

    history: History
    store: Store
    account: Account
    room: Room

    async def recall(self, question: Question, budget: int) -> Shown:
        service = self.store.memory(self.store.eraser())
        scope = await service.scope(self.account, self.room)
        found = await service.recall(
            scope, question.text, as_of=question.asked_at, matches_only=False, max_chars=budget
        )
        return [(memory.sources[0], memory.text) for memory in found]


async def import_history(store: Store, history: History, name: str) -> Imported:
    """Import a meeting as a closed room's memory, and any other history as one person's."""
    account = Account.parse(name)
    if history.method is not Method.CHARACTERS:
        await add_person(store, name, history.messages.values(), history.person)
        return Imported(history, store, account, Room("terminal", f"terminal:dm:{account.key}", RoomKind.DM))
    room = Room("terminal", f"terminal:room:{name}", RoomKind.CLOSED)
    posts = [
        Overheard(
            id=f"{name}:{key}",
            account=None,
            name=line["speaker"],
            text=line["text"],
            time=datetime.fromisoformat(line["time"]),
        )
        for key, line in history.messages.items()
    ]
    source_ids = {post.id: key for post, key in zip(posts, history.messages, strict=True)}
    await store.memory(store.eraser()).channels.add(room, name, posts, source_ids=source_ids)
    if store.embedder:
        await EmbeddingBacklog(store.journal, store.embedder).drain()
    return Imported(history, store, account, room)


async def measure(items: Iterable[Imported], budget: int, weights: Weights) -> float:
    scores = []
    for item in items:
        item.store.recall.weights = weights
        for question in item.history.questions:
            scores.append(item.history.score(question, await item.recall(question, budget), budget))
    return fmean(scores)


def measure_peer(histories: Sequence[History], rankings: Sequence[recall_peers.Rankings], budget: int) -> float:
    return fmean(
        history.score(question, history.whole(ranked[:_MAX_PEER_RESULTS]), budget)
        for history, history_rankings in zip(histories, rankings, strict=True)
        for question, ranked in zip(history.questions, history_rankings, strict=True)
    )


async def collect_examples(items: Iterable[Imported]) -> list[fitting.Example]:
    """Rank each question with the shipped weights. Only a person's ranking can be explained, so a room is copied."""
    examples = []
    for item in items:
        history, store = item.history, item.store
        store.recall.weights = Weights()
        if item.room.kind is RoomKind.DM:
            person = Person(store, (await store.memory(store.eraser()).scope(item.account, item.room)).account_id)
        else:
            person = await add_person(store, f"{item.account.id}-copy", history.messages.values(), history.person)
        for question in history.questions:
            if ranking := await store.recall.explain(replace(person.query(question.text, 1), as_of=question.asked_at)):
                examples.append(fitting.example(ranking, history, question, Weights()))
    return examples


@contextmanager
def remember_vectors(embedder: Embedder, path: Path | None) -> Iterator[None]:
    """Make the embedder compute each text's vector only once, and keep the vectors in a file if one is given."""
    compute = embedder.embed
    known: MutableMapping[str, Vectors]

    async def embed(texts: Sequence[str]) -> Vectors:
        keys = {text: f"{embedder.name} {text}" for text in texts}
        if new := [text for text, key in keys.items() if key not in known]:
            known.update(zip(map(keys.__getitem__, new), await compute(new), strict=True))
        return np.array([known[keys[text]] for text in texts])

    with shelve.open(path) if path else nullcontext({}) as known, patch.object(embedder, "embed", embed):
        yield


def show(name: str, scores: Iterable[float]) -> None:
    print(f"{name:44}{''.join(f'{100 * score:12.1f}' for score in scores)}", flush=True)


async def run(store: Store, sets: dict[str, list[History]], options: argparse.Namespace) -> None:
    imported = [
        [await import_history(store, history, f"set{number}-{n}") for n, history in enumerate(histories)]
        for number, histories in enumerate(sets.values())
    ]
    for budget in options.budget:
        show(f"Whilom, {budget} characters", [await measure(items, budget, Weights()) for items in imported])
    budget = options.budget[0]
    if options.fit:
        examples = [await collect_examples(items) for items in imported]
        left_out = [fitting.fit([other for other in examples if other is not own], Weights()) for own in examples]
        scores = [await measure(items, budget, weights) for items, weights in zip(imported, left_out, strict=True)]
        show("Whilom, fitted on the other sets", scores)
        fitted = fitting.fit(examples, Weights())
        print("Fitted on all:", json.dumps(fitted.signals), json.dumps(fitted.boosts))
    show("BM25", [measure_peer(items, list(map(recall_peers.bm25, items)), budget) for items in sets.values()])
    if embedder := store.embedder:
        rankings = [[await recall_peers.vectors(item, embedder) for item in items] for items in sets.values()]
        show("Vectors alone", [measure_peer(*pair, budget) for pair in zip(sets.values(), rankings, strict=True)])
    if python := options.mem0:
        show("mem0", [measure_peer(items, recall_peers.mem0(items, python), budget) for items in sets.values()])


async def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="LoCoMo's locomo10.json, or histories as JSON Lines")
    parser.add_argument("--meetings", type=Path, metavar="FILE", help="histories that are each a room's memory")
    parser.add_argument("--budget", type=int, nargs="+", default=[4000], help="the first one is for all rows")
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--reranker", metavar="MODEL")
    parser.add_argument("--mem0", type=Path, metavar="PYTHON", help="the Python of an environment that has mem0")
    parser.add_argument("--fit", action="store_true", help="fit the weights, leaving out each set in turn")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="keep the vectors here for the next run")
    options = parser.parse_args()
    sets = {str(path): load(path) for path in options.files}
    if options.meetings:
        sets[str(options.meetings)] = load(options.meetings, Method.CHARACTERS)
    if len(sets) < 1 + options.fit or min(options.budget) < 1:
        parser.error("Give at least one file, or two with --fit, and budgets above zero.")
    print(f"{'':44}{''.join(f'{Path(name).name.partition(".")[0][:11]:>12}' for name in sets)}")
    print(f"{'Questions':44}{''.join(f'{sum(len(h.questions) for h in items):12}' for items in sets.values())}")
    async with fresh_store(options.embedding, options.reranker) as store:
        with remember_vectors(store.embedder, options.cache) if store.embedder else nullcontext():
            await run(store, sets, options)


if __name__ == "__main__":
    asyncio.run(main())
