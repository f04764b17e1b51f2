"""With its dates: moves and returns are told in any order, erased and restored, and compared with a sorted list."""

import itertools
import json
import random
import re
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from core import Account
from core.app import open_store
from core.domain.audience import PRIVATE_AUDIENCE
from core.memory.learning import resolution
from core.memory.recall import Query
from core.storage.journal import accounts, facts
from tests.promises.dates.history import NEVER, History, Move
from tests.support.bot import Bot
from tests.support.graph import PATTERNS, Graph, parse_db_date
from tests.support.model import extract

TOWNS = ("Seoul", "Busan", "Tokyo", "Cork")
TIMES = [datetime(year, 6, 1, 12, tzinfo=UTC) for year in range(2010, 2022, 2)]
TOLD_OF_YEARS = range(2009, 2023, 2)
TOLD_OF_AT = datetime(2024, 1, 15, tzinfo=UTC)
LOOKED_AT = sorted([*TIMES, *(datetime(year, 1, 1, tzinfo=UTC) for year in TOLD_OF_YEARS), TOLD_OF_AT])
STEPS_A_HISTORY = 16
RESTORES_FROM_STEP = 10


def town_of(text):
    return re.search("|".join(TOWNS), text)[0]


def day(time):
    return time.date().isoformat()


def span_of(item):
    span = item.labels[0].args
    return span["start"], span["end"] or day(NEVER)


def without_years_in_the_text(call):
    """As a capable model would, it takes "I live in Seoul since 2011" for a restatement of "lives in Seoul"."""
    return re.sub(r'("text": "[^"]*) since \d{4}', r"\1", extract(call))


class Person:
    """Each step is taken in Whilom and in the model."""

    def __init__(self, bot, graph, store, who):
        self.bot, self.graph, self.store, self.who = bot, graph, store, who
        self.history, self.done, self.listed = History(), [], []
        self.years_left = list(TOLD_OF_YEARS)

    def move(self, town, time, since=None):
        year = f" since {since.year}" if since else ""
        move = Move(town, time, f"I live in {town}{year}. Entry {len(self.done)}-{len(self.history.moves)}.", since)
        self.history.tell(move)
        return move

    async def say(self, town, time):
        await self.bot.say(self.move(town, time).words, self.who, thread=f"t{len(self.done)}", time=time)
        return f"said: {town} {time.year}"

    async def tell_of(self, town, year):
        self.years_left.remove(year)
        move = self.move(town, TOLD_OF_AT, datetime(year, 1, 1, tzinfo=UTC))
        await self.bot.say(move.words, self.who, thread=f"t{len(self.done)}", time=TOLD_OF_AT)
        return f"told of: {town} since {year}"

    async def bring(self, *stays):
        moves = [self.move(town, time) for town, time in stays]
        lines = (json.dumps({"time": m.time.isoformat(), "speaker": self.who.title(), "text": m.words}) for m in moves)
        file = self.bot.attach(f"{self.who}-{len(self.done)}.jsonl", "\n".join(lines).encode())
        await self.bot.say("/memory import", self.who, attachments=(file,))
        await self.bot.say("/memory import yes", self.who)
        return "imported: " + ", ".join(f"{move.town} {move.time.year}" for move in moves)

    async def erase(self, move):
        await self.bot.say(f"/forget m{self.stored()[move.words]}", self.who)
        self.history.erase(move)
        return f"messages erased: {move.words}"

    async def erase_fact(self, item):
        await self.bot.say(f"/forget {item.id}", self.who)
        stored = self.stored()
        gone = [move for move in self.history.moves if move.words not in stored]
        assert {move.town for move in gone} == {town_of(item.text)}, self.done
        for move in gone:
            self.history.erase(move)
        return f"facts erased: {[move.words for move in gone]}"

    async def restore(self, item):
        await self.bot.say(f"/memory restore {item.id}", self.who)
        town, start = town_of(item.text), span_of(item)[0]
        self.history.restore(town, next(time for _, time in self.history.starts if day(time) == start))
        return f"restored: {town} {start}"

    def stored(self):
        sql = "SELECT text, m.id FROM messages m JOIN accounts a ON a.id = account_id WHERE key = ? AND kind = 'said'"
        return dict(self.bot.rows(sql, f"test:{self.who}"))

    async def timeline(self):
        listed, page = [], 1
        while page:
            shown = await self.bot.assistant.look(self.bot.message(f"/memory timeline page {page}", self.who))
            listed += shown.items
            page = page + 1 if any(notice.key == "page" for notice in shown.notices) else None
        return listed

    async def in_graph(self):
        rows = await self.graph.query(self.who, PATTERNS["facts"], "RETURN n.fact, n.valid_at, n.invalid_at")
        return sorted((town_of(text), parse_db_date(start), parse_db_date(end) or NEVER) for text, start, end in rows)

    async def recalled(self, time):
        """The facts of `whilom recall --as-of`."""
        account = await self.store.journal.read(accounts.find, Account("test", self.who))
        asked = {"text": "Where do I live?", "now": datetime.now(UTC), "zone": "UTC", "budget": 8000, "as_of": time}
        found = await self.store.recall.search(Query(account_id=account.id, here=PRIVATE_AUDIENCE, **asked))
        return {town_of(memory.text) for memory in found if memory.kind == "fact"}

    async def check(self, step, recalled_at=LOOKED_AT):
        self.done.append(await step)
        await self.bot.learned()
        self.listed = await self.timeline()
        spans = sorted((town_of(item.text), *span_of(item)) for item in self.listed)
        stored = await self.in_graph()
        assert spans == [(town, day(start), day(end)) for town, start, end in stored], self.done
        assert {span[:2] for span in stored} <= self.history.starts, self.done
        for time in LOOKED_AT:
            homes = {town for town, start, end in stored if start <= time < end}
            assert self.history.allows(homes, time), f"The timeline has {homes} in {time.year} after {self.done}"
        for time in recalled_at:
            homes = await self.recalled(time)
            assert self.history.allows(homes, time), f"Recall has {homes} in {time.year} after {self.done}"

    def any_step(self, chance):
        def stay():
            return chance.choice(TOWNS), chance.choice(TIMES)

        roll, ended = chance.random(), [item for item in self.listed if span_of(item)[1] < day(NEVER)]
        if roll < 0.15 and self.history.moves:
            return self.erase(chance.choice(self.history.moves))
        if roll < 0.22 and self.listed:
            return self.erase_fact(chance.choice(self.listed))
        if roll < 0.36 and ended and len(self.done) >= RESTORES_FROM_STEP:
            return self.restore(chance.choice(ended))
        if roll > 0.87 and self.years_left:
            return self.tell_of(chance.choice(TOWNS), chance.choice(self.years_left))
        if roll > 0.62:
            return self.bring(*(stay() for _ in range(chance.randint(1, 4))))
        return self.say(*stay())


@asynccontextmanager
async def people(tmp_path, model, env):
    model.extraction = without_years_in_the_text
    unlimited = {"WHILOM_PERSON_MESSAGES_PER_MINUTE": "none", "WHILOM_TOTAL_MESSAGES_PER_MINUTE": "none"}
    async with (
        Bot(tmp_path, **model.env, **env, **unlimited) as bot,
        Graph.open(bot.settings) as graph,
        open_store(bot.settings) as store,
    ):
        yield partial(Person, bot, graph, store)


@pytest.fixture
async def ann(tmp_path, model, embedded_graph):
    async with people(tmp_path, model, {}) as person:
        yield person("ann")


async def play(person, chance, totals):
    for _ in range(STEPS_A_HISTORY):
        await person.check(person.any_step(chance), chance.sample(LOOKED_AT, 3))
        totals.update(["steps", person.done[-1].split(":")[0]])
        totals["steps with a return"] += person.history.has_a_return
        totals["steps with equal times"] += person.history.has_equal_times
    totals["histories"] += 1


async def test_each_home_lasts_from_its_move_to_the_next(tmp_path, model, graph_env, reach):
    async with people(tmp_path, model, graph_env) as person:
        for number in range(reach.times):
            await play(person(f"ann{reach.seed}x{number}"), random.Random(f"{reach.seed} {number}"), reach.totals)


async def test_each_home_lasts_from_its_move_to_the_next_on_neo4j(tmp_path, model, neo4j_server):
    async with people(tmp_path, model, neo4j_server.env) as person:
        await play(person("ann"), random.Random("neo4j"), Counter())


async def a_return(ann, order=(2, 0, 1)):
    for at in order:
        await ann.check(ann.say(("Seoul", "Busan", "Seoul")[at], TIMES[at]), TIMES[:3])


async def test_a_return_is_dated_alike_in_every_order_of_telling(tmp_path, model, embedded_graph):
    async with people(tmp_path, model, {}) as person:
        for number, order in enumerate(itertools.permutations(range(3))):
            await a_return(ann := person(f"ann{number}"), order)

            assert [town_of(item.text) for item in ann.listed] == ["Seoul", "Busan", "Seoul"]


async def test_a_move_that_is_told_late_finds_its_place_among_many(ann):
    times = [TIMES[0] + timedelta(days=30 * number) for number in range(24)]
    await ann.check(ann.bring(*zip(itertools.cycle(TOWNS[:2]), times, strict=False)), times)

    await ann.check(ann.say("Cork", late := times[2] + timedelta(days=9)), [late, *times[2:5]])


async def test_a_home_keeps_its_start_when_the_same_import_names_it_again(ann):
    await ann.check(ann.say("Tokyo", TIMES[1]), [])

    await ann.check(ann.bring(("Cork", TIMES[0]), ("Seoul", TIMES[2]), ("Seoul", TIMES[3])), [])

    assert await ann.recalled(TIMES[2]) == {"Seoul"}


async def test_a_new_move_ends_a_restored_home_too(ann):
    await ann.check(ann.bring(("Seoul", TIMES[0]), ("Busan", TIMES[1]), ("Cork", TIMES[2])))
    await ann.check(ann.restore(ann.listed[0]))

    await ann.check(ann.say("Tokyo", TIMES[3]))

    assert await ann.recalled(TIMES[4]) == {"Tokyo"}


async def test_erasing_a_restored_home_leaves_the_one_before_it_ended(ann):
    for town, time in zip(TOWNS[:3], TIMES, strict=False):
        await ann.check(ann.say(town, time), [])
    await ann.check(ann.restore(ann.listed[1]))

    await ann.check(ann.erase(ann.history.moves[1]))

    assert await ann.recalled(TIMES[3]) == {"Tokyo"}


async def test_erasing_a_home_ends_the_one_before_it_at_the_next_move_and_not_at_a_later_mention(ann):
    for town, time in zip(("Cork", "Seoul", "Busan"), TIMES[1:], strict=False):
        await ann.check(ann.say(town, time), [])
    await ann.check(ann.bring(("Tokyo", TIMES[0]), ("Busan", TIMES[4])), [])

    await ann.check(ann.erase(ann.history.moves[1]), [])

    assert await ann.recalled(TIMES[3]) == {"Busan"}


async def test_of_two_homes_with_the_same_time_the_first_also_ends_the_one_before(ann):
    await ann.check(ann.bring(("Tokyo", TIMES[0]), ("Tokyo", TIMES[2])), [])
    await ann.check(ann.say("Seoul", TIMES[2]), [])
    await ann.check(ann.say("Cork", TIMES[1]), [])

    await ann.check(ann.erase(ann.history.moves[2]), [])

    assert await ann.recalled(TIMES[3]) == {"Tokyo"}


async def test_a_move_that_is_told_late_ends_a_home_that_later_news_had_ended_already(ann):
    await ann.check(ann.say("Seoul", TIMES[0]), [])
    await ann.check(ann.tell_of("Busan", 2011), [])
    await ann.check(ann.say("Cork", TIMES[2]), [])

    await ann.check(ann.erase(ann.history.moves[1]), [])

    assert await ann.recalled(TIMES[3]) == {"Cork"}


async def test_a_home_that_was_named_again_lasts_at_least_until_then(ann):
    await ann.check(ann.say("Busan", TIMES[1]), [])
    await ann.check(ann.say("Busan", TIMES[5]), [])

    await ann.check(ann.tell_of("Cork", 2017), [])

    assert (await ann.recalled(TIMES[5]), await ann.recalled(TOLD_OF_AT)) == ({"Busan"}, {"Cork"})


async def test_a_move_that_ends_two_homes_leaves_no_time_without_one(ann):
    await ann.check(ann.say("Tokyo", TIMES[3]), [])
    await ann.check(ann.tell_of("Cork", 2021), [])
    await ann.check(ann.restore(ann.listed[0]), [])

    await ann.check(ann.tell_of("Seoul", 2017), [])

    assert await ann.recalled(TIMES[4]) == {"Tokyo"}


@pytest.mark.parametrize(("year", "home_in_2014"), [(2013, "Busan"), (2009, "Seoul")])
async def test_later_news_outranks_earlier_news_whatever_year_it_speaks_of(ann, year, home_in_2014):
    await ann.check(ann.say("Seoul", TIMES[1]), [])

    await ann.check(ann.tell_of("Busan", year), [])

    assert (await ann.recalled(TIMES[2]), await ann.recalled(TOLD_OF_AT)) == ({home_in_2014}, {"Busan"})


@pytest.mark.parametrize(
    ("owner", "name", "broken", "order", "caught"),
    [
        (resolution, "_is_later", lambda message, other: message.id > other.id, (1, 0), "timeline has"),
        (resolution.Resolver, "_holds_at", lambda *_: True, (2, 0), r"timeline has set\(\) in 2010"),
        (facts, "_restatements_after_ending", lambda *_: set(), (0, 2, 1), "timeline has {'Busan'} in 2014"),
        (Query, "moment", property(lambda query: query.now), (0, 1), "Recall has"),
    ],
    ids=[
        "the last told ends the others",
        "an earlier stay is merged",
        "a return stays merged",
        "recall judges as of now",
    ],
)
async def test_a_broken_rule_is_caught(ann, monkeypatch, owner, name, broken, order, caught):
    monkeypatch.setattr(owner, name, broken)

    with pytest.raises(AssertionError, match=caught):
        await a_return(ann, order)
