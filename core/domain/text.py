"""People's text, made fit to store and to print."""

import json
import re
import unicodedata

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF)}
"""Other programs take some of these for the end of a line, and a terminal takes others for commands."""
_JOINER = "\u034f"
_SIGN = rf"[^\w\s\x00-\x7f{_JOINER}]"
_RUN_OF_SIGNS = re.compile(rf"{_SIGN}{{30}}(?={_SIGN})")


def make_storable(text: str) -> str:
    """Databases refuse NUL and half a surrogate pair, both of which JSON can carry."""
    return (
        text.replace("\0", "\ufffd") if text.isascii() else _RUN_OF_SIGNS.sub(_parted, _UNSTORABLE.sub("\ufffd", text))
    )


def _parted(run: re.Match[str]) -> str:
    """Normalising a pile of accents takes quadratic time. An invisible joiner parts it, as in Unicode's UAX #15."""
    return run[0] + _JOINER * all(unicodedata.category(sign).startswith("M") for sign in run[0])


def json_line(value: object) -> str:
    """Readable in any script, and one line for every program."""
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPED)


def close_code_fence(markdown: str) -> str:
    """An answer that was cut off in a code block would swallow what follows it."""
    from markdown_it import MarkdownIt

    last = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(f"{markdown}\n\nWhat follows.")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown
