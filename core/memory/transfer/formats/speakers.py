"""Which speaker is the person, which is the bot, and which are third parties."""

import unicodedata
from collections.abc import Iterable

from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer.contents import ParseOptions

_BOT = "assistant"
_MOST_LISTED = 8


def find_person(speakers: Iterable[str], choices: ParseOptions) -> str | None:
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


def canonical_speaker_names(speakers: Iterable[str]) -> dict[str, str]:
    """Each speaker's name as the file first spells it, so that ANN is Ann."""
    first: dict[str, str] = {}
    return {speaker: first.setdefault(_fold(speaker), speaker) for speaker in dict.fromkeys(speakers)}


def speaker_kind(speaker: str, person: str | None) -> MessageKind:
    if _fold(speaker) == _BOT:
        return MessageKind.REPLY
    return MessageKind.SAID if person and _fold(speaker) == _fold(person) else MessageKind.HEARD


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
