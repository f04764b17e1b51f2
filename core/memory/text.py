"""People's text, made fit to store."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def storable(text: str) -> str:
    """Databases refuse NUL and half a surrogate pair, both of which JSON can carry."""
    return _UNSTORABLE.sub("\ufffd", text)


def with_fence_closed(markdown: str) -> str:
    """An answer that was cut off in a code block would swallow what follows it."""
    fence = ""
    for found in _FENCE.finditer(markdown):
        fence = found[1] if not fence else "" if found[1].startswith(fence) and not found[2].strip() else fence
    return f"{markdown}\n{fence}" if fence else markdown
