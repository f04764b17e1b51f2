"""How any group of settings is read: from the environment, then from `.env` in the working folder.

Not by pydantic-settings, whose reader skips a line that it cannot parse, and takes one encoding only.
"""

import codecs
import difflib
import io
import logging
import os
import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from dotenv.parser import Binding, parse_stream
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from core.errors import SetupError

log = logging.getLogger(__name__)

MAX_DOTENV_BYTES = 1_000_000
_FAULTS_OF_A_VALUE = {
    "[\udc80-\udcff]": "the value is not UTF-8 text. Save the file again as UTF-8",
    r"\A[“”„‘’«]": "the value is in curly quotes. Use straight ones, or none",
    r"[\x00-\x09\x0b-\x1f]|\A[A-Za-z]:.*\n": "in double quotes, a backslash starts an escape. Use single quotes",
    r"\n\w+=[^=\n]": "the value runs on into the next setting. Close its quotes",
}


class SettingsGroup(BaseModel):
    """Each field is the variable of its name in capitals. An empty value is no value."""

    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True, allow_inf_nan=False)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls.model_validate(cls._given())
        except ValidationError as invalid:
            raise SetupError(_explain(invalid)) from None

    @classmethod
    def load_what_is_valid(cls) -> tuple[Self, dict[str, str]]:
        """With the default in place of each bad value, and what is wrong with each, by its name."""
        values, faults = cls._given(), dict[str, str]()
        while True:
            try:
                return cls.model_validate(values), faults
            except ValidationError as invalid:
                fault = _explain(invalid)
                name = fault.split()[0]
                if values.pop(name.lower(), None) is None:
                    raise SetupError(fault) from None
                # A value that was left out may be all that another lacks.
                if not any(earlier in fault for earlier in faults):
                    faults[name] = fault

    @classmethod
    def _given(cls) -> dict[str, str]:
        written = _read_dotenv(Path(".env"))
        values = written | {name.lower(): value.strip() for name, value in os.environ.items() if value.strip()}
        for name in values.keys() - cls.model_fields.keys():
            meant = difflib.get_close_matches(name, cls.model_fields.keys() - values.keys(), cutoff=0.8)
            if meant and (name in written or name.startswith("whilom_")):
                meant.sort(key=lambda field: not field.startswith(name))
                log.warning("%s is not a setting, and is ignored. Did you mean %s?", name.upper(), meant[0].upper())
        return values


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


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        if path.with_name(".env.txt").is_file():
            raise SetupError("There is a .env.txt here, but no .env. Rename it: its editor added the ending.")
        return {}
    settings = ((line.key, _value(line)) for line in parse_stream(io.StringIO(_text(path), newline=None)))
    return {name.lower(): value for name, value in settings if name and value}


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_DOTENV_BYTES:
            raise SetupError(".env is larger than 1 MB. Keep only NAME=value lines in it.")
        raw = path.read_bytes()
    except OSError as error:
        raise SetupError(f".env cannot be read ({error.strerror}). Correct its permissions.") from None
    # Windows PowerShell's `>` writes UTF-16, and Notepad may add a byte order mark.
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", "replace")
    else:
        text = raw.decode("utf-8", "surrogateescape")
    if "\0" in text:
        raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.")
    # Joining files leaves their marks inside, and copying from a web page brings zero-width spaces.
    return re.sub("[\ufeff\u200b]", "", text).removesuffix("\x1a")


def _value(line: Binding) -> str:
    written, value = line.original.string, (line.value or "").strip()
    faults = [fault for pattern, fault in _FAULTS_OF_A_VALUE.items() if re.search(pattern, value)]
    if line.error or (line.key and (line.value is None or not re.fullmatch(r"[\w.-]+", line.key))):
        faults = ["write each setting as NAME=value, and close its quotes"]
    if faults:
        number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        raise SetupError(f".env, line {number}: {faults[0]}.")
    return value
