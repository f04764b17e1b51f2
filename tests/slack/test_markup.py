"""Text on its way in from Slack, and on its way out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.markdown import units
from bots.slack import defusing
from bots.slack.buttons import Buttons
from bots.slack.markup import as_typed, without_mention
from bots.slack.parts import parts_of
from core import Action, Item, Result
from tests.slack import limits, screen

PIECES = ["<", ">", "@", "!", "\\", "`", "```", "\n", " ", "_", "*", "|", "^", "&lt;", "&#64;", "&amp;", "a"]
PIECES += [
    "channel",
    "here",
    "everyone",
    "subteam",
    "U1",
    "![x](https://a.example/x)",
    "www.a.com/x",
    ".",
    "com",
    "http:",
    "//",
    "&#46;",
    "](",
    "😀",
]
awkward_text = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def parts(content):
    return parts_of(content, Buttons("U1"))


def recalled(*texts):
    return Result("recalled", items=tuple(Item(f"m{n}", text, "2026-03-01") for n, text in enumerate(texts)))


@pytest.mark.parametrize(
    ("delivered", "typed"),
    [
        ("a &lt; b &amp;&amp; c &gt; d", "a < b && c > d"),
        ("&amp;lt;", "&lt;"),
        ("&lt;@U1&gt;", "<@U1>"),
        ("ask <@U1>, <@U2|bo> or <@U3>", "ask @Ann, @bo or @U3"),
        ("in <#C1|general> or <#C2|>", "in #general or #C2"),
        ("<!here> <!channel|channel> <!subteam^S1|@devs>", "@here @channel @devs"),
        ("<!subteam^S2> <!subteam^S3>", "@oncall @user-group"),
        ("<!date^1392734382^{date_pretty} at {time}^https://a.example|today>", "February 18, 2014 at 14:39 UTC"),
        ("<!date^1392734382^{date_num} {0.__class__}>", "2014-02-18 {0.__class__}"),
        ("<!date^99999999999999999999^{date}|some day>", "some day"),
        ("<https://a.example/?x=1&amp;y=2>", "https://a.example/?x=1&y=2"),
        ("<https://a.example|the wiki>", "the wiki (https://a.example)"),
        ("<http://a.example|a.example> <mailto:a@b.example|a@b.example>", "a.example a@b.example"),
    ],
)
def test_a_message_is_read_as_it_was_typed(delivered, typed):
    assert as_typed(delivered, {"U1": "Ann", "S2": "oncall"}) == typed


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("<@UB> /recall tea", "/recall tea"),
        (" <@UB|whilom>:\xa0/recall tea", "/recall tea"),
        ("<@UB> :tada: done", ":tada: done"),
        ("hey <@UB> where is <@UBO>?", "hey where is <@UBO>?"),
        ("<@UB>", ""),
    ],
)
def test_the_bots_own_mention_is_left_out(text, rest):
    assert without_mention(text, "UB") == rest


@pytest.mark.parametrize(
    "markdown",
    [
        "```python\n@app.route('/')\ndef f(): return a < b and vec![1]\n```",
        "```html\n<!DOCTYPE html><!-- here -->\n```",
        "Use `@dataclass`, write to ann@here.example or see https://a.example/@ann",
        "**Hi!** [a link](https://a.example)\n\n| a | b |\n|---|---|\n| 1 | 2 |",
    ],
)
def test_markdown_without_a_ping_is_sent_unchanged(markdown):
    assert [part.formatted() for part in parts(markdown)] == [{"markdown_text": markdown}]


def test_a_mention_stays_readable():
    defused = defusing.defuse("<!channel> <@U1|ann> <!subteam^S1|@devs> @here @ops")
    assert defused == "@channel @ann @devs @here @ops".replace("@", "@\u200b")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(awkward_text)
def test_nothing_that_the_model_writes_pings_or_is_fetched(text):
    for part in parts(text):
        for arguments in (part.formatted(), part.plain()):
            assert screen.pings(arguments) == []
            arguments |= {"unfurl_links": False, "unfurl_media": False}
            assert screen.previews(arguments, can_switch_off=True) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(awkward_text.filter(str.strip))
def test_remembered_text_is_shown_literally_and_neither_pings_nor_links(text):
    [part] = parts(recalled(text))
    arguments = part.formatted()
    assert f"{' '.join(text.split())} (2026-03-01)" in screen.shown(arguments).replace("\u200b", "")
    assert screen.pings(arguments) == []
    assert screen.previews(arguments, can_switch_off=False) == []


def test_a_remembered_address_can_be_copied():
    [part] = parts(recalled("the wiki is at https://a.example/x_y?q=1&r=2."))
    runs = [run for line in screen.lines(part.formatted()["blocks"]) for run in line]
    assert {"type": "text", "text": "https://a.example/x_y?q=1&r=2", "style": {"code": True}} in runs


@pytest.mark.parametrize("piece", ["@here ", "😀", "<", "![", "`", "a@here", "a.", "<!subteam^"])
def test_a_huge_answer_of_awkward_pieces_fits_slacks_limits(piece):
    for part in parts(piece * 20_000):
        assert units(part.after(Result("slack_room_changed")).formatted()["markdown_text"]) <= 12_000
        assert screen.pings(part.formatted()) == []
    for part in parts(recalled(piece * 4_000)):
        assert len(part.after(Result("slack_by_dm")).formatted()["text"]) <= 4_000


@settings(derandomize=True, max_examples=300, deadline=None)
@given(awkward_text)
def test_a_draft_only_grows_and_neither_pings_nor_links_wherever_it_is_cut(text):
    whole = defusing.inert(text + " and")
    for end in range(1, len(text) + 1):
        draft = {"markdown_text": defusing.inert(text[:end])}
        assert whole.startswith(draft["markdown_text"])
        assert screen.pings(draft) + screen.previews(draft, can_switch_off=False) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(awkward_text)
def test_an_answer_in_which_slack_could_find_a_link_is_known_for_one(text):
    for part in parts(text):
        assert defusing.has_links(part.markdown) or not screen.previews(part.formatted(), can_switch_off=False)


def test_a_long_list_with_buttons_comes_in_messages_that_slack_takes():
    why = (Action(Result("button_why"), "/memory why m1"), Action(Result("button_next"), "/recall " + "x" * 2_000))
    items = tuple(Item(f"m{n}", f"note {n}", "", heading=Result("group_notes"), actions=why) for n in range(60))
    messages = [part.after(Result("slack_by_dm")).formatted() for part in parts(Result("recalled", items=items))]
    for arguments in messages:
        limits.check_content(arguments)
    assert [label for each in messages for label in screen.labels(each["blocks"])] == ["Why"] * 60
    assert "".join(map(screen.shown, messages)).count("Notes") == 1
