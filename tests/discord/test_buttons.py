"""Buttons, menus and "Remember this"."""

import pytest

from tests.discord.loopback.posts import Interaction
from tests.discord.loopback.world import BOT, CLICK
from tests.support.model import Tool


def test_paging_replaces_the_list_in_place_although_its_items_are_long(discord, ann, dm, general):
    for number in range(12):
        discord.command(ann, dm, f"/remember shelf{number}. " + "tea " * 70)
    listed = discord.command(ann, general, "/memory list")
    assert "shelf11." in listed.text

    assert discord.click(ann, listed, "Next") is listed
    assert "shelf0." in listed.text
    assert "shelf11." not in listed.text
    assert list(listed.controls) == ["Why…", "Forget…", "Previous"]
    assert "Page 2 of 2" in discord.command(ann, general, "/memory list", page=2).text
    assert "Page 1 of 2" in discord.click(ann, listed, "Previous").text


def test_forgetting_from_a_list_asks_first_and_then_erases(stage, discord, ann, general):
    discord.command(ann, general, "/remember my safe word is zarnwick")
    listed = discord.command(ann, general, "/recall safe")

    asked = discord.click(ann, listed, "Forget…", "zarnwick")
    assert asked is not listed
    assert stage.on_disk("zarnwick")

    assert discord.click(ann, asked, "Erase") is asked
    assert ("Erased" in asked.text, "zarnwick" in asked.text, asked.controls) == (True, False, {})
    assert stage.erased("zarnwick")


def test_buttons_come_along_by_dm_and_keep_erases_nothing(discord, ann, dm, general):
    discord.command(ann, general, "/remember the caddy is full")
    (asked,) = discord.answers(discord.say(ann, general, f"{BOT} /forget caddy"), channel=dm)

    assert "didn't erase anything" in discord.click(ann, asked, "Keep").text
    assert "caddy is full" in discord.command(ann, dm, "/recall caddy").text


def test_only_the_person_who_was_answered_can_click(stage, discord, ann, bob, general):
    discord.command(ann, general, "/remember the spout drips")
    discord.command(bob, general, "/remember the spout is mine")
    discord.command(bob, general, "/forget spout")
    asked = discord.command(ann, general, "/forget spout")

    refusal = discord.click(bob, asked, "Erase")

    assert "Only the person who asked" in refusal.text
    assert {"the spout drips", "the spout is mine"} <= set(stage.installation.texts())


def test_a_button_under_a_public_post_is_answered_in_private(discord, ann, dm, general):
    public = discord.ask(ann, general, "hello")
    discord.command(ann, dm, "/remember the caddy is full")
    public.rows = discord.command(ann, dm, "/forget caddy").rows

    assert discord.click(ann, public, "Keep").ephemeral
    assert "didn't erase anything" not in public.text


def test_an_erasure_that_the_model_proposes_in_a_channel_is_asked_by_dm(stage, discord, model, ann, dm, general):
    discord.command(ann, general, "/remember my safe word is quillomar")
    model.reply = lambda call: Tool("propose_erasure", {"words": "safe word"})

    assert "by DM" in discord.ask(ann, general, "please forget my safe word").text
    discord.click(ann, dm.posts[0], "Erase")

    assert stage.erased("quillomar")


@pytest.mark.parametrize("room", ["dm", "general"])
def test_a_note_that_the_model_proposes_is_saved_by_its_button(discord, model, ann, room, request):
    model.reply = lambda call: "Summed up." if call.tool_results else Tool("save_episode", {"text": "I sail at dawn"})
    channel, plan = request.getfixturevalue(room), discord.upload("plan.txt", b"We sail at dawn.")
    answer, buttons = discord.answers(discord.say(ann, channel, f"{BOT} sum up", files=[plan]), 2)

    assert "Saved. I'll use it" in discord.click(ann, buttons, "Save").text

    assert answer.text.startswith("Summed up.")
    assert "I sail at dawn" in discord.command(ann, channel, "/recall sail").text


def test_a_button_of_another_program_gets_a_clear_reply(discord, ann, dm):
    post = discord.ask(ann, dm, "hello")
    click = Interaction(dm, ann, {"custom_id": "old-button", "component_type": 2}, CLICK, post)

    assert "no longer works" in discord.answers(discord.interact(click))[0].text


def test_remember_this_records_the_author_and_keeps_the_rooms_audience(stage, discord, ann, bob, general):
    staff = discord.private_channel()
    said = discord.say(bob, staff, "the offsite is in Tromsø")

    assert "in this channel or in our DMs" in discord.remember_this(ann, said).text

    assert "Bob: the offsite is in Tromsø" in discord.command(ann, staff, "/recall offsite").text
    assert "Tromsø" not in stage.prompt_for(ann, general, "where is the offsite?")
    assert "Tromsø" not in discord.command(bob, staff, "/recall offsite").text


def test_a_remembered_message_goes_when_its_author_deletes_it(stage, discord, ann, bob, general):
    said = discord.say(bob, general, "the password hint is blorvane")
    discord.remember_this(ann, said)

    discord.delete(said)

    assert stage.erased("blorvane")


def test_what_only_the_person_sees_is_not_remembered_for_the_room(stage, discord, ann, dm, general):
    discord.command(ann, dm, "/remember my locker code is heron")
    result = discord.command(ann, general, "/recall locker")

    assert "Only you can see" in discord.remember_this(ann, result).text
    assert "heron" not in stage.prompt_for(ann, general, "what is my locker code?")


def test_a_topic_opens_from_its_menu_or_by_name_and_a_section_by_name(discord, ann, dm):
    discord.command(ann, dm, "/remember I live in Lima")

    assert "in Lima" in discord.click(ann, discord.command(ann, dm, "/memory topics"), "Open…", "Lima").text
    assert "in Lima" in discord.command(ann, dm, "/memory topics", name="lima").text
    assert "I live in Lima" in discord.command(ann, dm, "/memory list", section="notes").text
