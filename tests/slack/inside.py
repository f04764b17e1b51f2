"""The adapter on the real core in this process, for tests that need settings of their own. It starts far sooner."""

import asyncio
import socket
import sys
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from bots.slack.bot import serve
from bots.slack.settings import SlackSettings
from core.app import open_assistant
from core.config.settings import Settings
from tests.slack.bot import Bot
from tests.support.process import Installation


@contextmanager
def reserved_port():
    """On Linux a server can listen there while it is held, and no other socket is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port


class Inside(Bot):
    """`with Inside(folder, slack, **settings) as bot`. It has no graph."""

    def __init__(self, folder, slack, **env):
        super().__init__(Installation(folder, WHILOM_EMBEDDED_GRAPH="false", **env), slack)
        self._thread = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self, **env):
        """Raises what `whilom run` would give up with."""
        values = {
            name.lower(): value for name, value in (self.slack.env | self.installation.env | env).items() if value
        }
        ready = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(values, ready)], daemon=True)
        self._thread.start()
        ready.result(60)
        return self

    def stop(self):
        if self._thread and self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._task.cancel)
            self._thread.join()

    def restart(self, **env):
        self.stop()
        return self.start(**env)

    def write(self, *query):
        return asyncio.run_coroutine_threadsafe(self._journal.write(*query), self._loop).result(60)

    async def _run(self, values, ready):
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        try:
            with suppress(asyncio.CancelledError):
                async with open_assistant(Settings.model_validate(values)) as (assistant, learning):
                    self._journal = learning.journal
                    await serve(_Watched(assistant, ready), SlackSettings.model_validate(values))
        except Exception as error:
            self._thread = None
            ready.set_exception(error)


class _Watched:
    """The adapter is ready when it begins to answer."""

    def __init__(self, assistant, ready):
        self._assistant = assistant
        self._ready = ready

    def __getattr__(self, name):
        if name == "answering" and not self._ready.done():
            self._ready.set_result(None)
        return getattr(self._assistant, name)
