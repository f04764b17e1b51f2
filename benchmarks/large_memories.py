"""The time, memory and quality of recall in large memories: one person's, one room's, many rooms' and many people's.

python -m benchmarks.large_memories locomo10.json FOLDER [--only person room rooms people] [--against OTHER_CHECKOUT]

With another checkout, such as one of 4ed7ef7, a person's first recall is compared with the same in that checkout.
Each journal has LoCoMo's first conversation as its oldest messages, and the score is the share of that conversation's
evidence that is found within 4,000 characters. The journals are kept in FOLDER, and need about 6 GB.
"""

import argparse
import asyncio
import json
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from benchmarks import large_chats, locomo_data
from benchmarks.large_chats import FIRST_ID, Material, Shape
from benchmarks.memory import Person, settings_for
from benchmarks.scale import Figures, in_new_process, peak_megabytes
from core.app import Store, open_store
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain.jobs import Targets
from core.domain.memories import Memory
from core.llm.embedding import LocalEmbedder
from core.memory.erasure import queue_erasure
from core.memory.recall import index_sync, passages
from core.memory.recall.cues import SENTENCE
from core.storage.journal import Db, edits, messages
from tests.support.process import OUTSIDE_SETTINGS

BUDGET = 4000
MAX_FIRST_RECALL_RATIO = 1 / 20
MAX_ROOM_RATIO = 5
CASES = {
    "person": (Shape(1, 10_000), Shape(1, 100_000)),
    "room": (Shape(1, 10_000, are_rooms=True), Shape(1, 1_000_000, are_rooms=True)),
    "rooms": (Shape(3, 3000, are_rooms=True), Shape(300, 300_000, are_rooms=True)),
    "people": (Shape(100, 10_000), Shape(10_000, 1_000_000)),
}
_OTHER_PEOPLE_WHO_ASK = 600
_FIRST_RECALL_IN_CHECKOUT = """
import json, sys
from benchmarks.scale import do_recall, settings_for
print(json.dumps(do_recall(settings_for(*sys.argv[1:3]), sys.argv[3], sys.argv[4:])))
"""


async def embed_material(path: Path) -> Material:
    conversation, *others = locomo_data.load(path)[:5]
    texts = (turn["text"] for other in others for turn in other.turns.values())
    sentences = sorted({sentence.strip() for text in texts for sentence in SENTENCE.findall(text)})
    embedder = LocalEmbedder(DEFAULT_EMBEDDING_MODEL)
    turns = [await embedder.embed(passages.split_passages(turn["text"])) for turn in conversation.turns.values()]
    return Material(conversation, [rows.tobytes() for rows in turns], sentences, await embedder.embed(sentences))


def run_in(python_path: list[Path], data: Path, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith(OUTSIDE_SETTINGS)}
    env["PYTHONPATH"] = os.pathsep.join(str(path.resolve()) for path in python_path)
    env |= {"WHILOM_DATA_DIR": str(data), "WHILOM_EMBEDDING_MODEL": "none", "WHILOM_EMBEDDED_GRAPH": "false"}
    return subprocess.check_output([sys.executable, *arguments], cwd=data.parent, env=env, text=True)


def build(python_path: list[Path], data: Path, shape: Shape, material: Material) -> Figures:
    """Have the checkout at the head of `python_path` create a journal in its own format, and fill it."""
    print(f"Storing {shape}.", file=sys.stderr)
    partial, first = data.with_name("partial"), data.with_name("first.txt")
    shutil.rmtree(partial, ignore_errors=True)
    first.write_text("The first message.")
    run_in(python_path, partial, "-m", "bots.cli", "import", str(first), "--user", "first")
    large_chats.fill(partial / "journal.db", shape, material, DEFAULT_EMBEDDING_MODEL)
    partial.rename(data)
    return {}


def update_index(data: Path) -> Figures:
    """Build the stored index as an import or a running bot does. The figures are kept from the run that built it."""

    async def update() -> None:
        async with open_store(settings_for(data, DEFAULT_EMBEDDING_MODEL)) as store:
            await store.recall.stored.update_all()

    started, kept = time.process_time(), data / "indexing.json"
    asyncio.run(update())
    if not kept.exists():
        kept.write_text(
            json.dumps({"indexing, CPU s": time.process_time() - started, "indexing, MB": peak_megabytes()})
        )
    return dict(json.loads(kept.read_text()))


def measure(data: Path, shape: Shape, conversation: locomo_data.Conversation, loads_all: bool) -> Figures:
    if loads_all:
        index_sync.MAX_PERSON_ENTRIES = index_sync.MAX_ROOM_ENTRIES = shape.messages
    return asyncio.run(_measure(data, shape, conversation, makes_changes=not loads_all))


async def _measure(data: Path, shape: Shape, conversation: locomo_data.Conversation, *, makes_changes: bool) -> Figures:
    numbers = range(FIRST_ID, FIRST_ID + shape.accounts)
    async with open_store(settings_for(data, DEFAULT_EMBEDDING_MODEL)) as store:
        assert store.embedder
        await store.embedder.embed(["Whilom"])  # A running bot loads the model as it starts.

        async def recall(text: str, account_id: int = FIRST_ID) -> tuple[list[Memory], float, float]:
            query, rooms = Person(store, account_id).query(text, BUDGET), {n: frozenset([n]) for n in numbers[:300]}
            wall, cpu = time.perf_counter(), time.process_time()
            found = await (store.recall.search_rooms(query, rooms) if shape.are_rooms else store.recall.search(query))
            return found, 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)

        results, walls, cpus = zip(*[await recall(question.text) for question in conversation.questions], strict=True)
        figures = _times("first recall", walls[0], cpus[0])
        figures |= _times("later recalls", statistics.median(walls[1:]), statistics.median(cpus[1:]))
        sources = ([source for memory in found for source in memory.sources] for found in results)
        figures["evidence found, %"] = 100 * statistics.mean(
            map(locomo_data.share_found, conversation.questions, sources)
        )
        if not shape.are_rooms and shape.accounts > 1:
            for number in numbers[1 : _OTHER_PEOPLE_WHO_ASK + 1]:
                await recall(conversation.questions[0].text, number)
        elif makes_changes and not shape.are_rooms:
            changes: dict[str, Callable[[Store], Awaitable[None]]] = {"an erasure": _erase, "a correction": _correct}
            for name, change in changes.items():
                await change(store)
                figures |= _times(f"after {name}", *(await recall(conversation.questions[1].text))[1:])
    return figures | {"peak memory, MB": peak_megabytes()}


def _times(name: str, wall: float, cpu: float) -> Figures:
    return {f"{name}, ms": wall, f"{name}, CPU ms": cpu}


async def _erase(store: Store) -> None:
    old = await store.journal.read(messages.indexed_after, FIRST_ID, FIRST_ID + 5000, 1)
    async with store.eraser().working() as eraser:
        await eraser.wait_for_erasure(await store.journal.write(queue_erasure, Targets(messages=[old[0].id])))


async def _correct(store: Store) -> None:
    def correct(db: Db) -> None:
        wrong, right = messages.indexed_after(db, FIRST_ID, FIRST_ID + 4000, 2)
        edits.apply_correction(db, wrong, FIRST_ID, right.id)

    await store.journal.write(correct)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path, help="LoCoMo as JSON")
    parser.add_argument("folder", type=Path, help="where the journals are kept; empty it after a change of format")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--against", type=Path, nargs="+", metavar="FOLDER", help="a checkout, and its own packages")
    parser.add_argument("--questions", type=int, default=150)
    parser.add_argument("--load-all", action="store_true", help="rank every message, to compare the evidence found")
    options, missed = parser.parse_args(), []
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if not (kept := folder / "material.pickle").exists():
        in_new_process(_keep_material, options.path, kept)
    material: Material = pickle.loads(kept.read_bytes())
    conversation = replace(material.conversation, questions=material.conversation.questions[: options.questions])

    def journal(shape: Shape, python_path: list[Path], prefix: str = "") -> Path:
        if not (data := folder / f"{prefix}{shape}").exists():
            in_new_process(build, python_path, data, shape, material)
        return data

    for case in options.only:
        small, large = (
            in_new_process(update_index, data) | in_new_process(measure, data, shape, conversation, options.load_all)
            for shape in CASES[case]
            for data in [journal(shape, [Path(__file__).parents[1]])]
        )
        print(f"{CASES[case][0]}, against {CASES[case][1]}")
        for name in small:
            print(f"  {name:30}{small[name]:10.1f}{large[name]:10.1f}{large[name] / small[name]:8.2f}x", flush=True)
        if case == "room" and large["later recalls, ms"] > MAX_ROOM_RATIO * small["later recalls, ms"]:
            missed.append("a large room's recall")
        if case == "person" and options.against and not options.load_all:
            data, texts = journal(CASES[case][1], options.against, "other: "), [q.text for q in conversation.questions]
            arguments = [_FIRST_RECALL_IN_CHECKOUT, str(data), DEFAULT_EMBEDDING_MODEL, f"p{FIRST_ID}", *texts[:10]]
            other = json.loads(run_in(options.against, data, "-c", *arguments))
            print(f"  The other checkout: {', '.join(f'{name} {value:.0f}' for name, value in other.items())}")
            for unit in ("CPU ms", "ms"):
                slowest = max(
                    large[f"{name}, {unit}"] for name in ("first recall", "after an erasure", "after a correction")
                )
                ratio = slowest / other[f"first recall, {unit}"]
                print(f"  The slowest first recall takes {ratio:.3f} of the other's {unit}.")
                missed += [f"the first recall's {unit}"] * (ratio > MAX_FIRST_RECALL_RATIO)
    print(f"Missed: {', '.join(missed)}." if missed else "No target is missed.")
    return not missed


def _keep_material(path: Path, kept: Path) -> Figures:
    print("Embedding the sentences that the messages are made of.", file=sys.stderr)
    kept.write_bytes(pickle.dumps(asyncio.run(embed_material(path))))
    return {}


if __name__ == "__main__":
    sys.exit(not main())
