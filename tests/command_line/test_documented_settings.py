"""`.env.example` and docs/settings.md keep in step with the settings classes."""

import re
from pathlib import Path

import pytest
from pydantic import SecretStr

from bots.discord.settings import DiscordSettings
from bots.slack.settings import SlackSettings
from core.config.settings import Settings

ROOT = Path(__file__).parents[2]
GROUPS = (Settings, SlackSettings, DiscordSettings)


def default_of(field):
    if field.default_factory or field.default is None or isinstance(field.default, SecretStr):
        return ""
    return str(field.default).lower() if isinstance(field.default, bool) else str(field.default)


@pytest.mark.parametrize(
    ("file", "entry"),
    [(".env.example", r"^#?([A-Z0-9_]+)=(.*)"), ("docs/settings.md", r"^\| `([A-Z0-9_]+)` \|(?: `(.*?)` \|)?")],
)
def test_every_setting_stands_once_with_its_default(file, entry):
    listed = re.findall(entry, (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE)

    defaults = [(name.upper(), default_of(field)) for group in GROUPS for name, field in group.model_fields.items()]
    follows_the_model = {"WHILOM_RECALL_CHARS": ""}
    assert sorted(listed) == sorted((dict(defaults) | follows_the_model).items())


@pytest.mark.parametrize("uncommented", [False, True])
def test_a_copy_of_the_example_changes_nothing(tmp_path, monkeypatch, caplog, uncommented):
    monkeypatch.chdir(tmp_path)
    without = [group.load() for group in GROUPS]
    example = (ROOT / ".env.example").read_text(encoding="utf-8")
    (tmp_path / ".env").write_text(re.sub(r"(?m)^#(?=[A-Z])", "", example) if uncommented else example)

    assert [group.load() for group in GROUPS] == without
    assert caplog.messages == []
