"""Measures both errors of the default erasure: rewordings that it misses, and other replies that go with a message.

python -m benchmarks.erasure_reach [--embedding MODEL] [--locomo FILE] [--every 1]

Each line of `erasure_rewordings.txt` has a message, a rewording and a remark on the same subject. Each line of
`erasure_chat.txt` has a message and its reply. Both files are model-written.
"""

import argparse
import asyncio
import random
import re
import statistics
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import locomo_data
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain.jobs import Targets
from core.llm.embedding import Embedder, choose_embedder
from tests.support.bot import Bot
from tests.support.model import ScriptedModel

EXCHANGES = 200
TYPOS = 20
MIN_KEPT = 0.95


def read_rows(name: str) -> list[list[str]]:
    return [line.split(" | ") for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()]


async def count_same_meanings(embedder: Embedder) -> tuple[int, int, int]:
    """Return how many rewordings, and how many remarks, pass for the message's meaning, and the number of each."""
    rows = [await embedder.embed(row) for row in read_rows("erasure_rewordings.txt")]
    rewordings, remarks = (sum(row[0] @ row[at] >= embedder.same_meaning for row in rows) for at in (1, 2))
    return int(rewordings), int(remarks), len(rows)


def with_typo(text: str, rng: random.Random) -> str:
    """Swap two neighbouring letters in one word."""
    at = rng.choice([match.start() for match in re.finditer(r"(?<=[^\W\d])(?=[^\W\d]{2})", text)] or [0])
    return text[:at] + text[at : at + 2][::-1] + text[at + 2 :]


async def measure_chat(bot: Bot, model: ScriptedModel, chat: list[list[str]], every: int) -> bool:
    rng = random.Random(0)
    mistyped, sent = set(rng.sample(range(len(chat)), TYPOS)), []
    for number, (text, reply) in enumerate(chat):
        model.reply = lambda call, reply=reply: reply
        sent.append(bot.message(with_typo(text, rng) if number in mistyped else text))
        await bot.assistant.receive(sent[-1])
        await bot.answer_to(sent[-1])
    for number in sorted(mistyped):
        await bot.assistant.edit(sent[number].id, chat[number][0], datetime.now(UTC), sent[number].room)
    while bot.rows("SELECT 1 FROM jobs WHERE queue = 'erase'"):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    lost_to_typos = len(chat) - len(bot.texts("reply"))
    ids = [message_id for (message_id,) in bot.rows("SELECT id FROM messages WHERE kind = 'said' ORDER BY id")]
    lost = [(await bot.learning.eraser.preview(Targets(messages=[id_]), [id_])).replies - 1 for id_ in ids[::every]]
    kept = [1 - count / (len(chat) - 1) for count in lost]
    print(
        f"{len(chat)} exchanges: fixing {TYPOS} typos erased {lost_to_typos} replies. Erasing each of {len(kept)} "
        f"messages keeps {statistics.mean(kept):.1%} of the other replies on average and {min(kept):.1%} at worst; "
        f"{sum(share < MIN_KEPT for share in kept)} keep less than {MIN_KEPT:.0%}."
    )
    return not lost_to_typos and min(kept) >= MIN_KEPT


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--locomo", type=Path, help="use the first conversation of this LoCoMo file as the chat")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="erase only every Nth message")
    options = parser.parse_args()
    chat = read_rows("erasure_chat.txt")
    if options.locomo:
        texts = [turn["text"] for turn in locomo_data.load(options.locomo)[0].turns.values()]
        chat = [list(pair) for pair in zip(texts[::2], texts[1::2], strict=False)][:EXCHANGES]
    settings = {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_PERSON_MESSAGES_PER_MINUTE": "off"}
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        async with Bot(Path(folder), **model.env, **settings, WHILOM_EMBEDDING_MODEL=options.embedding) as bot:
            if embedder := choose_embedder(bot.settings):
                rewordings, remarks, total = await count_same_meanings(embedder)
                print(f"Taken for the same meaning: {rewordings} of {total} rewordings, and {remarks} other remarks.")
            return await measure_chat(bot, model, chat, options.every)


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
