"""What the person types: messages at the prompt, and Ctrl-C between prompts."""

import asyncio
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from core import Result, render

_WAYS_OUT = ("/quit", "/exit")


class Keyboard:
    def __init__(self, name: str) -> None:
        keys = KeyBindings()

        @keys.add("escape", "enter")
        def _(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        commands = re.findall(r"`(/[a-z ]+)", render(Result("help")))
        # The history of typed lines is kept in memory only: on disk it would be a copy that no erasure reaches.
        self._session: PromptSession[str] = PromptSession(
            [("bold ansicyan", f"{name}> ")],
            completer=WordCompleter(list(dict.fromkeys([*commands, _WAYS_OUT[0]])), sentence=True),
            complete_while_typing=False,
            key_bindings=keys,
        )

    async def next_message(self) -> str | None:
        """None once the person leaves. Ctrl-C drops a line that was begun, and leaves from an empty one."""
        while True:
            try:
                with patch_stdout():
                    line = (await self._session.prompt_async(handle_sigint=False)).strip()
            except KeyboardInterrupt:
                if not self._session.default_buffer.text:
                    return None
            except EOFError:
                return None
            else:
                if line:
                    return None if line.lower() in _WAYS_OUT else line


@contextmanager
def on_ctrl_c(act: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C calls `act`. A second one interrupts the command, as usual."""
    loop, usual = asyncio.get_running_loop(), signal.getsignal(signal.SIGINT)

    def pressed(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        loop.call_soon_threadsafe(act)

    signal.signal(signal.SIGINT, pressed)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def without_echo() -> Iterator[None]:
    """What is typed ahead shows at the next prompt, instead of in the middle of an answer."""
    if sys.platform == "win32":
        yield
        return
    import termios

    usual = termios.tcgetattr(sys.stdin)
    termios.tcsetattr(sys.stdin, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)
