"""Changing settings in a `.env` that a person has written."""

import os
import stat
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core import SetupError
from core.config.env_file import EnvFile

BEFORE = "# café\nexport WHILOM_MODEL=old # the small one\n\nOPENAI_API_KEY=\nEDITOR='two\nlines'\n#DISCORD_TOKEN=\nA=1"
AFTER = (
    "# café\n# Before whilom init: export WHILOM_MODEL=old # the small one\nexport WHILOM_MODEL=new\n\n"
    "OPENAI_API_KEY=sk-1\nEDITOR='two\nlines'\n#DISCORD_TOKEN=\nDISCORD_TOKEN=a.b\nA=1\nSLACK_BOT_TOKEN='x #y'\n"
)
CHANGES = {"whilom_model": "new", "openai_api_key": "sk-1", "discord_token": "a.b", "slack_bot_token": "x #y"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def changed(text, **changes):
    return EnvFile(text.encode()).with_changes(changes).raw.decode()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "cp1252"), *product(["", "\ufeff"], ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])],
)
def test_only_the_changed_lines_differ_however_the_file_was_saved(mark, encoding, end):
    before, after = ((mark + text.replace("\n", end)).encode(encoding) for text in (BEFORE, AFTER))

    assert EnvFile(before).with_changes(CHANGES).raw == after
    assert EnvFile(after).with_changes(CHANGES).raw == after


def test_the_marks_at_both_ends_of_a_file_stay_there():
    assert changed("\ufeffA=1\r\n\x1a", a="2") == "\ufeff# Before whilom init: A=1\r\nA=2\r\n\x1a"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_with_only_a_byte_order_mark_keeps_its_encoding(encoding):
    file = EnvFile("\ufeff".encode(encoding)).with_changes({"a": "1"})

    assert file.raw == f"\ufeffA=1{os.linesep}".encode(encoding)


def test_unsetting_disables_every_value_of_the_name():
    assert changed("a=1\nB=2\nA='x\ny'\nA=\n", a=None) == (
        "# Before whilom init: a=1\nB=2\n# Before whilom init: A='x\n# Before whilom init: y'\nA=\n"
    )


@pytest.mark.parametrize("line", ["KEY: old", "$env:KEY='old'", "KEY=“old”", 'KEY="old', "KEY"])
def test_a_malformed_line_is_replaced_if_it_is_the_settings_own_and_otherwise_kept(line):
    assert changed(f"{line}\nnot a setting\n", key="new") == f"# Before whilom init: {line}\nKEY=new\nnot a setting\n"


def test_nothing_is_changed_if_an_open_quote_would_swallow_the_new_value():
    with pytest.raises(SetupError, match=r"Nothing was saved.* line 1: .* close its quotes"):
        changed("A='open\n", b="two words'")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("ab #'\"\\$=é", min_size=1).map(str.strip).filter(bool))
def test_any_value_reads_back_as_it_was_given(value):
    assert EnvFile(changed("A=1\n", b=value).encode()).values == {"a": "1", "b": value}


def test_a_linked_file_is_replaced_where_it_is_and_becomes_private(tmp_path):
    real = tmp_path / "real"
    real.write_text("A=1\n")
    real.chmod(0o644)
    Path(".env").symlink_to(real)

    EnvFile.read().with_changes({"b": "2"}).write()

    assert Path(".env").is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("A=1\nB=2\n", 0o600)


@pytest.mark.parametrize(
    ("fault", "raised"), [(OSError(28, "Full"), SetupError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_write_that_fails_or_is_interrupted_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, fault, raised):
    def fail(_):
        raise fault

    Path(".env").write_text("A=1\n")
    monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(raised):
        EnvFile.read().with_changes({"a": "2"}).write()

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {".env": "A=1\n"}
