"""`Installation`: everything that the command line can do with the databases that the settings name."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from core.app.learner import LearningRuntime, open_learning
from core.app.operator_memory import OperatorMemory
from core.app.services import open_assistant
from core.app.store import Store, build_eraser, open_graph, open_store
from core.config.settings import Settings
from core.domain.audience import Room
from core.domain.errors import SetupError
from core.llm import endpoint as endpoints
from core.ops.checks import NO_MODEL_MESSAGE
from core.ops.people import People
from core.ops.progress import ProgressDisplay
from core.storage.graph import availability
from core.storage.journal import channels, jobs
from core.storage.queue import in_background

if TYPE_CHECKING:
    from core.chat.adapter import Assistant
    from core.ops.monitor import Monitor
    from core.ops.rebuild import RebuildReport
    from core.ops.stall_alerts import Route
    from core.storage.graph.sync import GraphBackend

log = logging.getLogger(__name__)

_COMPILE_NOTICE_SECONDS = 20


@dataclass(frozen=True)
class LearningReport:
    learned: int
    waiting: int
    set_aside: int
    obstacle: str
    """Why exchanges are still waiting."""


class LocalChat:
    """The assistant of a short-lived process, such as `whilom chat`."""

    def __init__(self, assistant: "Assistant", learning: LearningRuntime) -> None:
        self._learning = learning
        self.assistant = assistant
        self.people = People(learning.journal)

    async def known_room(self, room_id: str) -> Room | None:
        channel = await self._learning.journal.read(channels.find, room_id)
        return channel.room if channel else None

    async def finish_learning(self, seconds: float) -> int:
        """Let the learner work for at most this long. Returns how many exchanges it left, or 0 if there is none."""
        waiting = 0
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for backlog in self._learning.progress():
                    waiting = backlog.waiting
        return waiting if self._learning.learner else 0


class Installation:
    """Each method opens what it needs and closes it again, and shows long work on `display`."""

    def __init__(self, settings: Settings, display: ProgressDisplay) -> None:
        self._settings = settings
        self._display = display

    @property
    def has_extraction_model(self) -> bool:
        return endpoints.for_extraction(self._settings) is not None

    @asynccontextmanager
    async def open_memory(self) -> AsyncIterator[OperatorMemory]:
        """Open the memory with no background work, so that only `OperatorMemory.erase` can erase."""
        async with open_store(self._settings) as store:
            yield OperatorMemory(store, store.eraser(), self._display)

    @asynccontextmanager
    async def open_memory_with_learner(self) -> AsyncIterator[OperatorMemory]:
        async with open_store(self._settings) as store, open_learning(store, checks_model=True) as learning:
            learning.warn_of_what_is_missing(self._settings)
            yield OperatorMemory(store, learning.eraser, self._display)

    @asynccontextmanager
    async def open_chat(self) -> AsyncIterator[LocalChat]:
        async with open_assistant(self._settings) as (assistant, learning):
            yield LocalChat(assistant, learning)

    @asynccontextmanager
    async def serve_assistant(self, platforms: "Mapping[str, Route]", *, learns: bool) -> AsyncIterator["Assistant"]:
        """Run the assistant with health checks, metrics and stall alerts, for the platforms that the caller serves."""
        from core.ops.monitor import Monitor

        async with (
            Monitor.open(self._settings.whilom_monitor_address) as monitor,
            open_assistant(self._settings, learns=learns) as (assistant, learning),
            self._monitored(monitor, learning, platforms),
        ):
            yield assistant

    @asynccontextmanager
    async def serve_learner(self) -> AsyncIterator[None]:
        """Run only the learner, with health checks, metrics and stall warnings."""
        from core.ops.monitor import Monitor

        async with (
            Monitor.open(self._settings.whilom_monitor_address) as monitor,
            open_store(self._settings) as store,
            open_learning(store, checks_model=True) as learning,
        ):
            if learning.disabled_reason:
                raise SetupError(f"--role learner has nothing to do. {learning.disabled_reason}")
            async with self._monitored(monitor, learning, {}):
                yield

    async def learn(self, *, retry: bool) -> LearningReport:
        """Work through the learner's backlog. With `retry`, also requeue the exchanges that were set aside."""
        if self.has_extraction_model:
            await self._wait_for_graph()
        # The operator has asked for this work, so only the installation's budget bounds it.
        async with open_store(self._settings.model_copy(update={"whilom_person_tokens_per_day": None})) as store:
            if retry:
                await store.journal.write(jobs.requeue_set_aside, jobs.LEARN)
            await store.journal.write(jobs.make_due, jobs.LEARN)
            before = backlog = await store.journal.read(jobs.backlog, jobs.LEARN)
            total, waiting, obstacle = before.waiting, before.waiting, ""
            async with open_learning(store) as learning:
                with self._display.progress("Learning") as report:
                    while True:
                        async for backlog in learning.progress():
                            total, waiting = total + max(0, backlog.waiting - waiting), backlog.waiting
                            report(total - backlog.waiting, total)
                        if not backlog.waiting or (obstacle := await learning.obstacle(self._settings)):
                            break
                        # A `whilom run` beside this process has postponed what a person's budget does not cover.
                        await store.journal.write(jobs.make_due, jobs.LEARN)
                        learning.wake()
        learned = max(0, total - backlog.waiting - (backlog.set_aside - before.set_aside))
        return LearningReport(learned, backlog.waiting, backlog.set_aside, obstacle)

    async def back_up(self, file: Path) -> int:
        """Copy the journal into a file, and return the number of messages."""
        from core.ops import backup

        return await backup.write(self._settings, file, self._display)

    async def restore(self, file: Path, on_restored: Callable[[int], None]) -> "RebuildReport":
        """Read a backup into the empty journal, call `on_restored` with the number of messages, and then rebuild."""
        from core.ops import backup

        count = await backup.restore_if_lost(self._settings, file, self._display)
        async with open_store(self._settings) as store, open_graph(self._settings) as database:
            if count is None:
                count = await backup.restore(store.journal, self._settings, file, self._display)
            on_restored(count)
            if database:
                return await self._finish_rebuild(store, database)
            await self._wait_for_graph()
            async with open_graph(self._settings) as compiled:
                return await self._finish_rebuild(store, compiled)

    async def rebuild(self, *, relearn: bool) -> "RebuildReport":
        """Rebuild the graph and the indexes. With `relearn`, also queue every message for `learn` again."""
        from core.ops import rebuild

        if relearn and not self.has_extraction_model:
            raise SetupError(f"--relearn needs a model, so nothing was changed. {NO_MODEL_MESSAGE}")
        await self._wait_for_graph()
        async with open_store(self._settings) as store, open_graph(self._settings) as database:
            if relearn and database is None:
                reason = availability.unavailable_reason(self._settings)
                raise SetupError(f"--relearn needs a graph, so nothing was changed. {reason}")
            await rebuild.start(store.journal, relearn=relearn)
            return await self._finish_rebuild(store, database)

    async def _finish_rebuild(self, store: Store, database: "GraphBackend | None") -> "RebuildReport":
        from core.ops import rebuild

        async with build_eraser(store, database).working():
            pass  # Running the eraser finishes what a crash left half erased, which must not reach the new graph.
        sync = store.graph_sync(database) if database else None
        report = await rebuild.finish(store.journal, sync, store.embedder, self._display)
        if sync is None and availability.may_be_installed_later(self._settings):
            log.warning("%s", availability.unavailable_reason(self._settings))
        return report

    async def _wait_for_graph(self) -> None:
        """If the embedded graph database is being compiled, say so and wait until that succeeds or fails."""
        if availability.unavailable_reason(self._settings) != availability.BUILDING_MESSAGE:
            return
        self._display.notice("Waiting for the graph database, which is being compiled in the background...")
        started = time.monotonic()
        with self._display.busy("Compiling"):
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_COMPILE_NOTICE_SECONDS):
                        await availability.wait_for_availability_change(self._settings, availability.BUILDING_MESSAGE)
                    return
                self._display.notice(f"  still compiling, after {time.monotonic() - started:.0f} s")

    @asynccontextmanager
    async def _monitored(
        self, monitor: "Monitor", learning: LearningRuntime, platforms: "Mapping[str, Route]"
    ) -> AsyncIterator[None]:
        from core.ops.stall_alerts import find_operator, watch_for_stalls

        settings = self._settings
        if settings.database_url and availability.uses_embedded(settings):
            log.warning(
                "The journal is in PostgreSQL, but the graph is embedded, where only this machine can erase from it. "
                "With several machines, set NEO4J_URI or FALKORDB_URL."
            )
        operator = find_operator(settings, platforms)
        async with in_background(
            lambda: watch_for_stalls(learning.journal, settings, operator, lambda: learning.disabled_reason)
        ):
            with monitor.serving(learning.journal, platforms):
                yield
