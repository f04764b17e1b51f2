"""`/memory` as a profile, and `/memory topics`."""

import re

import pytest

from tests.support.bot import GENERAL, Bot
from tests.support.story import Story, a_year_of_anns

IN_A_ROOM = {"room": GENERAL, "can_whisper": False}


@pytest.fixture
async def new(tmp_path):
    async with Bot(tmp_path, WHILOM_EMBEDDED_GRAPH=False, WHILOM_EMBEDDING_MODEL="none") as running:
        yield running


@pytest.fixture
async def ann(new):
    await a_year_of_anns().tell(new)
    return new


def lines(shown):
    return [re.sub(r"^- (`\w+` )?", "", line) for line in shown.splitlines() if line.startswith(("-", "**"))]


async def look(bot, command):
    return await bot.assistant.look(bot.message(command))


async def test_the_first_page_reads_like_a_profile(ann):
    assert [line.partition(" (")[0] for line in lines(await ann.say("/memory"))] == [
        *("**About you**", "Ann lives in Bristol", "Ann works at Acme", "Ann has a dog"),
        *("**People**", "Ann has a sister named Chloe", "Chloe does pottery"),
        *("**Plans**", "Ann sees the dentist on 14 January 2099"),
        *("**Your instructions**", "Ann wants answers in metric"),
        *("**The past**", "Ann lives in Leeds", "Ann plans to visit Oslo in June 2024"),
        *("**Imports**", "export"),
    ]


async def test_the_past_says_how_each_thing_ended(ann):
    assert lines(await ann.say("/memory past"))[1:] == [
        "Ann lives in Leeds (2024-01-10, changed on 2024-12-24)",
        "Ann plans to visit Oslo in June 2024 (2024-02-02, cancelled on 2024-05-12)",
        "Ann plans to run a marathon in May 2024 (2024-02-02, done on 2024-05-12)",
        "Ann drives a Golf (2024-01-11, changed on 2024-04-20)",
        "Ann plans a trip to Lisbon in March 2024 (2024-02-01, lapsed on 2024-04-01)",
    ]
    assert "sold the golf" in (await ann.say(f"/memory why {ann.fact_id('Golf')}")).partition("Ended by")[2]


async def test_what_was_wrong_is_never_shown_as_formerly_true(ann):
    for command in ("/memory", "/memory 2", "/memory topics dentist"):
        assert "12 January" not in await ann.say(command)
    for command in ("/memory timeline dentist", f"/memory why {ann.fact_id('12 January')}"):
        shown = await ann.say(command)
        assert "12 January 2099 (2024-08-01, never true, corrected by" in shown
        assert "14 January" in shown
        assert "until" not in shown

    then = await ann.say("/recall dentist as of 2024-08-15")

    assert lines(then) == ["dentist on 12 January 2099 (2024-08-01, outdated, because it was wrong)"]


async def test_a_room_sees_neither_a_private_move_nor_that_the_old_home_ended(ann):
    assert "Ann lives in Leeds (2024-01-10)" in lines(await ann.say("/memory about", **IN_A_ROOM))
    assert "Leeds" not in await ann.say("/memory past", **IN_A_ROOM)
    topics = await ann.say("/memory topics", **IN_A_ROOM)
    assert ("Chloe (memories: 2)" in topics, "Bristol" in topics) == (True, False)
    assert "couldn't find a topic" in await ann.say("/memory topics Bristol", **IN_A_ROOM)


async def test_a_long_section_hides_no_other_and_the_pages_hold_each_fact_once(new):
    story = a_year_of_anns()
    story.said("2025-01-01", "my records")
    for number in range(30):
        story.fact(f"User owns record {number}", f"record {number}")
    await story.tell(new)

    pages = [await look(new, f"/memory page {number}") for number in range(1, 6)]

    assert [item.text for item in pages[0].items[:2]] == ["Ann lives in Bristol", "Ann works at Acme"]
    assert len({item.heading.key for item in pages[0].items}) == 6
    ids = [item.id for page in pages for item in page.items]
    assert len(ids) == len(set(ids)) == 43
    about = await look(new, pages[0].actions[1].command)
    assert {item.heading.key for item in (await look(new, about.actions[0].command)).items} == {"group_about"}


async def test_facts_without_kinds_still_start_with_the_name_and_the_home(new):
    story = Story()
    story.said("2024-01-01", "hello")
    story.fact("User is called Annie", "Annie:Person", "IS_CALLED")
    story.fact("User lives in Leeds", "Leeds:Place", "LIVES_IN")
    story.fact("User likes tea", "tea:Preference", "PREFERS")
    await story.tell(new)

    about = await look(new, "/memory list About")

    assert [item.text for item in about.items] == ["Ann is called Annie", "Ann lives in Leeds", "Ann likes tea"]
    assert lines(await new.say("/memory topics")) == ["Leeds (place, memories: 1)", "tea (memories: 1)"]
    assert "nothing in that section" in await new.say("/memory plans")


async def test_topics_are_counted_and_each_opens(ann):
    listed = await look(ann, "/memory topics")

    assert lines(await ann.say("/memory topics"))[:2] == ["Chloe (person, memories: 2)", "Bristol (place, memories: 1)"]
    for item in listed.items:
        assert len((await look(ann, item.actions[0].command)).items) == int(item.labels[-1].args["count"])
    assert lines(await ann.say("/memory topics page 2")) == ["pottery (memories: 1)"]


async def test_a_topic_that_is_named_like_a_page_opens_too(new):
    story = Story()
    story.said("2024-01-01", "I read 1984")
    story.fact("User read 1984", "1984")
    await story.tell(new)

    [topic] = (await look(new, "/memory topics")).items

    assert "Ann read 1984" in await new.say(topic.actions[0].command)


async def test_without_a_model_the_profile_and_the_topics_come_from_the_messages(new):
    assert "no topics" in await new.say("/memory topics")
    for text in ("I met Mina in New York on Monday", "Mina was SO VERY late", "Lunch was good"):
        await new.say(text)

    assert lines(await new.say("/memory topics")) == ["Mina (memories: 2)", "New York (memories: 1)"]
    assert "VERY late" in await new.say("/memory topics mina")
    shown = await new.say("/memory")
    assert lines(shown)[0] == "**Your messages**"
    assert ("No AI model" in shown, "facts" in shown) == (True, False)
