"""Each rule is broken in turn, and a few steps of the state machine have to notice."""

from collections import Counter

import pytest

from core.audience import may_use
from core.journal import Journal, links, messages
from tests.promises.machine import Chat
from tests.promises.world import Broken, Spot
from tests.support.bot import Bot

DM, GENERAL = Spot("ann"), Spot("ann", "general")


@pytest.fixture
def chat(tmp_path, model, embedded_graph):
    running = Chat(Bot(tmp_path, **model.env), model, Counter())
    yield running
    running.teardown()


def test_a_room_that_hears_a_dm_is_caught(chat, monkeypatch):
    # Its code, since many modules hold the function itself.
    monkeypatch.setattr(may_use, "__code__", (lambda said_to, here: True).__code__)
    chat.say(spot=DM, sentence="I met {}", tool="")

    with pytest.raises(Broken, match=r"^Where you said it"):
        chat.say(spot=GENERAL, sentence="I met {}", tool="")


def test_an_answer_that_outlives_a_link_is_caught(chat, monkeypatch):
    part = links.part
    monkeypatch.setattr(links, "part", lambda db, account_id: part(db, account_id)[:0])
    chat.say(spot=DM, sentence="I met {}", tool="")
    chat.link_or_unlink(who="ann", other="anna")

    with pytest.raises(Broken, match=r"^Where you said it"):
        chat.link_or_unlink(who="ann", other="anna")


def test_a_note_that_outlives_the_message_it_quotes_is_caught(chat, monkeypatch):
    monkeypatch.setattr(messages, "dependents", lambda db, ids: set())
    chat.say(spot=DM, sentence="I met {}", tool="save_episode")

    with pytest.raises(Broken, match=r"^Yours"):
        chat.forget(pick=0, how="message", then=DM)


@pytest.mark.sqlite_only
def test_deleted_rows_that_stay_in_the_files_are_caught(chat, monkeypatch):
    async def nothing(*_, **__):
        return True

    monkeypatch.setattr(Journal, "compact", nothing)
    monkeypatch.setattr(Journal, "empty_log", nothing)
    chat.say(spot=DM, sentence="I met {}", tool="")

    with pytest.raises(Broken, match=r"^Yours.*journal.db"):
        chat.forget(pick=0, how="message", then=DM)


def test_a_recall_that_waits_for_the_learner_is_caught(chat, model, monkeypatch):
    indexed = messages.indexed_after
    monkeypatch.setattr(messages, "indexed_after", lambda *after: [m for m in indexed(*after) if m.learned])
    model.reply_seconds = 1

    with pytest.raises(Broken, match=r"^At once"):
        chat.say(spot=DM, sentence="I met {}", tool="")
