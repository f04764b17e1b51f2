"""The manual keeps in step with the code. tests/command_line checks the settings."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from bots.cli.app import app
from core.chat.commands import COMMANDS
from core.chat.results import catalogue

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def test_every_command_is_in_the_manual_and_every_chat_command_in_the_help():
    manual, chat = text_of("docs/commands.md"), COMMANDS.keys() - {"help", "memory list"}

    assert [name for name in get_command(app).commands if f"`whilom {name}" not in manual] == []
    for page in (manual, catalogue("en")["help"]):
        assert set(re.findall(r"`/(memory [a-z]+|[a-z]+)", page)) == chat


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_between_the_pages_leads_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```|`.*?`", "", text_of(page))
    ):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(file))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name}" not in text_of("README.md")] == []
