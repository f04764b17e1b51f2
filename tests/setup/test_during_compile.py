"""What the real `whilom` does while the embedded graph database is compiled, and when that ends."""

import sys

import pytest

if sys.platform == "win32":
    pytest.skip("Windows has no embedded graph database", allow_module_level=True)

import fcntl

from tests.support.disk import files_holding
from tests.support.waiting import wait_until

FAILURE = "The embedded graph database could not be installed: its compile failed (gcc: out of memory)."
HIDE_THE_BINARIES = """
from pathlib import Path
from core.storage.graph import availability, embedded
availability.STATE_FOLDER = folder = Path({folder!r})
availability.POLL_SECONDS = 0.05
binaries = embedded.find_embedded_binaries
embedded.find_embedded_binaries = lambda: binaries() if (folder / "installed").exists() else None
"""


class Compile:
    """Leaves the state that scripts/embedded_graph.py does. The binaries are hidden until it succeeds."""

    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()
        self.start()

    def start(self):
        self._lock = (self._folder / "lock").open("a")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        (self._folder / "failure").unlink(missing_ok=True)

    def succeed(self):
        (self._folder / "installed").touch()
        (self._folder / "lock").unlink()
        self.kill()

    def fail(self):
        (self._folder / "failure").write_text(FAILURE)
        self.kill()

    def kill(self):
        self._lock.close()


@pytest.fixture
def build(installation, model, embedded_graph, tmp_path):
    installation.env |= model.env | {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_EXTRACTION_YIELDS": "false"}
    installation.env["WHILOM_CHAT_LEARN_SECONDS"] = "3600"
    installation.patch(HIDE_THE_BINARIES.format(folder=str(tmp_path / "state")))
    build = Compile(tmp_path / "state")
    yield build
    build.kill()


def test_a_running_chat_reports_a_failed_compile_and_learns_after_the_retry_without_a_restart(installation, build):
    chat = installation.start("chat", "--user", "ann")
    chat.ask("I live in Seoul")
    assert "graph" not in chat.stderr

    build.fail()
    chat.wait_for_log(FAILURE)
    chat.ask("I moved to Busan")
    assert installation.rows("SELECT attempts FROM jobs WHERE queue = 'learn'") == [(0,), (0,)]
    build.start()
    build.succeed()

    wait_until(installation.idle)
    assert installation.facts("terminal:ann") == ["User lives in Seoul", "User lives in Busan"]
    assert chat.stderr.count(FAILURE) == 1
    assert chat.stop() == 0


def test_a_piped_chat_and_an_erasure_do_not_wait_for_the_compile_but_learn_does(installation, build):
    installation.chat("I live in Seoul", "I live in Ouagadougou")
    assert "Erased" in installation.chat("/forget m3")
    installation.chat("I live in Oslo", user="bob")
    assert installation.run("erase", "--user", "bob", "--yes").returncode == 0
    assert not files_holding(installation.data, "Ouagadougou")

    learn = installation.start("learn")
    learn.wait_for_log("Waiting for the graph database")
    build.succeed()

    assert learn.process.wait(60) == 0, learn.stderr
    assert installation.facts("terminal:ann") == ["User lives in Seoul"]


def test_an_erasure_reaches_a_graph_that_appeared_after_its_process_started(installation, build):
    without_a_model = installation.start(
        "chat", "--user", "ann", OPENAI_BASE_URL="", OPENAI_API_KEY="", WHILOM_MODEL=""
    )
    without_a_model.ask("I live in Ouagadougou")
    build.succeed()
    assert installation.run("learn").returncode == 0
    assert files_holding(installation.data / "graph", "Ouagadougou")

    assert "Erased" in without_a_model.ask("/forget m1")

    assert not files_holding(installation.data, "Ouagadougou")


@pytest.mark.parametrize(("ending", "told"), [(Compile.fail, FAILURE), (Compile.kill, "interrupted. Run `make setup`")])
def test_learn_says_why_the_compile_that_it_waited_for_gave_no_graph(installation, build, ending, told):
    installation.chat("I live in Seoul")
    learn = installation.start("learn")
    learn.wait_for_log("Waiting for the graph database")

    ending(build)

    assert learn.process.wait(60) == 1
    assert "waiting 1, set aside 0" in learn.stderr
    assert told in learn.stderr


def test_a_learner_process_and_a_rebuild_wait_for_the_compile(installation, build):
    installation.chat("I live in Seoul")
    learner, rebuild = installation.start("run", "--role", "learner"), installation.start("rebuild")
    learner.wait_for_log("being compiled in the background")
    rebuild.wait_for_log("Waiting for the graph database")

    build.succeed()

    assert rebuild.process.wait(60) == 0
    assert "Rebuilt the graphs" in rebuild.stdout
    assert wait_until(lambda: installation.facts("terminal:ann")) == ["User lives in Seoul"]


@pytest.mark.sqlite_only
def test_a_restore_stores_the_messages_at_once_and_makes_the_graph_after_the_compile(installation, build, tmp_path):
    installation.chat("I live in Seoul")
    installation.run("backup", tmp_path / "backup.db")
    restore = installation.start("restore", tmp_path / "backup.db", WHILOM_DATA_DIR=str(tmp_path / "new"))
    restore.wait_for_log("Waiting for the graph database")
    assert "Restored 2 messages" in restore.stdout

    build.succeed()

    assert restore.process.wait(60) == 0
    assert "Rebuilt the graphs" in restore.stdout


def test_doctor_warns_of_a_compile_under_way_and_of_a_failed_one(installation, build):
    def verdict():
        return next(line for line in installation.run("doctor").stdout.splitlines() if line.split()[1] == "graph")

    during = verdict()
    build.fail()
    after = verdict()

    assert during.split()[0] == after.split()[0] == "warning"
    assert "being compiled" in during
    assert FAILURE in after
