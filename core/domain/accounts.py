"""Account identities, and the graph ids derived from them."""

import hashlib
import re
import unicodedata
import uuid
from dataclasses import dataclass

from core.domain.errors import InputError
from core.domain.text import make_storable

MAX_NAME_CHARS = 200
USER_LABEL = "User"
"""The name for the person in episodes and facts. A display name could change, or match a friend's name."""
_ID_FORMATS = {"slack": ("slack:TEAM:USER", 2), "discord": ("discord:USER", 1)}
_OTHER_ADAPTER = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*:\S.*")


@dataclass(frozen=True)
class Account:
    """One identity on one platform. `id` is made of the platform's ids, never of a display name."""

    platform: str
    id: str

    @classmethod
    def parse(cls, user: str) -> "Account":
        """Read a `--user` argument: a terminal user's name, `slack:T01:U02`, `discord:123` or `PLATFORM:ID`."""
        user = user.strip()
        platform, colon, rest = user.partition(":")
        platform = platform.lower()
        if colon and platform in _ID_FORMATS:
            form, count = _ID_FORMATS[platform]
            parts = rest.split(":")
            if len(parts) != count or not all(part.isalnum() for part in parts) or len(rest) > MAX_NAME_CHARS:
                raise InputError(f"--user: write a {platform.title()} account as {form}, with its ids.")
            return cls(platform, rest.upper())
        if platform != "terminal" and _OTHER_ADAPTER.fullmatch(user):
            normalize_name(user, "--user")  # Validate only: another adapter's ids may be case-sensitive.
            return cls(platform, rest)
        return cls("terminal", normalize_name(rest if colon and platform == "terminal" else user, "--user"))

    @classmethod
    def from_key(cls, key: str) -> "Account":
        return cls(*key.split(":", 1))

    @property
    def key(self) -> str:
        return f"{self.platform}:{self.id}"

    @property
    def group_id(self) -> str:
        # Letters and digits only: with a hyphen, FalkorDB's full-text search finds nothing.
        return "g" + hashlib.sha256(self.key.encode()).hexdigest()[:32]


def stable_uuid(group_id: str, name: str) -> str:
    """Derive a deterministic UUID, so that writing to the graph twice changes nothing."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"whilom:{group_id}:{name}"))


def user_node_uuid(group_id: str) -> str:
    return stable_uuid(group_id, "user")


def sanitize_name(name: str) -> str:
    return make_storable(name[:MAX_NAME_CHARS])


def normalize_name(name: str, option: str) -> str:
    """Normalise a typed name, so that `Ann` and `ann` are the same person. `option` is named in the error."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    if not name or len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise InputError(f"{option}: give a name of 1 to {MAX_NAME_CHARS} printable characters.")
    return name
