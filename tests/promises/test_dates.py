"""With its dates: moves are told in any order, erased and restored, and compared with a sorted list."""

import json
import random
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from core.graph import resolution
from core.journal.records import Ending
from tests.support.bot import Bot
from tests.support.graph import Graph

TOWNS = ("Seoul", "Busan", "Tokyo", "Paris", "Cork", "Lima", "Oslo")
YEARS = (2010, 2012, 2014, 2016)
STEPS_A_HISTORY = 9


@dataclass
class Move:
    town: str
    time: datetime
    restored: bool = False
    overtaken: bool = False
    """A move was told after it was restored. The manual does not say which of the others may then end it."""


def spans(moves):
    """Each home lasts until the next move. Of two at one time, the one that was told later counts."""
    ordered = sorted(moves, key=lambda move: move.time)
    ends = [*(move.time for move in ordered[1:]), None]
    return {
        move.town: (move.time, None if move.restored else end)
        for move, end in zip(ordered, ends, strict=False)
        if not move.overtaken
    }


async def tell(bot, who, move, imported):
    text = f"I live in {move.town}"
    if imported:
        line = json.dumps({"time": move.time.isoformat(), "speaker": who.title(), "text": text})
        await bot.say("/memory import", who, attachments=(bot.attach(f"{who}-{move.town}.jsonl", line.encode()),))
        await bot.say("/memory import yes", who)
    else:
        await bot.say(text, who, time=move.time)


async def change(bot, who, moves, towns, chance):
    """One step, in Whilom and in the list. Returns what was done."""
    plain = [move for move in moves if not move.restored]
    ended = [move for move in plain if spans(moves)[move.town][1]]
    roll = chance.random()
    if ended and roll < 0.15:
        move = chance.choice(ended)
        move.restored = True
        await bot.say(f"/memory restore {await fact_id(bot, who, move)}", who)
        return f"restore {move.town}"
    if plain and (roll < 0.4 or not towns):
        moves.remove(move := chance.choice(plain))
        await bot.say(f"/forget {await fact_id(bot, who, move)}", who)
        return f"erase {move.town}"
    if not towns:
        return "nothing"
    for move in moves:
        move.overtaken = move.restored
    moves.append(move := Move(towns.pop(), datetime(chance.choice(YEARS), 6, 1, 12, tzinfo=UTC)))
    await tell(bot, who, move, imported := chance.random() < 0.5)
    return f"{'import' if imported else 'say'} {move.town} {move.time.year}"


async def timeline(bot, who):
    listed = await bot.assistant.look(bot.message("/memory timeline", who))
    return {item.text.split()[-1]: item for item in listed.items}


async def fact_id(bot, who, move):
    return (await timeline(bot, who))[move.town].id


async def play(bot, who, chance, totals):
    moves, towns, done = [], list(TOWNS), []
    async with Graph.open(bot.settings) as graph:
        for _ in range(STEPS_A_HISTORY):
            done.append(await change(bot, who, moves, towns, chance))
            await bot.learned()
            listed = {town: tuple(item.labels[0].args.values()) for town, item in (await timeline(bot, who)).items()}
            stored = {text.split()[-1]: span for text, span in (await graph.facts(who)).items()}
            assert set(listed) == set(stored) == {move.town for move in moves}, done
            for town, span in spans(moves).items():
                assert listed[town] == tuple(f"{time:%Y-%m-%d}" if time else "" for time in span), (town, done)
                assert stored[town] == span, (town, done)
            totals["steps"] += 1


async def test_each_fact_lasts_from_its_move_to_the_next(tmp_path, model, graph_env, reach):
    async with Bot(tmp_path, **model.env, **graph_env) as bot:
        for number in range(reach.times):
            await play(bot, f"ann{reach.seed}x{number}", random.Random(f"{reach.seed} {number}"), reach.totals)
            reach.totals["histories"] += 1


async def test_a_learner_that_takes_the_last_told_for_the_latest_is_caught(learning_bot, monkeypatch, reach):
    def last_told(new, new_said, old, old_said):
        return Ending(old.uuid, new.uuid, new.message_id, new.valid_at)

    monkeypatch.setattr(resolution, "settle", last_told)

    with pytest.raises(AssertionError, match=r"(say|import) Lima"):
        await play(learning_bot, "ann", random.Random("0 0"), reach.totals)
