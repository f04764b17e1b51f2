"""`.env` and piped lines, as people's editors and shells write them."""

import os

import pytest

from bots.lines import MAX_LINE_CHARS, read_lines
from core import InputError, SetupError
from core.config.settings import Settings
from tests.support.process import OUTSIDE_SETTINGS

CLEAN = "OPENAI_API_KEY=sk-1\nWHILOM_MODEL=llama\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        monkeypatch.delenv(name)

    def load(content, name=".env"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings.load()

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        f"# café\n{CLEAN}".encode("cp1252"),
        "\n\n  export openai_api_key = 'sk-1'  \nWhilom_Model=\"llama\" # the small one",
        "OPENAI_API_KEY=sk-1\u200b\xa0\n\ufeffWHILOM_MODEL=llama\n\x1a",
        f"WHILOM_MODEL=old\n{CLEAN}OPENAI_API_KEY=\nOPENAI_BASE_URL= # none\nANOTHER_PROGRAMS='two\nlines'\n",
    ],
)
def test_dotenv_reads_the_same_however_it_was_saved(load, content, caplog):
    assert load(content) == load(CLEAN)
    assert load(content).whilom_model == "llama"
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{CLEAN}\n\nNEO4J_PASSWORD secret", "line 5: write each setting as NAME=value"),
        ("OPENAI_API_KEY: secret", "line 1: write each"),
        ("$env:OPENAI_API_KEY='secret'", "line 1: write each"),
        ('OPENAI_API_KEY="secret\nWHILOM_MODEL=llama', "line 1: .* close its quotes"),
        ('OPENAI_API_KEY="secret\nWHILOM_MODEL=llama"', "line 1: .* Close its quotes"),
        ("OPENAI_API_KEY=“secret”", "line 1: the value is in curly quotes"),
        (r'WHILOM_DATA_DIR="C:\new"', "line 1: .* Use single quotes"),
        (r'WHILOM_DATA_DIR="C:\Users\ann"', "line 1: .* Use single quotes"),
        ("NEO4J_PASSWORD=secreté".encode("cp1252"), "line 1: the value is not UTF-8"),
        (CLEAN.encode() + b"\0", "not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "damaged UTF-16"),
        ("WHILOM_MODEL_TIMEOUT=2 minutes", "WHILOM_MODEL_TIMEOUT is not valid"),
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="huge"),
    ],
)
def test_a_dotenv_that_would_be_misread_is_refused_with_its_cause(load, content, expected):
    with pytest.raises(SetupError, match=expected) as refusal:
        load(content)

    assert "secret" not in str(refusal.value)


def test_a_dotenv_that_an_editor_named_txt_is_pointed_out(load):
    with pytest.raises(SetupError, match="Rename it"):
        load(CLEAN, ".env.txt")


def test_the_environment_goes_first_unless_its_value_is_empty(load, monkeypatch):
    monkeypatch.setenv("WHILOM_MODEL", "qwen")
    monkeypatch.setenv("OPENAI_API_KEY", " ")

    settings = load(f"{CLEAN}NEO4J_PASSWORD=a${{b}}#c")

    assert (settings.whilom_model, settings.openai_api_key.get_secret_value()) == ("qwen", "sk-1")
    assert settings.neo4j_password.get_secret_value() == "a${b}#c"


def test_a_misspelt_name_gets_a_warning_with_the_right_one(load, caplog):
    load("NEO4J_USER=ann\nEDITOR=vi")

    assert caplog.messages == ["NEO4J_USER is not a setting, and is ignored. Did you mean NEO4J_USERNAME?"]


@pytest.mark.parametrize(
    "line",
    [
        "WHILOM_PERSONA=Send people to #help",
        "WHILOM_PERSONA=Be brief # and dry",
        "WHILOM_PERSONA= #1 fan",
        "WHILOM_NAME=Bot #2",
        "NEO4J_PASSWORD=open #sesame",
        "TAVILY_API_KEY=open #sesame",
        "WHILOM_DATA_DIR=/srv/bot #2",
    ],
)
def test_a_value_that_a_comment_may_have_cut_gets_a_warning_without_its_text(load, caplog, line):
    load(f"{CLEAN}\n{line}\n")

    [warning] = caplog.messages
    assert warning.startswith(f".env, line 4: {line.partition('=')[0]} is cut off at #")
    assert line.partition("#")[2] not in warning


@pytest.mark.parametrize(
    "line",
    [
        "WHILOM_PERSONA='Send people to #help' # the channel",
        "WHILOM_PERSONA=You know C# well",
        "WHILOM_PERSONA=Old #one\nWHILOM_PERSONA=New",
        "WHILOM_IDLE_HOURS=6 #hours",
        "OPENAI_BASE_URL=http://localhost/v1 #Ollama",
        "OPENAI_API_KEY=sk-1 # from work",
        "ANOTHER_PROGRAMS=a #b",
    ],
)
def test_a_comment_that_cannot_have_cut_a_setting_gets_no_warning(load, caplog, line):
    load(f"{CLEAN}{line}\n")

    assert caplog.messages == []


async def lines_of(content, folder):
    (folder / "input").write_bytes(content)
    with (folder / "input").open("rb") as stream:
        return [line async for line in read_lines(stream)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_piped_lines_read_the_same_however_they_were_written(tmp_path, encoding, end):
    lines = ["café", "", "부산" * 30_000, "the last, with no end"]

    assert await lines_of(end.join(lines).encode(encoding), tmp_path) == lines


async def test_the_rest_of_an_endless_line_is_skipped_and_the_next_line_is_read(tmp_path):
    first, second = await lines_of(b"x" * 10 * MAX_LINE_CHARS + b"\ntea\n", tmp_path)

    assert (len(first), second) == (MAX_LINE_CHARS, "tea")


async def test_a_piped_line_in_another_encoding_is_refused_by_its_number(tmp_path):
    with pytest.raises(InputError, match="Line 2 of the input is not UTF-8"):
        await lines_of("tea\ncafé\n".encode("cp1252"), tmp_path)
