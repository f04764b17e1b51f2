"""The interface of a chat format's reader, and helpers for reading JSON whose fields may be missing or mistyped."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.domain.messages import Forwarded
from core.memory.transfer.contents import Author, ImportFormat, ParseOptions, Post, Row, Skip
from core.memory.transfer.formats.field_names import normalize_key
from core.memory.transfer.sources import Source

USER, ASSISTANT = "user", "assistant"


@dataclass(frozen=True, slots=True)
class Turn:
    """A message as the file has it. Its time is parsed, its secrets masked and its speaker's role decided later."""

    place: str
    time: object
    """None if the format has no times."""
    speaker: str
    text: str
    conversation: str = ""
    source_id: str = ""
    author: Author | None = None
    post: Post | None = None
    forwarded: Sequence[Forwarded] = ()
    unread: Sequence[str] = ()
    """The fields of a transcript's row that were ignored."""


type Turns = Iterator[Turn | Skip]


@dataclass(frozen=True)
class Reader:
    format: ImportFormat
    read: Callable[[Sequence[Source], ParseOptions], Turns]
    """Yields each message of the matching files, or the reason for leaving it out. It may be called twice."""
    matches: Callable[[Row], bool] = lambda row: False
    """Whether one of a JSON file's first items shows that the file has this format."""
    matches_text: Callable[[Source, str], bool] = lambda file, head: False
    """Whether the start of a file that is not JSON shows that the file has this format."""
    companions: Collection[str] = ()
    """The names of other files that `read` needs, such as a list of users."""


class Fields:
    """A JSON object's fields, by names in lower case and without punctuation. Any other value has no fields."""

    def __init__(self, value: Any) -> None:
        pairs = value.items() if isinstance(value, Mapping) else ()
        self._fields = {normalize_key(key): field for key, field in pairs}

    def __bool__(self) -> bool:
        return bool(self._fields)

    def has(self, *names: str) -> bool:
        return all(name in self._fields for name in names)

    def get(self, *names: str) -> Any:
        """Return the first of these fields that is not empty."""
        return next(filter(None, map(self._fields.get, names)), None)

    def text(self, *names: str) -> str:
        value = self.get(*names)
        return str(value).strip() if type(value) in (str, int, float) else ""

    def keyword(self, *names: str) -> str:
        return self.text(*names).lower()

    def child(self, name: str) -> "Fields":
        return Fields(self.get(name))

    def items(self, name: str) -> list[Any]:
        value = self.get(name)
        return value if isinstance(value, list) else []

    def children(self, name: str) -> list["Fields"]:
        return [Fields(item) for item in self.items(name)]


def join_lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
