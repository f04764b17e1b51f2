"""The way of a message, from an adapter to the journal, the agent, and back."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

from core import commands
from core.agent.graph import Agent
from core.agent.state import Turn
from core.commands.request import Request
from core.errors import LeaseLost, Outage, SourcesChanged, Undeliverable, describe
from core.identity import MAX_NAME_CHARS, Account
from core.journal import exchanges, jobs, messages, rooms
from core.journal.records import Job, Kind, Message
from core.memory.text import storable
from core.messages import MAX_MESSAGE_CHARS, Deliver, Delivery, Done, Event, Incoming, Working
from core.results import Result, from_json, to_json
from core.worker import Worker, cancel

log = logging.getLogger(__name__)

_CONVERSATIONS_AT_ONCE = 512
_LONGEST_SEND_WAIT = 60
_GRACE_SECONDS = 5
"""How long the turns under way may take to finish when Whilom stops. The rest are answered after the restart."""


class Whilom:
    """The `Assistant` that adapters are given."""

    def __init__(self, agent: Agent, default_zone: str, wake_learner: Callable[[], None]) -> None:
        self._agent = agent
        self._journal = agent.services.journal
        self._default_zone = default_zone
        self._wake_learner = wake_learner
        self._workers: dict[str, Worker] = {}

    async def receive(self, message: Incoming) -> bool:
        text = storable(message.text.strip()[: MAX_MESSAGE_CHARS + 1])
        message = replace(message, text=text, name=storable(message.name[:MAX_NAME_CHARS]))
        worker = self._workers.get(message.outlet)
        is_new = await self._journal.write(
            exchanges.take_in, message, worker.id if worker else None, self._default_zone, commands.is_command(text)
        )
        if worker:
            worker.wake()
        return is_new

    @asynccontextmanager
    async def answering(self, outlet: str, deliver: Deliver) -> AsyncIterator[None]:
        worker = self._workers[outlet] = Worker(
            self._journal, outlet, partial(self._answer, deliver), _CONVERSATIONS_AT_ONCE
        )
        try:
            async with worker.working(_GRACE_SECONDS):
                yield
        finally:
            del self._workers[outlet]

    async def answered(self, outlet: str) -> None:
        while (await self._journal.read(jobs.backlog, outlet)).waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def conversation_of(self, part_id: str) -> str | None:
        return await self._journal.read(messages.conversation_of_part, part_id)

    async def sole_asker(self, conversation: str) -> Account | None:
        return await self._journal.read(rooms.sole_asker, conversation)

    async def mark_shared(self, conversation: str) -> None:
        await self._journal.write(rooms.mark_shared, conversation)

    async def _answer(self, deliver: Deliver, job: Job) -> None:
        """One attempt to answer one journalled message, and then to hand it to the learner."""
        counted = itertools.count(job.parts_sent + 1)

        async def record_part(platform_id: str) -> None:
            await self._journal.write(exchanges.record_part, job, next(counted), platform_id)

        try:
            async with aclosing(self._events(job)) as events:
                where = {"id": job.payload["id"], "address": job.payload["address"]}
                await deliver(Delivery(events=events, parts_sent=job.parts_sent, record_part=record_part, **where))
        except Undeliverable as error:
            log.warning("A reply cannot be sent; its message is kept. %s", error)
        except LeaseLost:
            raise
        except Exception as error:
            log.warning("A reply was not sent, and will be tried again. %s", describe(error))
            wait = min(2 ** min(job.attempts, 6), _LONGEST_SEND_WAIT)
            await self._journal.write(jobs.postpone, job, wait, describe(error))
            return
        await self._journal.write(exchanges.close, job)
        self._wake_learner()

    async def _events(self, job: Job) -> AsyncGenerator[Event]:
        if job.message_id is None:
            yield Done(await self._command(job))
            return
        if not job.attempts:
            yield Working()
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        turn = asyncio.create_task(self._turn(job, job.message_id, events.put_nowait))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if events.empty():  # A newer draft replaces this one.
                    yield event
            reply = turn.result()
            yield Done(from_json(reply.text) if reply.kind is Kind.NOTICE else reply.text)
        finally:
            await cancel(turn)

    async def _command(self, job: Job) -> Result:
        try:
            return await commands.run(Request.of(job, self._agent))
        except Outage:
            raise
        except Exception as error:
            log.error("A command failed. %s", describe(error))
            return Result("command_failed", private=True)

    async def _turn(self, job: Job, message_id: int, emit: Callable[[Event], None]) -> Message:
        while True:
            found = await self._journal.read(messages.by_ids, [message_id])
            if not found:
                raise LeaseLost
            try:
                return await self._agent.reply_to(Turn(self._agent.services, job, found[0], emit))
            except SourcesChanged:
                continue
            except LeaseLost:
                raise
            except Exception as error:
                log.error("A turn failed. %s", describe(error))
                apology = exchanges.Answer(Kind.NOTICE, to_json(Result("turn_failed")), ())
                return await self._journal.write(exchanges.add_answer, job, found[0], apology)
