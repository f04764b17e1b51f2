"""The chat commands. None needs a model, and each returns a `Result` that any adapter can render.

To add one, write an async function of a `CommandContext` and the text after the command's name, and list it in
`READ_ONLY_COMMANDS` or `COMMANDS`. docs/contributing.md has the other steps.
"""

import difflib
import re
from collections.abc import Awaitable, Callable

from core.chat.commands import activity, browse, channel, edit, preferences, profile, reminders, topics, transfer
from core.chat.commands.context import CommandContext, CommandError, parse_yes_no, split_first_word
from core.chat.commands.profile import PROFILE_SECTIONS
from core.chat.items import refusal_result
from core.chat.results import Result
from core.domain.memories import MemoryRefusal, parse_ids
from core.domain.messages import MAX_MESSAGE_CHARS, TextClassification

type Command = Callable[[CommandContext, str], Awaitable[Result]]

READ_ONLY_COMMANDS: dict[str, Command] = {
    "recall": browse.recall,
    "memory": profile.overview,
    "memory list": profile.overview,
    "memory timeline": browse.timeline,
    "memory topics": topics.topics,
    "memory why": browse.why,
    "memory notes": browse.room_notes,
    "memory who": activity.who,
    "memory help": browse.show_help,
}
"""The commands that `Assistant.look` may run."""
COMMANDS: dict[str, Command] = READ_ONLY_COMMANDS | {
    "help": browse.show_help,
    "memory graph": browse.graph,
    "remember": edit.remember,
    "forget": edit.forget,
    "memory note": edit.add_room_note,
    "memory correct": edit.correct,
    "memory restore": edit.restore,
    "memory share": edit.share,
    "memory private": edit.make_private,
    "memory pause": preferences.pause,
    "memory resume": preferences.resume,
    "memory timezone": preferences.timezone,
    "memory link": preferences.link,
    "memory unlink": preferences.unlink,
    "memory new": preferences.new_conversation,
    "memory channel": channel.channel,
    "memory catchup": activity.catch_up,
    "memory optout": channel.opt_out,
    "memory optin": channel.opt_in,
    "memory block": channel.block,
    "memory unblock": channel.unblock,
    "memory remind": reminders.remind,
    "memory reminders": reminders.manage,
    "memory digest": reminders.digest,
    "memory export": transfer.export,
    "memory import": transfer.import_file,
}
_NEVER_LIMITED = {
    *READ_ONLY_COMMANDS,
    *("help", "forget", "memory graph", "memory export", "memory private", "memory unlink"),
    *("memory pause", "memory resume", "memory new", "memory optout", "memory block"),
    "memory reminders",
}
"""The commands that add nothing to the memory. Every other one counts against the rate limits, as a message does."""
_ALIASES = {
    **dict.fromkeys(["search", "find", "recall"], "recall"),
    **dict.fromkeys(["show", "view", "ls"], "memory list"),
    **dict.fromkeys(["delete", "remove", "erase", "forget", "clear"], "forget"),
    **dict.fromkeys(["add", "save", "remember"], "remember"),
    **dict.fromkeys(["tz", "zone"], "memory timezone"),
    "reminder": "memory remind",
    "history": "memory timeline",
    "unpause": "memory resume",
    **dict.fromkeys(["catch-up", "recap", "summary"], "memory catchup"),
    "opt-out": "memory optout",
    "opt-in": "memory optin",
}
"""Other words that people try after `/memory`."""
_COMMAND = re.compile(r"/(remember|recall|memory|forget|help)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_LIST_ARGUMENTS = re.compile(rf"(?:all|everything|{'|'.join(PROFILE_SECTIONS)})?\s*(?:page\s*)?\d*", re.IGNORECASE)
_PAUSES = {"memory pause": True, "memory resume": False}


async def run(context: CommandContext, text: str, *, read_only: bool = False) -> Result:
    if len(text) > MAX_MESSAGE_CHARS:
        return Result("too_long", {"limit": f"{MAX_MESSAGE_CHARS:,}"})
    name, arguments = _parse(text)
    command = (READ_ONLY_COMMANDS if read_only else COMMANDS).get(name)
    if command is None:
        return _unknown(name) if name else Result("empty")
    try:
        return await command(context, arguments)
    except CommandError as error:
        return Result(error.key, error.details, private=True)
    except MemoryRefusal as refusal:
        return refusal_result(refusal)


def classify_text(text: str) -> TextClassification:
    """A command is answered by Whilom itself, and is kept out of the conversation and the memory."""
    name, _ = _parse(text)
    verdict = ""
    if (answer := parse_yes_no(text)) and not answer[1]:
        verdict = "yes" if answer[0] else "no"
    return TextClassification(
        is_command=bool(name) or not text or len(text) > MAX_MESSAGE_CHARS,
        pauses=_PAUSES.get(name),
        verdict=verdict,
        channel_command=activity.catch_up_command(text),
        is_export_or_forget=name in ("forget", "memory export", "memory optout"),
        is_rate_limited=name in COMMANDS and name not in _NEVER_LIMITED,
    )


def is_about_last_answer(text: str) -> bool:
    return _parse(text) == ("memory why", "")


def ends_conversation(text: str) -> bool:
    return _parse(text)[0] == "memory new"


def extract_note_text(text: str) -> str | None:
    """The text that a command saves as a note, for when the message with that command is edited."""
    name, arguments = _parse(text)
    if name == "memory correct":
        return split_first_word(arguments)[1]
    return arguments if name in ("remember", "memory note") else None


def _parse(text: str) -> tuple[str, str]:
    """Split a command into its name and its arguments. The name is empty if the text is not a command."""
    match = _COMMAND.fullmatch(text) if len(text) <= MAX_MESSAGE_CHARS else None
    if match is None:
        return "", ""
    name, arguments = match[1].lower(), match[2] or ""
    if name != "memory" or re.fullmatch(r"(?:page\s*)?\d*", arguments, re.IGNORECASE):
        return name, arguments
    word, arguments = split_first_word(arguments)
    if word.lower() == "catch" and split_first_word(arguments)[0].lower() == "up":
        return "memory catchup", split_first_word(arguments)[1]
    if alias := _ALIASES.get(word.lower()):
        return _resolve_alias(alias, arguments)
    name = f"memory {word.lower()}"
    if name not in COMMANDS and word.lower() in PROFILE_SECTIONS:
        return _resolve_alias("memory list", f"{word} {arguments}".strip())
    return _resolve_alias(name, arguments)


def _resolve_alias(name: str, arguments: str) -> tuple[str, str]:
    if name == "forget" and parse_ids(arguments):
        return name, f"ask {arguments}"  # The person was guessing at the command, so nothing is erased unasked.
    if name == "memory list" and not _LIST_ARGUMENTS.fullmatch(arguments):
        return "memory why" if parse_ids(arguments) else "recall", arguments
    return name, arguments


def _unknown(name: str) -> Result:
    words = [*(known.removeprefix("memory ") for known in COMMANDS if " " in known), *_ALIASES, *PROFILE_SECTIONS]
    close = difflib.get_close_matches(name.removeprefix("memory ")[:40], words, n=1, cutoff=0.7)
    if close and name not in COMMANDS:
        return Result("unknown_command_suggestion", {"name": close[0]}, private=True)
    return Result("unknown_command", private=True)
