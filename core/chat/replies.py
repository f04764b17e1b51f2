"""Answer a stored message or command, and hand the answer to its adapter until it is sent."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial

from core.chat import commands
from core.chat.adapter import Delivery, Done, Event, Outlet, Working
from core.chat.agent.graph import Agent
from core.chat.agent.state import Turn
from core.chat.attachments import voice
from core.chat.bursts import Burst, Bursts, seconds_left
from core.chat.catchup import catch_up
from core.chat.catchup.summary import OnProgress
from core.chat.commands.context import CommandContext
from core.chat.due_reminders import due_result
from core.chat.results import Result, from_json, localize, render, to_json
from core.chat.search import search
from core.config import metrics
from core.domain.audience import Audience
from core.domain.errors import JournalOutage, LeaseLost, Outage, SourcesChanged, Undeliverable, describe
from core.domain.jobs import ReplyJob
from core.domain.memories import Origin, Scope
from core.domain.readers import Readers
from core.domain.records import Message, MessageKind, NewAnswer
from core.domain.text import close_code_fence
from core.memory.conversation import TurnMemory
from core.storage.queue import ReplyQueue, cancel

log = logging.getLogger(__name__)

_MAX_TURN_RESTARTS = 20
_MAX_OUTAGE_RETRIES = 4
_MAX_RESEND_DELAY_SECONDS = 60
_MAX_ATTEMPTS_IN_ORDER = 6
"""After this many failed sends, which take about half a minute, later messages of the conversation go first."""
_MAX_SEND_ATTEMPTS = 24 * 60
"""About a day, at the longest delay."""
MAX_WAIT_FOR_ANSWER_SECONDS = 5
"""`/memory why` waits for the answer to the message before it, until that message is this old."""
_POLL_SECONDS = 0.05
_PROGRESS_SECONDS = 3


@dataclass(frozen=True)
class ReplyWorker:
    agent: Agent
    queue: ReplyQueue
    outlet: Outlet
    bursts: Bursts
    wake_learner: Callable[[], None]

    async def handle(self, job: ReplyJob) -> None:
        """Answer one message and send the answer. Finishing the job releases the message to the learner."""
        if job.payload.reminder:
            await self._send_reminder(job)
            return
        if job.payload.past_rate:
            answer = self._answer_past_rate(job)
        elif job.payload.has_voice and not job.parts_sent:
            job, failure = await self._transcribe(job)
            answer = self._answer_with(job, failure) if failure else self._answer_message(job)
        else:
            answer = self._answer_command(job) if job.message_id is None else self._answer_message(job)
        if await self._send(job, answer):
            was_paused = await self.queue.finish(job)
            self.wake_learner()
            if was_paused:  # `/memory resume` does not erase a message that is still being answered.
                await self.agent.services.memory.inbox.end_pauses()

    async def _transcribe(self, job: ReplyJob) -> tuple[ReplyJob, Result | None]:
        services = self.agent.services
        if not (waiting := await self.queue.waiting_from(job, 1)):
            raise LeaseLost
        transcribe = services.transcriber(job.account_id)
        return await voice.store_transcript(
            services.memory.inbox, job, waiting[0].message, self.outlet.fetch, transcribe
        )

    async def _answer_with(self, job: ReplyJob, result: Result) -> AsyncGenerator[Event]:
        yield self._done(job, result)

    async def _send_reminder(self, job: ReplyJob) -> None:
        result = await due_result(self.agent.services, self.outlet, job)
        if result is None or await self._send(job, self._answer_with(job, result)):
            await self.queue.finish(job)

    async def _send(self, job: ReplyJob, answer: AsyncGenerator[Event]) -> bool:
        """The answer is made as the adapter reads it. Returns False if the job was postponed for another attempt."""
        part_numbers = itertools.count(job.parts_sent + 1)
        delivery = Delivery(
            id=job.payload.id,
            address=job.payload.address,
            locale=job.payload.locale,
            events=answer,
            parts_sent=job.parts_sent,
            record_part=lambda platform_id: self.queue.record_part(job, next(part_numbers), platform_id),
            again=job.claims > 1,
            rate_notice=("repeat" if job.payload.is_repeat else "first") if job.payload.past_rate else "",
            due=job.payload.reminder.due if job.payload.reminder else None,
        )
        started = time.monotonic()
        try:
            async with aclosing(answer):
                await self.outlet.deliver(delivery)
            metrics.REPLY_SECONDS.observe(time.monotonic() - started)
        except Undeliverable as error:
            metrics.ERRORS.labels("send").inc()
            log.warning("A reply cannot be sent; its message is kept. %s", error)
        except LeaseLost:
            raise
        except Exception as error:
            metrics.ERRORS.labels("send").inc()
            if job.attempts + 1 >= _MAX_SEND_ATTEMPTS:
                log.error("A reply was given up after failing for a day; its message is kept. %s", describe(error))
                return True
            log.warning("A reply was not sent, and will be tried again. %s", describe(error))
            if job.attempts + 1 >= _MAX_ATTEMPTS_IN_ORDER and await self.queue.is_blocking(job):
                with suppress(Outage):
                    await self._unblock_conversation(job)
            await self.queue.postpone(job, min(2 ** min(job.attempts, 6), _MAX_RESEND_DELAY_SECONDS), describe(error))
            return False
        return True

    async def _unblock_conversation(self, job: ReplyJob) -> None:
        """Move a job out of its conversation's lane. Its answer is stored first, so that only the send is reordered."""
        job = await self.queue.reload(job)
        if job.message_id is not None and not job.payload.past_rate:
            await self._run_turn(job, lambda _: None)
        elif job.payload.command:
            await self._run_command(job)
            # Running the command again later could replace a newer question, and so change what a yes confirms.
            if not (await self.queue.reload(job)).payload.result:
                await self.queue.save_result(job, to_json(Result("result_not_sent", private=True)))
        await self.queue.move_to_own_lane(job)

    async def _answer_past_rate(self, job: ReplyJob) -> AsyncGenerator[Event]:
        """A message past a rate limit is stored, and a command is dropped."""
        metrics.REFUSALS.labels(job.payload.past_rate).inc()
        key = job.payload.past_rate if job.message_id else "command_rate"
        yield self._done(job, Result(key, private=True))

    async def _answer_message(self, job: ReplyJob) -> AsyncGenerator[Event]:
        if not job.attempts:
            yield Working()
        drafts: asyncio.Queue[Event | None] = asyncio.Queue()
        turn = asyncio.create_task(self._run_turn(job, drafts.put_nowait))
        turn.add_done_callback(lambda _: drafts.put_nowait(None))
        try:
            while draft := await drafts.get():
                if drafts.empty():  # Otherwise a newer draft replaces this one.
                    yield draft
            memory, reply = turn.result()
            notices = list(map(from_json, await memory.notices_for(reply)))
            content = from_json(reply.text) if reply.kind is MessageKind.NOTICE else reply.text
            yield self._done(memory.job, content, notices)
        finally:
            await cancel(turn)

    async def _run_turn(self, job: ReplyJob, emit: Callable[[Event], None]) -> tuple[TurnMemory, Message]:
        """Run the agent, starting again if the burst grows or a source is erased. A failure gets an apology."""
        services = self.agent.services
        for restarts in itertools.count():
            burst = Burst(self.bursts, job, emit)
            memory = services.memory.open_turn(job, await burst.load(), self.outlet.find_readable)
            turn = Turn(services, self.outlet, memory.job, memory, burst)
            try:
                reply = await burst.run(partial(self.agent.reply_to, turn))
                if (await self.queue.stored_payload(job)).ends_conversation:
                    await self.agent.reset_conversation(turn.message.conversation)
                return memory, reply
            except LeaseLost:
                raise
            except Exception as error:
                if isinstance(error, JournalOutage) and job.attempts < _MAX_OUTAGE_RETRIES:
                    raise
                if not isinstance(error, SourcesChanged) or restarts == _MAX_TURN_RESTARTS:
                    metrics.ERRORS.labels("turn").inc()
                    log.error("A turn failed. %s", describe(error))
                    break
        return memory, await memory.save_answer(NewAnswer(kind=MessageKind.NOTICE, text=to_json(Result("turn_failed"))))

    async def _answer_command(self, job: ReplyJob) -> AsyncGenerator[Event]:
        if job.payload.result:
            yield self._done(job, from_json(job.payload.result))
            return
        steps: asyncio.Queue[tuple[int, int] | None] = asyncio.Queue()
        command = asyncio.create_task(self._run_command(job, lambda *counts: steps.put_nowait(counts)))
        command.add_done_callback(lambda _: steps.put_nowait(None))
        shown_at = None
        try:
            while counts := await steps.get():
                if shown_at is None:  # The conversation does not wait for a command that takes many steps.
                    await self.queue.move_to_own_lane(job)
                if shown_at is None or time.monotonic() - shown_at >= _PROGRESS_SECONDS:
                    details = {"done": f"{counts[0]:,}", "count": f"{counts[1]:,}"}
                    yield Working(render(Result("catchup_progress", details, locale=job.payload.locale)))
                    shown_at = time.monotonic()
            yield self._done(job, command.result())
        finally:
            await cancel(command)

    async def _run_command(self, job: ReplyJob, on_progress: OnProgress | None = None) -> Result:
        try:
            await self._pass_waiting_messages(job)
            result = await run_command(self.agent, job, self.outlet, on_progress=on_progress)
            self.bursts.notify(job.lane)  # The command may have erased the message that is being answered.
            # A result that quotes memories is not stored, since it would outlive their erasure.
            if not (result.items or result.file or result.actions):
                await self.queue.save_result(job, to_json(result))
            return result
        except (Outage, LeaseLost):
            raise
        except Exception as error:
            metrics.ERRORS.labels("command").inc()
            log.error("A command failed. %s", describe(error))
            return Result("command_failed", private=True)

    async def _pass_waiting_messages(self, job: ReplyJob) -> None:
        """Prepare a command to run ahead of the conversation's unanswered messages, if there are any."""
        assert job.payload.command
        text = job.payload.command.text
        if (arrived_at := await self.queue.last_arrival_before(job)) is None:
            return
        await self.queue.record_command(job, ends_conversation=commands.ends_conversation(text))
        if commands.is_about_last_answer(text):
            deadline = time.monotonic() + seconds_left(arrived_at, MAX_WAIT_FOR_ANSWER_SECONDS)
            while time.monotonic() < deadline and await self.queue.last_arrival_before(job):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)

    def _done(self, job: ReplyJob, content: str | Result, stored_notices: Sequence[Result] = ()) -> Done:
        """The last event of an answer: its content and its notices, in the person's language."""

        def localized(result: Result) -> Result:
            return localize(result, job.payload.locale, self.agent.services.settings.whilom_commands)

        buttons = next((localized(notice) for notice in stored_notices if notice.actions), None)
        notices = (*(notice for notice in stored_notices if not notice.actions), *map(Result, job.payload.notices))
        if isinstance(content, Result):
            return Done(localized(replace(content, notices=(*content.notices, *notices))), buttons)
        text = close_code_fence(content) if notices else content
        return Done("\n\n".join([text, *(render(localized(notice)) for notice in notices)]), buttons)


async def run_command(
    agent: Agent,
    job: ReplyJob,
    outlet: Outlet | None,
    *,
    read_only: bool = False,
    on_progress: OnProgress | None = None,
) -> Result:
    command = job.payload.command
    assert command
    scope = Scope(
        account_id=job.account_id,
        room=Audience(*command.audience, command.room, Readers.from_text(command.readers)),
        private=command.can_whisper,
        time=command.time,
        zone=command.zone,
        locale=job.payload.locale,
        origin=Origin(id=job.payload.id, conversation=job.lane, link=command.link, job=job),
        moderator=command.moderator,
        paused=command.paused,
        find_readable=outlet.find_readable if outlet else None,
    )
    context = CommandContext(
        memory=agent.services.memory,
        scope=scope,
        payload=job.payload,
        fetch=outlet.fetch if outlet else None,
        platform=outlet.channels if outlet else None,
        outlet=outlet.name if outlet else "",
        commands=agent.services.settings.whilom_commands,
        room_name=command.room_name,
        mentions=command.mentions,
        readdress=outlet.readdress if outlet else None,
        transcribe=agent.services.transcriber(job.account_id),
        has_model=agent.services.model is not None,
        bot_name=agent.services.settings.whilom_name,
        reset_conversation=agent.reset_conversation,
        search=partial(search, agent.services, is_rate_limited=not command.local),
        catch_up=partial(catch_up, agent.services, on_progress=on_progress),
    )
    return await commands.run(context, command.text, read_only=read_only)
