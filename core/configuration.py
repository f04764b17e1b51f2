"""How any group of settings is read: from the environment, then from `.env` in the working folder."""

import codecs
import io
import os
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from core.errors import SetupError

MAX_DOTENV_BYTES = 1_000_000


class SettingsGroup(BaseModel):
    """Each field is the variable of its name in capitals. An empty value is no value."""

    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True, allow_inf_nan=False)

    @classmethod
    def load(cls) -> Self:
        values = {
            name.lower(): value.strip()
            for source in (_read_dotenv(Path(".env")), os.environ)
            for name, value in source.items()
            if value and value.strip()
        }
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise SetupError(_explain(invalid)) from None


def url_with_scheme(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            sound = parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
        except ValueError:
            sound = False
        if not sound or " " in url:
            starts = " or ".join(f"{scheme}://" for scheme in schemes)
            raise ValueError(f"it should be a URL that starts with {starts}")
        return url

    return AfterValidator(check)


HttpUrl = Annotated[str, url_with_scheme("http", "https")]


def _explain(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not error["loc"]:
        return reason
    name = str(error["loc"][0]).upper()
    if error["type"] == "missing":
        return f"{name} is not set. Set it in the environment or in .env."
    return f"{name} is not valid: {reason}. Correct it in the environment or in .env."


def _read_dotenv(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MAX_DOTENV_BYTES:
            raise SetupError(".env is larger than 1 MB. Keep only NAME=value lines in it.")
        raw = path.read_bytes()
    except OSError as error:
        raise SetupError(f".env cannot be read ({error.strerror}). Correct its permissions.") from None
    # Windows PowerShell's `>` writes UTF-16, and Notepad may add a byte order mark.
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.") from None
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            written = line.original.string
            number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            raise SetupError(f".env, line {number}: write each setting as NAME=value, and close its quotes.")
    return dotenv_values(stream=io.StringIO(text), interpolate=False)
