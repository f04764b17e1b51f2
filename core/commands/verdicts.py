"""Yes and no, as answers to a question of Whilom's own."""

import re

_VERDICT = re.compile(
    r"(?:(yes|y|confirm|네|예|응)|no|n|cancel|아니요?|아뇨|취소)(?:\s+(\d{1,9}))?[.!]*", re.IGNORECASE
)


def read_verdict(typed: str) -> tuple[bool, int | None] | None:
    """Whether the person agrees, and to which question if a button says so. None for any other text."""
    found = _VERDICT.fullmatch(typed)
    return found and (bool(found[1]), int(found[2]) if found[2] else None)
