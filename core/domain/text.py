"""Make people's text safe to store and to print."""

import json
import re
import unicodedata

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFEFF)}
"""Some programs treat these characters as line breaks, and terminals treat some as control codes."""
_JOINER = "\u034f"
_SYMBOL = rf"[^\w\s\x00-\x7f{_JOINER}]"
_SYMBOL_RUN = re.compile(rf"{_SYMBOL}{{30}}(?={_SYMBOL})")


def make_storable(text: str) -> str:
    """Replace NUL and lone surrogates, which JSON allows but databases refuse, and break up long runs of accents."""
    if text.isascii():
        return text.replace("\0", "\ufffd")
    return _SYMBOL_RUN.sub(_break_combining_run, _UNSTORABLE.sub("\ufffd", text))


def _break_combining_run(run: re.Match[str]) -> str:
    """Add an invisible joiner after a run of combining marks, as in UAX #15: normalising one takes quadratic time."""
    all_marks = all(unicodedata.category(char).startswith("M") for char in run[0])
    return run[0] + _JOINER if all_marks else run[0]


def printable_line(text: str, max_chars: int) -> str:
    """Return the text on one line, without control characters, and cut to a length."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:max_chars].strip()


def json_line(value: object) -> str:
    """Serialise a value as JSON that keeps every script readable and that every program sees as one line."""
    return json.dumps(value, ensure_ascii=False).translate(_ESCAPED)


def close_code_fence(markdown: str) -> str:
    """Close a code block left open by a truncated answer, so that it does not swallow the text after it."""
    if "```" not in markdown and "~~~" not in markdown:
        return markdown
    from markdown_it import MarkdownIt

    last = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(f"{markdown}\n\nWhat follows.")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown
