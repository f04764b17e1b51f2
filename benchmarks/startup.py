"""The processor time of each command, against another checkout of Whilom in the same run.

python -m benchmarks.startup OTHER_CHECKOUT [--libraries FOLDER] [--runs 9] [--messages 500] [--only status recall]

Both checkouts run in this Python, with bytecode, in turns. Each has its own data folder with the same imported
messages and their vectors, no chat model and no graph. `run` is stopped once it is connected to a loopback Slack.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from benchmarks.learning.formats import DEFAULT_CHATS, Chats, read
from tests.slack.server import LoopbackSlack
from tests.support.process import OUTSIDE_SETTINGS

THIS_CHECKOUT = Path(__file__).parents[1]
MAX_RATIO = 0.5
TARGETS = ("--help", "status", "recall")


@dataclass(frozen=True)
class Command:
    arguments: str
    prints: str
    """Words from its output, which show that it did not stop early."""


COMMANDS = {
    "--help": Command("--help", "Usage"),
    "--version": Command("--version", "whilom"),
    "status": Command("status", "terminal:ann"),
    "recall": Command("recall --user ann --json Where do I live?", '"sources"'),
    "manifest": Command("manifest slack", "display_information"),
    "export": Command("export --user ann", "terminal:ann"),
    "import": Command("import messages.jsonl --user ann --dry-run", "already known"),
    "erase": Command("erase --user ann", "Add --yes"),
    "backup": Command("backup copy.backup", "copy.backup"),
    "restore": Command("restore copy.backup", "empty"),
    "rebuild": Command("rebuild", ""),
    "learn": Command("learn", "Learned"),
    "doctor": Command("doctor", "structured output"),
    "chat": Command("chat --user ann", "No model is set"),
    "mcp": Command("mcp --user ann", "No model is set"),
    "run": Command("run", "Connected to Slack"),
}


class Checkout:
    def __init__(self, python_path: list[Path], folder: Path, messages: int, slack: dict[str, str]) -> None:
        self._folder, self._slack = folder, slack
        left_out = (*OUTSIDE_SETTINGS, "PYTHONDONTWRITEBYTECODE")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(left_out)} | {
            "PYTHONPATH": os.pathsep.join(str(path.resolve()) for path in python_path),
            "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
            "WHILOM_DATA_DIR": str(folder / "data"),
            "WHILOM_EMBEDDED_GRAPH": "false",
            "WHILOM_MONITOR_ADDRESS": "off",
        }
        folder.mkdir()
        (folder / "messages.jsonl").write_text(transcript(messages), encoding="utf-8")
        self.seconds(Command("import messages.jsonl --user ann", f"Added {messages} messages"))
        self.seconds(COMMANDS["backup"])

    def seconds(self, command: Command) -> float:
        """Run a command to its end, and return its user and system time."""
        serves = command is COMMANDS["run"]
        if command is COMMANDS["backup"]:
            (self._folder / "copy.backup").unlink(missing_ok=True)
        before, output = children_seconds(), ""
        with subprocess.Popen(
            [sys.executable, "-m", "bots.cli", *command.arguments.split()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._folder,
            env=self._env | (self._slack if serves else {}),
            text=True,
        ) as process:
            for line in process.stdout or ():
                output += line
                if serves and command.prints in line:
                    process.terminate()
        if command.prints not in output or "Traceback" in output:
            sys.exit(f"`whilom {command.arguments}` failed in {self._env['PYTHONPATH']}:\n{output}")
        return children_seconds() - before


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def transcript(messages: int) -> str:
    texts = [message.text for person in read(DEFAULT_CHATS, Chats).people for message in person.own_messages]
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return "".join(
        json.dumps({"time": (start + timedelta(hours=number)).isoformat(), "speaker": "Ann", "text": text}) + "\n"
        for number, text in enumerate(islice(cycle(texts), messages))
    )


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, metavar="OTHER_CHECKOUT")
    parser.add_argument("--libraries", type=Path, metavar="FOLDER", help="packages that only the other checkout needs")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--messages", type=int, default=500)
    parser.add_argument("--only", nargs="+", choices=[name.lstrip("-") for name in COMMANDS], metavar="COMMAND")
    options = parser.parse_args()
    if not (options.other / "bots" / "cli").is_dir():
        parser.error(f"{options.other} is not a checkout of Whilom.")
    names = [name for name in COMMANDS if not options.only or name.lstrip("-") in options.only]
    met = True
    print(f"Processor seconds, median of {options.runs} runs")
    print(f"{'':10} {'other':>7} {'this':>7} {'ratio':>7}", flush=True)
    with tempfile.TemporaryDirectory() as scratch, LoopbackSlack(rate_limits=False) as slack:
        sources = {"other": list(filter(None, [options.other, options.libraries])), "this": [THIS_CHECKOUT]}
        both = [Checkout(path, Path(scratch, name), options.messages, slack.env) for name, path in sources.items()]
        for name in names:
            # The first pair of runs writes the bytecode.
            pairs = [[each.seconds(COMMANDS[name]) for each in both] for _ in range(options.runs + 1)][1:]
            other, this = (statistics.median(times) for times in zip(*pairs, strict=True))
            ratio = statistics.median(this / other for other, this in pairs)
            verdict = f"target {MAX_RATIO}: {'met' if ratio <= MAX_RATIO else 'MISSED'}" if name in TARGETS else ""
            met &= name not in TARGETS or ratio <= MAX_RATIO
            print(f"{name:10} {other:7.2f} {this:7.2f} {ratio:7.2f}  {verdict}".rstrip(), flush=True)
    return met


if __name__ == "__main__":
    sys.exit(not main())
