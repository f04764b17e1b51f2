"""Answer a stored message or command, and hand the answer to its adapter until it is sent."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from core.chat import commands
from core.chat.adapter import Deliver, Delivery, Done, Event, Outlet, Working
from core.chat.agent.graph import Agent
from core.chat.agent.turn import Turn
from core.chat.commands.context import CommandContext
from core.chat.results import Result, from_json, localize, render, to_json
from core.config import metrics
from core.domain.errors import JournalOutage, LeaseLost, Outage, SourcesChanged, Undeliverable, describe
from core.domain.records import Job, Message, MessageKind
from core.domain.text import close_code_fence
from core.memory.erasure import Eraser
from core.storage.journal import Journal, exchanges, jobs, messages
from core.storage.queue import cancel

log = logging.getLogger(__name__)

_MOST_RESTARTS = 20
_MOST_PUT_OFF = 4
"""So often a turn that met a database outage is tried again. Only attempts after which the journal answered count."""


@dataclass(frozen=True)
class ReplyWorker:
    agent: Agent
    eraser: Eraser
    outlet: Outlet
    wake_learner: Callable[[], None]

    @property
    def _journal(self) -> Journal:
        return self.agent.services.journal

    async def handle(self, job: Job) -> None:
        """The way of a journalled message: it is answered, the answer is sent, and the learner takes over."""
        answer = self._by_command(job) if job.message_id is None else self._by_agent(job, job.message_id)
        if await try_deliver(self._journal, self.outlet.deliver, job, answer):
            await self._journal.write(exchanges.finish, job)
            self.wake_learner()
            if job.message_id is None:
                await self._journal.truncate_wal(tries=3)  # It still holds the command's words.

    async def _by_command(self, job: Job) -> AsyncGenerator[Event]:
        yield self._done(job, await self._command(job), [])

    async def _by_agent(self, job: Job, message_id: int) -> AsyncGenerator[Event]:
        if not job.attempts:
            yield Working()
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        turn = asyncio.create_task(self._turn(job, message_id, events.put_nowait))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if events.empty():  # A newer draft replaces this one.
                    yield event
            reply = turn.result()
            remarks = [from_json(each.text) for each in await self._journal.read(messages.notices_for, reply.id)]
            yield self._done(job, from_json(reply.text) if reply.kind is MessageKind.NOTICE else reply.text, remarks)
        finally:
            await cancel(turn)

    def _done(self, job: Job, content: str | Result, remarks: Sequence[Result]) -> Done:
        """In the person's language, with what has to be mentioned beside the stored reply."""
        notices = (*(each for each in remarks if not each.actions), *map(Result, job.payload["notices"]))

        def voiced(result: Result) -> Result:
            return localize(result, job.payload["locale"], self.agent.services.naming.whilom_commands)

        buttons = next((voiced(each) for each in remarks if each.actions), None)
        if isinstance(content, Result):
            return Done(voiced(replace(content, notices=(*content.notices, *notices))), buttons)
        said = close_code_fence(content) if notices else content
        return Done("\n\n".join([said, *(render(voiced(notice)) for notice in notices)]), buttons)

    async def _command(self, job: Job) -> Result:
        """A result that quotes nobody is journalled, so that a failed send does not do the command again."""
        if "result" in job.payload:
            return from_json(job.payload["result"])
        try:
            result = await commands.run(CommandContext.of(job, self.agent, self.eraser, self.outlet.fetch))
            if not (result.items or result.file or result.actions):
                kept = {name: job.payload[name] for name in ("id", "address", "locale", "notices")}
                await self._journal.write(jobs.set_payload, job, kept | {"result": to_json(result)})
            return result
        except (Outage, LeaseLost):
            raise
        except Exception as error:
            metrics.ERRORS.labels("command").inc()
            log.error("A command failed. %s", describe(error))
            return Result("command_failed", private=True)

    async def _turn(self, job: Job, message_id: int, emit: Callable[[Event], None]) -> Message:
        for restarts in itertools.count():
            found = await self._journal.read(messages.by_ids, [message_id])
            if not found:
                raise LeaseLost
            try:
                return await self.agent.reply_to(Turn(self.agent.services, self.outlet, job, found[0], emit))
            except LeaseLost:
                raise
            except Exception as error:
                if isinstance(error, JournalOutage) and job.attempts < _MOST_PUT_OFF:
                    raise
                if not isinstance(error, SourcesChanged) or restarts == _MOST_RESTARTS:
                    metrics.ERRORS.labels("turn").inc()
                    log.error("A turn failed. %s", describe(error))
                    break
        apology = exchanges.NewAnswer(kind=MessageKind.NOTICE, text=to_json(Result("turn_failed")))
        return await self._journal.write(exchanges.add_answer, job, found[0], apology)


_LONGEST_WAIT = 60


async def try_deliver(journal: Journal, deliver: Deliver, job: Job, answer: AsyncGenerator[Event]) -> bool:
    """False if the job was put off for another attempt. The answer is made as the adapter reads it."""
    began = time.monotonic()
    try:
        async with aclosing(answer):
            await deliver(_delivery(journal, job, answer))
        metrics.REPLY_SECONDS.observe(time.monotonic() - began)
    except Undeliverable as error:
        metrics.ERRORS.labels("send").inc()
        log.warning("A reply cannot be sent; its message is kept. %s", error)
    except LeaseLost:
        raise
    except Exception as error:
        metrics.ERRORS.labels("send").inc()
        log.warning("A reply was not sent, and will be tried again. %s", describe(error))
        await journal.write(jobs.postpone, job, min(2 ** min(job.attempts, 6), _LONGEST_WAIT), describe(error))
        return False
    return True


def _delivery(journal: Journal, job: Job, answer: AsyncGenerator[Event]) -> Delivery:
    counted = itertools.count(job.parts_sent + 1)

    async def record_part(platform_id: str) -> None:
        await journal.write(exchanges.record_part, job, next(counted), platform_id)

    where = {name: job.payload[name] for name in ("id", "address", "locale")}
    return Delivery(events=answer, parts_sent=job.parts_sent, record_part=record_part, again=job.claims > 1, **where)
