"""Learning throughput of 1 and of 4 learner processes on one PostgreSQL, where the model is the limit.

python -m benchmarks.learners
"""

import argparse
import asyncio
import sys
import tempfile
import time
from pathlib import Path

from tests.support.bot import Bot
from tests.support.falkor import falkor_server
from tests.support.model import ScriptedModel
from tests.support.postgres import PostgresServer, postgres_server
from tests.support.process import Installation
from tests.support.waiting import eventually

MIN_RATIO = 3.5
CONCURRENCY = 2
PEOPLE = 32
CALL_SECONDS = 6


async def exchanges_per_minute(processes: int, folder: Path, postgres: PostgresServer, model: ScriptedModel) -> float:
    with falkor_server(folder / "graph") as graph:
        shared = model.env | graph.env | {"WHILOM_DATABASE_URL": postgres.new_database()}
        shared |= {"WHILOM_EXTRACTION_CONCURRENCY": str(CONCURRENCY), "WHILOM_MONITOR_ADDRESS": "off"}
        with Installation(folder / "learners", **shared) as learners:
            for learner in [learners.start("run", "--role", "learner") for _ in range(processes)]:
                await asyncio.to_thread(learner.wait_for_log, "Learning.")
            async with Bot(folder / "bots", learns=False, **shared) as bot:

                async def learned(people: list[str]) -> None:
                    await asyncio.gather(*(bot.say("/remember I live in Seoul", who=who) for who in people))
                    await eventually(learners.idle, 600)

                await learned([f"warm{number}" for number in range(processes * CONCURRENCY)])
                started = time.perf_counter()
                await learned([f"person{number}" for number in range(PEOPLE)])
                elapsed = time.perf_counter() - started
            if learners.rows("SELECT count(*) FROM facts") != [(PEOPLE + processes * CONCURRENCY,)]:
                sys.exit("An exchange was lost, or learned twice.")
    return 60 * PEOPLE / elapsed


async def main() -> bool:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    rates = []
    with tempfile.TemporaryDirectory() as folder, postgres_server(durable=True) as postgres, ScriptedModel() as model:
        model.extraction_seconds = CALL_SECONDS
        for processes in (1, 4):
            rates.append(await exchanges_per_minute(processes, Path(folder) / str(processes), postgres, model))
            print(f"{processes} process(es), concurrency {CONCURRENCY}: {rates[-1]:.1f} exchanges a minute", flush=True)
    print(f"{rates[1] / rates[0]:.2f}x (target: at least {MIN_RATIO}x)")
    return rates[1] / rates[0] >= MIN_RATIO


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
