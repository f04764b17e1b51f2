import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.discord.formatting import Click, component_rows, draft_text, escape, for_discord, parse_click, split_answer
from core import Action, Item, Result
from tests.discord.loopback import limits

LARGEST_ID = 2**64 - 1


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("| 차 | n |\n|-|-|\n| 녹차 | 1 |\n| ab | `2` |", "```\n차    n\n----  -\n녹차  1\nab    2\n```"),
        ("|Tea|Shop|\n|-|-|\n|Sencha|[Ito](https://a.test)|", "**Sencha**\n- Shop: [Ito](https://a.test)"),
        (f"a\n\n|Tea|Note|\n|-|-|\n|**Assam**|{'x' * 60}<br>y|\n\nb", f"a\n\n**Assam**\n- Note: {'x' * 60} y\n\nb"),
        ("#### Small\n## Large ##\nTitle\n===", "**Small**\n## Large\n# Title"),
        ("a\n\n---\n\nb", f"a\n\n{'─' * 12}\n\nb"),
        ("~~~py title\nx\n~~~", "```py\nx\n```"),
        ("````md\n```\nx\n```\n````", "```md\n`\u200b`\u200b`\nx\n`\u200b`\u200b`\n```"),
        ("```py\nx = 1", "```py\nx = 1\n```"),
        ("text\n\n    indented", "text\n\n```\nindented\n```"),
        ("__bold__ but `__init__` and a__b__c", "**bold** but `__init__` and a__b__c"),
        (
            "![a pot](https://a.test/p.png) [https://a.test](https://b.test)",
            "[a pot](https://a.test/p.png) https://b.test",
        ),
        ("+ [ ] boil\n+ [x] pour\n+ drink", "- ☐ boil\n- ☑ pour\n- drink"),
    ],
)
def test_what_discord_cannot_show_is_rewritten(written, shown):
    assert for_discord(written) == shown


@pytest.mark.parametrize(
    "written",
    [
        "**a** _b_ ~~c~~ `d`\n\n> e\n\n1. f\n   - g",
        "```\n| a |\n|---|\n#### b\n__c__\n```",
        "https://a.test/__b__",
        "a | b",
    ],
)
def test_what_discord_can_show_is_left_alone(written):
    assert for_discord(written) == written


def test_peoples_text_stays_text_and_their_links_stay_whole():
    assert escape("*a* ||b|| <@1> https://a.test/b_c_d") == r"\*a\* \|\|b\|\| \<@1> https://a.test/b_c_d"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["```", "~~~", "\n", "\n\n", "|a|\n|-|\n", "> ", "- ", "#### ", "🍵" * 400, "x " * 400]))
)
def test_any_answer_and_any_draft_of_it_keeps_to_discords_limits(pieces):
    answer = "".join(pieces)
    texts = [*(part.text for part in split_answer(answer, 1, "")), *filter(None, [draft_text(answer)])]

    assert [rule for text in texts for rule in limits.of_message({"content": text})] == []


def test_controls_keep_to_discords_limits_and_one_that_cannot_is_left_out():
    why, short, long = Result("button_why"), "/memory timeline tea page 2", f"/memory timeline {'tea ' * 20}page 2"
    items = tuple(Item(f"m{n}", "🍵" * 300, "", actions=(Action(why, f"/memory why m{n}"),)) for n in range(30))
    actions = (*[Action(Result("button_next"), short)] * 7, Action(Result("button_next"), long))

    rows = component_rows(Result("recalled", items=items, actions=actions), LARGEST_ID)

    assert list(limits.of_message({"content": "x", "components": rows})) == []
    clicks = [parse_click(button) for row in rows[1:] for button in row["components"]]
    assert clicks == [Click(LARGEST_ID, short, True)] * 7
