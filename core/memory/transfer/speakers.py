"""Decide which of a chat's speakers is the importing person, and which is the bot."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer.contents import ONE_PERSON_FORMATS, Author, ImportFormat, ParseOptions
from core.memory.transfer.formats.base import ASSISTANT, USER, Turn

_MAX_LISTED_SPEAKERS = 8
_HUMAN_ROLES = (USER, "human")
_BOT_ROLES = ("ai", "bot", "gpt", "model")
"""These could be people's names, so they mean the bot only beside a speaker who is named by a role too."""


class Speakers:
    """The speakers of a file, each known by the export's id for them or else by name."""

    def __init__(self, format: ImportFormat, options: ParseOptions) -> None:
        self._format = format
        self._options = replace(options, speaker=None, own_names=()) if format in ONE_PERSON_FORMATS else options
        # A person who has the bot's name stays the person.
        own_names = map(_normalize, [self._options.speaker or "", *self._options.own_names, USER])
        self._bot_names = {ASSISTANT, *{"whilom", _normalize(options.bot_name)}.difference(own_names)} - {""}
        self._names: dict[str, str] = {}
        """The first spelling of each name, so that "ANN" becomes "Ann"."""
        self._authors: dict[str, Author] = {}
        self.person_key: str | None = None

    @property
    def person(self) -> str | None:
        return None if self.person_key is None else self._names[self.person_key]

    def add(self, turn: Turn) -> None:
        key = _key(turn)
        self._names.setdefault(key, turn.speaker)
        if turn.author:
            self._authors.setdefault(key, turn.author)

    def name(self, turn: Turn) -> str:
        return turn.speaker if turn.author else self._names[_key(turn)]

    def kind(self, turn: Turn) -> MessageKind:
        if self._is_bot(key := _key(turn)):
            return MessageKind.REPLY
        return MessageKind.SAID if key == self.person_key else MessageKind.HEARD

    def find_person(self) -> None:
        """Call this once every turn has been added. The person stays unknown if the file does not show who it is."""
        humans = [key for key in self._names if key and not self._is_bot(key)]
        if self._options.speaker is not None:
            self.person_key = self._require(self._options.speaker, humans)
            return
        # An account's id, such as T01:U02, ends with the id that an export has.
        own_names = [part for name in self._options.own_names for part in (name, name.rpartition(":")[2]) if part]
        candidates = [[key for key, author in self._authors.items() if author.is_person]]
        candidates += [self._named(name, humans) for name in own_names]
        # In a messenger's export, the only one who wrote may well be the other person.
        if self._format in (ImportFormat.TRANSCRIPT, ImportFormat.MEM0, *ONE_PERSON_FORMATS):
            candidates += [self._named(USER, humans), humans]
        self.person_key = next((keys[0] for keys in candidates if len(keys) == 1), None)
        if self._format is ImportFormat.MEM0 and humans and self.person_key is None:
            raise InputError(
                f"The file has the memories of several users. Add --speaker with one of them: {self._list(humans)}."
            )

    def _require(self, name: str, humans: list[str]) -> str:
        keys = self._named(name, humans)
        if len(keys) > 1:
            raise InputError(f"--speaker {name!r} names several people. Give one of their ids: {_quote(keys)}.")
        if not keys:
            cause = "is the bot" if _normalize(name) == ASSISTANT else "names nobody in the file"
            fix = f"Give one of its speakers: {self._list(humans)}."
            raise InputError(
                f"--speaker {name!r} {cause}. {fix if humans else 'Leave it out: the file has no human speaker.'}"
            )
        return keys[0]

    def _named(self, name: str, keys: list[str]) -> list[str]:
        def names_of(key: str) -> Iterable[str]:
            other_names = self._authors[key].other_names if key in self._authors else ()
            return map(_normalize, filter(None, (key, self._names[key], *other_names)))

        return [key for key in keys if _normalize(name) in names_of(key)]

    def _is_bot(self, key: str) -> bool:
        return key in self._bot_names or (key in _BOT_ROLES and any(role in self._names for role in _HUMAN_ROLES))

    def _list(self, keys: list[str]) -> str:
        return _quote([self._names[key] for key in keys])


def _key(turn: Turn) -> str:
    return turn.author.id if turn.author else _normalize(turn.speaker)


def _quote(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_MAX_LISTED_SPEAKERS])) + (", ..." if len(names) > _MAX_LISTED_SPEAKERS else "")


@lru_cache(maxsize=1024)
def _normalize(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
