"""The commands that need no memory, and starts that cannot succeed."""

import json
from importlib.metadata import version

import pytest

PROFILE_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}
NOT_FOR_RECALL = {"graphiti_core", "neo4j", "falkordb", "redis", "langgraph", "langchain_core", "langchain_openai"}
NOT_FOR_RECALL |= {
    "openai",
    "discord",
    "slack_bolt",
    "slack_sdk",
    "prompt_toolkit",
    "mcp",
    "aiohttp",
    "httpx",
    "httpx2",
}
NOT_FOR_RECALL |= {
    "requests",
    "fastembed",
    "PIL",
    "alembic",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "rich.console",
}
NOT_FOR_STATUS = NOT_FOR_RECALL | {"numpy", "onnxruntime", "tokenizers", "huggingface_hub", "filelock"}
NOT_FOR_HELP = NOT_FOR_STATUS - {"rich.console"} | {"core", "sqlalchemy", "pydantic", "asyncio"}


def the_one_line(done):
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    [line] = done.stderr.splitlines()
    assert line.startswith("whilom: ")
    return line


def imported_by(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def run_and_list_imports(installation, *command):
    done = installation.run(*command, **PROFILE_IMPORTS)
    assert done.returncode == 0, done.stderr
    return done.stdout, imported_by(done)


def test_help_imports_nothing_of_the_core(installation):
    printed, imported = run_and_list_imports(installation, "--help")

    assert all(command in printed for command in ("init", "run", "chat", "learn", "recall", "manifest"))
    assert not [line for line in printed.splitlines() if line.endswith("...") and "Usage" not in line]
    assert "typer" in imported
    assert imported & NOT_FOR_HELP == set()


@pytest.mark.sqlite_only
def test_status_and_recall_import_only_the_libraries_that_they_use(installation):
    assert installation.run("import", "-", "--user", "ann", input="I like green tea").returncode == 0

    people, by_status = run_and_list_imports(installation, "status")
    memories, by_recall = run_and_list_imports(installation, "recall", "--user", "ann", "tea")

    assert "terminal:ann" in people
    assert "green tea" in memories
    assert "sqlalchemy" in by_status & by_recall
    assert by_status & NOT_FOR_STATUS == set()
    assert by_recall & NOT_FOR_RECALL == set()


@pytest.mark.parametrize("command", ["chat", "mcp", "learn"])
def test_without_a_model_no_graph_library_is_imported(installation, command):
    done = installation.run(command, *([] if command == "learn" else ["--user", "ann"]), input="", **PROFILE_IMPORTS)

    assert done.returncode == 0, done.stderr
    assert "sqlalchemy" in imported_by(done)
    assert imported_by(done) & {"graphiti_core", "neo4j", "falkordb"} == set()


def test_the_version_shows_even_with_bad_settings(installation):
    assert installation.run("--version", WHILOM_IDLE_HOURS="many").stdout == f"whilom {version('whilom')}\n"


def test_manifest_keeps_stdout_to_one_platform_and_stores_nothing(installation):
    both = installation.run("manifest")
    discord = installation.run("manifest", "Discord", DISCORD_APPLICATION_ID="123456789012345678")

    assert json.loads(both.stdout)["settings"]["socket_mode_enabled"] is True
    assert "DISCORD_APPLICATION_ID" in both.stderr
    assert discord.stdout.startswith("https://discord.com/oauth2/authorize?client_id=123456789012345678&")
    assert "DISCORD_TOKEN" in the_one_line(installation.run("manifest", "discord"))
    assert not installation.data.exists()


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        (["run"], {}, "Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN"),
        (["chat"], {"OPENAI_BASE_URL": "localhost:11434"}, "OPENAI_BASE_URL is not valid: it should be a URL"),
        (["chat"], {"WHILOM_DATA_DIR": "a-file"}, "WHILOM_DATA_DIR: cannot use"),
        (["chat", "--user", "slack:U02"], {}, "slack:TEAM:USER"),
    ],
)
def test_a_bad_setting_or_option_gets_one_line_with_its_fix(installation, command, settings, expected):
    (installation.folder / "a-file").touch()

    assert expected in the_one_line(installation.run(*command, **settings))


def test_a_rejected_key_is_named_but_not_shown(installation, model):
    model.key = "sk-right"
    (installation.folder / ".env").write_text(f"OPENAI_BASE_URL={model.url}\r\nOPENAI_API_KEY=sk-wrong\r\n", "utf-16")

    line = the_one_line(installation.run("chat", input="hello", WHILOM_EMBEDDING_MODEL="none"))

    assert "rejected OPENAI_API_KEY" in line
    assert "sk-wrong" not in line


@pytest.mark.parametrize(("setting", "scheme"), [("NEO4J_URI", "bolt"), ("FALKORDB_URL", "redis")])
def test_an_unreachable_database_gets_one_line_with_its_fix(installation, closed_port, setting, scheme):
    done = installation.run("learn", **{setting: f"{scheme}://127.0.0.1:{closed_port}"})

    assert f"cannot be reached at {setting}. Start the server" in the_one_line(done)
