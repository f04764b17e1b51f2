import signal
import subprocess
import sys

from tests.imports.files import TRIP, TRIP_CSV, json_lines, transcript

KILLED_WHILE_STORING = """
import os, signal
from bots.cli import main
from core.storage.journal import jobs
jobs.add = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_every_speaker_is_recalled_under_their_name_when_the_command_returns(installation):
    (installation.folder / "trip.jsonl").write_text(json_lines(TRIP), encoding="utf-8")
    done = installation.run("import", "trip.jsonl", "--user", "sam", "--speaker", "Ann")
    assert done.returncode == 0, done.stderr
    assert "Added 3 messages as import i1" in done.stdout
    assert "The person is the speaker 'Ann'" in done.stdout
    assert "Expect about 1 model call as" in done.stdout
    found = installation.recall("sam", "what does Zoë like?")
    assert (found[0]["speaker"], found[0]["sources"]) == ("Zoë", ["m2"])
    assert {memory["speaker"] for memory in found} == {"Ann", "Zoë"}
    assert "assistant" in {memory["speaker"] for memory in installation.recall("sam", "what did you suggest?")}
    assert (
        "Added 0 messages; 3 already known" in installation.run("import", "-", "--user", "sam", input=TRIP_CSV).stdout
    )


def test_a_refusal_is_one_line_and_its_fix_works(installation):
    file = "time;speaker;text\n01.02.2026;Ann;hi\n"
    refused = installation.run("import", "-", "--user", "ann", input=file)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)
    assert "Line 2: the date 01.02.2026 is ambiguous. Add --date-order dmy" in refused.stderr
    tried = installation.run("import", "-", "--user", "ann", "--date-order", "DMY", "--dry-run", input=file)
    assert "Would add 1 message;" in tried.stdout
    assert installation.texts() == []


def test_a_long_import_shows_progress_and_a_kill_leaves_nothing_of_it(installation):
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_STORING, "import", "-", "--user", "ann"],
        input=transcript(*(f"Ann: message {n}" for n in range(6000))),
        env=installation.environment(),
        cwd=installation.folder,
        capture_output=True,
        text=True,
    )
    assert killed.returncode == -signal.SIGKILL
    assert "Reading kilobytes: " in killed.stderr
    assert "Storing: 5000 of 6000" in killed.stderr
    assert installation.texts() == installation.rows("SELECT 1 FROM receipts") == []
