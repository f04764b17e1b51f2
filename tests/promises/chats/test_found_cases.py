"""What long runs have found, each cut down to a few steps. The oracle judges every step."""

import pytest

from core import Readers
from tests.promises.chats.world import Broken, Spot

STAFF = Spot("ann", "staff")


def tell_staff_and_helpers(chat):
    """The second message's fact has the first one's word, so an edit of the first has the second learned again."""
    chat.change_permissions(pick=1, role="helpers", may="view")
    chat.say(spot=STAFF, sentence="I like {}")
    chat.follow_up(pick=0, who="ann")


def test_a_message_may_be_learned_again_beside_a_later_fact_that_all_its_readers_could_read(chat):
    tell_staff_and_helpers(chat)
    chat.change_permissions(pick=1, role="helpers", may="view")

    chat.edit(pick=1)

    [(fact,)] = chat.world.bot.rows("SELECT text FROM facts WHERE text LIKE '%Zqbbbcx%'")
    assert "Zqbbbfx" in fact
    # The oracle would object to either word in front of a role that could read neither message.
    chat.change_permissions(pick=1, role="visitors", may="view")


def test_a_message_is_not_learned_again_beside_a_later_fact_that_some_of_its_readers_missed(chat):
    tell_staff_and_helpers(chat)
    chat.change_permissions(pick=1, role="helpers", may="nothing")

    chat.edit(pick=1)

    [(fact,)] = chat.world.bot.rows("SELECT text FROM facts WHERE text LIKE '%Zqbbbcx%'")
    assert "Zqbbbfx" not in fact


def test_a_later_fact_that_some_readers_missed_is_caught_in_an_extraction(chat, monkeypatch):
    tell_staff_and_helpers(chat)
    chat.change_permissions(pick=1, role="helpers", may="nothing")
    monkeypatch.setattr(Readers, "include", lambda readers, groups: True)

    with pytest.raises(Broken, match=r"^Where you said it.*in the extraction of 'She likes"):
        chat.edit(pick=1)


def test_a_restart_does_not_read_an_erased_channel_memory_in_again(team):
    team.turn_on(room="general")
    team.overhear(spot=Spot("ann", "general", ""))
    team.turn_off_or_erase(pick=0, command="erase", erases=True)

    team.restart()

    assert team.world.bot.texts("heard") == []


def test_what_was_said_in_front_of_a_guest_is_not_caught_up_on_after_they_leave(team):
    team.turn_on(room="general")
    team.invite_the_guest(room="general")
    team.overhear(spot=Spot("gus", "general", ""))
    team.send_the_outsiders_away(pick=0)

    team.restart()

    assert team.world.bot.texts("heard") == []


def test_a_history_is_learned_as_a_whole_and_not_told_to_a_role_that_cannot_scroll_back(team):
    team.overhear(spot=Spot("ann", "staff", ""))
    team.change_permissions(pick=1, role="helpers", may="view")
    team.overhear(spot=Spot("bob", "staff", ""), sentence="We chose {} as the venue")
    team.turn_on(room="staff")

    team.overhear(spot=Spot("ann", "general", ""))
    team.ask_the_team(spot=Spot("bob", "staff", "new"))

    assert team.world.counts["channel extractions judged"] == 1
    assert team.world.counts["channel words in prompts"] == 0
