"""The core's settings. docs/settings.md explains each."""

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
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,30}")
"""What both platforms take."""


def _pairs(written: object) -> object:
    if not isinstance(written, str):
        return written
    names: dict[str, str] = {}
    for pair in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*=\s*", "=", written.lower().replace("/", "")))):
        own, _, new = pair.partition("=")
        if own not in SLASH_COMMANDS or not _NAME.fullmatch(new):
            raise ValueError(
                f"it should be pairs such as memory=brain, each with one of {', '.join(SLASH_COMMANDS)} "
                "and a new name of up to 31 letters, digits, - and _"
            )
        if new != own and new in (*SLASH_COMMANDS, "help", *names.values()):
            raise ValueError(f"the name {new} is taken by another command")
        names[own] = new
    return names


class Naming(SettingsGroup):
    whilom_name: Annotated[str, StringConstraints(max_length=32)] = "Whilom"
    whilom_persona: Annotated[str, StringConstraints(max_length=2000)] = ""
    whilom_commands: Annotated[dict[str, str], BeforeValidator(_pairs)] = Field(default_factory=dict)

    def command(self, own_name: str) -> str:
        """The name, without its slash, under which one of `SLASH_COMMANDS` is registered."""
        return self.whilom_commands.get(own_name, own_name)

    def with_own_name(self, text: str) -> str:
        """A typed command as the core knows it. The own names keep working as messages, and in buttons."""
        typed = re.match(r"/([\w-]+)(?!\S)", text)
        for own, new in self.whilom_commands.items():
            if typed and typed[1].lower() == new:
                return f"/{own}{text[typed.end() :]}"
        return text


_OFF = ("none", "off", "false", "unlimited")
_MULTIPLES = {"k": 10**3, "m": 10**6}
_LARGEST = 10**15
_LOOPBACK = "127.0.0.1"


def _limit(written: object) -> int | None:
    text = str(written).strip().lower()
    if text in _OFF:
        return None
    number = Decimal(0)
    if re.fullmatch(r"[0-9]{1,16}|[0-9]{1,3}([,_ ][0-9]{3}){1,5}", text):
        number = Decimal(re.sub(r"\D", "", text))
    elif short := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?([km])", text):
        number = Decimal(short[1]) * _MULTIPLES[short[2]]
    if not 1 <= number <= _LARGEST:
        raise ValueError("it should be a whole number from 1 up, such as 60, 500k or 2M, or none for no limit")
    return int(number)


def _ids(written: object) -> object:
    if not isinstance(written, str):
        return written
    entries = re.findall(r"""[^\s,;\[\]"']+""", written)
    # A name never matches, and would shut its owner out in silence.
    if not entries or not all(re.fullmatch(r"\w+(:\w+)+|[A-Z]+|[A-Za-z]*[0-9][A-Za-z0-9]*", e) for e in entries):
        raise ValueError("it should be ids with commas between them, such as T01ABC,slack:T01ABC:U02DEF,123; no names")
    return frozenset(entry.lower() for entry in entries)


def _operator(written: str) -> str:
    if not re.fullmatch(r"slack:t[a-z0-9]+:[a-z0-9]+|discord:[0-9]+", written.lower()):
        raise ValueError(
            "it should be a workspace's and a member's id, as in slack:T01:U02, or a user's, as in discord:123"
        )
    return written


def parse_listen_address(written: str) -> tuple[str, int] | None:
    """A port alone is one on loopback."""
    if written.lower() in _OFF:
        return None
    try:
        parts = urlsplit(f"//{':' * written.isdecimal()}{written.removeprefix('http://')}")
        if parts.port is not None and parts.path in ("", "/"):
            return parts.hostname or _LOOPBACK, parts.port
    except ValueError:
        pass
    raise ValueError("it should be a port, or HOST:PORT such as 0.0.0.0:9464, or off")


def _address(written: str) -> str:
    parse_listen_address(written)
    return written


def _unless_off(written: object) -> object:
    return None if str(written).lower() in _OFF else written


_Limit = Annotated[int | None, BeforeValidator(_limit)]
_Ids = Annotated[frozenset[str], BeforeValidator(_ids)]
_Days = Annotated[Annotated[float, Field(gt=0, le=36_500)] | None, BeforeValidator(_unless_off)]


class OperatingSettings(SettingsGroup):
    whilom_person_messages_per_minute: _Limit = 60
    whilom_total_messages_per_minute: _Limit = 1200
    whilom_person_tokens_per_day: _Limit = 2_000_000
    whilom_total_tokens_per_day: _Limit = 50_000_000

    whilom_allowed_spaces: _Ids = Field(default_factory=frozenset)
    whilom_allowed_rooms: _Ids = Field(default_factory=frozenset)
    whilom_allowed_people: _Ids = Field(default_factory=frozenset)
    whilom_retention_days: _Days = None

    whilom_operator: Annotated[str, AfterValidator(_operator)] | None = None
    whilom_stall_minutes: Annotated[float, Field(gt=0, le=10_080)] = 15
    whilom_monitor_address: Annotated[str, AfterValidator(_address)] = f"{_LOOPBACK}:9464"
    whilom_log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    whilom_stop_seconds: Annotated[float, Field(ge=0, le=3600)] = 20


DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


def _known_zone(name: str) -> str:
    if find_zone(name) is None:
        raise ValueError("it should be a time zone's name, such as Asia/Seoul")
    return name


def _machine_zone() -> str:
    with suppress(Exception):
        return _known_zone(tzlocal.get_localzone_name())
    return "UTC"


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not (key.get_secret_value().isascii() and key.get_secret_value().isprintable()):
        raise ValueError("it holds a character that no key has; paste it again")
    return key


def _is_postgresql(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+\w+)?://", url.get_secret_value()):
        raise ValueError("it should be a URL that starts with postgresql://; leave it empty for SQLite")
    return url


def _request_options(value: object) -> dict[str, Any]:
    example = """a JSON object in single quotes, such as '{"reasoning_effort": "low"}'"""

    def not_json(constant: str) -> NoReturn:
        raise ValueError(f"JSON has no {constant}; it should be {example}")

    try:
        options = json.loads(value, parse_constant=not_json) if isinstance(value, str) else value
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


_Options = Annotated[dict[str, Any], BeforeValidator(_request_options)]
_Path = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser().absolute())]
_Key = Annotated[SecretStr, AfterValidator(_fits_a_header)]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]
_Count = Annotated[int, Field(ge=1, le=10_000)]
_Context = Annotated[int, Field(ge=1024)]
_Neo4jUrl = Annotated[str, url_with_scheme("neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc")]
_FalkorUrl = Annotated[str, url_with_scheme("redis", "rediss", "falkor", "falkors")]
_Level = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Settings(Naming, OperatingSettings):
    whilom_data_dir: _Path = Field(default_factory=lambda: platformdirs.user_data_path("whilom", False))
    whilom_database_url: Annotated[SecretStr, AfterValidator(_is_postgresql)] | None = None
    whilom_timezone: Annotated[str, AfterValidator(_known_zone)] = Field(default_factory=_machine_zone)
    whilom_log_level: _Level | None = None
    whilom_idle_hours: Annotated[float, Field(gt=0, le=8760)] = 6
    whilom_recall_chars: Annotated[int, Field(ge=100, le=1_000_000)] = 4000
    whilom_removal_grace_hours: Annotated[float, Field(ge=0, le=8760)] = 72
    whilom_chat_learn_seconds: Annotated[float, Field(ge=0, le=86_400)] = 20

    openai_api_key: _Key | None = None
    openai_base_url: HttpUrl | None = None
    whilom_model: str | None = None
    whilom_model_options: _Options | None = Field(default=None, repr=False)
    whilom_context_tokens: _Context | None = None
    whilom_reply_tokens: Annotated[int, Field(ge=16)] = 2048
    whilom_model_timeout: _Seconds = 120
    whilom_model_concurrency: _Count = 64

    whilom_extraction_model: str | None = None
    whilom_extraction_base_url: HttpUrl | None = None
    whilom_extraction_api_key: _Key | None = None
    whilom_extraction_options: _Options | None = Field(default=None, repr=False)
    whilom_extraction_context_tokens: _Context | None = None
    whilom_extraction_timeout: _Seconds = 300
    whilom_extraction_concurrency: _Count = 4
    whilom_extraction_yields: bool | None = None
    whilom_types_file: _Path | None = None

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

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.neo4j_uri and self.falkordb_url:
            raise ValueError("NEO4J_URI and FALKORDB_URL are both set. Keep the one for your graph server.")
        if self.langsmith_tracing and not self.langsmith_api_key:
            raise ValueError("LANGSMITH_TRACING is on, but LANGSMITH_API_KEY is not set. Set it, or turn tracing off.")
        if self.whilom_model and not (self.openai_api_key or self.openai_base_url):
            raise ValueError(
                "WHILOM_MODEL is set, but no server for it. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local one."
            )
        return self
