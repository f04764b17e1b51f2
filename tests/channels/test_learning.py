"""A channel's decisions are learned in batches, with what they replaced, and without profiles of its members."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bots.cli.status import status
from tests.support.bot import GENERAL
from tests.support.disk import files_holding
from tests.support.team import TeamBot


@pytest.fixture
async def team(tmp_path, model, embedded_graph):
    async with TeamBot(tmp_path, **model.env) as running:
        await running.turn_on(GENERAL)
        yield running


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


async def chat(team, count, days):
    for number in range(count):
        await team.overhear(f"Chatter {number}", GENERAL, "dee", time=days_ago(days))


async def learn(team):
    await team.learning.plan_channels()
    await team.learned()


def batches(model):
    return [call for call in model.extractions if "team's memory" in call.prompt]


async def test_a_decision_is_learned_with_its_successor_and_is_erased_with_its_author(team, model):
    await team.overhear("We chose Zorblax as the vendor. I live in Oslo. Cy likes tea.", GENERAL, time=days_ago(9))
    await chat(team, 18, days=8)
    await team.overhear("Still being discussed", GENERAL, "cy", thread="test:busy")
    await learn(team)
    assert batches(model) == []

    await chat(team, 11, days=7)
    await learn(team)
    reversal = await team.overhear("We switch to Initech as the vendor", GENERAL, "cy", time=days_ago(2))
    await chat(team, 9, days=1)
    await learn(team)

    assert [sum(turn.number is not None for turn in call.turns) for call in batches(model)] == [30, 10]
    assert team.rows("SELECT text FROM facts ORDER BY id") == [("The vendor is Zorblax",), ("The vendor is Initech",)]
    await team.say("What did we decide about the vendor?", room=GENERAL)
    shown = {entry["text"]: entry for entry in model.reply_to("decide").section("channels")}
    assert shown["The vendor is Initech"]["from"] == "Cy"
    assert shown["The vendor is Zorblax"]["ended"] == f"{reversal.time:%Y-%m-%d}"
    timeline = await team.say("/memory timeline vendor")
    assert timeline.index("Bob: The vendor is Zorblax") < timeline.index("Cy: The vendor is Initech")
    why = await team.say(f"/memory why {team.fact_id('Initech')}")
    assert reversal.link in why
    assert "Zorblax" in why.partition("It replaced")[2]
    earlier = await team.say(f"/recall vendor as of {days_ago(5):%Y-%m-%d}")
    assert "Zorblax" in earlier
    assert "Initech" not in earlier

    await team.say("/memory optout", "bob")
    assert files_holding(team.data, "Zorblax") == []
    assert "The vendor is Initech" in await team.say("/recall vendor")


async def test_channels_have_a_budget_of_their_own_and_status_shows_their_cost(team, model, capsys):
    await team.restart(WHILOM_CHANNEL_TOKENS_PER_DAY=1000, WHILOM_MODEL_PRICES="1000,5000")
    model.usage = 1000
    await chat(team, 80, days=1)
    *_, backlog = [backlog async for backlog in team.learning.progress()]
    assert (len(batches(model)), backlog.waiting) == (1, 1)

    await team.say("Any news?", room=GENERAL)
    await team.moderate("/memory channel instructions Be brief", GENERAL)
    await status(team.settings, as_json=True)
    report = json.loads(capsys.readouterr().out)
    [room] = report["rooms"]
    assert (room["name"], room["messages"], room["tokens"]["cost_today"]) == ("general", 80, 2.008)
    assert [person["id"] for person in report["people"]] == ["test:mod", "test:ann"]
    assert "WHILOM_CHANNEL_TOKENS_PER_DAY" in report["failures"][0]["cause"]
    await status(team.settings, as_json=False)
    assert "2.01" in capsys.readouterr().out


async def test_a_fact_that_took_an_owners_name_from_their_own_message_goes_when_they_opt_out(team, model):
    await team.overhear("Me", GENERAL, "zorblax", time=days_ago(3))
    await team.overhear("Good, billing is owned then", GENERAL, "cy", time=days_ago(2))
    await chat(team, 18, days=1)
    fact = {"id": "n1", "message": 2, "quote": "billing is owned", "text": "Billing is owned by Zorblax"}
    model.extraction = lambda call: json.dumps({"add": [fact | {"kind": "state", "subject": "Billing"}], "end": []})
    await learn(team)
    assert team.rows("SELECT text FROM facts") == [(fact["text"],)]

    await team.say("/memory optout", "zorblax")

    assert team.rows("SELECT text FROM facts") == []
