"""Input that is long and monotonous costs time and memory in proportion to its length."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest

from bots.discord import formatting
from bots.markdown import split
from bots.slack import markup
from bots.terminal.local_user import LocalUser, attach_import_file
from core import Account, InputError, escape_markdown
from core.chat import commands
from core.chat.commands.transfer import parse_import_options
from core.chat.items import split_page
from core.domain import words
from core.domain.dates import parse_as_of
from core.domain.periods import find_periods
from core.domain.secrets import mask_secrets
from core.domain.text import close_code_fence, make_storable
from tests.promises.inputs.oversized import FILES

CHARS = 400_000
"""Ten times the longest message. At this length, work that grows with its square takes minutes."""
MAX_SECONDS = 30
"""Of the processor, whatever else it does. Each flood takes less than one."""
USER = LocalUser(Account("terminal", "ann"), "Ann", None)
READERS = {
    "secrets": (mask_secrets, ["sk-", "1 ", "token=", "://a:", "eyJ"]),
    "words": (lambda text: words.tokenize(make_storable(text)), ["\u0301\u0316"]),
    "dates": (lambda text: parse_as_of(text, "UTC", "as of"), ["1", " "]),
    "periods": (lambda text: find_periods(text, date(2026, 3, 1)), ["in "]),
    "commands": (lambda text: (commands.classify_text(f"/memory {text}"), split_page(text)), [" "]),
    "options": (parse_import_options, [" ", "-"]),
    "paths": (lambda text: attach_import_file(USER.message(""), f"/memory import a{text}"), [" "]),
    "fences": (close_code_fence, ["~", "`"]),
    "parts": (lambda text: split(text, 2000), ["`", " "]),
    "escaping": (lambda text: (escape_markdown(text), formatting.escape(text)), ["&", "http://"]),
    "from Slack": (lambda text: markup.to_plain_text(text, {}), ["<", "<a|"]),
    "to Slack": (lambda text: (markup.sanitize_markdown(text), markup.sanitize_draft(text)), ["`", "!", "<@U1|"]),
}


@pytest.mark.parametrize("name", READERS)
def test_a_flood_of_one_scrap_is_read_in_linear_time(name, reach):
    read, scraps = READERS[name]
    for scrap in {scrap for _, each in READERS.values() for scrap in each} if reach.times > 1 else scraps:
        began = time.thread_time()
        with suppress(InputError):
            read(scrap * (CHARS // len(scrap)) + "x`")

        assert time.thread_time() - began < MAX_SECONDS, scrap
        reach.totals["floods"] += 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_an_oversized_file_is_refused_by_its_limit_under_caps_on_memory_and_time(reach):
    for name in FILES if reach.times > 1 else ["a long key on every part"]:
        command = [sys.executable, "-m", "tests.promises.inputs.oversized", name]
        done = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[3], check=True)
        outcome, milliseconds, megabytes = json.loads(done.stdout)

        assert FILES[name][1] in outcome, name
        reach.totals[f"ms and {megabytes} MB for {name}"] = milliseconds
