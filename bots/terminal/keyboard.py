"""What the person types: messages at the prompt, and Ctrl-C between prompts."""

import asyncio
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.input.typeahead import clear_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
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
    def meanwhile(self, stop: asyncio.Event) -> Iterator[None]:
        """Between prompts, Ctrl-C sets `stop`, and a second one interrupts. Other keys wait for the next prompt.

        Ctrl-C is read as a key because the signal would reach `make chat` too, and end it under the chat.
        """
        keys = self._session.input

        def read() -> None:
            for press in keys.read_keys():
                if press.key != Keys.ControlC:
                    store_typeahead(keys, [press])
                elif stop.is_set():
                    signal.raise_signal(signal.SIGINT)
                else:
                    clear_typeahead(keys)
                    stop.set()

        stop.clear()
        with keys.raw_mode(), keys.attach(read):
            yield
