"""Read a room's past messages into its channel memory, a page at a time, and show the progress in that room."""

import logging
import time
from dataclasses import replace

from core.chat.adapter import ChannelPlatform
from core.chat.results import Result, localize
from core.config.settings import Naming
from core.domain.errors import LeaseLost, Undeliverable, describe
from core.domain.jobs import HistoryPayload
from core.memory.channels.events import ChannelEvents, HistoryJob

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 15
_MAX_RETRY_SECONDS = 600


class Backfill:
    def __init__(self, events: ChannelEvents, platform: ChannelPlatform, naming: Naming) -> None:
        self._events = events
        self._platform = platform
        self._naming = naming
        self._shown_at: dict[int, float] = {}

    async def handle(self, job: HistoryJob) -> None:
        payload = job.payload
        if not await self._events.is_listening(payload.room):
            await self._events.finish_history(job)
            return
        try:
            page = await self._platform.read_history(payload.room, payload.since, payload.cursor)
            payload = await self._events.add_history(job, page)
        except LeaseLost:
            raise
        except Undeliverable as error:
            log.warning("The history of %s cannot be read. %s", payload.room, error)
            await self._finish(job, payload, "history_failed")
        except Exception as error:
            log.warning("Reading the history of %s failed, and will be tried again. %s", payload.room, describe(error))
            await self._events.retry_history(job, min(2 ** min(job.attempts, 10), _MAX_RETRY_SECONDS), describe(error))
        else:
            await (self._continue(job, payload) if page.cursor else self._finish(job, payload, "history_done"))

    async def _continue(self, job: HistoryJob, payload: HistoryPayload) -> None:
        if time.monotonic() >= self._shown_at.get(job.id, float("-inf")) + _PROGRESS_SECONDS:
            self._shown_at[job.id] = time.monotonic()
            payload = replace(payload, progress_post=await self._show(payload, "history_progress"))
        await self._events.continue_history(job, payload)

    async def _finish(self, job: HistoryJob, payload: HistoryPayload, key: str) -> None:
        self._shown_at.pop(job.id, None)
        await self._show(payload, key)
        await self._events.finish_history(job)

    async def _show(self, payload: HistoryPayload, key: str) -> str:
        """Post the progress, or update the earlier post, and return that post's id."""
        if not payload.shows_progress:
            return ""
        result = localize(Result(key, {"count": f"{payload.read:,}"}), payload.locale, self._naming.whilom_commands)
        try:
            return await self._platform.post(payload.room, result, payload.progress_post)
        except Exception as error:
            log.warning("The progress of reading a channel's history was not shown. %s", describe(error))
            return payload.progress_post
