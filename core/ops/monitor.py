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

_JOURNAL_TIMEOUT_SECONDS = 3
_MAX_PORTS_TRIED = 32
_MAX_PORT = 65_535


class Monitor:
    def __init__(self) -> None:
        self.url = ""
        self._journal: Journal | None = None
        self._platforms: Collection[str] = ()

    @classmethod
    @asynccontextmanager
    async def open(cls, address: str) -> AsyncIterator["Monitor"]:
        """Start listening. Open this first, so that a slow start is not taken for a dead process."""
        monitor, app = cls(), web.Application()
        for path, handle in (("/healthz", _alive), ("/readyz", monitor._ready), ("/metrics", monitor._metrics)):
            app.router.add_get(path, handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            if host_and_port := parse_listen_address(address):
                host, port = host_and_port
                monitor.url = await _listen(runner, host, port)
            yield monitor
        finally:
            await runner.cleanup()

    @contextmanager
    def serving(self, journal: Journal, platforms: Collection[str]) -> Iterator[None]:
        """Within this block, report the process as ready if the journal answers and these platforms are connected."""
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
                    self._journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID]), _JOURNAL_TIMEOUT_SECONDS
                )
            except (Outage, TimeoutError):
                missing.append("journal")
        return web.json_response({"ready": not missing, "waiting_for": missing}, status=503 if missing else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        metrics.TASKS.set(len(asyncio.all_tasks()))
        try:
            async with asyncio.timeout(_JOURNAL_TIMEOUT_SECONDS):
                journal = self._journal
                if journal:
                    await _update_journal_metrics(journal)
                metrics.JOURNAL_UP.set(journal is not None)
        except (Outage, TimeoutError):
            metrics.JOURNAL_UP.set(0)
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(metrics.REGISTRY), headers={"Content-Type": content_type})


async def _alive(_: web.Request) -> web.Response:
    return web.json_response({"alive": True})


async def _update_journal_metrics(journal: Journal) -> None:
    queues = await journal.read(stats.queue_stats)
    spent = await journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID])
    for name, queue in queues.items():
        metrics.BACKLOG.labels(name).set(queue.waiting)
        metrics.BACKLOG_AGE.labels(name).set(queue.oldest_seconds)
    metrics.SET_ASIDE.set(queues[stats.LEARNING_QUEUE].set_aside)
    metrics.TOKENS_TODAY.labels("answers").set(spent.answers)
    metrics.TOKENS_TODAY.labels("learning").set(spent.learning)


async def _listen(runner: web.AppRunner, host: str, first_port: int) -> str:
    """Listen on the next free port, since processes that share a .env also share this setting. Returns the URL."""
    for port in [*range(first_port, min(first_port + _MAX_PORTS_TRIED, _MAX_PORT + 1)), 0]:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                break
        else:
            url_host = f"[{host}]" if ":" in host else host
            return f"http://{url_host}:{runner.addresses[0][1]}"
    raise SetupError(
        f"WHILOM_MONITOR_ADDRESS: cannot listen on {host}, port {first_port}. "
        "Name an address of this machine and a port above 1023, or off."
    )
