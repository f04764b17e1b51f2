"""Which speaker is the person, which is the bot, and which are third parties."""

import unicodedata
from collections.abc import Iterable

from core.errors import InputError
from core.journal.records import Kind
from core.memory.imports.contents import Choices

_BOT = "assistant"
_MOST_LISTED = 8


def find_person(speakers: Iterable[str], choices: Choices) -> str | None:
    humans: dict[str, str] = {}
    for speaker in dict.fromkeys(speakers):
        humans.setdefault(_fold(speaker), speaker)
    humans.pop(_BOT, None)
    if choices.speaker is None:
        named = (humans[name] for name in map(_fold, [*choices.own_names, "user"]) if name in humans)
        return next(named, None) or (next(iter(humans.values())) if len(humans) == 1 else None)
    if _fold(choices.speaker) in humans:
        return humans[_fold(choices.speaker)]
    listed = ", ".join(map(repr, list(humans.values())[:_MOST_LISTED])) + (", ..." * (len(humans) > _MOST_LISTED))
    cause = "is the bot" if _fold(choices.speaker) == _BOT else "names nobody in the file"
    fix = f"Give one of its speakers: {listed}." if humans else "Leave it out: the file has no human speaker."
    raise InputError(f"--speaker {choices.speaker!r} {cause}. {fix}")


def spellings(speakers: Iterable[str]) -> dict[str, str]:
    """Each speaker's name as the file first spells it, so that ANN is Ann."""
    first: dict[str, str] = {}
    return {speaker: first.setdefault(_fold(speaker), speaker) for speaker in dict.fromkeys(speakers)}


def kind_of(speaker: str, person: str | None) -> Kind:
    if _fold(speaker) == _BOT:
        return Kind.REPLY
    return Kind.SAID if person and _fold(speaker) == _fold(person) else Kind.HEARD


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
