"""Generated answers and memories, on their way to each platform. markdown-it stands for the reader."""

import io
import re

from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from bots.discord.formatting import draft_text, for_discord, split_answer
from bots.markdown import split, units
from bots.slack import markup
from bots.slack.layout import Controls
from bots.slack.layout import parts_of as slack_parts
from bots.terminal.interactive import render_markdown
from bots.terminal.local_user import as_plain_text, printable
from core import Item, Result, render
from core.domain.text import close_code_fence
from tests.promises.inputs.fuzzing import SCRAPS, awkward, holds, with_numbered_words, worded

READER = MarkdownIt("commonmark").enable(["strikethrough", "table"])
LINES = ["\n```\n", "\n```py\n", "\n~~~\n", "\n````\n", "\n- ", "\n\n", "\n", " ", "\n#### ", "\n---\n", "\n  x\n"]
CONTAINERS = [("", ""), ("- ", "  "), ("1. Run:\n   ", "   "), ("10. ", "    "), ("- a\n  - ", "    "), ("> ", "> ")]
LONG = ["word " * 150, "x" * 900, "😀" * 300, "line\n" * 120]
answers = with_numbered_words([*SCRAPS, *LINES * 3, *LONG * 3], 40)
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def code_in(markdown, kinds=("fence", "code_block")):
    return "".join(token.content for token in READER.parse(markdown) if token.type in kinds)


def is_closed(markdown):
    return MarkdownIt("commonmark", {"html": False}).parse(f"{markdown}\n\nafter")[-2].content == "after"


def test_the_parts_of_any_answer_fit_and_lose_no_letter(reach):
    def check(answer, limit):
        text, _ = answer
        parts = split(text, limit)

        assert all(part.strip() and units(part) <= limit for part in parts)
        rest = iter("".join(parts))
        assert all(sign in rest for sign in text if sign.isalnum() or sign in "😀\\")

    odd = with_numbered_words([*SCRAPS, *LINES, "\r\n", "\r", "\ud83d", "\u200d"], 80)
    holds(reach, 60, check, answers | odd, st.integers(2, 60) | st.integers(2, 2000))


@st.composite
def blocks(draw):
    """Prose or code, alone, in a list or in a quotation."""
    lines = draw(st.lists(st.sampled_from(["word " * 9, "x = 1", "  y", "", "`z`", "😀" * 70]), min_size=1, max_size=8))
    if fence := draw(st.sampled_from(["", "```", "```", "````", "~~~"])):
        lines = [fence + draw(st.sampled_from(["", "py"])), *lines, *["```"] * (fence != "```"), fence]
    first, further = draw(st.sampled_from(CONTAINERS))
    return first + f"\n{further}".join(lines)


def test_every_part_closes_the_fences_that_it_opens_and_fenced_code_stays_code(reach):
    def check(answer, cut_off_at, limit):
        text = close_code_fence(answer[: cut_off_at * 3])

        assert is_closed(text)
        assert all(map(is_closed, split(text, limit)))
        assert "".join(map(code_in, split(answer, limit))).count("x") >= code_in(answer, ["fence"]).count("x")

    holds(reach, 60, check, st.lists(blocks(), min_size=1, max_size=5).map("\n\n".join), *[st.integers(60, 400)] * 2)


def test_an_answer_fits_slack_and_discord_and_loses_no_word(reach):
    def check(answer):
        text, words = answer
        slack = [part.formatted()["markdown_text"] for part in slack_parts(text, Controls("U1"))]
        discord = [part.text for part in split_answer(text, 1, "")]

        assert all(part.strip() and units(part) <= 12_000 for part in slack)
        assert not any(re.search("<[@!](U1|here)", part) for part in slack)
        assert all(part.strip() and units(part) <= 2000 for part in discord)
        assert units(draft_text(text)) <= 2000
        assert [word for word in words if word not in "".join(slack) or word not in for_discord(text)] == []

    holds(reach, 50, check, answers)


def listed(text, speaker, id):
    return Result("recalled", items=(Item(id, text, "2026-03-01", speaker),))


def as_said(text, speaker):
    return " ".join(f"{speaker}: {text}".split() if speaker else text.split())


memories = (worded, st.just("") | worded, st.sampled_from(["m1", ""]))


def test_a_memory_in_a_list_is_plain_text_in_markdown(reach):
    def check(text, speaker, id):
        tokens = READER.parse(render(listed(text, speaker.strip(), id)))
        [_, item] = [token for token in tokens if token.type == "inline"]

        assert len(tokens) == len(READER.parse(render(listed("tea", "", id))))
        assert {child.type for child in item.children[bool(id) :]} == {"text"}
        assert item.children[-1].content.strip() == f"{as_said(text, speaker.strip())} (2026-03-01)"

    holds(reach, 120, check, *memories)


def test_a_memory_in_a_list_is_shown_letter_for_letter_on_slack_and_in_a_terminal(reach):
    def check(text, speaker, id):
        result, said = listed(text, speaker.strip(), id), as_said(text, speaker.strip())
        [listing] = slack_parts(result, Controls("U1"))
        [item] = listing.blocks()[0]["elements"][1]["elements"]
        screen = io.StringIO()
        Console(file=screen, width=1000).print(render_markdown(result))

        assert {run["type"] for run in item["elements"]} == {"text"}
        assert said in "".join(run["text"] for run in item["elements"]).replace("\u200b", "")
        for shown in (screen.getvalue(), as_plain_text(result)):
            assert not CONTROL.search(shown)
            assert " ".join(printable(said).split()) in " ".join(shown.split())

    check("tea", "\x9b>", "")
    holds(reach, 60, check, *memories)


def test_no_answer_can_drive_the_terminal(reach):
    def check(answer):
        screen = io.StringIO()
        Console(file=screen).print(render_markdown(answer))

        assert not CONTROL.search(screen.getvalue() + as_plain_text(answer).replace("\t", ""))

    entities = st.sampled_from(["&#27;", "&#13;", "&#x9b;", "&#7;", "[a](\x1b)", "```\x1b\n", "\r", "\x1b]8;;"])
    holds(reach, 40, check, st.lists(awkward | entities, max_size=4).map("".join))


def test_what_is_typed_on_slack_is_read_as_it_was_typed(reach):
    def check(typed):
        delivered = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

        assert (markup.to_plain_text(delivered, {}), markup.mentioned(delivered)) == (typed, [])

    holds(reach, 40, check, awkward)
