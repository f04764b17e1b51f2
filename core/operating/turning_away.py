"""Telling somebody whom an allow-list keeps out that their command will not be done. Nothing is journalled."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator

from core.errors import describe
from core.messages import Deliver, Delivery, Done, Event, Incoming
from core.results import Result, in_words_of
from core.worker import cancel

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 16
_REMEMBERED = 256


class TurningAway:
    """A platform shows a slash command as pending, or as broken, until it is answered."""

    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._sending: set[asyncio.Task[None]] = set()
        self._told: deque[str] = deque(maxlen=_REMEMBERED)

    def tell(self, command: Incoming) -> None:
        if command.id not in self._told and len(self._sending) < _MOST_AT_ONCE:
            self._told.append(command.id)
            task = asyncio.create_task(self._send(command))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def aclose(self) -> None:
        await cancel(*self._sending)

    async def _send(self, command: Incoming) -> None:
        async def events() -> AsyncIterator[Event]:
            yield Done(in_words_of(Result("not_allowed", private=True), command.locale, {}))

        async def keep_nothing(_: str) -> None:
            pass

        delivery = Delivery(
            id=command.id,
            address=command.address,
            locale=command.locale,
            events=events(),
            parts_sent=0,
            record_part=keep_nothing,
        )
        try:
            await self._deliver(delivery)
        except Exception as error:
            log.debug("A refusal was not sent. %s", describe(error))
