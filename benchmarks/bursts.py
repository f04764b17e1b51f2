"""Five fragments at several paces: the replies and model calls that they get, and what merging costs a lone message.

python -m benchmarks.bursts
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.bot import Bot
from tests.support.model import ScriptedModel

FRAGMENTS = ["hey", "my dog Miso", "ate a sock", "a woollen one", "what now?"]
GAP_SECONDS = (0.3, 1, 2)
MODEL_SECONDS = (0, 1.5, 3)
MAX_RATIO = 1.1
"""For a lone message and a model that is not instant."""


async def burst(bot: Bot, model: ScriptedModel, gap: float) -> str:
    model.calls.clear()
    bot.answers.clear()
    for text in FRAGMENTS:
        await asyncio.gather(bot.assistant.receive(bot.message(text)), asyncio.sleep(gap))
    await bot.assistant.answered("test")
    return f"{gap} s apart, replies {len(bot.answers)} and calls {len(model.replies)}"


async def lone_seconds(bot: Bot) -> float:
    started = time.monotonic()
    await bot.assistant.receive(bot.message("hello"))
    await bot.assistant.answered("test")
    return time.monotonic() - started


async def measure(folder: Path, model: ScriptedModel) -> bool:
    env, is_met = model.env | {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none"}, True
    async with Bot(folder / "merging", merge_bursts=True, **env) as merging, Bot(folder / "plain", **env) as plain:
        for seconds in MODEL_SECONDS:
            model.reply_seconds = seconds
            pairs = [(await lone_seconds(merging), await lone_seconds(plain)) for _ in range(5)]
            merged, unmerged = map(statistics.median, zip(*pairs, strict=True))
            is_met &= not seconds or merged / unmerged <= MAX_RATIO
            print(f"Model {seconds} s. Lone message: {merged:.2f} s, {merged / unmerged:.2f}x of not merging.")
            print("  Fragments:", "; ".join([await burst(merging, model, gap) for gap in GAP_SECONDS]))
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ScriptedModel() as scripted:
        sys.exit(0 if asyncio.run(measure(Path(temporary), scripted)) else 1)
