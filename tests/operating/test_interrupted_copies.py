"""A backup, restore or upgrade that is interrupted while it copies the journal."""

import shutil
import signal

import pytest

from core.storage.journal import migrations
from core.storage.journal.scratch import remove_abandoned, scratch_folder
from tests.support.disk import files_holding
from tests.support.process import Installation
from tests.support.waiting import wait_until

ENDLESS_COPY = """
import sys, time
from core.storage.journal import backups
copy_tables = backups._copy_tables
def copy_for_ever(source, target, tables, report):
    copy_tables(source, target, tables, report)
    if target.dialect.name == "sqlite" and {flushes}:
        target.connection.commit()
    print("Copied.", file=sys.stderr, flush=True)
    while True:
        report(1, 1)
        time.sleep(0.02)
backups._copy_tables = copy_for_ever
"""
NEXT_FORMAT = f'revision, down_revision = "9000", "{migrations.HEAD}"\ndef upgrade(): pass\n'
SIGNALS = pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGTERM, 1), (signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
LIGHT = {"WHILOM_EMBEDDED_GRAPH": "false", "WHILOM_EMBEDDING_MODEL": "none"}


@pytest.fixture
def backup(installation, tmp_path):
    installation.env |= LIGHT
    installation.chat("I keep bees")
    (tmp_path / "backups").mkdir()
    assert installation.run("backup", tmp_path / "backups/whilom.backup").returncode == 0
    return tmp_path / "backups/whilom.backup"


@pytest.fixture
def next_release(tmp_path):
    scripts = shutil.copytree(migrations.SCRIPTS, tmp_path / "scripts")
    (scripts / "versions/9000_next.py").write_text(NEXT_FORMAT)
    return (
        "from core.storage.journal import migrations\nfrom pathlib import Path\n"
        f"migrations.SCRIPTS = Path({str(scripts)!r})\nmigrations.HEAD = '9000'\n"
    )


def start_copying(installation, *command, patch="", flushes=True):
    installation.patch(patch + ENDLESS_COPY.format(flushes=flushes))
    running = installation.start(*command)
    running.wait_for_log("Copied.")
    installation.patch(patch)
    return running


def subfolders(data):
    return [path.name for path in data.iterdir() if path.is_dir() and path.name != "locks"]


@SIGNALS
def test_an_interrupted_backup_fails_and_leaves_only_the_earlier_one(installation, backup, how, status):
    earlier = backup.read_bytes()
    running = start_copying(installation, "backup", backup)
    assert len(files_holding(backup.parent, "I keep bees")) == 2

    assert running.stop(how) == status

    wait_until(lambda: list(backup.parent.iterdir()) == [backup], 20)
    assert backup.read_bytes() == earlier
    assert ("backup was stopped" in running.stderr) == (how == signal.SIGTERM)


@SIGNALS
def test_an_interrupted_restore_leaves_no_copy_and_can_be_repeated(backup, tmp_path, next_release, how, status):
    with Installation(tmp_path / "new", **LIGHT) as new:
        running = start_copying(new, "restore", backup, patch=next_release, flushes=False)
        assert subfolders(new.data)

        assert running.stop(how) == status

        wait_until(lambda: not subfolders(new.data), 20)
        assert new.texts() == []
        assert new.run("restore", backup).returncode == 0
        assert "I keep bees" in new.texts()


def test_a_killed_upgrade_leaves_no_copy_and_can_be_repeated(installation, backup, next_release):
    running = start_copying(installation, "chat", patch=next_release)
    assert subfolders(installation.data)

    running.kill()

    wait_until(lambda: not subfolders(installation.data), 20)
    assert "I keep bees" in installation.chat("/recall bees")
    assert not (installation.data / "before-upgrade.backup").exists()


def test_what_a_power_cut_left_is_deleted_by_the_next_backup_or_start(installation, backup):
    left = [folder / ".whilom-partial-abc" for folder in (backup.parent, installation.data)]
    for folder in left:
        folder.mkdir()
        shutil.copy(backup, folder)

    done = installation.run("backup", backup)

    assert [folder for folder in left if folder.exists()] == []
    assert done.stderr.count("a partial copy") == 2


def test_a_copy_in_progress_and_the_operators_folders_are_left_alone(tmp_path):
    (tmp_path / ".whilom-settings").mkdir()
    (tmp_path / ".whilom-settings/notes").touch()
    (tmp_path / ".whilom-partial-link").symlink_to(tmp_path / ".whilom-settings")

    with scratch_folder(tmp_path) as folder:
        (folder / "copy").touch()
        remove_abandoned(tmp_path)
        assert (folder / "copy").exists()

    assert not folder.exists()
    assert [path.name for path in (tmp_path / ".whilom-settings").iterdir()] == ["notes"]
