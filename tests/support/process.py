"""Running the real `whilom` command on a data folder of its own."""

import ast
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from tests.support import forked, journals
from tests.support.bot import without_introduction
from tests.support.waiting import wait_until

OUTSIDE_SETTINGS = ("WHILOM_", "OPENAI_", "SLACK_", "DISCORD_", "NEO4J_", "FALKORDB_", "LANGSMITH_", "LANGCHAIN_")
_NOT_INHERITED = (*OUTSIDE_SETTINGS, "GRAPHITI_", "PYTHON_DOTENV_")
COMMAND = str(Path(sys.executable).with_name("whilom"))


def _read_before_writing(code):
    """Have the code read each attribute that one of its top-level statements assigns, just before that statement."""
    statements = []
    for statement in ast.parse(code).body:
        for target in getattr(statement, "targets", []):
            statements += [part for part in ast.walk(target) if isinstance(part, ast.Attribute)]
        statements.append(statement)
    return "\n".join(map(ast.unparse, statements))


class Installation:
    """A working folder with its data. `env` holds the settings of every command that it runs."""

    def __init__(self, folder, **env):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.env = {"WHILOM_DATA_DIR": str(self.data), "WHILOM_TIMEZONE": "UTC"} | journals.env_for(self.data)
        self.env |= {"WHILOM_STOP_SECONDS": "5", "WHILOM_MONITOR_ADDRESS": "0"} | env
        self._started, self._prelude = [], ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self._started:
            running.stop()

    def environment(self, **env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        return inherited | self.env | env

    def run(self, *args, input="", **env):
        """Run a command to its end. `input` may be bytes; stdout and stderr are text."""
        with TemporaryFile() as out, TemporaryFile() as err:
            process = self.spawn(args, env, out, err)
            try:
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(input.encode() if isinstance(input, str) else input)
                status = process.wait()
            finally:
                process.kill()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(process.args, status, out.read().decode(), err.read().decode())

    def spawn(self, args, env, out, err):
        """Afresh if a variable is set that Python or a library reads at its own start."""
        only_settings = all(name.startswith(OUTSIDE_SETTINGS[:-2]) and name != "OPENAI_LOG" for name in self.env | env)
        forks = only_settings and forked.is_enabled()
        start = partial(forked.Forked, prelude=self._prelude) if forks else subprocess.Popen
        command, environment = [COMMAND, *map(str, args)], self.environment(**env)
        return start(command, stdin=subprocess.PIPE, stdout=out, stderr=err, cwd=self.folder, env=environment)

    def chat(self, *lines, user="ann", room=None, **env):
        done = self.run("chat", "--user", user, *(["--room", room] if room else []), input="\n".join(lines), **env)
        assert done.returncode == 0, done.stderr
        return without_introduction(done.stdout)

    def recall(self, user, query, *options, **env):
        """The memories of `whilom recall --json`."""
        done = self.run("recall", "--user", user, "--json", *options, query, **env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["memories"]

    def start(self, *args, **env):
        """Start a command that keeps running, such as `run`. It is stopped when the installation's `with` ends."""
        self._started.append(Running(self, args, env, len(self._started)))
        return self._started[-1]

    def rows(self, sql, *parameters):
        """Look into the journal, to show what is or is not stored."""
        return journals.rows(self.data, self.env.get("WHILOM_DATABASE_URL"), sql, *parameters)

    def before_start(self, code):
        """Have Python run this code first in every command."""
        site = self.folder / "site"
        site.mkdir(exist_ok=True)
        (site / "sitecustomize.py").write_text(code)
        self.env["PYTHONPATH"] = str(site)

    def patch(self, code):
        """As `before_start`, but the libraries may have been imported by then, which is quicker.

        The command fails if the code sets an attribute that does not exist, so a renamed one cannot go unnoticed.
        """
        self._prelude = _read_before_writing(code)
        if not forked.is_enabled():
            self.before_start(self._prelude)

    def texts(self):
        """The text of every stored message, note and reply."""
        return [text for (text,) in self.rows("SELECT text FROM messages ORDER BY id")]

    def facts(self, account):
        """The facts that an account such as `discord:123` has learned. They call their person "User"."""
        sql = "SELECT text FROM facts JOIN accounts ON accounts.id = account_id WHERE key = ? ORDER BY facts.id"
        return [text for (text,) in self.rows(sql, account)]

    def channel_memory(self, room_id):
        """The speaker, text, conversation and link of each message in a room's memory, oldest first."""
        sql = "SELECT speaker, text, conversation, link FROM messages JOIN channels USING (account_id) WHERE room = ?"
        return self.rows(f"{sql} AND author_id IS NOT NULL ORDER BY said_at, id", room_id)

    def channel_kind(self, room_id):
        sql = "SELECT kind FROM channels JOIN audiences ON audiences.id = audience_id WHERE channels.room = ?"
        return self.rows(sql, room_id)[0][0]

    def wait_for_history(self):
        wait_until(lambda: not self.rows("SELECT 1 FROM jobs WHERE queue LIKE ?", "history of %"))

    def idle(self):
        """Whether nothing waits to be answered or learned."""
        return not self.rows("SELECT 1 FROM jobs WHERE NOT set_aside")


class Running:
    def __init__(self, installation, args, env, number):
        self._out, self._err = (installation.folder / f"{name}-{number}.txt" for name in ("stdout", "stderr"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = installation.spawn(args, env, out, err)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def type(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def ask(self, line):
        """Type a line into a piped `whilom chat`, and return its reply."""
        before = len(self.stdout)
        self.type(line)
        return wait_until(lambda: self.stdout[before:])

    def wait_for_log(self, words, seconds=120):
        wait_until(lambda: words in self.stderr or self.process.poll() is not None, seconds)
        assert words in self.stderr, self.stderr

    def kill(self):
        """kill -9"""
        return self.stop(signal.SIGKILL)

    def stop(self, how=signal.SIGTERM):
        """Signal the command, and return its exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdin.close()
