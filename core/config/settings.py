"""The core's settings. docs/settings.md explains each one.

The parsers and validators come first, then the field types built from them, then the groups of settings.
"""

import json
import os
import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self
from urllib.parse import urlsplit

import platformdirs
import tzlocal
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, StringConstraints, model_validator

from core.config.loader import HttpUrl, SettingsGroup, url_with_scheme
from core.domain.clock import find_zone

SLASH_COMMANDS = ("remember", "recall", "forget", "memory")
_MAX_DEFAULT_RECALL_CHARS = 12_000
DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"

_COMMAND_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,30}")
"""The command names that both Slack and Discord accept."""
_ID = re.compile(r"\w+(:\w+)+|[A-Z]+|[A-Za-z]*[0-9][A-Za-z0-9]*")
_OFF_WORDS = ("none", "off", "false", "unlimited")
_MULTIPLIERS = {"k": 10**3, "m": 10**6}
_MAX_LIMIT = 10**15
_LOOPBACK = "127.0.0.1"


def _parse_command_names(value: object) -> object:
    """Parse pairs such as `memory=brain` into new names by default name."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"\s*=\s*", "=", value.lower().replace("/", ""))
    names: dict[str, str] = {}
    for pair in re.findall(r"[^,;\s]+", text):
        default_name, _, new_name = pair.partition("=")
        if default_name not in SLASH_COMMANDS or not _COMMAND_NAME.fullmatch(new_name):
            raise ValueError(
                f"it should be pairs such as memory=brain, each with one of {', '.join(SLASH_COMMANDS)} "
                "and a new name of up to 31 letters, digits, - and _"
            )
        if new_name != default_name and new_name in (*SLASH_COMMANDS, "help", *names.values()):
            raise ValueError(f"the name {new_name} is taken by another command")
        names[default_name] = new_name
    return names


def _parse_limit(value: object) -> int | None:
    """Parse a number such as `1,500,000` or `1.5M`. Return None for no limit."""
    text = str(value).strip().lower()
    if text in _OFF_WORDS:
        return None
    number = Decimal(0)
    if re.fullmatch(r"[0-9]{1,16}|[0-9]{1,3}([,_ ][0-9]{3}){1,5}", text):
        number = Decimal(re.sub(r"\D", "", text))
    elif short := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?([km])", text):
        number = Decimal(short[1]) * _MULTIPLIERS[short[2]]
    if not 1 <= number <= _MAX_LIMIT:
        raise ValueError("it should be a whole number from 1 up, such as 60, 500k or 2M, or none for no limit")
    return int(number)


def _parse_prices(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"[$€£]?(\d*\.?\d+)\s*[,/ ]\s*[$€£]?(\d*\.?\d+)", value.strip())):
        raise ValueError("it should be the prices of a million input and a million output tokens, such as 0.40,1.60")
    return float(match[1]), float(match[2])


def _parse_ids(value: object) -> object:
    if not isinstance(value, str):
        return value
    entries = re.findall(r"""[^\s,;\[\]"']+""", value)
    # A name would never match an id, and would lock that person or room out with no warning.
    if not entries or not all(_ID.fullmatch(entry) for entry in entries):
        raise ValueError("it should be ids with commas between them, such as T01ABC,slack:T01ABC:U02DEF,123; no names")
    return frozenset(entry.lower() for entry in entries)


def _check_operator(value: str) -> str:
    if not re.fullmatch(r"slack:t[a-z0-9]+:[a-z0-9]+|discord:[0-9]+", value.lower()):
        raise ValueError(
            "it should be a workspace's and a member's id, as in slack:T01:U02, or a user's, as in discord:123"
        )
    return value


def parse_listen_address(value: str) -> tuple[str, int] | None:
    """Parse `HOST:PORT`, or a port alone, which listens on loopback. Return None for "off"."""
    if value.lower() in _OFF_WORDS:
        return None
    address = f":{value}" if value.isdecimal() else value.removeprefix("http://")
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.port is not None and parts.path in ("", "/"):
            return parts.hostname or _LOOPBACK, parts.port
    raise ValueError("it should be a port, or HOST:PORT such as 0.0.0.0:9464, or off")


def _check_listen_address(value: str) -> str:
    parse_listen_address(value)
    return value


def _none_if_off(value: object) -> object:
    return None if str(value).lower() in _OFF_WORDS else value


def _check_zone(name: str) -> str:
    if find_zone(name) is None:
        raise ValueError("it should be a time zone's name, such as Asia/Seoul")
    return name


def _machine_zone() -> str:
    with suppress(Exception):
        return _check_zone(tzlocal.get_localzone_name())
    return "UTC"


def _check_header_value(key: SecretStr) -> SecretStr:
    if not (key.get_secret_value().isascii() and key.get_secret_value().isprintable()):
        raise ValueError("it holds a character that no key has; paste it again")
    return key


def _check_postgresql_url(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
        raise ValueError("it should be a URL that starts with postgresql://; leave it empty for SQLite")
    return url


def _parse_request_options(value: object) -> dict[str, Any]:
    example = """a JSON object in single quotes, such as '{"reasoning_effort": "low"}'"""

    def reject_constant(constant: str) -> NoReturn:
        raise ValueError(f"JSON has no {constant}; it should be {example}")

    try:
        options = json.loads(value, parse_constant=reject_constant) if isinstance(value, str) else value
    except json.JSONDecodeError as error:
        raise ValueError(f"its JSON has a fault at character {error.pos + 1}; it should be {example}") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    if not isinstance(options, dict):
        raise ValueError(f"it should be {example}")
    if "messages" in options or options.get("tools") is not None:
        raise ValueError("Whilom writes `messages` and `tools` itself, so leave them out")
    if "model" in options:
        raise ValueError("the model is named in WHILOM_MODEL or WHILOM_EXTRACTION_MODEL, so leave `model` out")
    return options


_Limit = Annotated[int | None, BeforeValidator(_parse_limit)]
_Prices = Annotated[tuple[float, float], BeforeValidator(_parse_prices)]
_Ids = Annotated[frozenset[str], BeforeValidator(_parse_ids)]
_Days = Annotated[Annotated[float, Field(gt=0, le=36_500)] | None, BeforeValidator(_none_if_off)]
_RequestOptions = Annotated[dict[str, Any], BeforeValidator(_parse_request_options)]
_Path = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser().absolute())]
_Key = Annotated[SecretStr, AfterValidator(_check_header_value)]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]
_Count = Annotated[int, Field(ge=1, le=10_000)]
_ContextTokens = Annotated[int, Field(ge=1024)]
_Neo4jUrl = Annotated[str, url_with_scheme("neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc")]
_FalkorUrl = Annotated[str, url_with_scheme("redis", "rediss", "falkor", "falkors")]
_LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Naming(SettingsGroup):
    """The bot's name and persona, and the names of its slash commands."""

    whilom_name: Annotated[str, StringConstraints(max_length=32)] = "Whilom"
    whilom_persona: Annotated[str, StringConstraints(max_length=2000)] = ""
    whilom_commands: Annotated[dict[str, str], BeforeValidator(_parse_command_names)] = Field(default_factory=dict)

    def command(self, own_name: str) -> str:
        """Return the name, without its slash, under which one of `SLASH_COMMANDS` is registered."""
        return self.whilom_commands.get(own_name, own_name)

    def with_own_name(self, text: str) -> str:
        """Replace a renamed command with its default name. Default names keep working in messages and buttons."""
        command = re.match(r"/([\w-]+)(?!\S)", text)
        for default_name, new_name in self.whilom_commands.items():
            if command and command[1].lower() == new_name:
                return f"/{default_name}{text[command.end() :]}"
        return text


class OperatingSettings(SettingsGroup):
    """Usage limits, access, retention and monitoring."""

    whilom_person_messages_per_minute: _Limit = 60
    whilom_total_messages_per_minute: _Limit = 1200
    whilom_person_tokens_per_day: _Limit = 2_000_000
    whilom_total_tokens_per_day: _Limit = 50_000_000

    whilom_channel_tokens_per_day: _Limit = 5_000_000
    whilom_model_prices: _Prices | None = None
    whilom_extraction_prices: _Prices | None = None

    whilom_channel_memory: bool = True
    whilom_channel_quiet_minutes: Annotated[float, Field(ge=0, le=10_080)] = 10
    whilom_channel_history_days: Annotated[float, Field(ge=0, le=36_500)] = 30

    whilom_allowed_spaces: _Ids = Field(default_factory=frozenset)
    whilom_allowed_rooms: _Ids = Field(default_factory=frozenset)
    whilom_allowed_people: _Ids = Field(default_factory=frozenset)
    whilom_retention_days: _Days = None
    whilom_erasure: Annotated[Literal["repeats", "strict"], BeforeValidator(str.lower)] = "repeats"

    whilom_operator: Annotated[str, AfterValidator(_check_operator)] | None = None
    whilom_stall_minutes: Annotated[float, Field(gt=0, le=10_080)] = 15
    whilom_monitor_address: Annotated[str, AfterValidator(_check_listen_address)] = f"{_LOOPBACK}:9464"
    whilom_log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    whilom_stop_seconds: Annotated[float, Field(ge=0, le=3600)] = 20


class Settings(Naming, OperatingSettings):
    """All of the core's settings. Each adapter has its own group."""

    whilom_data_dir: _Path = Field(default_factory=lambda: platformdirs.user_data_path("whilom", False))
    whilom_database_url: Annotated[SecretStr, AfterValidator(_check_postgresql_url)] | None = None
    whilom_timezone: Annotated[str, AfterValidator(_check_zone)] = Field(default_factory=_machine_zone)
    whilom_log_level: _LogLevel | None = None
    whilom_idle_hours: Annotated[float, Field(gt=0, le=8760)] = 6
    whilom_recall_chars: Annotated[int, Field(ge=100, le=1_000_000)] = 4000
    whilom_removal_grace_hours: Annotated[float, Field(ge=0, le=8760)] = 72
    whilom_chat_learn_seconds: Annotated[float, Field(ge=0, le=86_400)] = 20

    openai_api_key: _Key | None = None
    openai_base_url: HttpUrl | None = None
    whilom_model: str | None = None
    whilom_model_options: _RequestOptions | None = Field(default=None, repr=False)
    whilom_context_tokens: _ContextTokens | None = None
    whilom_reply_tokens: Annotated[int, Field(ge=16)] = 2048
    whilom_model_timeout: _Seconds = 120
    whilom_model_concurrency: _Count = 64

    whilom_extraction_model: str | None = None
    whilom_extraction_base_url: HttpUrl | None = None
    whilom_extraction_api_key: _Key | None = None
    whilom_extraction_options: _RequestOptions | None = Field(default=None, repr=False)
    whilom_extraction_context_tokens: _ContextTokens | None = None
    whilom_extraction_timeout: _Seconds = 300
    whilom_extraction_concurrency: _Count = 4
    whilom_extraction_yields: bool | None = None
    whilom_types_file: _Path | None = None

    whilom_speech_model: str | None = None
    whilom_speech_base_url: HttpUrl | None = None
    whilom_speech_api_key: _Key | None = None

    whilom_embedding_model: str = DEFAULT_EMBEDDING_MODEL
    whilom_reranker_model: str | None = None

    tavily_api_key: _Key | None = None
    tavily_api_url: HttpUrl | None = None

    langsmith_tracing: bool = False
    langsmith_api_key: _Key | None = None
    langsmith_endpoint: HttpUrl = "https://api.smith.langchain.com"
    langsmith_project: str = "whilom"

    whilom_embedded_graph: bool = True
    neo4j_uri: _Neo4jUrl | None = None
    neo4j_username: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str = "neo4j"
    falkordb_url: _FalkorUrl | None = Field(default=None, repr=False)

    @property
    def database_url(self) -> str | None:
        return self.whilom_database_url.get_secret_value() if self.whilom_database_url else None

    def recall_chars_for(self, context_tokens: int) -> int:
        """Return how much to recall for an answer. Unless it is set, it grows to about an eighth of the context."""
        if "whilom_recall_chars" in self.model_fields_set:
            return self.whilom_recall_chars
        return min(max(self.whilom_recall_chars, context_tokens * 3 // 8), _MAX_DEFAULT_RECALL_CHARS)

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.neo4j_uri and self.falkordb_url:
            raise ValueError("NEO4J_URI and FALKORDB_URL are both set. Keep the one for your graph server.")
        if self.langsmith_tracing and not self.langsmith_api_key:
            raise ValueError("LANGSMITH_TRACING is on, but LANGSMITH_API_KEY is not set. Set it, or turn tracing off.")
        if self.whilom_model and not (self.openai_api_key or self.openai_base_url):
            raise ValueError(
                "WHILOM_MODEL is set, but no server for it. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one."
            )
        return self
