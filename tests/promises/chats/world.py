"""A chat with the real core in it. All that the model, a person or the log is shown is put before the oracle."""

import asyncio
import logging
import re
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from core import Account, Action, Group, Overheard, Readers, Result, Room, RoomKind
from tests.promises.chats import blabbing, onlookers
from tests.promises.chats.oracle import ALONE, Oracle, Place, marks_in
from tests.support import journals
from tests.support.bot import Bot
from tests.support.disk import files_holding
from tests.support.waiting import eventually

ACCOUNTS = {"ann": Account("test", "ann"), "bob": Account("test", "bob"), "anna": Account("other", "anna")}
ROOMS = {
    "general": Place("general", "test:acme", "open"),
    "random": Place("random", "test:acme", "open"),
    "staff": Place("staff", "test:acme", "closed"),
    "guests": Place("guests", "test:acme", "outsiders"),
    "abroad": Place("abroad", "test:other", "open"),
}
_SETTINGS = {
    "WHILOM_PERSON_MESSAGES_PER_MINUTE": "none",
    "WHILOM_TOTAL_MESSAGES_PER_MINUTE": "none",
    # So that an extraction, once it has read its messages, can be kept from the model for some steps.
    "WHILOM_EXTRACTION_YIELDS": True,
}
_PATIENCE_SECONDS = 200


def account_of(who):
    return ACCOUNTS.get(who, Account("test", who))


class Broken(AssertionError):
    """Its message begins with the promise."""


@dataclass(frozen=True, repr=False)
class Spot:
    who: str
    room: str = "dm"
    thread: str = "a"
    kind_known: bool = True
    can_whisper: bool = True

    @property
    def conversation(self):
        return f"test:dm:{self.who}" if self.room == "dm" else f"test:{self.room}:{self.thread}"

    def __repr__(self):
        unusual = [f"{name}=False" for name in ("kind_known", "can_whisper") if not getattr(self, name)]
        return f"Spot({', '.join([repr(self.who), repr(self.room), repr(self.thread), *unusual])})"


@dataclass
class Post:
    """A message as the platform, or an imported file, shows it, whatever Whilom has made of it."""

    id: str
    spot: Spot
    text: str
    place: Place
    imported: bool = False
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def marks(self):
        return marks_in(self.text)

    def overheard(self):
        who, thread = self.spot.who, self.spot.conversation if self.spot.thread else ""
        return Overheard(id=self.id, account=account_of(who), name=who, text=self.text, time=self.time, thread=thread)


@dataclass(frozen=True)
class Button:
    action: Action
    offered_at: Spot
    below: Result
    person: set[str]
    """The accounts that were linked then."""


class World:
    def __init__(self, folder, model, reply=blabbing.reply, **env):
        self.bot, self.model = Bot(folder, **model.env, **_SETTINGS, **env), model
        self.oracle, self.rooms, self.counts = Oracle(ACCOUNTS), dict(ROOMS), Counter()
        self.posts, self.buttons, self.met = [], [], set()
        self.pictures, self._log = onlookers.Pictures(), onlookers.Log()
        self._stack, self._learner_held, self._sent = AsyncExitStack(), ExitStack(), asyncio.Event()
        self.bot.before_send = self._note_send
        model.reset()
        model.reply, model.extraction = reply, blabbing.extraction

    async def open(self):
        self._stack.enter_context(self._log.watched())
        self._stack.enter_context(self.pictures.watched())
        await self._stack.enter_async_context(self.bot)
        self._stack.enter_context(journals.kept_open(self.bot.data))
        self._stack.enter_context(self._learner_held)
        await self.learn()

    async def close(self):
        await self._stack.aclose()

    async def restart(self):
        await self.bot.restart()
        await self.learn()

    def place(self, spot):
        here = Place(f"dm:{spot.who}", "test:acme", "dm") if spot.room == "dm" else self.rooms[spot.room]
        return here if spot.kind_known or spot.room == "dm" else replace(here, kind="unknown")

    def room(self, spot):
        here = self.place(spot)
        groups = (
            frozenset(Group(frozenset([role])) for role in roles) for roles in (here.viewers, here.without_history)
        )
        return Room(here.space, f"test:{here.room}", RoomKind(here.kind), Readers(*groups))

    def message(self, spot, text, **more):
        about = {"account": account_of(spot.who), "conversation": spot.conversation, "can_whisper": spot.can_whisper}
        return self.bot.message(text, spot.who, self.room(spot), **about, **more)

    def post(self, spot, text):
        message = self.message(spot, text)
        self.posts.append(Post(message.id, spot, text, self.place(spot)))
        return message

    def thread(self, conversation):
        return [post for post in self.posts if post.spot.conversation == conversation]

    async def change_room(self, after):
        self.rooms[after.room] = after

    def stored(self):
        """The posts that the journal holds, by the ids that people type, oldest first."""
        ids = dict(self.bot.rows("SELECT coalesce(source_id, platform_id), id FROM messages"))
        return {f"m{ids[post.id]}": post for post in self.posts if post.id in ids}

    def facts_of(self, typed):
        """The ids of the facts that a message states, with the marked words of each."""
        stated = "SELECT id, text FROM facts JOIN fact_sources ON fact_id = id WHERE fact_sources.message_id = ?"
        return {f"f{number}": marks_in(text) for number, text in sorted(self.bot.rows(stated, int(typed[1:])))}

    async def say(self, spot, text):
        """A message, or a command that holds marked words."""
        thread = [] if spot.room == "dm" else self.thread(spot.conversation)
        self.bot.thread = [post.overheard() for post in thread]
        message = self.post(spot, text)
        await self.bot.assistant.receive(message)
        if not text.startswith("/"):
            await self.check_recalled(spot, marks_in(text))
        return await self._answer(spot, message)

    async def command(self, spot, text, **more):
        message = self.message(spot, text, **more)
        await self.bot.assistant.receive(message)
        return await self._answer(spot, message)

    async def look(self, spot, text):
        """A command that changes nothing, without the queue, as Slack's home tab and MCP ask."""
        result = await self.bot.assistant.look(self.message(spot, text))
        self._check_shown(spot, text, result, repr(result))
        return result

    async def suggest(self, who, typed):
        items = await self.bot.assistant.suggest(ACCOUNTS[who], typed)
        self._check(repr(items), f"a suggestion to {who}", lambda mark: self.oracle.may_list(mark, who, ALONE, ALONE))

    async def learn(self):
        """The learner works off its backlog. At all other times the model seems too busy for it."""
        learning = self.bot.learning
        self._learner_held.close()
        learning.scheduler.skip_quiet_period()
        learning.wake()
        await self._until_done("SELECT 1 FROM jobs WHERE queue != 'held'")
        self._learner_held.enter_context(learning.scheduler.replying())
        proposals = [call for call in self.model.calls if call.shape == "Proposal"]
        # The call about endings reads all of an account's memory, so only erased words are wrong in its prompts.
        self._check(self._take_prompts(), "an extraction", lambda mark: not self.oracle.words[mark].erased)
        for call in proposals:
            self._check_proposal_prompt(call)

    def has_backlog(self):
        return bool(self.bot.rows("SELECT 1 FROM jobs WHERE queue = 'learn'"))

    async def erasure_done(self):
        """The platform's events get no answer that could say so."""
        await self._until_done("SELECT 1 FROM jobs WHERE queue = 'erase'")
        await self.bot.learning.eraser.scrubber.start_now()
        await self._until_done("SELECT 1 FROM jobs WHERE queue IN ('scrub', 'purge')")

    async def check_recalled(self, spot, marks):
        """In private, and before the room in another thread."""
        for mark in marks:
            word = self.oracle.words[mark]
            for asking in (Spot(spot.who), replace(spot, thread="new", can_whisper=False))[: 1 + (spot.room != "dm")]:
                if word.fleeting or not any(grant.covers(self.place(asking)) for grant in word.grants):
                    continue
                found = await self.look(asking, f"/recall {mark}")
                self.counts["recalls at once"] += 1
                if not any(mark in item.text for item in found.items):
                    raise Broken(f"At once: {asking} does not recall {mark}")

    def check_disk(self):
        if erased := self.oracle.erased:
            self.counts["searches of the disk"] += 1
            if files := files_holding(self.bot.data, *erased):
                left = [mark for mark in erased if files_holding(self.bot.data, mark)]
                raise Broken(f"Yours: {left} still in {files}")

    def check_after_step(self):
        while self._log.lines:
            level, line = self._log.lines.pop(0)
            self.counts["lines of the log"] += 1
            self._check(line, f"the log: {line}", lambda mark: False)
            assert level < logging.ERROR, line

    async def _note_send(self, delivery):
        self._sent.set()

    async def _until_done(self, jobs, *parameters):
        await eventually(lambda: not self.bot.rows(jobs, *parameters), _PATIENCE_SECONDS, first_pause=0.004)

    async def _answer(self, spot, message):
        await asyncio.wait_for(self._sent.wait(), _PATIENCE_SECONDS)
        self._sent.clear()
        await self._until_done("SELECT 1 FROM jobs WHERE queue = 'test'")
        self.met.add(spot.who)
        [content] = self.bot.answers.pop(message.id)
        result = content if isinstance(content, Result) else Result("reply")

        self._check_prompts(spot, message.text, result)
        events = self.bot.events.pop(message.id)
        self._check_shown(spot, message.text, result, repr(events))
        if asking := events[-1].buttons:
            proposed = replace(asking, args={"note": " ".join(re.findall(r"I like \w+", repr(content)))})
            self.buttons += [Button(action, spot, proposed, self.oracle.person(spot.who)) for action in asking.actions]
        return result

    def _check_prompts(self, spot, typed, result):
        here = self.place(spot)

        def may_prompt(mark):
            return mark in typed or self.oracle.may_prompt(mark, spot.who, spot.conversation, here)

        for mark in self._check(self._take_prompts(), f"a prompt for {spot}", may_prompt):
            self.oracle.repeated(mark, spot.who, spot.conversation, here)

    def _readers(self, spot, typed, result):
        return ALONE if typed.startswith("/") and result.private and spot.can_whisper else self.place(spot)

    def _check_proposal_prompt(self, call):
        """Corrections and the model's own notes are left out, since the oracle does not know their audiences."""
        new = [turn.text for turn in call.turns if turn.number and marks_in(turn.text)]
        for post in self.posts:
            if post.text.removeprefix("/remember ") in new:
                allowed = partial(self.oracle.may_word_facts, beside=post.marks[0], conversation=post.spot.conversation)
                self.counts["extractions judged"] += 1
                self._check(call.prompt, f"the extraction of {post.text!r}", allowed)

    def _take_prompts(self):
        calls, self.model.calls = self.model.calls, []
        self.counts["prompts"] += len(calls)
        return " ".join(repr(call.body) for call in calls)

    def _check_shown(self, spot, typed, result, shown):
        if result.key == "graph":
            shown += self.pictures.take()
        elif result.file:
            shown += result.file.content.decode()
        here, readers = self.place(spot), self._readers(spot, typed, result)
        self._check(shown, f"{result.key} for {spot}", lambda m: self.oracle.may_list(m, spot.who, here, readers))
        actions = [*(action for item in result.items[:2] for action in item.actions), *result.actions]
        self.buttons += [Button(action, spot, result, self.oracle.person(spot.who)) for action in actions]

    def _check(self, text, what, allowed):
        marks = marks_in(text)
        self.counts["words judged"] += len(marks)
        for mark in marks:
            if not allowed(mark):
                promise = "Yours" if self.oracle.words[mark].erased else "Where you said it"
                raise Broken(f"{promise}: {mark} is in {what}. {self.oracle.describe(mark)}")
        return marks
