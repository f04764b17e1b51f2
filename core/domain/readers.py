"""Who can read a room, described by groups of people, because a platform may not let a bot list its members."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from pydantic import TypeAdapter

type _StoredGroups = list[tuple[list[str], list[str]]]

_STORED = TypeAdapter(tuple[_StoredGroups, _StoredGroups])


@dataclass(frozen=True)
class Group:
    """The people who have all of the `required` labels and none of the `excluded` ones.

    A label is an adapter's name for something that a person has, such as a role or their own id. `Group()` is the
    whole workspace or server.
    """

    required: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()

    def is_within(self, groups: "Collection[Group]") -> bool:
        """Whether one of the groups is sure to contain all of these people."""
        return self in groups or any(
            other.required <= self.required and other.excluded <= self.excluded for other in groups
        )


@dataclass(frozen=True)
class Readers:
    """Who can read a room. The default suits a room in which every newcomer can read the history."""

    viewers: Collection[Group] = ()
    """Those who are known to see new messages."""
    without_history: Collection[Group] = ()
    """Those who may see new messages, but not earlier ones."""

    def __post_init__(self) -> None:
        # Sorted tuples compare like sets. A set of dataclasses would fail when LangChain dumps a tool's context.
        for name in ("viewers", "without_history"):
            object.__setattr__(self, name, tuple(sorted(set(getattr(self, name)), key=_labels)))

    @property
    def includes_everyone(self) -> bool:
        return Group() in self.viewers

    def include(self, groups: Collection[Group]) -> bool:
        """Whether everybody in these groups is a viewer."""
        return all(group.is_within(self.viewers) for group in groups)

    def to_text(self) -> str:
        """Write JSON that is the same for equal readers. The default is written as an empty string."""
        both = [list(map(_labels, groups)) for groups in (self.viewers, self.without_history)]
        return json.dumps(both, separators=(",", ":")) if any(both) else ""

    @classmethod
    @lru_cache(maxsize=1024)
    def from_text(cls, text: str | None) -> Self:
        """Read the result of `to_text`. Raises `ValueError` for anything else."""
        both = _STORED.validate_json(text) if text else ()
        return cls(*([Group(*map(frozenset, group)) for group in groups] for groups in both))


def _labels(group: Group) -> tuple[list[str], list[str]]:
    return sorted(group.required), sorted(group.excluded)


DEFAULT_READERS = Readers()
