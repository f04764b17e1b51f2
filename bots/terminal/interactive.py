"""Run `whilom chat` at a keyboard, with line editing and rendered Markdown."""

import asyncio
import re
import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.input.typeahead import clear_typeahead, get_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

from bots.terminal.local_user import (
    LATE_ANSWER_NOTICE,
    LocalUser,
    attach_import_file,
    printable,
    read_attachment,
    save_file,
)
from core import Assistant, Delivery, Done, Result, Text, Working, escape_markdown, render

_EXIT_COMMANDS = ("/quit", "/exit")
_POLL_SECONDS = 0.02
# Rich's own parser takes `List<String>` for HTML and drops it.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


async def chat(assistant: Assistant, user: LocalUser) -> None:
    screen, keyboard = Screen(), Keyboard(user.name or user.account.key)
    place = f"#{user.room_name}" if user.room_name else "a DM"
    screen.print_notice(
        f"{assistant.naming.whilom_name}, in {place}. /memory help lists the commands; Ctrl-D leaves.\n"
    )
    async with assistant.answering(
        user.conversation, screen.deliver, read_attachment, merge_bursts=True, readdress=user.readdress
    ):
        await _send_and_wait(assistant, user, screen, keyboard, deque())
        while line := await keyboard.next_message():
            await _send_and_wait(assistant, user, screen, keyboard, deque([line]))


async def _send_and_wait(
    assistant: Assistant, user: LocalUser, screen: "Screen", keyboard: "Keyboard", lines: deque[str]
) -> None:
    """Send the lines, and those that are typed meanwhile, until all are answered."""

    def on_line(line: str) -> None:
        screen.print_notice(f"{keyboard.prompt}{line}")
        lines.append(line)

    with keyboard.watch(screen.stop, on_line):
        while True:
            command_id = ""
            if lines:
                line = lines.popleft()
                message = attach_import_file(user.message(line), assistant.naming.with_own_name(line))
                command_id = message.id if line.startswith("/") else ""
                screen.unanswered_ids.add(message.id)
                await assistant.receive(message)
            answered = asyncio.create_task(assistant.answered(user.conversation))
            try:
                # A line after a command waits for its result, because it may be the yes to its question.
                while not answered.done() and (not lines or command_id in screen.unanswered_ids):
                    await asyncio.wait([answered], timeout=_POLL_SECONDS)
            finally:
                answered.cancel()
            if not lines:
                return answered.result()


class Screen:
    """Shows each answer while it is written, until the answer is complete or `stop` is set."""

    def __init__(self) -> None:
        self._console = Console()
        self.unanswered_ids: set[str] = set()
        self.stop = asyncio.Event()

    def print_notice(self, text: str) -> None:
        self._console.print(text, style="dim", markup=False, highlight=False)

    async def deliver(self, delivery: Delivery) -> None:
        if delivery.parts_sent:
            return
        if delivery.due:  # It may come at the prompt, where an earlier Ctrl-C must not stop it.
            self._console.bell()
            await self._show(await self._stream(delivery), delivery)
            return
        if delivery.id not in self.unanswered_ids:
            self.print_notice(LATE_ANSWER_NOTICE)
        streaming, stopped = asyncio.create_task(self._stream(delivery)), asyncio.create_task(self.stop.wait())
        try:
            await asyncio.wait([streaming, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            streaming.cancel()
            stopped.cancel()
            await asyncio.wait([streaming, stopped])
        if streaming.cancelled():
            self.print_notice("Stopped. Your message is kept.\n")
        else:
            await self._show(streaming.result(), delivery)
        self.unanswered_ids.discard(delivery.id)

    async def _show(self, answer: Done, delivery: Delivery) -> None:
        self._console.print(render_markdown(save_file(answer.content)))
        self._console.line()
        await delivery.record_part("")

    async def _stream(self, delivery: Delivery) -> Done:
        """Show the answer as it is written, and return it."""
        if isinstance(event := await anext(delivery.events), Done):
            return event  # A command's result, which may come while another answer is on show.
        spinner = Spinner("dots", (isinstance(event, Working) and event.progress) or "thinking")
        with Live(spinner, console=self._console, transient=True, refresh_per_second=10) as live:
            while not isinstance(event := await anext(delivery.events), Done):
                if isinstance(event, Text):
                    live.update(render_markdown(event.markdown))
                elif event.progress:
                    spinner.update(text=event.progress)
        return event


class Keyboard:
    """Reads messages at the prompt, and watches for Ctrl-C and further lines while an answer is being written."""

    def __init__(self, name: str) -> None:
        self.prompt = f"{name}> "
        keys = KeyBindings()

        @keys.add("escape", "enter")
        def _(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        commands = re.findall(r"`(/[a-z ]+)", render(Result("help")))
        # The input history stays in memory, because `/forget` could not erase a copy on disk.
        self._session: PromptSession[str] = PromptSession(
            [("bold ansicyan", self.prompt)],
            completer=WordCompleter(list(dict.fromkeys([*commands, _EXIT_COMMANDS[0]])), sentence=True),
            complete_while_typing=False,
            key_bindings=keys,
        )

    async def next_message(self) -> str | None:
        """Return the next message, or None to exit. Ctrl-C discards a partly typed line, and exits on an empty one."""
        while True:
            try:
                with patch_stdout(raw=True):
                    line = (await self._session.prompt_async(handle_sigint=False)).strip()
            except KeyboardInterrupt:
                if not self._session.default_buffer.text:
                    return None
            except EOFError:
                return None
            else:
                if line:
                    return None if line.lower() in _EXIT_COMMANDS else line

    @contextmanager
    def watch(self, stop: asyncio.Event, on_line: Callable[[str], None]) -> Iterator[None]:
        """Between prompts, Ctrl-C sets `stop`, and a second Ctrl-C exits. A plainly typed line goes to `on_line`.

        Other keys wait for the next prompt.

        Ctrl-C is read as a key press, because the signal would also end a parent process such as `make chat`.
        """
        keys = self._session.input

        def on_input() -> None:
            for press in keys.read_keys():
                if press.key != Keys.ControlC:
                    store_typeahead(keys, [press])
                elif stop.is_set():
                    signal.raise_signal(signal.SIGINT)
                else:
                    clear_typeahead(keys)
                    stop.set()
            take_lines()

        def take_lines() -> None:
            presses = get_typeahead(keys)
            while not stop.is_set() and (typed := _first_line(presses)):
                line, presses = typed
                if line:
                    self._session.history.append_string(line)
                    on_line(line)
            store_typeahead(keys, presses)

        stop.clear()
        take_lines()
        with keys.raw_mode(), keys.attach(on_input):
            yield


def _first_line(presses: list[KeyPress]) -> tuple[str, list[KeyPress]] | None:
    """Return the first line and the keys after it, or None if it is unfinished, needs the editor or ends the chat."""
    line = ""
    for count, press in enumerate(presses, 1):
        if press.key in (Keys.ControlM, Keys.ControlJ) and line.strip().lower() not in _EXIT_COMMANDS:
            return line.strip(), presses[count:]
        if press.key == Keys.Backspace:
            line = line[:-1]
        elif isinstance(press.key, Keys):
            break
        else:
            line += press.data
    return None


def render_markdown(content: str | Result) -> Markdown:
    """Render an answer as a chat app would, keeping its line breaks."""
    # A link's URL is shown rather than hidden behind its label. The theme uses the terminal's own colours.
    markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    markdown.parsed = _PARSER.parse(printable(content if isinstance(content, str) else render(content, _escape)))
    for block in markdown.parsed:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"
    return markdown


def _escape(text: str) -> str:
    """Control characters are removed first, since removing them later could leave unescaped markup."""
    return escape_markdown(" ".join(printable(text).split()))
