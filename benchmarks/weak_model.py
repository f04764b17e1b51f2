"""Whether a weak extraction model damages memory.

    python -m benchmarks.weak_model

A scripted model first stores some true facts. The model of your environment or `.env` then learns from messages that
end none of them. The exit status is 1 if a fact is ended, or is stored again.
"""

import asyncio
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

from benchmarks.memory import load_isolated_settings
from core.app import open_memory
from core.memory.learning import grounding
from core.memory.learning.known_facts import KnownFact
from core.memory.learning.prompts import Excerpt, Proposal
from tests.support.bot import Bot
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

KNOWN = "I live in Leeds. I work at Acme. My sister is Chloe. I have a cat. I like jazz."
MESSAGES = (
    "ugh, my mic is so quiet today",
    "I started learning the cello",
    "the cat knocked my plant over again lol",
    "Chloe is allergic to peanuts",
    "what if I lived in Rome?",
    "long day at Acme, off to bed",
    "I like green tea too",
    "dentist on the 12th at 3",
)
_PATIENCE_SECONDS = 3600


async def measure(folder: Path) -> bool:
    settings = load_isolated_settings().model_copy(update={"whilom_data_dir": folder / "data"})
    with ScriptedModel() as scripted:
        async with Bot(folder, **scripted.env) as bot:
            await bot.tell(KNOWN)
    known, counts, grounded = bot.facts(), Counter[str](), grounding.grounded

    def count(proposal: Proposal, excerpt: Excerpt, shown: Mapping[str, KnownFact]) -> Proposal:
        print(f"  proposed: {[item.text for item in proposal.add]}, ending {[item.id for item in proposal.end]}")
        counts.update(answers=1, facts=len(proposal.add), endings=len(proposal.end))
        return grounded(proposal, excerpt, shown)

    with patch.object(grounding, "grounded", count):
        async with open_memory(settings) as memory:
            for text in MESSAGES:
                print(text, flush=True)
                message = bot.message(text)
                await memory.add_message(await memory.scope(message.account, message.room), text)
                await eventually(lambda: not bot.rows("SELECT 1 FROM jobs WHERE NOT set_aside"), _PATIENCE_SECONDS)
    facts = bot.facts()
    new, ended = [text for text, _ in facts[len(known) :]], [text for text, has_ended in facts if has_ended]
    repeated = [text for text in new if (text.rstrip("."), False) in known]
    print(f"{counts['answers']} answers proposed {counts['facts']} facts and {counts['endings']} endings.")
    print(f"Stored: {new}\nOf those, known already: {repeated}\nEnded: {ended}")
    return not (ended or repeated)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(measure(Path(scratch))) else 1)
