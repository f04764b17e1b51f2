"""`whilom chat` at a keyboard, with line editing and rendered Markdown."""

import asyncio

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner

from bots.terminal import files
from bots.terminal.formatting import formatted
from bots.terminal.keyboard import Keyboard
from bots.terminal.seat import LEFT_OVER, Seat
from core import Assistant, Delivery, Done, Text


async def chat(assistant: Assistant, seat: Seat) -> None:
    screen, keyboard = Screen(), Keyboard(seat.name or seat.account.key)
    place = f"#{seat.room_name}" if seat.room_name else "a DM"
    screen.note(f"Whilom, in {place}. /memory help lists the commands; Ctrl-D leaves.\n")
    async with assistant.answering(seat.conversation, screen.deliver, files.fetch):
        with keyboard.meanwhile(screen.stop):
            await assistant.answered(seat.conversation)
        while line := await keyboard.next_message():
            message = files.with_named_file(seat.says(line), assistant.naming.with_own_name(line))
            screen.expected = message.id
            with keyboard.meanwhile(screen.stop):
                await assistant.receive(message)
                await assistant.answered(seat.conversation)


class Screen:
    def __init__(self) -> None:
        self._console = Console()
        self.expected = ""
        self.stop = asyncio.Event()

    def note(self, text: str) -> None:
        self._console.print(text, style="dim", markup=False, highlight=False)

    async def deliver(self, delivery: Delivery) -> None:
        if delivery.parts_sent:
            return
        if delivery.id != self.expected:
            self.note(LEFT_OVER)
        following, stopped = asyncio.create_task(self._follow(delivery)), asyncio.create_task(self.stop.wait())
        try:
            await asyncio.wait([following, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            following.cancel()
            stopped.cancel()
            await asyncio.wait([following, stopped])
        if following.cancelled():
            self.note("Stopped. Your message is kept.\n")
        else:
            self._console.print(formatted(files.saved(following.result().content)))
            self._console.line()
            await delivery.record_part("")

    async def _follow(self, delivery: Delivery) -> Done:
        """Show the answer as it is written, and return it."""
        with Live(Spinner("dots", "thinking"), console=self._console, transient=True, refresh_per_second=10) as live:
            while not isinstance(event := await anext(delivery.events), Done):
                if isinstance(event, Text):
                    live.update(formatted(event.markdown))
        return event
