"""The way of a message, from an adapter to the journal, the agent, and back."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from core import commands, revisions
from core.agent.graph import Agent
from core.agent.state import Turn
from core.audience import Room
from core.commands.request import Request
from core.errors import LeaseLost, Outage, SourcesChanged, Undeliverable, describe
from core.identity import MAX_NAME_CHARS, Account
from core.journal import exchanges, jobs, messages, rooms
from core.journal.records import Job, Kind, Message
from core.memory import secrets
from core.memory.forget import Eraser
from core.memory.text import storable, with_fence_closed
from core.messages import MAX_MESSAGE_CHARS, Deliver, Delivery, Done, Event, Fetch, Incoming, Working
from core.results import Result, from_json, render, to_json
from core.settings import Settings
from core.worker import Worker, cancel

log = logging.getLogger(__name__)

_CONVERSATIONS_AT_ONCE = 512
_LONGEST_SEND_WAIT = 60
_MOST_RESTARTS = 20
_ERASURE_SECONDS = 1
_GRACE_SECONDS = 5
"""How long the turns under way may take to finish when Whilom stops. The rest are answered after the restart."""


class Whilom:
    """The `Assistant` that adapters are given."""

    def __init__(self, agent: Agent, eraser: Eraser, settings: Settings, wake_learner: Callable[[], None]) -> None:
        self._agent = agent
        self._eraser = eraser
        self._journal = agent.services.journal
        self._settings = settings
        self._wake_learner = wake_learner
        self._workers: dict[str, Worker] = {}

    async def receive(self, message: Incoming) -> bool:
        text, notices = _admitted(message.text)
        message = replace(message, text=text, name=storable(message.name[:MAX_NAME_CHARS]))
        worker = self._workers.get(message.outlet)
        taking = (worker.id if worker else None, self._settings.whilom_timezone, commands.read(text, notices))
        is_new = await self._journal.write(exchanges.take_in, message, *taking)
        if worker:
            worker.wake()
        return is_new

    @asynccontextmanager
    async def answering(self, outlet: str, deliver: Deliver, fetch: Fetch | None = None) -> AsyncIterator[None]:
        worker = self._workers[outlet] = Worker(
            self._journal, outlet, partial(self._answer, deliver, fetch), _CONVERSATIONS_AT_ONCE
        )
        try:
            async with worker.working(_GRACE_SECONDS):
                yield
        finally:
            del self._workers[outlet]

    async def answered(self, outlet: str) -> None:
        while (await self._journal.read(jobs.backlog, outlet)).waiting:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def holds(self, message_id: str) -> bool:
        return await self._journal.read(messages.by_platform_id, message_id) is not None

    async def edit(self, message_id: str, text: str, time: datetime, room: Room) -> None:
        await self._see_through(await self._journal.write(revisions.edit, message_id, _admitted(text)[0], time, room))

    async def delete(self, message_ids: Collection[str]) -> None:
        await self._see_through(await self._journal.write(revisions.delete, message_ids))

    async def removed_from(self, space: str) -> None:
        hours = self._settings.whilom_removal_grace_hours
        await self._journal.write(revisions.schedule_removal, space, timedelta(hours=hours))
        log.warning(
            "The app was removed from %s. Its data is erased in %g hours, unless it is back by then.", space, hours
        )

    async def added_to(self, space: str) -> None:
        await self._journal.write(revisions.cancel_removal, space)

    async def conversation_of(self, part_id: str) -> str | None:
        return await self._journal.read(messages.conversation_of_part, part_id)

    async def sole_asker(self, conversation: str) -> Account | None:
        return await self._journal.read(rooms.sole_asker, conversation)

    async def mark_shared(self, conversation: str) -> None:
        await self._journal.write(rooms.mark_shared, conversation)

    async def _see_through(self, erasure: str | None) -> None:
        """Briefly, so that the person's next message meets the change. The erasure goes on either way."""
        if erasure:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._eraser.left_the_journal(erasure), _ERASURE_SECONDS)

    async def _answer(self, deliver: Deliver, fetch: Fetch | None, job: Job) -> None:
        """One attempt to answer one journalled message, and then to hand it to the learner."""
        counted = itertools.count(job.parts_sent + 1)

        async def record_part(platform_id: str) -> None:
            await self._journal.write(exchanges.record_part, job, next(counted), platform_id)

        try:
            async with aclosing(self._events(job, fetch)) as events:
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
        if job.message_id is None:
            await self._journal.empty_log(tries=3)  # It still holds the command's words.

    async def _events(self, job: Job, fetch: Fetch | None) -> AsyncGenerator[Event]:
        if job.message_id is None:
            yield _done(job, await self._command(job, fetch))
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
            yield _done(job, from_json(reply.text) if reply.kind is Kind.NOTICE else reply.text)
        finally:
            await cancel(turn)

    async def _command(self, job: Job, fetch: Fetch | None) -> Result:
        """A result that quotes nobody is journalled, so that a failed send does not do the command again."""
        if "result" in job.payload:
            return from_json(job.payload["result"])
        try:
            result = await commands.run(Request.of(job, self._agent, self._eraser, fetch))
            if not (result.items or result.file or result.actions):
                kept = {name: job.payload[name] for name in ("id", "address", "notices")}
                await self._journal.write(jobs.set_payload, job, kept | {"result": to_json(result)})
            return result
        except (Outage, LeaseLost):
            raise
        except Exception as error:
            log.error("A command failed. %s", describe(error))
            return Result("command_failed", private=True)

    async def _turn(self, job: Job, message_id: int, emit: Callable[[Event], None]) -> Message:
        for restarts in itertools.count():
            found = await self._journal.read(messages.by_ids, [message_id])
            if not found:
                raise LeaseLost
            try:
                return await self._agent.reply_to(Turn(self._agent.services, job, found[0], emit))
            except LeaseLost:
                raise
            except Exception as error:
                if not isinstance(error, SourcesChanged) or restarts == _MOST_RESTARTS:
                    log.error("A turn failed. %s", describe(error))
                    break
        apology = exchanges.Answer(Kind.NOTICE, to_json(Result("turn_failed")), ())
        return await self._journal.write(exchanges.add_answer, job, found[0], apology)


def _admitted(text: str) -> tuple[str, tuple[str, ...]]:
    """The text as it may be stored, and what the person has to be told of that."""
    text = storable(text.strip()[: MAX_MESSAGE_CHARS + 1])
    if len(text) > MAX_MESSAGE_CHARS:
        return "?" * len(text), ()
    masked = secrets.mask(text)
    return masked, ("masked",) * (masked != text)


def _done(job: Job, content: str | Result) -> Done:
    """With what had to be mentioned, which is no part of the stored reply."""
    notices = tuple(map(Result, job.payload["notices"]))
    if isinstance(content, Result):
        return Done(replace(content, notices=(*content.notices, *notices)))
    return Done("\n\n".join([with_fence_closed(content) if notices else content, *map(render, notices)]))
