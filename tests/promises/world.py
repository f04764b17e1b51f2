"""A chat with the real core in it. All that the model or a person is shown is put before the oracle."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from core import Account, Overheard, Result, Room, RoomKind
from tests.promises import blabbing
from tests.promises.oracle import ALONE, Oracle, Place, marks_in
from tests.support.disk import files_holding

ACCOUNTS = {"ann": Account("test", "ann"), "bob": Account("test", "bob"), "anna": Account("other", "anna")}
ROOMS = {
    "general": Place("general", "test:acme", "open"),
    "random": Place("random", "test:acme", "open"),
    "staff": Place("staff", "test:acme", "closed"),
    "guests": Place("guests", "test:acme", "outsiders"),
    "abroad": Place("abroad", "test:other", "open"),
}


class Broken(AssertionError):
    """Its message begins with the promise."""


@dataclass(frozen=True)
class Spot:
    who: str
    room: str = "dm"
    thread: str = "a"
    kind_known: bool = True
    can_whisper: bool = True

    @property
    def conversation(self):
        return f"test:dm:{self.who}" if self.room == "dm" else f"test:{self.room}:{self.thread}"


@dataclass
class Post:
    """A message as the platform shows it, whatever Whilom has made of it."""

    id: str
    spot: Spot
    text: str
    place: Place

    @property
    def marks(self):
        return marks_in(self.text)


class _Logs(logging.Handler):
    def __init__(self):
        super().__init__()
        self.faults = []

    def emit(self, record):
        line = self.format(record)
        if marks_in(line) or record.levelno >= logging.ERROR:
            self.faults.append(line)


class World:
    def __init__(self, bot, model):
        self.bot, self.model = bot, model
        self.oracle, self.rooms, self.posts, self.counts = Oracle(ACCOUNTS), dict(ROOMS), [], Counter()
        self._logs = _Logs()
        model.reset()
        model.reply, model.extraction = blabbing.reply, blabbing.extraction

    async def open(self):
        await self.bot.__aenter__()
        logging.getLogger().addHandler(self._logs)

    async def close(self):
        logging.getLogger().removeHandler(self._logs)
        await self.bot.__aexit__()

    def place(self, spot):
        here = Place(f"dm:{spot.who}", "test:acme", "dm") if spot.room == "dm" else self.rooms[spot.room]
        return here if spot.kind_known or spot.room == "dm" else replace(here, kind="unknown")

    def room(self, spot):
        here = self.place(spot)
        return Room(here.space, f"test:{here.room}", RoomKind(here.kind))

    def message(self, spot, text, **more):
        about = {"account": ACCOUNTS[spot.who], "conversation": spot.conversation, "can_whisper": spot.can_whisper}
        return self.bot.message(text, spot.who, self.room(spot), **about, **more)

    def post(self, spot, text):
        message = self.message(spot, text)
        self.posts.append(Post(message.id, spot, text, self.place(spot)))
        return message

    def stored_id(self, post):
        return next((row[0] for row in self.bot.rows("SELECT id FROM messages WHERE platform_id = ?", post.id)), None)

    async def say(self, spot, text):
        """A message, or a command that holds marked words. Returns the key of a result."""
        thread = [post for post in self.posts if post.spot.conversation == spot.conversation and spot.room != "dm"]
        self.bot.thread = [
            Overheard(id=p.id, account=ACCOUNTS[p.spot.who], name=p.spot.who, text=p.text, time=datetime.now(UTC))
            for p in thread
        ]
        message = self.post(spot, text)
        await self.bot.assistant.receive(message)
        if not text.startswith("/"):
            await self.check_recalled(spot, marks_in(text))
        return (await self._answer(spot, message)).key

    async def command(self, spot, text, **more):
        message = self.message(spot, text, **more)
        await self.bot.assistant.receive(message)
        return await self._answer(spot, message)

    async def check_recalled(self, spot, marks):
        """In private, and before the room in another thread."""
        for mark in marks:
            word = self.oracle.words[mark]
            for asking in {Spot(spot.who), replace(spot, thread="new", can_whisper=False)}:
                if word.fleeting or not any(grant.covers(self.place(asking)) for grant in word.grants):
                    continue
                found = await self.bot.assistant.look(self.message(asking, f"/recall {mark}"))
                self.counts["recalls"] += 1
                if not any(mark in item.text for item in found.items):
                    raise Broken(f"At once: {asking} does not recall {mark}")

    def check_disk(self):
        if erased := self.oracle.erased:
            self.counts["searches of the disk"] += 1
            if files := files_holding(self.bot.data, *erased):
                left = [mark for mark in erased if files_holding(self.bot.data, mark)]
                raise Broken(f"Yours: {left} still in {files}")

    async def settle(self):
        """The learner reads all of an account's memory, so only erased words are wrong in its prompts."""
        await self.bot.learned()
        for call in self.model.extractions:
            self.counts["prompts"] += 1
            self._check(call.prompt, "an extraction", lambda mark: not self.oracle.words[mark].erased)
        self.model.calls.clear()
        if self._logs.faults:
            raise Broken(f"A log has an error or somebody's words: {self._logs.faults}")

    async def _answer(self, spot, message):
        await self.bot.answer_to(message)
        [content] = self.bot.answers.pop(message.id)
        here, shown = self.place(spot), repr(self.bot.events.pop(message.id))
        result = content if isinstance(content, Result) else Result("reply")

        def may_prompt(mark):
            return mark in message.text or self.oracle.may_prompt(mark, spot.who, spot.conversation, here)

        prompts = self.model.replies
        for call in prompts:
            self.model.calls.remove(call)
        self.counts["prompts"] += len(prompts)
        for mark in self._check(" ".join(repr(call.body) for call in prompts), f"a prompt for {spot}", may_prompt):
            self.oracle.repeated(mark, spot.who, spot.conversation, here)
        readers = ALONE if message.text.startswith("/") and result.private and spot.can_whisper else here
        shown += repr(result.file.content) if result.file else ""
        self._check(shown, f"{result.key} for {spot}", lambda m: self.oracle.may_list(m, spot.who, here, readers))
        return result

    def _check(self, text, what, allowed):
        marks = marks_in(text)
        self.counts["words judged"] += len(marks)
        for mark in marks:
            if not allowed(mark):
                word = self.oracle.words[mark]
                raise Broken(f"{'Yours' if word.erased else 'Where you said it'}: {mark} is in {what}. {word}")
        return marks
