"""The adapter on the real core in this process, for tests that need settings of their own. It starts far sooner."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from contextlib import suppress

from bots.slack.bot import serve
from bots.slack.settings import SlackSettings
from core.installation import open_assistant
from core.settings import Settings
from tests.slack.bot import Bot
from tests.support.process import Installation


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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

    async def _run(self, values, ready):
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        try:
            with suppress(asyncio.CancelledError):
                async with open_assistant(Settings.model_validate(values)) as (assistant, _):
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
        if name == "answering":
            self._ready.set_result(None)
        return getattr(self._assistant, name)
