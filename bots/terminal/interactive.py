"""`whilom chat` at a keyboard, with line editing and rendered Markdown."""

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

from bots.terminal.seat import Seat, printable
from core import Assistant, Delivery, Done, Result, Text, render

_COMMANDS = ["/remember ", "/recall ", "/memory help", "/memory new"]


async def chat(assistant: Assistant, seat: Seat) -> None:
    console = Console()

    async def deliver(delivery: Delivery) -> None:
        answer = None
        with Live(Spinner("dots", "thinking"), console=console, transient=True) as live:
            async for event in delivery.events:
                if isinstance(event, Text):
                    live.update(_formatted(event.markdown))
                elif isinstance(event, Done):
                    answer = _formatted(event.content)
        if answer and not delivery.parts_sent:
            console.print(answer, "")
            await delivery.record_part("")

    # The history of typed lines is kept in memory only: on disk it would be a copy that no erasure reaches.
    session: PromptSession[str] = PromptSession(
        completer=WordCompleter(_COMMANDS, sentence=True), complete_while_typing=False
    )
    place = f"#{seat.room_name}" if seat.room_name else "a DM"
    console.print(
        f"Whilom, in {place}. /memory help lists the commands; Ctrl-D leaves.\n",
        style="dim",
        markup=False,
        highlight=False,
    )
    async with assistant.answering(seat.conversation, deliver):
        while True:
            await assistant.answered(seat.conversation)
            try:
                with patch_stdout():
                    line = await session.prompt_async(f"{seat.name or seat.account.key}> ", handle_sigint=False)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if line.strip():
                await assistant.receive(seat.says(line))


def _formatted(content: str | Result) -> Markdown:
    # A link's address is shown, not hidden behind its words.
    return Markdown(printable(content if isinstance(content, str) else render(content)), hyperlinks=False)
