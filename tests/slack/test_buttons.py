"""Buttons, menus, "Remember this", and the Home tab."""

import json
import re

import pytest

from tests.slack import screen
from tests.slack.workspace import BOT
from tests.support.model import Tool
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("graph")


def home_shows(member, words):
    return wait_until(lambda: member.home and words in screen.shown(member.home) and screen.shown(member.home))


@pytest.mark.parametrize("way", ["ephemeral", "dm"])
def test_paging_replaces_the_list_in_place(bot, slack, ann, general, way):
    bot.settle(*(slack.slash(ann, general, f"/remember note {number}?").envelopes[0] for number in range(11)))
    listed = bot.dm(ann, "/memory") if way == "dm" else bot.slash(ann, general, "/memory")[0]
    assert screen.menus(listed.blocks) == [["Why", "Forget"]] * 10
    assert screen.labels(listed.blocks) == ["Next"]
    assert bot.click(ann, listed, "Next") == []
    assert "Page 2 of 2" in listed.text
    assert screen.labels(listed.blocks) == ["Previous"]


def test_forget_asks_in_the_thread_and_its_answer_takes_the_questions_place(bot, slack, ann, general):
    thread = bot.ask(ann, general, f"{BOT} is Flimflam a word?")
    recalled = bot.ask(ann, general, f"{BOT} /recall Flimflam", thread=thread)
    [asked] = bot.click(ann, recalled, "Forget", beside="Flimflam")
    assert (asked.thread, asked.only_for) == (thread.thread, ann.id)
    assert bot.has_on_disk("Flimflam")
    assert bot.click(ann, asked, "Erase") == []
    assert asked.text.startswith("Erased")
    assert not bot.has_on_disk("Flimflam")


def test_a_button_that_others_can_see_serves_only_its_owner_and_keeps_its_result_private(bot, slack, ann, bob, general):
    bot.slash(ann, general, "/remember the code is 4711")
    [asked] = bot.slash(ann, general, "/forget 4711")
    asked.only_for, question = None, asked.text
    [refused] = bot.click(bob, asked, "Erase")
    assert refused.text.startswith("Only the person who asked can use")
    assert refused.only_for == bob.id
    [kept] = bot.click(ann, asked, "Keep")
    assert (kept.text, kept.only_for, asked.text) == ("OK, I didn't erase anything.", ann.id, question)


def test_a_menu_that_others_can_see_serves_only_its_owner(bot, ann, bob, general):
    bot.slash(ann, general, "/remember the code is 4711")
    [recalled] = bot.slash(ann, general, "/recall code")
    recalled.only_for = None
    [refused] = bot.click(bob, recalled, "Why")
    assert refused.text.startswith("Only the person who asked can use")
    assert refused.only_for == bob.id


def test_an_items_buttons_from_before_lists_had_menus_still_work(bot, ann, general):
    bot.slash(ann, general, "/remember the word is Hullabaloo")
    [recalled] = bot.slash(ann, general, "/recall Hullabaloo")
    memory = re.search(r"m\d+", recalled.text)[0]
    buttons = [
        {
            "type": "button",
            "action_id": f"add:{number}",
            "text": {"type": "plain_text", "text": label},
            "value": f'["{ann.id}", "", "{command} {memory}"]',
        }
        for number, (label, command) in enumerate([("Why", "/memory why"), ("Forget", "/forget ask")])
    ]
    recalled.arguments["blocks"] = [{"type": "actions", "elements": buttons}]
    assert "Hullabaloo" in bot.click(ann, recalled, "Why")[0].text
    [asked] = bot.click(ann, recalled, "Forget")
    bot.click(ann, asked, "Erase")
    assert not bot.has_on_disk("Hullabaloo")


def test_a_result_whose_response_url_has_expired_is_added(bot, slack, ann, general):
    bot.slash(ann, general, "/remember the code is 4711")
    [asked] = bot.slash(ann, general, "/forget 4711")
    slack.fail("response_url", status=404, times=2)
    [kept] = bot.click(ann, asked, "Keep")
    assert (kept.text, kept.only_for) == ("OK, I didn't erase anything.", ann.id)


def test_remember_this_keeps_the_author_and_the_rooms_audience_and_goes_with_the_message(bot, slack, ann, bob, general):
    room = slack.channel("group")
    said = slack.say(bob, room, f"{ann.mention} the launch is called Zanzibar")
    [saved] = bot.adds(room, lambda: slack.shortcut(ann, said))
    assert "in this channel" in saved.text
    assert saved.only_for == ann.id
    assert "Bob: @Ann the launch is called Zanzibar" in bot.dm(ann, "/recall launch").text
    assert "Zanzibar" in bot.ask(ann, room, f"{BOT} what is the launch called?").text
    assert "Zanzibar" not in bot.ask(ann, general, f"{BOT} what is the launch called?").text
    assert "Zanzibar" not in bot.dm(bob, "/recall launch").text
    bot.settle(*slack.delete(said))
    wait_until(lambda: not bot.has_on_disk("Zanzibar"))


def test_remember_this_refuses_what_the_room_has_not_seen(bot, slack, ann, general):
    bot.slash(ann, slack.dm(ann), "/remember I like tea")
    [recalled] = bot.slash(ann, general, "/recall tea")
    [refused] = bot.adds(general, lambda: slack.shortcut(ann, recalled))
    assert refused.text.startswith("I didn't save that message, because only you can see it")
    assert bot.stored(ann) == ["I like tea"]


@pytest.mark.parametrize("room", ["dm", "channel"])
def test_a_note_that_the_model_proposes_is_saved_by_its_button(bot, slack, model, ann, general, room):
    model.reply = lambda call: "Summed up." if call.tool_results else Tool("save_episode", {"text": "I sail at dawn"})
    file = slack.files.add("plan.txt", b"We sail at dawn.")
    channel = slack.dm(ann) if room == "dm" else general
    answer, buttons = bot.hears(ann, channel, f"{BOT} sum up", subtype="file_share", files=[file])
    assert bot.stored(ann) == ["sum up"]
    bot.click(ann, buttons, "Save")
    assert bot.stored(ann) == ["sum up", "I sail at dawn"]
    assert answer.text.startswith("Summed up.")


def test_home_shows_and_searches_the_persons_own_memory(bot, slack, ann, bob):
    for note in ("the code is 4711 <!here>", "the boat is blue"):
        bot.slash(ann, slack.dm(ann), f"/remember {note}")
    bot.settle(*slack.open_app(ann), *slack.open_app(bob))
    assert "the boat is blue" in home_shows(ann, "4711")
    assert "4711" not in home_shows(bob, "I have no memories")
    bot.settle(slack.type_at_home(ann, "boat"))
    assert "4711" not in home_shows(ann, "the boat is blue")
    bot.settle(slack.click_at_home(ann, "Show all"))
    home_shows(ann, "4711")


def test_each_item_at_home_has_a_menu_that_erases_it_alone(bot, slack, ann):
    for note in ("the word is Balderdash", "the boat is blue"):
        bot.slash(ann, slack.dm(ann), f"/remember {note}")
    bot.settle(*slack.open_app(ann))
    home_shows(ann, "Balderdash")
    bot.settle(slack.type_at_home(ann, "Balderdash boat"))
    assert screen.menus(ann.home["blocks"]) == [["Why", "Forget"]] * 2
    bot.settle(slack.click_at_home(ann, "Forget", beside="Balderdash"))
    wait_until(lambda: "Erase" in screen.labels(ann.home["blocks"]))
    bot.settle(slack.click_at_home(ann, "Erase"))
    assert bot.stored(ann) == ["the boat is blue"]


def test_home_pauses_resumes_exports_and_erases(bot, slack, ann):
    bot.slash(ann, slack.dm(ann), "/remember the word is Gallimaufry")
    bot.settle(*slack.open_app(ann))
    home_shows(ann, "Gallimaufry")
    for label, words in [
        ("Pause memory", "Memory is paused"),
        ("Resume memory", "Memory is back on"),
        ("Export memories", "Open our DM"),
    ]:
        bot.settle(slack.click_at_home(ann, label))
        home_shows(ann, words)
    assert b"Gallimaufry" in slack.posts(slack.dm(ann))[-1].content
    bot.settle(slack.click_at_home(ann, "Erase everything"))
    assert bot.has_on_disk("Gallimaufry")
    bot.settle(slack.click_at_home(ann, "Erase"))
    assert "Gallimaufry" not in home_shows(ann, "Erased")
    assert not bot.has_on_disk("Gallimaufry")


def test_home_loses_what_is_erased_elsewhere(bot, slack, ann, general):
    said = slack.say(ann, slack.dm(ann), "/remember the word is Brouhaha")
    bot.slash(ann, general, "/remember the other is Kerfuffle")
    bot.settle(*said.envelopes, *slack.open_app(ann))
    home_shows(ann, "Brouhaha")
    bot.settle(*slack.delete(said))
    wait_until(lambda: "Brouhaha" not in json.dumps(ann.home))
    bot.click(ann, bot.slash(ann, general, "/forget Kerfuffle")[0], "Erase")
    wait_until(lambda: "Kerfuffle" not in json.dumps(ann.home))


def test_a_korean_member_gets_buttons_home_and_slacks_own_sentences_in_korean(bot, slack, general):
    minji = slack.member("Minji", locale="ko-KR")
    bot.slash(minji, general, "/remember 녹차를 좋아해요")
    slack.fail("chat.postEphemeral", error="user_not_in_channel")
    bot.hears(minji, general, f"{BOT} /recall 녹차")
    [by_dm] = slack.posts(slack.dm(minji))
    assert by_dm.text.startswith("질문하신 곳에는")
    bot.settle(*slack.open_app(minji))
    home_shows(minji, "녹차")
    blocks = by_dm.blocks + minji.home["blocks"]
    options = [label for menu in screen.menus(blocks) for label in menu]
    assert options
    assert not any(label.isascii() for label in screen.labels(blocks) + options)


def test_a_section_of_the_profile_opens_at_home_and_a_topic_from_its_menu(bot, slack, ann, general):
    bot.dm(ann, "I live in Lima")
    bot.settle(*(slack.slash(ann, general, f"/remember note {number}?").envelopes[0] for number in range(10)))
    bot.facts(ann)
    bot.settle(*slack.open_app(ann))
    assert "lives in Lima" in home_shows(ann, "About you")
    bot.settle(slack.click_at_home(ann, "Notes (10)"))
    assert "Lima" not in home_shows(ann, "note 0")

    [opened] = bot.click(ann, bot.dm(ann, "/memory topics"), "Open", beside="Lima")
    assert "lives in Lima" in opened.text
