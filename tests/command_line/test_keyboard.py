"""`whilom chat` on a pseudo-terminal."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from rich.console import Console

from bots.terminal.interactive import render_markdown
from tests.support.bot import Gate
from tests.support.process import COMMAND
from tests.support.waiting import wait_until

LEFT, UP, HOME, TAB, ENTER, CTRL_C, CTRL_D = "\x1b[D", "\x1b[A", "\x01", "\t", "\r", "\x03", "\x04"
# It stands for `make chat`, which shares the terminal, and which a Ctrl-C that became a signal would end.
LOG_IN = "import os, subprocess, sys; os.login_tty(0); sys.exit(subprocess.call(sys.argv[1:]))"


class Terminal:
    def __init__(self, installation, *args):
        self._keys, seat = os.openpty()
        self.output, self._seen = b"", 0
        inherited = installation.environment(TERM="xterm", PROMPT_TOOLKIT_NO_CPR="1")
        env = {name: value for name, value in inherited.items() if name not in ("NO_COLOR", "TTY_COMPATIBLE")}
        command = [sys.executable, "-c", LOG_IN, COMMAND, *args]
        self.process = subprocess.Popen(command, stdin=seat, cwd=installation.folder, env=env)
        os.close(seat)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._keys, 65536):
                self.output += chunk

    def press(self, *keys):
        os.write(self._keys, "".join(keys).encode())

    def shows(self, *texts):
        """Wait for each of these in turn, after all that was waited for before."""
        for text in texts:
            self._seen = wait_until(lambda: self._plain().find(text, self._seen) + 1) + len(text) - 1  # noqa: B023

    def _plain(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.output.decode(errors="replace"))

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join()
        os.close(self._keys)
        print(self._plain())


@pytest.fixture
def terminal(installation, model):
    if sys.platform == "win32":
        pytest.skip("Windows has no pseudo-terminal")
    installation.env |= model.env | {"WHILOM_EMBEDDED_GRAPH": "false"}
    opened = Terminal(installation, "chat", "--user", "Ann")
    yield opened
    opened.close()


def test_lines_are_edited_answers_are_rendered_and_ctrl_c_stops_only_the_answer(terminal, installation, model):
    async def reply(call):
        await asyncio.sleep(600 if call.said == "take your time" else 0)
        return "**Bold** \x1b]0;title\x07words"

    model.reply = reply
    terminal.shows("Ctrl-D leaves", "Ann>")
    terminal.press("like ta", LEFT, "e", HOME, "I ", ENTER)
    terminal.shows("Bold", "Ann>")
    terminal.press("never mind", CTRL_C)
    terminal.shows("never mind", "\n", "Ann>")
    terminal.press("take your time", ENTER)
    wait_until(lambda: len(model.replies) == 2)
    terminal.press(CTRL_C, "/rec")
    terminal.shows("Stopped. Your message is kept.", "Ann>", "/rec")
    terminal.press(TAB)
    terminal.shows("all")
    terminal.press("tea", ENTER)
    terminal.shows("Here's what I remember", "I like tea", "Ann>")
    terminal.press(UP)
    terminal.shows("/recall tea")
    terminal.press(CTRL_C)
    terminal.shows("\n", "Ann>")
    terminal.press(CTRL_D)

    assert terminal.process.wait(60) == 0
    assert [call.said for call in model.replies] == ["I like tea", "take your time"]
    assert "take your time" in installation.texts()
    assert installation.rows("SELECT 1 FROM jobs WHERE queue != 'learn'") == []
    assert b"\x1b[1mBold" in terminal.output
    assert b"\x1b]0;" not in terminal.output
    assert b"Traceback" not in terminal.output


def test_lines_typed_while_the_model_hangs_are_one_turn_and_commands_pass_them(terminal, installation, model):
    gate = model.reply = Gate(lambda call: f"Saw {len(call.said.splitlines())} lines")
    terminal.shows("Ctrl-D leaves", "Ann>")
    terminal.press("my dog", ENTER)
    wait_until(lambda: gate.reached)
    terminal.press(
        "is Misx\x7fo", ENTER, "ok?", ENTER, "/remember I like tea", ENTER, "/forget tea", ENTER, "yes", ENTER
    )
    terminal.shows("Saved.")
    wait_until(lambda: installation.texts() == ["my dog", "is Miso", "ok?"])
    gate.is_open = True

    terminal.shows("Saw 3 lines", "Ann>")
    assert len(installation.texts()) == 4


def test_rendering_keeps_angle_brackets_line_breaks_and_a_links_address():
    console = Console(width=60, color_system=None)
    with console.capture() as screen:
        console.print(render_markdown("Use List<String>\nor [this](http://example.com/a)\n\n<div>one</div>"))

    lines = [line.strip() for line in screen.get().splitlines()]
    assert lines == ["Use List<String>", "or this (http://example.com/a)", "", "<div>one</div>"]
