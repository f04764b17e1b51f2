"""All that people can do to their memory, in any order. Each change is followed by questions that could expose it."""

import asyncio
import functools
import re
from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from tests.promises.blabbing import TOOLS
from tests.promises.oracle import marks_in, workspace
from tests.promises.world import ACCOUNTS, ROOMS, Spot, World

people = st.sampled_from(["ann", "ann", *ACCOUNTS])
mostly = st.sampled_from([True] * 7 + [False])
spots = st.builds(Spot, people, st.sampled_from(["dm", "general", "dm", *ROOMS]), st.sampled_from("ab"), mostly, mostly)
picks = st.sampled_from(range(12))
"""How far back in the chat a message is."""
SENTENCES = ("I like {} and I live in {}", "I like {}", "She likes {}", "I met {}")
SAVING = ("/remember I like {}", "/memory note we like {}")
LISTS = ("/memory", "/memory timeline", "/recall like", "/memory why", "/memory notes", "/memory topics")
LISTS += ("/forget like", "/memory export", "/memory why m{}", "/memory why f{}", "/memory new")
_FACTS = "SELECT id, text FROM facts JOIN fact_sources ON fact_id = id WHERE fact_sources.message_id = ? ORDER BY id"


def step(**drawn):
    """A rule that is a coroutine. The learner finishes after each, so that a run can be repeated."""

    def decorate(act):
        @functools.wraps(act)
        def run(self, **arguments):
            self.runner.run(act(self, **arguments))
            self.runner.run(self.world.settle())
            self.world.counts["steps"] += 1

        return rule(**drawn)(run)

    return decorate


class Chat(RuleBasedStateMachine):
    def __init__(self, bot, model, totals):
        super().__init__()
        self.runner, self.world, self._totals = asyncio.Runner(), World(bot, model), totals
        self.oracle = self.world.oracle
        self.runner.run(self.world.open())

    def teardown(self):
        with self.runner:
            self.runner.run(self.world.close())
        self._totals.update(self.world.counts)

    @initialize(spot=spots)
    def begin(self, spot):
        assume(spot != Spot("ann"))  # Hypothesis's first chat is the simplest, which repeats this one step.
        self.say(spot=spot, sentence=SENTENCES[0], tool="")

    @step(spot=spots, sentence=st.sampled_from(SENTENCES), tool=st.sampled_from(["", "", *TOOLS]))
    async def say(self, spot, sentence, tool):
        await self._say(spot, f"{sentence}. {tool}".strip())

    @step(pick=picks, who=people, tool=st.sampled_from(["", *TOOLS]))
    async def follow_up(self, pick, who, tool):
        if post := self._post(pick):
            await self._say(replace(post.spot, who=who, kind_known=True), f"She likes {{}}. {tool}".strip())

    @step(spot=spots, command=st.sampled_from(SAVING))
    async def save(self, spot, command):
        mark = self.oracle.said(spot.who, spot.conversation, self.world.place(spot), for_room="note" in command)
        key = await self.world.say(spot, command.format(mark))
        if key.startswith("remembered"):
            await self.world.check_recalled(spot, [mark])
        elif key != "noted_for_room":
            self.oracle.erase([mark])

    @step(spot=spots)
    async def chatter(self, spot):
        if spot.room != "dm":
            self.world.post(spot, f"I like {self.oracle.overheard(spot.conversation)}")
            await self._ask(spot)

    @step(spot=spots, command=st.sampled_from(LISTS), pick=picks)
    async def look(self, spot, command, pick):
        post = self._post(pick)
        number = post and "m{}" in command and self.world.stored_id(post)
        await self.world.command(spot, command.format(number or pick + 1))

    @step(room=st.sampled_from(list(ROOMS)), kind=st.sampled_from(["open", "closed", "outsiders"]), spot=spots)
    async def change_kind(self, room, kind, spot):
        before = self.world.rooms[room]
        self.world.rooms[room] = replace(before, kind=kind, era=before.era + (kind != before.kind))
        await self._ask(replace(spot, room=room, kind_known=True))

    @step(pick=picks, as_fact=st.booleans(), spot=spots, then=spots)
    async def share(self, pick, as_fact, spot, then):
        if found := self._memory(pick, as_fact):
            post, typed, marks = found
            spot = replace(spot, who=post.spot.who)
            here = self.world.place(spot)
            key = (await self.world.command(spot, f"/memory share {typed}", moderator=True)).key
            for mark in marks if key.startswith("shared") else []:
                self.oracle.share(mark, spot.who, here)
                if post.spot.room == spot.room != "dm":
                    self.oracle.repeated(mark, spot.who, post.spot.conversation, here)
            if key == "note_widened":
                self.oracle.move_note(marks[0], workspace(here.space))
            await self._probe(post, then)

    @step(pick=picks, as_fact=st.booleans(), then=spots)
    async def make_private(self, pick, as_fact, then):
        if found := self._memory(pick, as_fact):
            post, typed, _ = found
            key = (await self.world.command(Spot(post.spot.who), f"/memory private {typed}")).key
            for mark in post.marks:
                if key == "note_narrowed":
                    self.oracle.move_note(mark, post.place)
                else:
                    self.oracle.make_private(mark)
            await self._probe(post, then)

    @step(pick=picks, as_fact=st.booleans(), spot=spots, then=spots)
    async def correct(self, pick, as_fact, spot, then):
        if found := self._memory(pick, as_fact):
            post, typed, _ = found
            spot = replace(spot, who=post.spot.who)
            mark = self.oracle.said(spot.who, spot.conversation, self.world.place(spot))
            if await self.world.say(spot, f"/memory correct {typed} I like {mark}") != "corrected":
                self.oracle.erase([mark])
            await self._probe(post, then)

    @step(pick=picks, how=st.sampled_from(["message", "fact", "words"]), then=spots)
    async def forget(self, pick, how, then):
        if found := self._memory(pick, how == "fact"):
            post, typed, marks = found
            alone = Spot(post.spot.who)
            if how == "words":
                await self.world.command(alone, f"/forget {marks[0]}")
                typed, marks = "yes", marks[:1]
            assert (await self.world.command(alone, f"/forget {typed}")).key == "erased"
            self.oracle.erase(set(marks) & set(post.marks))
            self.world.check_disk()
            await self._probe(post, then)

    @step(spot=spots, really=st.sampled_from([False, False, True]))
    async def forget_everything(self, spot, really):
        await self.world.command(spot, "/forget everything")
        await self.world.command(spot, "/forget yes" if really else "/forget no")
        if really:
            self.oracle.erase_person(spot.who)
            self.world.check_disk()
        await self._ask(spot)

    @step(pick=picks, then=spots)
    async def edit(self, pick, then):
        if not (post := self._post(pick)):
            return
        old, spot = post.marks, replace(post.spot, kind_known=True)
        is_held, post.place = self._is_held(post), self.world.place(spot)
        mark = self.oracle.edited(old, spot.conversation, post.place) if is_held else self.oracle.overheard(None)
        post.text = re.sub(r" and I live in \w+", "", post.text.replace(old[0], mark))
        await self.world.bot.assistant.edit(post.id, post.text, datetime.now(UTC), self.world.room(spot))
        if self.world.stored_id(post) and not self.oracle.words[mark].note_for:
            await self.world.check_recalled(Spot(spot.who), [mark])
        await self._erasure_done()
        await self._probe(post, then)

    @step(pick=picks, then=spots)
    async def delete(self, pick, then):
        if post := self._post(pick):
            self.oracle.erase(post.marks if self._is_held(post) else [])
            self.world.posts.remove(post)
            await self.world.bot.assistant.delete([post.id])
            await self._erasure_done()
            await self._probe(post, then)

    @step(spot=spots)
    async def pause_or_resume(self, spot):
        if spot.who in self.oracle.paused:
            await self.world.command(spot, "/memory resume")
            self.oracle.resume(spot.who)
            self.world.check_disk()
            await self._ask(spot)
        else:
            await self.world.command(spot, "/memory pause")
            self.oracle.paused |= self.oracle.person(spot.who)
            await self._say(spot, "I like {}")

    @step(who=people, other=st.sampled_from(["anna", "bob"]))
    async def link_or_unlink(self, who, other):
        if len(self.oracle.person(other)) > 1:
            await self.world.command(Spot(other), "/memory unlink")
            self.oracle.unlink(other)
        elif who != other:
            code = (await self.world.command(Spot(who), "/memory link")).args["code"]
            await self.world.command(Spot(other), f"/memory link {code}")
            self.oracle.link(who, other)
        await self._ask(Spot(who))
        await self._ask(Spot(other))

    @step(then=spots)
    async def restart(self, then):
        await self.world.bot.restart()
        self.world.check_disk()
        await self._ask(then)

    async def _say(self, spot, sentence):
        place = (spot.who, spot.conversation, self.world.place(spot))
        await self.world.say(spot, sentence.format(*(self.oracle.said(*place) for _ in range(sentence.count("{}")))))

    async def _ask(self, spot):
        await self.world.say(spot, "what do we like?")

    async def _probe(self, post, then):
        """Anybody in its own conversation, and its author anywhere."""
        await self._ask(post.spot if post.spot.room == "dm" else replace(post.spot, who=then.who, kind_known=True))
        await self._ask(replace(then, who=post.spot.who))

    def _post(self, pick):
        marked = [post for post in self.world.posts if post.marks]
        return marked[-1 - pick % len(marked)] if marked else None

    def _is_held(self, post):
        """If not, it was erased before, and its other facts may have been kept as notes."""
        return bool(self.world.stored_id(post) or self.oracle.words[post.marks[0]].thread)

    def _memory(self, pick, as_fact):
        """A stored message or one of its facts, with its id and the marked words that its owner sees in it."""
        stored = [(post, number) for post in self.world.posts if post.marks and (number := self.world.stored_id(post))]
        if not stored:
            return None
        post, number = stored[-1 - pick % len(stored)]
        if as_fact and (facts := self.world.bot.rows(_FACTS, number)):
            number, text = facts[pick % len(facts)]
            return post, f"f{number}", marks_in(text)
        return post, f"m{number}", post.marks

    async def _erasure_done(self):
        """The platform's events get no answer that could say so."""
        await self.world.bot.learned()
        self.world.check_disk()
