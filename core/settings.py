"""The core's settings. docs/settings.md explains each."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self

import platformdirs
import tzlocal
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from core.clock import find_zone
from core.configuration import HttpUrl, url_with_scheme
from core.naming import Naming
from core.operating.settings import OperatingSettings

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
