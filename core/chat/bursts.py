"""Answer one person's quick messages, a burst, with one turn.

The first message's job answers them all. Until something of the answer is shown, stored or done, a further message
makes the turn start again. The other messages keep their jobs until the answer is sent, so a crash loses none.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from core.chat.adapter import Event
from core.chat.attachments.convert import MAX_FILES_READ
from core.domain.clock import now
from core.domain.errors import LeaseLost, SourcesChanged
from core.domain.jobs import ReplyJob, WaitingMessage
from core.storage.queue import ReplyQueue, cancel

HOLD_SECONDS = 0.5
"""No answer is shown sooner after its message. The model works meanwhile, so only a very fast one is held back."""
PAUSE_SECONDS = 2.2
"""Once a second message has come, the model is called only after a pause this long, which saves wasted calls."""
MAX_GAP_SECONDS = 10
MAX_MESSAGES = 10
MAX_CHARS = 4000
"""A longer question may be cut to fit the model's context, which would drop the last messages."""
_IDS_REMEMBERED = 1000


class Bursts:
    """What the turns of one outlet share. Without `merges`, each message is a turn of its own."""

    def __init__(self, queue: ReplyQueue, *, merges: bool) -> None:
        self.queue = queue
        self.merges = merges
        self.late_fragments: deque[int] = deque(maxlen=_IDS_REMEMBERED)
        """The ids of messages that came too late to join a turn. More are likely to follow them."""
        self.single_messages: deque[int] = deque(maxlen=_IDS_REMEMBERED)
        """The ids of messages whose turn has to start again without the messages behind them."""
        self._changes: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def notify(self, conversation: str) -> None:
        """Tell a conversation's running turn that a message has arrived, or that one may have been erased."""
        if changed := self._changes.get(conversation):
            changed.set()

    def subscribe(self, conversation: str) -> asyncio.Event:
        changed = self._changes[conversation] = asyncio.Event()
        return changed


class Burst:
    """One attempt to answer a job's message together with the messages that continue it."""

    def __init__(self, bursts: Bursts, job: ReplyJob, emit: Callable[[Event], None]) -> None:
        self._messages: list[WaitingMessage] = []
        self._bursts = bursts
        self._job = job
        self._emit = emit
        self._changed = bursts.subscribe(job.lane)
        self._may_grow = False
        self._merges = bursts.merges and job.message_id not in bursts.single_messages
        self._is_committed = not self._merges
        self._has_draft = asyncio.Event()
        self._latest_draft: Event | None = None

    async def load(self) -> list[WaitingMessage]:
        waiting = await self._read_waiting()
        if waiting[0].is_answered:  # By an earlier attempt, which did not finish sending.
            fragments = [each for each in waiting if each.message.id in waiting[0].payload.fragments]
            self._messages, self._is_committed = [waiting[0], *fragments], True
            return self._messages
        self._messages = _burst_at_start_of(waiting)
        is_open = self._messages == waiting and len(waiting) < MAX_MESSAGES and not waiting[-1].payload.ends_burst
        self._may_grow = is_open and self._merges
        return self._messages

    async def run[T](self, turn: Callable[[], Awaitable[T]]) -> T:
        """Run the turn. Raises `SourcesChanged` if it has to start again, and `LeaseLost` if its message is erased."""

        async def after_pause() -> T:
            if len(self._messages) > 1 or self._job.message_id in self._bursts.late_fragments:
                await self._wait_for_more(PAUSE_SECONDS)
            return await turn()

        running = asyncio.create_task(after_pause())
        watching, releasing = asyncio.create_task(self._watch()), asyncio.create_task(self._release_draft())
        try:
            pending: set[asyncio.Task[object]] = {running, watching, releasing}
            while not running.done():
                done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
            return running.result()
        finally:
            await cancel(running, watching, releasing)

    async def commit(self) -> None:
        """Call before the turn does anything that cannot be taken back. No message joins it afterwards."""
        if not self._is_committed:
            await self._wait_for_more(HOLD_SECONDS)
            await self._require_unchanged()
            self._is_committed = True

    def require_single(self) -> None:
        """If the turn has several messages, make it start again with only the first."""
        if len(self._messages) > 1:
            self._bursts.single_messages.append(self._messages[0].message.id)
            raise SourcesChanged

    def emit(self, draft: Event) -> None:
        """Pass a draft on. The first one commits the turn, and is held back until it has."""
        self._latest_draft = draft
        self._has_draft.set()
        if self._is_committed:
            self._emit(draft)

    async def _release_draft(self) -> None:
        await self._has_draft.wait()
        if not self._is_committed:
            await self.commit()
            assert self._latest_draft
            self._emit(self._latest_draft)

    async def _watch(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            await self._require_unchanged()

    async def _require_unchanged(self) -> None:
        ids = [each.message.id for each in _burst_at_start_of(await self._read_waiting())]
        own_ids = [each.message.id for each in self._messages]
        if self._is_committed:
            self._bursts.late_fragments.extend(ids[len(own_ids) :][:1])
        elif ids != own_ids:
            raise SourcesChanged

    async def _read_waiting(self) -> list[WaitingMessage]:
        waiting = await self._bursts.queue.waiting_from(self._job, MAX_MESSAGES if self._merges else 1)
        if not waiting:
            raise LeaseLost
        return waiting

    async def _wait_for_more(self, seconds: float) -> None:
        if self._may_grow:
            await asyncio.sleep(seconds_left(self._messages[-1].arrived_at, seconds))


def seconds_left(start: datetime, seconds: float) -> float:
    """How much is left of a wait that began at `start`. A change of the clock cannot make it longer."""
    return min(seconds, seconds - (now() - start).total_seconds())


def _burst_at_start_of(waiting: Sequence[WaitingMessage]) -> list[WaitingMessage]:
    burst = [waiting[0]]
    for candidate in waiting[1:]:
        if not _continues(burst, candidate):
            break
        burst.append(candidate)
    return burst


def _continues(burst: Sequence[WaitingMessage], candidate: WaitingMessage) -> bool:
    first, last, new = burst[0].message, burst[-1].message, candidate.message
    together = [*(each.message for each in burst), new]
    return (
        (new.account_id, new.audience, new.fleeting) == (first.account_id, first.audience, first.fleeting)
        and first.said_at <= new.said_at <= last.said_at + timedelta(seconds=MAX_GAP_SECONDS)
        and not (burst[-1].payload.ends_burst or candidate.payload.past_rate or candidate.payload.has_voice)
        and sum(len(message.text) for message in together) <= MAX_CHARS
        and sum(len(message.attachments) for message in together) <= MAX_FILES_READ
    )
