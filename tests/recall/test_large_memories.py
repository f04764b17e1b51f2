"""Memories that are too large to load are searched through the stored index. Here, a few messages count as large."""

import random
from datetime import timedelta

import numpy as np
import pytest

from core import RoomKind
from core.domain import words
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.errors import JournalOutage
from core.domain.records import MessageKind
from core.memory.channels import posts
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.recall import Query, index_sync, stored_index, stored_search
from core.memory.recall.stored_index import Group, hash_term
from core.storage.journal import accounts, channels, erasure, messages, rooms, segments
from tests.recall.person import NOW, Person, chatter, texts
from tests.support.bot import GENERAL, Bot, channel
from tests.support.story import Story, a_year_of_anns
from tests.support.team import post

BOARD = channel("board", RoomKind.CLOSED)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(index_sync, "MAX_PERSON_ENTRIES", 10)
    monkeypatch.setattr(index_sync, "MAX_ROOM_ENTRIES", 10)
    monkeypatch.setattr(stored_index, "MAX_SEGMENT_PASSAGES", 32)
    monkeypatch.setattr(stored_index, "MAX_TAIL", 3)
    monkeypatch.setattr(stored_search, "_QUOTAS", dict.fromkeys(Group, 4))
    monkeypatch.setattr(stored_search, "_LATEST", 2)


@pytest.fixture
async def ann(person):
    return await person(WHILOM_EMBEDDING_MODEL="none")


async def stored_terms(journal):
    def read(db):
        stored = segments.of_accounts(db, accounts.revisions(db))
        return {term for part in segments.read_postings(db, stored, range(256)) for term in part["term"].tolist()}

    return await journal.read(read)


async def hear(store, room, *said):
    """Return what may be read in the room as it is now."""
    options = {"kind": MessageKind.HEARD, "source_ids": {}, "is_assumed": False}
    await store.journal.write(posts.add_imported, room, "", said, "UTC", **options)
    audience = await store.journal.read(rooms.peek_audience, room)
    return {(await store.journal.read(channels.find, room.id)).account_id: frozenset([audience.number])}


def small_talk(count, seed=0):
    return [post(text, time=NOW - timedelta(days=1, minutes=n)) for n, text in enumerate(chatter(count, seed))]


async def ask(store, readable, text, **more):
    fields = {"account_id": None, "here": PRIVATE_AUDIENCE, "now": NOW, "zone": "UTC", "budget": 4000} | more
    return await store.recall.search_rooms(Query(text=text, **fields), readable)


async def test_an_old_message_is_found_by_its_words_its_meaning_its_date_or_the_question_before_it(person):
    ann = await person()
    await ann.talked("My name is Ann.", "I adopted a puppy", at="2020-03-02T09:00:00Z")
    await ann.talked(("Bob", "Which city is the conference in?"), ("Ann", "Tallinn"), at="2020-05-02T09:00:00Z")
    await ann.said(*chatter(60), *["Which city is the conference in?"] * 10)
    await ann.recall("anything")
    ann = await person()

    assert await ann.best("adopted") == await ann.best("do I own a dog?") == "I adopted a puppy"
    assert "I adopted a puppy" in texts(await ann.recall("what happened in March 2020?", matches_only=True))
    assert "Tallinn" in texts(await ann.recall("which city is the conference in?"))[:2]
    assert [memory.speaker for memory in await ann.recall("what did Bob say?", matches_only=True)] == ["Bob"]
    assert [memory.text for memory in await ann.recall("kettles") if memory.profile] == ["My name is Ann."]
    assert "Tallinn" in texts(await ann.recall("fixed city", as_of=NOW.replace(year=2020)))
    await ann.said("The gate code is 4711")
    assert await ann.best("gate code") == "The gate code is 4711"


async def test_facts_keep_their_endings_and_audiences_through_a_correction_sharing_and_an_erasure(tmp_path, model):
    async def shown_in_general(question):
        await bot.say(question, room=GENERAL)
        return [memory["text"] for memory in model.replies[-1].memories]

    async with Bot(tmp_path, **model.env, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as bot:
        await a_year_of_anns().tell(bot)

        assert "Bristol" in await bot.say("/recall where do I live")
        in_general = str(await shown_in_general("where do I live?"))
        assert "Leeds" in in_general
        assert "Bristol" not in in_general
        assert "pottery" in await bot.say("/recall sister")
        await bot.say(f"/memory correct {bot.fact_id('has a dog')} I have a ferret")
        await bot.say(f"/memory share {bot.id_of('Bristol')}", room=GENERAL)
        assert "ferret" in await bot.say("/recall ferret")
        assert "Bristol" in str(await shown_in_general("where did I move?"))

        journal, hashes = bot.learning.journal, {hash_term(term) for term in words.tokenize("Chloe pottery")}
        assert hashes <= await stored_terms(journal)
        await bot.say(f"/forget {bot.id_of('pottery')}")
        await bot.say("/forget yes")
        assert hashes.isdisjoint(await stored_terms(journal))
        assert "Bristol" in await bot.say("/recall Bristol")


async def test_what_may_not_be_heard_takes_no_place_and_changes_no_order(tmp_path):
    results = []
    for with_secrets in (False, True):
        async with Person.open(tmp_path / str(with_secrets), WHILOM_EMBEDDING_MODEL="none") as asker:
            for seed in range(4):
                readable = await hear(asker.store, GENERAL, *small_talk(15, seed))
                if with_secrets:
                    await hear(asker.store, channel("general", RoomKind.CLOSED), *small_talk(20, seed + 10))
                    await hear(asker.store, BOARD, *small_talk(20, seed + 20))
                await ask(asker.store, readable, "anything")
            queries = ["fixed printers", "the lamp at the market", "what did Bob say yesterday?"]
            results.append([texts(await ask(asker.store, readable, query)) for query in queries])

    assert results[0] == results[1]
    assert all(results[0])


@pytest.mark.parametrize("count", [2, 40])
async def test_one_question_searches_many_rooms_and_a_reply_counts_as_next_to_its_threads_first_message(ann, count):
    question = post("Who owns the zeppelin budget?", "cy", time=NOW - timedelta(days=9))
    readable = await hear(ann.store, GENERAL, question, *small_talk(count))
    for number in range(3):
        readable |= await hear(ann.store, channel(f"room{number}"), *small_talk(count // 2, number))
    assert texts(await ask(ann.store, readable, "zeppelin", matches_only=True)) == [question.text]

    await hear(ann.store, GENERAL, post("Dana does", time=question.time + timedelta(minutes=5), thread=question.id))

    assert set(texts(await ask(ann.store, readable, "who owns the zeppelin budget?"))[:2]) == {
        question.text,
        "Dana does",
    }


@pytest.mark.parametrize("count", [0, 20])
async def test_a_decision_comes_with_the_one_that_it_replaced(tmp_path, count):
    story = Story()
    story.said("2024-01-10", "ten it is")
    old = story.fact("The price is ten euros", "ten", subject="price")
    story.said("2024-02-10", "make that twelve")
    story.end(old, "changed", story.fact("A seat costs twelve", "twelve", subject="seat"))
    for text in chatter(count):
        story.said("2024-03-01", text)
    async with Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as bot:
        await story.tell(bot)
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as asker:
        [(account_id, audience_id)] = bot.rows("SELECT DISTINCT account_id, audience_id FROM messages")
        readable, options = {account_id: frozenset([audience_id])}, {"matches_only": True, "facts_only": True}

        new, replaced = await ask(asker.store, readable, "seat costs", **options)
        then = await ask(asker.store, readable, "price", as_of=NOW.replace(2024, 1, 20), **options)

    assert (new.text, new.end) == ("A seat costs twelve", None)
    assert (replaced.text, replaced.end.month) == ("The price is ten euros", 2)
    assert texts(then) == ["The price is ten euros"]


async def test_the_segments_hold_every_message_once_and_stay_few_however_they_arrive(ann):
    chance, journal = random.Random(1), ann.store.journal
    for seed in range(25):
        readable = await hear(ann.store, GENERAL, *small_talk(chance.choice([1, 4, 5]), seed))
        await ann.store.recall.stored.prepare(list(readable))

    layout = await journal.read(segments.layout, readable)
    ids = await journal.read(lambda db: np.concatenate(list(segments.read_passages(db, layout.segments)))["id"])
    ids = [*ids, *(number for tail in layout.tails.values() for number in tail[:, 0])]
    assert sorted(ids) == list(range(1, len(ids) + 1))
    assert len(layout.segments) <= len(ids) // 10


async def test_a_room_is_indexed_in_the_background_and_found_by_meaning_once_it_has_vectors(person):
    store = (await person()).store
    readable = await hear(store, GENERAL, post("We adopted a puppy", time=NOW - timedelta(days=99)), *small_talk(40))

    reports = []
    await store.recall.stored.update_all(lambda done, total: reports.append((done, total)))
    assert hash_term("puppi") in await stored_terms(store.journal)
    assert reports == sorted(reports)
    assert reports[-1] == (41, 41)

    await EmbeddingBacklog(store.journal, store.embedder).drain()
    assert texts(await ask(store, readable, "is there a dog?"))[0] == "We adopted a puppy"


async def test_a_segment_is_not_stored_if_one_of_its_messages_was_erased_while_it_was_built(ann, monkeypatch):
    await ann.said("The zeppelin is moored", *chatter(20))
    journal, write = ann.store.journal, ann.store.journal.write

    async def erase_first(change, *arguments):
        await write(erasure.delete_messages, [1])
        return await write(change, *arguments)

    monkeypatch.setattr(journal, "write", erase_first)

    assert await ann.recall("zeppelin", matches_only=True) == []
    assert hash_term("zeppelin") not in await stored_terms(journal)
    assert hash_term("printer") in await stored_terms(journal)


async def test_the_index_is_built_again_for_another_tokenizer_and_is_not_needed_on_a_full_disk(ann, monkeypatch):
    await ann.said("The zeppelin is moored", *chatter(20))

    async def refuse(*arguments):
        raise JournalOutage("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(ann.store.journal, "write", refuse)
        assert await ann.best("zeppelin") == "The zeppelin is moored"
    assert await ann.best("zeppelin") == "The zeppelin is moored"

    monkeypatch.setattr(words, "_term", str.upper)
    monkeypatch.setattr(stored_index, "index_version", lambda: "another")
    assert await ann.best("zeppelin") == "The zeppelin is moored"


async def test_a_typo_is_corrected_to_a_word_that_only_an_old_message_has(ann):
    await ann.said("The therapist is in Harrogate", *chatter(40))

    assert texts(await ann.recall("harogate", matches_only=True, typed=True)) == ["The therapist is in Harrogate"]


async def test_a_message_is_found_at_once_after_it_has_been_given_another_audience(ann):
    await ann.said("The zeppelin is moored", *chatter(20))
    await ann.recall("anything")
    general = await ann.store.journal.write(rooms.get_or_create_audience, GENERAL)

    def share(db):
        messages.set_audience(db, [1], general)
        accounts.bump_generation(db, 1)

    await ann.store.journal.write(share)

    assert texts(await ann.recall("zeppelin", here=general, matches_only=True)) == ["The zeppelin is moored"]
    assert await ann.best("zeppelin") == "The zeppelin is moored"
