"""Each block, element and attachment field, rendered as text."""

import inspect

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_sdk.models import blocks as sdk

from bots.slack.blocks import BlockRenderer
from bots.slack.content import content_of
from bots.slack.markup import to_plain_text
from tests.slack.payloads import button, line, mrkdwn, plain, rich_text, run, section, shared, typed
from tests.slack.workspace import Member

NAMES = {"U1": "Ann", "C1": "ops", "S1": "devs"}
PAGE = "https://a.example/p"
TEA, COFFEE = ({"text": plain(name), "value": "hidden-value"} for name in ("Tea", "Coffee"))
IMAGE = {"type": "image", "image_url": "https://a.example/hidden.png", "alt_text": "a graph"}
TASK = {"task_id": "hidden", "title": "Fetch logs", "status": "in_progress", "output": rich_text(line("3 found"))}
CARD = {"type": "card", "title": mrkdwn("Loft"), "body": mrkdwn("Two rooms"), "actions": [button("Book")]}
SALES = {"name": "Sales", "data": [{"label": "May", "value": 0}, {"label": "June", "value": 4.5}]}

BLOCKS = [
    (section("*Down* for <@U1>", fields=[mrkdwn("EU")], accessory=button("Ack")), "*Down* for @Ann\nEU\n[Ack]"),
    ({"type": "header", "text": plain("Q&amp;A <@U1>")}, "Q&A <@U1>"),
    ({"type": "divider"}, ""),
    ({"type": "file", "external_id": "hidden", "source": "remote"}, "[file]"),
    (IMAGE | {"title": plain("Load")}, "[image: Load, a graph]"),
    ({"type": "context", "elements": [IMAGE, mrkdwn("by <@U1>")]}, "[image: a graph] by @Ann"),
    ({"type": "actions", "elements": [button("Yes") | {"confirm": {"text": plain("hidden")}}]}, "[Yes]"),
    ({"type": "actions", "elements": [button("hidden") | {"visible_to_user_ids": ["U2"]}]}, ""),
    ({"type": "context_actions", "elements": [{"type": "feedback_buttons", "positive_button": TEA}]}, ""),
    (
        {"type": "input", "label": plain("Why"), "element": {"type": "plain_text_input", "initial_value": "x"}},
        "Why\n[x]",
    ),
    ({"type": "markdown", "text": "**if** a < b > c, ask <@U1>"}, "**if** a < b > c, ask @Ann"),
    ({"type": "call", "call_id": "hidden", "call": {"v1": {"name": "Standup"}}}, "[call] Standup"),
    ({"type": "video", "title": plain("Demo"), "title_url": PAGE, "author_name": "Cy"}, f"[video] Demo ({PAGE})\nCy"),
    ({"type": "alert", "level": "error", "text": mrkdwn("Disk full")}, "[error] Disk full"),
    (TASK | {"type": "task_card"}, "[in progress] Fetch logs\n3 found"),
    ({"type": "plan", "title": "Triage", "tasks": [TASK]}, "Triage\n[in progress] Fetch logs\n3 found"),
    (CARD, "Loft\nTwo rooms\n[Book]"),
    ({"type": "carousel", "elements": [CARD]}, "Loft\nTwo rooms\n[Book]"),
    (
        {
            "type": "container",
            "title": plain("hidden"),
            "rich_text_title": rich_text(line("Notes")),
            "child_blocks": [section("one")],
        },
        "Notes\none",
    ),
    (
        {
            "type": "layout",
            "label": "hidden",
            "rows": [{"items": [{"block": section("left")}, {"block": section("right")}]}],
            "fallback": [section("left right")],
        },
        "left\nright",
    ),
    ({"type": "auth_provider", "value": "hidden", "name": plain("Jira"), "connected_identity": "ann"}, "Jira\nann"),
    (
        {"type": "table", "rows": [[{"type": "raw_text", "text": "a|b\nc"}, None, {"type": "raw_number", "value": 0}]]},
        r"| a\|b c |  | 0 |",
    ),
    (
        {
            "type": "data_table",
            "caption": "Links",
            "rows": [
                [
                    *typed({"type": "link", "url": PAGE, "text": "page"}),
                    {"type": "action_cell", "element": button("Go"), "fallback": {"type": "raw_text", "text": "Go"}},
                ]
            ],
        },
        f"Links\n| page ({PAGE}) | [Go] |",
    ),
    (
        {"type": "data_visualization", "title": "Q2", "chart": {"type": "bar", "series": [SALES]}},
        "Q2\nSales – May: 0, June: 4.5",
    ),
    (
        rich_text(
            line("Plan:\n"),
            line(line("pack"), line("go"), type="rich_text_list") | {"style": "ordered", "offset": 2},
            line(line("socks"), type="rich_text_list") | {"style": "bullet", "indent": 1},
            line("to be\nor not", type="rich_text_quote"),
            line("if a < b && c:\n    go()", type="rich_text_preformatted") | {"language": "python"},
        ),
        "Plan:\n3. pack\n4. go\n    • socks\n> to be\n> or not\n```python\nif a < b && c:\n    go()\n```",
    ),
    ({"type": "hologram", "title": plain("New"), "items": [{"text": "kind"}], "value": "hidden"}, "New\nkind"),
    ({"type": "hologram", "panes": [{"left": mrkdwn("in a new field")}], "secret": "hidden"}, "in a new field"),
    ({"type": "hologram", "fallback": [section("Open Slack")]}, "Open Slack"),
]

INLINE = [
    (run("&lt; <@U1>"), "&lt; <@U1>"),
    (run("Monday ", strike=True, bold=True), "*~Monday~* "),
    ({"type": "user", "user_id": "U1"}, "@Ann"),
    ({"type": "canvas_user_mention", "user_id": "U1"}, "@Ann"),
    ({"type": "channel", "channel_id": "C1"}, "#ops"),
    ({"type": "usergroup", "usergroup_id": "S1"}, "@devs"),
    ({"type": "team", "team_id": "T1"}, "@workspace"),
    ({"type": "broadcast", "range": "here"}, "@here"),
    ({"type": "emoji", "name": "tada", "unicode": "1f389"}, ":tada:"),
    ({"type": "color", "value": "#F405B3"}, "#F405B3"),
    ({"type": "tag", "text": "Urgent", "color": "red"}, "Urgent"),
    ({"type": "date", "timestamp": 1767225600, "format": "{date_long}"}, "Thursday, January 1, 2026"),
    ({"type": "link", "url": f"{PAGE}?a=1&b=2"}, f"{PAGE}?a=1&b=2"),
    ({"type": "link", "url": "@U1"}, "@U1"),
    ({"type": "canvas", "file_id": "F1", "label": "hidden", "hide_title": True}, "[canvas]"),
    ({"type": "canvas_message_unfurl", "root_message_channel": "C1"}, "[message]"),
    ({"type": "salesforce_data_field", "salesforce_field_label": "Amount"}, "Amount"),
    *(
        ({"type": kind, "text": "Spec", "url": PAGE}, f"Spec ({PAGE})")
        for kind in ("attachment_mention", "citation", "file", "list_record", "message_mention", "workflow_mention")
    ),
    ({"type": "work_object_mention", "text": "Spec", "url": PAGE}, f"Spec ({PAGE})"),
]

CONTROLS = [
    ({"type": "checkboxes", "options": [TEA, COFFEE], "initial_options": [COFFEE]}, "[ ] Tea\n[x] Coffee"),
    ({"type": "radio_buttons", "options": [TEA, COFFEE], "initial_option": TEA}, "[x] Tea\n[ ] Coffee"),
    ({"type": "static_select", "options": [TEA, COFFEE], "initial_option": TEA}, "[Tea]"),
    ({"type": "multi_external_select", "placeholder": plain("Pick")}, "[Pick]"),
    ({"type": "multi_users_select", "initial_users": ["U1"]}, "[@Ann]"),
    ({"type": "conversations_select", "initial_conversation": "C1"}, "[#ops]"),
    ({"type": "datepicker", "initial_date": "2026-03-01"}, "[2026-03-01]"),
    ({"type": "datetimepicker", "initial_date_time": 1767225600}, "[January 1, 2026 00:00 UTC]"),
    ({"type": "rich_text_input", "initial_value": rich_text(line("draft"))}, "[draft]"),
    ({"type": "workflow_button", "text": plain("Run"), "workflow": {"trigger": {"url": PAGE}}}, "[Run]"),
    ({"type": "overflow", "options": [TEA]}, ""),
]


def shown(**message):
    return to_plain_text(content_of(message, by_person=False).text, NAMES)


@pytest.mark.parametrize(
    ("node", "text"), BLOCKS + INLINE + CONTROLS, ids=[n["type"] for n, _ in BLOCKS + INLINE + CONTROLS]
)
def test_a_block_or_element_is_read_as_a_person_sees_it(node, text):
    assert to_plain_text(BlockRenderer().render(node), NAMES) == text


def test_every_block_and_rich_text_element_of_the_sdk_has_an_example():
    blocks = {each.type for each in sdk.Block.__subclasses__()}
    inline = {each.type for _, each in inspect.getmembers(sdk.RichTextElementParts) if hasattr(each, "type")}
    assert len(blocks) > 20
    assert (blocks | inline) - {node["type"] for node, _ in BLOCKS + INLINE} == set()


def test_every_visible_field_of_a_legacy_attachment_is_read():
    attachment = {
        "fallback": "hidden",
        "pretext": "New alert",
        "author_name": "Grafana",
        "title": "CPU high",
        "title_link": PAGE,
        "text": "on <#C1>",
        "fields": [{"title": "Load", "value": 97, "short": True}],
        "actions": [{"type": "button", "name": "hidden", "text": "Mute", "value": "hidden"}],
        "footer": "v11",
        "ts": 1767225600,
    }
    assert shown(attachments=[attachment]).splitlines() == [
        *("New alert", "Grafana", f"CPU high ({PAGE})", "on #ops", "Load: 97", "[Mute]"),
        "v11 · January 1, 2026 00:00 UTC",
    ]


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"text": "Disk full", "blocks": [section("*Disk* full on db-3")]}, "*Disk* full on db-3"),
        ({"text": "Disk full on db-3", "blocks": [section("Disk full"), section("Ack?")]}, "Disk full on db-3\nAck?"),
        ({"text": "New incident", "blocks": [section("Disk full")]}, "New incident\nDisk full"),
        ({"text": "in <#C1|ops>", "blocks": typed("in ", {"type": "channel", "channel_id": "C1"})}, "in #ops"),
        ({"text": "This content can't be displayed.", "blocks": [section("Disk full")]}, "Disk full"),
        ({"text": "Disk full", "attachments": [{"title": "Disk full", "text": "db-3"}]}, "Disk full\ndb-3"),
        ({"text": "Disk full", "blocks": [{"type": "divider"}]}, "Disk full"),
        ({"attachments": [{"fallback": "Disk full"}, {"text": "✅"}]}, "Disk full\n✅"),
    ],
)
def test_what_a_message_says_twice_is_read_once(message, text):
    assert shown(**message) == text


def test_slacks_largest_table_is_read_whole():
    rows = [[rich_text(line(run(f"r{row}c{column}", bold=True), " x")) for column in range(20)] for row in range(100)]
    assert shown(blocks=[{"type": "table", "rows": rows}]).endswith("| *r99c19* x |")


def test_nesting_and_size_are_bounded():
    block, forward = section("bottom"), shared(Member("U1", "Ann"), "bottom")
    for _ in range(2_000):
        block = {"type": "container", "child_blocks": [block]}
        forward = shared(Member("U1", "Ann"), "see below", attachments=[forward])
    assert shown(blocks=[section("top"), block]) == "top\n[…]"
    assert len(content_of({"attachments": [forward]}, by_person=True).forwarded) == 3
    assert len(content_of({"attachments": [{"text": "a"}] * 500}, by_person=True).forwarded) == 20
    assert shown(blocks=typed(*["a"] * 40_000)).endswith("a[…]")


KEYS = ["type", "text", "elements", "rows", "fields", "blocks", "style", "url", "indent", "options", "chart", "call"]
KEYS += ["files", "attachments", "message_blocks", "message", "is_share", "initial_users", "timestamp", "bot_profile"]
KINDS = sorted({node["type"] for node, _ in BLOCKS + INLINE + CONTROLS} | {"rich_text_list", "rich_text_quote"})
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(KINDS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(dict, st.dictionaries(st.sampled_from(KEYS), inner, max_size=4), type=st.sampled_from(KINDS))
    ),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(any_json, st.booleans())
def test_a_malformed_block_never_costs_the_rest_of_the_message(junk, by_person):
    content = content_of({"blocks": [junk, *typed("still here")], "attachments": [junk]}, by_person=by_person)
    assert "still here" in to_plain_text(content.text, {})
