"""Answering one outlet's journalled messages and commands."""

import asyncio
import itertools
import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, replace

from core import commands
from core.agent.graph import Agent
from core.agent.turn import Turn
from core.assistant import sending
from core.commands.request import Request
from core.errors import JournalOutage, LeaseLost, Outage, SourcesChanged, describe
from core.journal import Journal, exchanges, jobs, messages
from core.journal.records import Job, Kind, Message
from core.memory.forget import Eraser
from core.memory.text import with_fence_closed
from core.messages import Done, Event, Outlet, Working
from core.operating import metrics
from core.results import Result, from_json, in_words_of, render, to_json
from core.worker import cancel

log = logging.getLogger(__name__)

_MOST_RESTARTS = 20
_MOST_PUT_OFF = 4
"""So often a turn that met a database outage is tried again. Only attempts after which the journal answered count."""


@dataclass(frozen=True)
class Answering:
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
        if await sending.attempt(self._journal, self.outlet.deliver, job, answer):
            await self._journal.write(exchanges.close, job)
            self.wake_learner()
            if job.message_id is None:
                await self._journal.empty_log(tries=3)  # It still holds the command's words.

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
            remarks = [from_json(each.text) for each in await self._journal.read(messages.remarks_on, reply.id)]
            yield self._done(job, from_json(reply.text) if reply.kind is Kind.NOTICE else reply.text, remarks)
        finally:
            await cancel(turn)

    def _done(self, job: Job, content: str | Result, remarks: Sequence[Result]) -> Done:
        """In the person's language, with what has to be mentioned beside the stored reply."""
        notices = (*(each for each in remarks if not each.actions), *map(Result, job.payload["notices"]))

        def voiced(result: Result) -> Result:
            return in_words_of(result, job.payload["locale"], self.agent.services.naming.whilom_commands)

        buttons = next((voiced(each) for each in remarks if each.actions), None)
        if isinstance(content, Result):
            return Done(voiced(replace(content, notices=(*content.notices, *notices))), buttons)
        said = with_fence_closed(content) if notices else content
        return Done("\n\n".join([said, *(render(voiced(notice)) for notice in notices)]), buttons)

    async def _command(self, job: Job) -> Result:
        """A result that quotes nobody is journalled, so that a failed send does not do the command again."""
        if "result" in job.payload:
            return from_json(job.payload["result"])
        try:
            result = await commands.run(Request.of(job, self.agent, self.eraser, self.outlet.fetch))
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
        apology = exchanges.Answer(kind=Kind.NOTICE, text=to_json(Result("turn_failed")))
        return await self._journal.write(exchanges.add_answer, job, found[0], apology)
