"""Each rule of channel memory is broken in turn, and a few steps of the state machine have to notice."""

from unittest.mock import AsyncMock

import pytest

from core.domain.channels import Channel, may_use_channel_memory
from core.memory.channels.service import Channels
from core.memory.learning import known_facts
from core.storage.graph.sync import GraphSync
from core.storage.journal import moderation
from tests.promises.chats.world import Broken, Spot

IN_STAFF = Spot("ann", "staff", "")


@pytest.fixture
def team(team):
    team.turn_on(room="staff")
    team.overhear(spot=IN_STAFF)
    return team


def test_a_closed_channel_that_serves_other_rooms_is_caught(team, monkeypatch):
    # Its code, since several modules hold the function itself.
    monkeypatch.setattr(may_use_channel_memory, "__code__", (lambda *_, **__: True).__code__)
    general = Spot("ann", "general", can_whisper=False)

    with pytest.raises(Broken, match=r"^Where you said it.*in recalled"):
        team.search_the_team(spot=general, command="/recall vendor")
    with pytest.raises(Broken, match=r"^Where you said it.*in a prompt"):
        team.ask_the_team(spot=general)


def test_a_member_who_has_left_or_a_guest_who_still_hears_a_channel_is_caught(team, monkeypatch):
    monkeypatch.setattr(Channels, "_readable_rooms", AsyncMock(return_value={"test:staff"}))

    with pytest.raises(Broken, match=r"^Where you said it.*in a prompt for Spot\('gus'"):
        team.catch_up(spot=Spot("gus"))
    with pytest.raises(Broken, match=r"^Where you said it.*in a prompt for Spot\('ann'"):
        team.leave(pick=0)


def test_a_channel_that_listens_after_it_was_turned_off_is_caught(team, monkeypatch):
    team.turn_off_or_erase(pick=0, command="off", erases=False)
    monkeypatch.setattr(Channel, "listening", True)

    with pytest.raises(Broken, match=r"^Where you said it.*in a channel's memory"):
        team.overhear(spot=IN_STAFF, is_learned=False)


@pytest.mark.parametrize("exclude", [lambda team: team.opt_out(who="cy"), lambda team: team.block_or_unblock()])
def test_keeping_the_words_of_somebody_who_opted_out_or_is_blocked_is_caught(team, monkeypatch, exclude):
    exclude(team)
    monkeypatch.setattr(moderation, "find_authors", lambda db, space, keys: {})

    with pytest.raises(Broken, match=r"^Where you said it.*in a channel's memory"):
        team.overhear(spot=Spot("cy", "staff", ""), is_learned=False)


def test_a_decision_that_stays_in_the_graph_after_an_opt_out_is_caught(team, monkeypatch):
    monkeypatch.setattr(GraphSync, "purge", AsyncMock())

    with pytest.raises(Broken, match=r"^Yours.*graph/"):
        team.opt_out(who="ann")


def test_a_decision_from_behind_closed_doors_in_the_extraction_of_an_open_one_is_caught(team, monkeypatch):
    team.change_kind(room="staff", kind="open")
    monkeypatch.setattr(known_facts, "narrower_audience", lambda earlier, here: here)

    with pytest.raises(Broken, match=r"^Where you said it.*in the channel's extraction"):
        team.overhear(spot=IN_STAFF)
