"""Text on its way in from Slack, and on its way out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.markdown import units
from bots.slack import markup
from bots.slack.layout import Controls, parts_of
from bots.slack.markup import to_plain_text, without_mention
from core import Action, Item, Result
from tests.slack import limits, screen
from tests.slack.payloads import plain
from tests.slack.workspace import URL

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
    return parts_of(content, Controls("U1"))


WHY, FORGET = Action(Result("button_why"), "/memory why m1"), Action(Result("button_forget"), "/forget ask m1")


def recalled(*texts, actions=(), **fields):
    items = (Item(f"m{n}", text, "2026-03-01", actions=actions, **fields) for n, text in enumerate(texts))
    return Result("recalled", items=tuple(items))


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
    assert to_plain_text(delivered, {"U1": "Ann", "S2": "oncall"}) == typed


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
    defused = markup.sanitize_markdown("<!channel> <@U1|ann> <!subteam^S1|@devs> @here @ops")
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
    for actions in ((), (WHY, FORGET)):
        [part] = parts(recalled(text, actions=actions))
        arguments = part.formatted()
        assert f"{' '.join(text.split())} (2026-03-01)" in screen.shown(arguments).replace("\u200b", "")
        assert screen.pings(arguments) == []
        assert screen.previews(arguments, can_switch_off=False) == []


@pytest.mark.parametrize("actions", [(), (WHY, FORGET)], ids=["alone", "with a menu"])
def test_a_remembered_address_can_be_copied(actions):
    [part] = parts(recalled("the wiki is at https://a.example/x_y?q=1&r=2.", actions=actions))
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
    whole = markup.sanitize_draft(text + " and")
    for end in range(1, len(text) + 1):
        draft = {"markdown_text": markup.sanitize_draft(text[:end])}
        assert whole.startswith(draft["markdown_text"])
        assert screen.pings(draft) + screen.previews(draft, can_switch_off=False) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(awkward_text)
def test_an_answer_in_which_slack_could_find_a_link_is_known_for_one(text):
    for part in parts(text):
        assert markup.has_links(part.markdown) or not screen.previews(part.formatted(), can_switch_off=False)


def test_an_items_menu_is_beside_it():
    [part] = parts(recalled("I like *tea* :tea:", actions=(WHY, FORGET), heading=Result("group_notes")))
    opening, item = part.blocks()
    assert screen.shown({"blocks": [opening]}).endswith("Notes")
    assert item["text"] == {"type": "plain_text", "text": "m0 I like *tea* :tea: (2026-03-01)", "emoji": False}
    assert item["accessory"]["type"] == "overflow"
    assert "I like *tea*" in part.formatted()["text"]


@pytest.mark.parametrize(
    ("text", "link"),
    [("see a.example", ""), ("a <b>", ""), ("a &amp; b", ""), ("tea " * 800, ""), ("tea", f"{URL}archives/C1/p1")],
    ids=["address", "tag", "entity", "long", "link"],
)
def test_an_item_that_needs_rich_text_has_its_menu_below_it(text, link):
    [part] = parts(recalled(text, actions=(WHY, FORGET), link=link))
    limits.check_content(part.formatted())
    assert [block["type"] for block in part.blocks()] == ["rich_text", "rich_text", "actions"]
    assert screen.menus(part.blocks()) == [["Why", "Forget"]]
    assert screen.links(part.blocks()) == ([link] if link else [])


@pytest.mark.parametrize(
    "actions", [(WHY,), (WHY,) * 6, (WHY, Action(FORGET.label, "x" * 150))], ids=["too few", "too many", "too long"]
)
def test_actions_that_do_not_fit_a_menu_are_buttons(actions):
    [part] = parts(recalled("tea", actions=actions))
    limits.check_content(part.formatted())
    assert (screen.menus(part.blocks()), len(screen.labels(part.blocks()))) == ([], len(actions))


@pytest.mark.parametrize(("count", "label", "value"), [(1, 75, 149), (6, 75, 149), (5, 76, 149), (5, 75, 150)])
def test_the_loopback_slack_refuses_a_menu_past_its_limits(count, label, value):
    def check(count, label, value):
        options = [{"text": plain("a" * label), "value": f"{n}{'v' * value}"} for n in range(count)]
        menu = {"type": "overflow", "action_id": "menu", "options": options}
        limits.check_content({"text": "a", "blocks": [{"type": "section", "text": plain("a"), "accessory": menu}]})

    check(5, 75, 149)
    with pytest.raises(limits.Violation):
        check(count, label, value)


@pytest.mark.parametrize("text", ["tea", "see a.example"], ids=["beside", "below"])
def test_a_long_list_with_menus_comes_in_messages_that_slack_takes(text):
    result = recalled(*[text] * 60, actions=(WHY, FORGET))
    messages = [part.after(Result("slack_by_dm")).formatted() for part in parts(result)]
    for arguments in messages:
        limits.check_content(arguments)
    assert sum(len(screen.menus(arguments["blocks"])) for arguments in messages) == 60


def test_a_long_list_with_buttons_comes_in_messages_that_slack_takes():
    why = (Action(Result("button_why"), "/memory why m1"), Action(Result("button_next"), "/recall " + "x" * 2_000))
    items = tuple(Item(f"m{n}", f"note {n}", "", heading=Result("group_notes"), actions=why) for n in range(60))
    messages = [part.after(Result("slack_by_dm")).formatted() for part in parts(Result("recalled", items=items))]
    for arguments in messages:
        limits.check_content(arguments)
    assert [label for each in messages for label in screen.labels(each["blocks"])] == ["Why"] * 60
    assert "".join(map(screen.shown, messages)).count("Notes") == 1
