"""How a library's log records are shown."""

import logging

import pytest

from bots.cli.logs import _Stderr


@pytest.mark.parametrize(
    ("message", "args", "expected"),
    [
        ("No proxy detection (%s). Set it.", ("Quokka",), "No proxy detection ([omitted]). Set it."),
        ("Shard %s: %r waits %.2fs, 5%% more", (None, ["Quokka"], 1.234), "Shard None: [omitted] waits 1.23s, 5% more"),
        ("%(who)s tried %(times)d times", ({"who": "Quokka", "times": 3},), "[omitted] tried 3 times"),
        ("Got %s", ({"Quokka": 1},), "Got [omitted]"),
        ("Too few: %d %d", (None,), "Too few: [omitted] [omitted]"),
        ("Already formatted: Quokka", (), "a message from line 7 of sdk.py"),
    ],
)
def test_a_librarys_record_shows_its_numbers_but_no_text_and_no_placeholder(capsys, message, args, expected):
    _Stderr().handle(logging.LogRecord("sdk", logging.WARNING, "sdk.py", 7, message, args, None))

    assert capsys.readouterr().err == f"sdk: {expected}\n"
