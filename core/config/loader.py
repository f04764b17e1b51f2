"""How any group of settings is read: from the environment, then from `.env` in the working folder.

Not by pydantic-settings, whose reader skips a line that it cannot parse, and takes one encoding only.
"""

import difflib
import logging
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from core.config.env_file import Entry, EnvFile
from core.domain.errors import SetupError

log = logging.getLogger(__name__)

HOW_TO_CORRECT = "Correct it in the environment or in .env."
_SINGLE_WORDS = ("_api_key", "_model")
"""How the names end of settings that accept any text, but whose real values have no spaces."""


class SettingsGroup(BaseModel):
    """Each field is the variable of its name in capitals. An empty value is no value."""

    model_config = ConfigDict(
        frozen=True, extra="ignore", hide_input_in_errors=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def load(cls) -> Self:
        try:
            return cls.model_validate(cls._given())
        except ValidationError as invalid:
            raise SetupError(_explain(invalid)) from None

    @classmethod
    def load_what_is_valid(cls) -> tuple[Self, dict[str, str]]:
        """With the default in place of each bad value, and what is wrong with each, by its name."""
        return cls.keep_valid(cls._given())

    @classmethod
    def keep_valid(cls, given: Mapping[str, str], essential: Collection[str] = ()) -> tuple[Self, dict[str, str]]:
        """As `load_what_is_valid`, for values by lower-case name. A fault in an `essential` one is raised."""
        values, faults = dict(given), dict[str, str]()
        while True:
            try:
                return cls.model_validate(values), faults
            except ValidationError as invalid:
                fault = _explain(invalid)
                name = fault.split()[0]
                if name.lower() in essential or values.pop(name.lower(), None) is None:
                    raise SetupError(fault) from None
                # A value that was left out may be all that another lacks.
                if not any(earlier in fault for earlier in faults):
                    faults[name] = fault

    @classmethod
    def _given(cls) -> dict[str, str]:
        file, outside = EnvFile.read(), environment()
        if file.faults:
            raise SetupError(file.faults[0])
        written = file.values
        values = written | outside
        for name in values.keys() - cls.model_fields.keys():
            if name in written or name.startswith("whilom_"):
                cls._warn_if_misspelt(name, values)
        for entry in file.entries:
            in_effect = entry.name not in outside and entry.value == written.get(entry.name, "")
            if in_effect and cls._may_be_cut(entry):
                log.warning(
                    ".env, line %d: %s is cut off at #, which starts a comment. Put the value in single quotes, "
                    "with the # inside them if it belongs to the value.",
                    entry.lines.start + 1,
                    entry.name.upper(),
                )
        return values

    @classmethod
    def _warn_if_misspelt(cls, name: str, values: Mapping[str, str]) -> None:
        if meant := difflib.get_close_matches(name, cls.model_fields.keys() - values.keys(), cutoff=0.8):
            meant.sort(key=lambda field: not field.startswith(name))
            log.warning("%s is not a setting, and is ignored. Did you mean %s?", name.upper(), meant[0].upper())

    @classmethod
    def _may_be_cut(cls, entry: Entry) -> bool:
        """Whether an entry's comment could be part of its value. After a number or a URL, say, it cannot."""
        if not entry.uncut or entry.name not in cls.model_fields:
            return False
        looks_like_comment = entry.uncut.removeprefix(entry.value).split()[0] == "#"
        if looks_like_comment and (not entry.value or entry.name.endswith(_SINGLE_WORDS)):
            return False
        try:
            cls.model_validate({entry.name: entry.uncut})
        except ValidationError as invalid:
            return not any(error["loc"][:1] == (entry.name,) for error in invalid.errors())
        return True


def environment() -> dict[str, str]:
    """The environment variables that have a value, by lower-case name."""
    return {name.lower(): value.strip() for name, value in os.environ.items() if value.strip()}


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
    return f"{name} is not valid: {reason}. {HOW_TO_CORRECT}"
