"""Health, readiness and metrics over HTTP."""

import asyncio
import errno
import logging
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from core.config import metrics
from core.config.settings import parse_listen_address
from core.domain.errors import Outage, SetupError
from core.storage.journal import Journal, spending, stats

log = logging.getLogger(__name__)

_JOURNAL_SECONDS = 3
_PORTS_TRIED = 32
_LAST_PORT = 65_535


class Monitor:
    def __init__(self) -> None:
        self.url = ""
        self._journal: Journal | None = None
        self._platforms: Collection[str] = ()

    @classmethod
    @asynccontextmanager
    async def open(cls, address: str) -> AsyncIterator["Monitor"]:
        """Before all else, so that a long start is not taken for a dead process."""
        monitor, app = cls(), web.Application()
        for path, handle in (("/healthz", _alive), ("/readyz", monitor._ready), ("/metrics", monitor._metrics)):
            app.router.add_get(path, handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            if place := parse_listen_address(address):
                monitor.url = await _listen(runner, *place)
            yield monitor
        finally:
            await runner.cleanup()

    @contextmanager
    def serving(self, journal: Journal, platforms: Collection[str]) -> Iterator[None]:
        """Meanwhile the process is ready, if the journal answers and these platforms have signed in."""
        if self.url:
            log.info("/healthz, /readyz and /metrics are at %s", self.url)
        self._journal, self._platforms = journal, platforms
        try:
            yield
        finally:
            self._journal = None

    async def _ready(self, _: web.Request) -> web.Response:
        if self._journal is None:
            missing = ["process"]
        else:
            missing = [platform for platform in self._platforms if not metrics.is_platform_connected(platform)]
            try:
                await asyncio.wait_for(
                    self._journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID]), _JOURNAL_SECONDS
                )
            except (Outage, TimeoutError):
                missing.append("journal")
        return web.json_response({"ready": not missing, "waiting_for": missing}, status=503 if missing else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        metrics.TASKS.set(len(asyncio.all_tasks()))
        try:
            async with asyncio.timeout(_JOURNAL_SECONDS):
                metrics.JOURNAL_UP.set(self._journal is not None and await _measure(self._journal))
        except (Outage, TimeoutError):
            metrics.JOURNAL_UP.set(0)
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(metrics.REGISTRY), headers={"Content-Type": content_type})


async def _alive(_: web.Request) -> web.Response:
    return web.json_response({"alive": True})


async def _measure(journal: Journal) -> bool:
    queues, spent = (
        await journal.read(stats.queue_stats),
        await journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID]),
    )
    for name, queue in queues.items():
        metrics.BACKLOG.labels(name).set(queue.waiting)
        metrics.BACKLOG_AGE.labels(name).set(queue.oldest_seconds)
    metrics.SET_ASIDE.set(queues[stats.LEARNING_QUEUE].set_aside)
    metrics.TOKENS_TODAY.labels("answers").set(spent.answers)
    metrics.TOKENS_TODAY.labels("learning").set(spent.learning)
    return True


async def _listen(runner: web.AppRunner, host: str, first: int) -> str:
    """Processes that share a .env share this setting, so each takes the next free port."""
    for port in [*range(first, min(first + _PORTS_TRIED, _LAST_PORT + 1)), 0]:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                break
        else:
            return f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    raise SetupError(
        f"WHILOM_MONITOR_ADDRESS: cannot listen on {host}, port {first}. "
        "Name an address of this machine and a port above 1023, or off."
    )
