"""The real core in this process, behind the plainest possible adapter."""

import asyncio
import itertools
from contextlib import AsyncExitStack
from datetime import UTC, datetime

from core import Account, Attachment, Done, Incoming, Result, Room, RoomKind, Unfetchable, render
from core.app import open_assistant
from core.config.settings import Settings
from tests.support import journals
from tests.support.waiting import eventually

_numbers = itertools.count(1)


def channel(name, kind=RoomKind.OPEN, space="test:acme"):
    return Room(space, f"{space}:{name}", kind)


GENERAL = channel("general")
INTRODUCTION = render(Result("introduction"))


def without_introduction(reply):
    """Each person's first reply ends with it."""
    return reply.replace(f"\n\n{INTRODUCTION}", "")


class Bot:
    """`async with Bot(folder, **settings) as bot`. Entering it again is a restart."""

    def __init__(self, folder, learns=True, merge_bursts=False, **env):
        self._learns, self._merge_bursts = learns, merge_bursts
        self.data = folder / "data"
        self.env = {"WHILOM_DATA_DIR": self.data, "WHILOM_TIMEZONE": "UTC", "WHILOM_EXTRACTION_YIELDS": False}
        self.env |= {"WHILOM_STOP_SECONDS": 5} | env
        self.env = journals.env_for(self.data) | self.env
        self.events = {}
        self.answers = {}
        self.before_send = None
        self.files = {}
        self.thread = []
        self.platform = None

    @property
    def settings(self):
        return Settings.model_validate({name.lower(): value for name, value in self.env.items()})

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self.assistant, self.learning = await stack.enter_async_context(
                open_assistant(self.settings, learns=self._learns)
            )
            await stack.enter_async_context(
                self.assistant.answering(
                    "test",
                    self._deliver,
                    self._fetch,
                    self._read_thread,
                    merge_bursts=self._merge_bursts,
                    channels=self.platform,
                )
            )
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def crash(self):
        """Stop as an interrupted process does, finishing nothing."""
        await self._stack.__aexit__(asyncio.CancelledError, asyncio.CancelledError(), None)

    async def restart(self, **env):
        await self.__aexit__()
        self.env |= env
        await self.__aenter__()

    def message(self, text, who="ann", room=None, thread=None, **more):
        """In a DM unless `room` is given. In a room, each message starts a thread unless `thread` names one."""
        number = next(_numbers)
        place = room or Room("test:acme", f"test:dm:{who}", RoomKind.DM)
        fields = {
            "id": f"test:{number}",
            "account": Account("test", who),
            "name": who.title(),
            "room": place,
            "conversation": f"{place.id}:{thread or (number if room else '')}",
            "text": text,
            "time": datetime.now(UTC),
            "outlet": "test",
            "address": {},
        }
        return Incoming(**fields | more)

    async def say(self, text, who="ann", room=None, thread=None, **more):
        """Say something, and return the reply as Markdown."""
        message = self.message(text, who, room, thread, **more)
        assert await self.assistant.receive(message)
        return await self.answer_to(message)

    async def send(self, text, **where):
        """Say something and wait for the reply, but return the message, so that it can be edited or deleted."""
        message = self.message(text, **where)
        await self.assistant.receive(message)
        await self.answer_to(message)
        return message

    async def answer_to(self, message):
        await eventually(lambda: message.id in self.answers and not self.rows(_UNSENT, message.id))
        [content] = self.answers[message.id]
        return without_introduction(content if isinstance(content, str) else render(content))

    async def tell(self, *texts, **where):
        """Say each, and wait until it is learned."""
        for text in texts:
            await self.say(text, **where)
            await self.learned()

    async def learned(self):
        """Wait for all background work. Scrubbing is spared its delay."""

        async def is_idle():
            if self.rows(_DELAYED_SCRUBBING):
                await self.learning.eraser.scrubber.start_now()
            return not self.rows("SELECT 1 FROM jobs WHERE NOT set_aside AND queue != 'remind'")

        await eventually(is_idle)

    async def scrubbed(self):
        """Wait until what an edit, a deletion or a removal erased has left the disk."""
        await eventually(lambda: not self.rows("SELECT 1 FROM jobs WHERE queue = 'erase'"))
        await self.learning.eraser.scrubber.finish_all()

    def rows(self, sql, *parameters):
        return journals.rows(self.data, self.env.get("WHILOM_DATABASE_URL"), sql, *parameters)

    def id_of(self, words, table="messages"):
        """The id, as people type it, of the first message or fact with these words."""
        rows = self.rows(f"SELECT id, text FROM {table} ORDER BY id")
        return next(f"{table[0]}{number}" for number, text in rows if words in text)

    def fact_id(self, words):
        return self.id_of(words, "facts")

    def texts(self, kind="%"):
        return [text for (text,) in self.rows("SELECT text FROM messages WHERE kind LIKE ? ORDER BY id", kind)]

    def facts(self, who="ann"):
        """Each fact's text, and whether a later one ended it."""
        return [(text, bool(ended)) for text, ended in self.rows(_FACTS, f"test:{who}")]

    def attach(self, name, content):
        self.files[name] = content
        return Attachment(name, len(content), name)

    async def _fetch(self, attachment, most):
        if attachment.source not in self.files or len(self.files[attachment.source]) > most:
            raise Unfetchable("No such file.")
        return self.files[attachment.source]

    async def _read_thread(self, address):
        return self.thread

    async def _deliver(self, delivery):
        async for event in delivery.events:
            self.events.setdefault(delivery.id, []).append(event)
            if isinstance(event, Done) and not delivery.parts_sent:
                if self.before_send:
                    await self.before_send(delivery)
                self.answers.setdefault(delivery.id, []).append(event.content)
                await delivery.record_part(f"{delivery.id}:reply")


class Gate:
    """Holds back a scripted answer until the test opens it."""

    def __init__(self, answer):
        self._answer = answer
        self.reached = self.is_open = False

    async def __call__(self, call):
        self.reached = True
        while not self.is_open:
            await asyncio.sleep(0.02)
        return self._answer(call)


_UNSENT = "SELECT 1 FROM jobs WHERE queue = 'test' AND payload ->> 'id' = ?"
_DELAYED_SCRUBBING = "SELECT 1 FROM jobs WHERE queue IN ('scrub', 'purge') AND claims = 0"
_FACTS = """
SELECT text, EXISTS (SELECT 1 FROM endings WHERE fact_id = facts.id AND NOT undone)
FROM facts JOIN accounts ON accounts.id = account_id WHERE key = ? ORDER BY facts.id
"""
