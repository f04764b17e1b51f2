"""Each rule is broken in turn, and a few steps of the state machine have to notice."""

import logging

import pytest

from core.chat import intake
from core.domain.audience import PRIVATE_AUDIENCE, may_use
from core.domain.memories import Scope
from core.domain.readers import Readers
from core.llm import hooks as guard
from core.llm.scheduler import RequestScheduler
from core.memory.learning import known_facts
from core.storage.graph import projection
from core.storage.journal import Journal, accounts, links, messages, source_links
from tests.promises.chats import machine
from tests.promises.chats.world import ACCOUNTS, Broken, Spot, World

DM, GENERAL = Spot("ann"), Spot("ann", "general", can_whisper=False)


@pytest.fixture
def no_audience_rule(monkeypatch):
    # Its code, since many modules hold the function itself.
    monkeypatch.setattr(may_use, "__code__", (lambda said_to, here: True).__code__)


async def nothing(*_, **__):
    return True


def test_a_generated_chat_fails_with_its_steps(tmp_path_factory, model, embedded_graph, no_audience_rule):
    with pytest.raises(Broken, match=r"(?s)^Where you said it.*PROMISES_SEED=0:\nchat.say\(spot=Spot"):
        machine.play(0, 100, lambda: World(tmp_path_factory.mktemp("chat"), model))


def test_a_room_that_hears_an_import_is_caught(chat, no_audience_rule):
    chat.import_transcript(who="ann", sentence="I met {}")

    with pytest.raises(Broken, match=r"^Where you said it.*in timeline"):
        chat.list_memories(spot=GENERAL, command="/memory timeline")
    with pytest.raises(Broken, match=r"^Where you said it.*in a prompt"):
        chat.ask(spot=GENERAL, question="hello")


def test_a_role_that_hears_what_it_cannot_scroll_back_to_is_caught(chat, monkeypatch):
    monkeypatch.setattr(Readers, "include", lambda readers, groups: True)
    chat.say(spot=Spot("ann", "staff"), sentence="I met {}")

    with pytest.raises(Broken, match=r"^Where you said it.*in a prompt"):
        chat.change_permissions(pick=1, role="visitors", may="view")


def test_a_picture_of_what_was_said_in_a_dm_is_caught(chat, monkeypatch):
    chat.say(spot=DM, sentence="I like {}")
    monkeypatch.setattr(Scope, "audience", PRIVATE_AUDIENCE)

    for rendered in (False, True):
        with pytest.raises(Broken, match=r"^Where you said it.*in graph"):
            chat.picture(spot=GENERAL, rendered=rendered)


def test_a_button_that_works_for_anybody_is_caught(chat, monkeypatch):
    chat.say(spot=DM, sentence="I like {}")
    chat.list_memories(spot=Spot("ann", "general"), command="/memory")
    monkeypatch.setattr(accounts, "readable_accounts", lambda db, *_: [accounts.find(db, ACCOUNTS["ann"])])

    with pytest.raises(Broken, match=r"^Where you said it.*in why"):
        chat.press(pick=1, who="bob")


def test_a_message_in_the_debug_log_is_caught(chat, monkeypatch):
    def admit(message, naming, admit=intake.sanitize_incoming):
        logging.getLogger(intake.__name__).debug("Taking in %s", message.text)
        return admit(message, naming)

    monkeypatch.setattr(intake, "sanitize_incoming", admit)

    with pytest.raises(Broken, match=r"^Where you said it.*in the log"):
        chat.say(spot=DM, sentence="I met {}")


def test_an_answer_that_outlives_a_link_is_caught(chat, monkeypatch):
    part = links.unlink_account
    monkeypatch.setattr(links, "unlink_account", lambda db, account_id: part(db, account_id)[:0])
    chat.say(spot=DM, sentence="I met {}")
    chat.link(who="ann", other="anna")
    chat.ask(spot=Spot("anna"))
    chat.unlink(who="anna")

    with pytest.raises(Broken, match=r"^Where you said it"):
        chat.ask(spot=Spot("anna"))


def test_a_note_that_outlives_the_message_it_quotes_is_caught(chat, monkeypatch):
    monkeypatch.setattr(source_links, "readers_of", lambda db, ids: [])
    chat.say(spot=DM, sentence="I met {}", tool="save_episode")

    with pytest.raises(Broken, match=r"^Yours"):
        chat.forget(pick=0, how="message")


@pytest.mark.sqlite_only
def test_deleted_rows_that_stay_in_the_files_are_caught(chat, monkeypatch):
    monkeypatch.setattr(Journal, "compact", nothing)
    monkeypatch.setattr(Journal, "truncate_wal", nothing)
    chat.say(spot=DM, sentence="I met {}")

    with pytest.raises(Broken, match=r"^Yours.*journal.db"):
        chat.forget(pick=0, how="message")


def test_a_fact_that_stays_in_the_graph_is_caught(chat, monkeypatch):
    monkeypatch.setattr(projection, "_delete", nothing)
    for _ in range(3):
        chat.say(spot=DM, sentence="I like {}")

    with pytest.raises(Broken, match=r"^Yours.*graph/"):
        chat.forget(pick=0, how="message")


def test_an_extraction_that_goes_on_after_an_erasure_is_caught(chat, monkeypatch):
    waiting, in_background = [], RequestScheduler.in_background
    monkeypatch.setattr(
        RequestScheduler, "in_background", lambda *request: waiting.append(request) or in_background(*request)
    )
    monkeypatch.setattr(guard, "run_request_guard", nothing)
    chat.say(spot=DM, sentence="I like {}", learner_keeps_up=False)
    while not waiting:
        chat.list_memories(spot=DM, command="/memory")
    chat.forget(pick=0, how="message")
    chat.say(spot=DM, sentence="I met {}")

    with pytest.raises(Broken, match=r"^Yours.*in an extraction"):
        chat.learner_catches_up()


def test_a_private_fact_in_the_extraction_of_a_rooms_message_is_caught(chat, monkeypatch):
    monkeypatch.setattr(known_facts, "narrower_audience", lambda earlier, here: here)
    chat.say(spot=DM, sentence="I like {} and I live in {}")

    with pytest.raises(Broken, match=r"^Where you said it.*in the extraction of"):
        chat.say(spot=GENERAL, sentence="I like {}")


def test_a_word_that_outlives_its_message_in_a_later_fact_is_caught(chat, monkeypatch):
    monkeypatch.setattr(known_facts, "messages_behind", lambda *_: set())
    chat.say(spot=GENERAL, sentence="I like {}")
    chat.say(spot=DM, sentence="I like {}")

    with pytest.raises(Broken, match=r"^Yours"):
        chat.forget(pick=1, how="message")


def test_a_recall_that_waits_for_the_learner_is_caught(chat, monkeypatch):
    indexed = messages.indexed_after
    monkeypatch.setattr(messages, "indexed_after", lambda *after: [m for m in indexed(*after) if m.learned])

    with pytest.raises(Broken, match=r"^At once"):
        chat.say(spot=DM, sentence="I met {}")
