"""Load a group of settings with pydantic-settings: from the environment, then from `.env` in the working folder."""

import difflib
import logging
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from core.config.env_file import Entry, EnvFile
from core.domain.errors import SetupError

log = logging.getLogger(__name__)

HOW_TO_CORRECT = "Correct it in the environment or in .env."
_SINGLE_WORD_SUFFIXES = ("_api_key", "_model")
"""Settings whose names end like this accept any text, but their real values have no spaces."""


class SettingsGroup(BaseSettings):
    """A group of settings. Each field is set by the variable of the same name, in any case. Empty values are ignored.

    Only `load` and `load_what_is_valid` read the environment and `.env`. The constructor and `model_validate` do not.
    """

    model_config = SettingsConfigDict(
        frozen=True,
        extra="ignore",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_default=False,
        enable_decoding=False,  # Lists and mappings are not written as JSON: their validators parse the text.
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)

    @classmethod
    def load(cls) -> Self:
        """Read the settings, or raise a `SetupError` that names the first invalid one."""
        try:
            return cls.model_validate(cls._read_values())
        except ValidationError as invalid:
            raise SetupError(_describe_error(invalid)) from None

    @classmethod
    def load_what_is_valid(cls) -> tuple[Self, dict[str, str]]:
        """Read the settings, with the default in place of each invalid value. Also return the errors by name."""
        return cls.keep_valid(cls._read_values())

    @classmethod
    def keep_valid(cls, given: Mapping[str, str], essential: Collection[str] = ()) -> tuple[Self, dict[str, str]]:
        """Do what `load_what_is_valid` does, for values by lower-case name. An invalid `essential` value raises."""
        values = dict(given)
        errors: dict[str, str] = {}
        while True:
            try:
                return cls.model_validate(values), errors
            except ValidationError as invalid:
                message = _describe_error(invalid)
                name = message.split()[0]
                if name.lower() in essential or values.pop(name.lower(), None) is None:
                    raise SetupError(message) from None
                # Dropping one value can invalidate another that needs it, which is not a second mistake.
                if not any(dropped in message for dropped in errors):
                    errors[name] = message

    @classmethod
    def _read_values(cls) -> dict[str, Any]:
        file = EnvFile.read()
        if file.faults:
            raise SetupError(file.faults[0])
        cls._warn_of_misspelt_names(file)
        cls._warn_of_cut_values(file)
        source = EnvSettingsSource(cls)
        # The source's own variables would count a space as a value. `env_file` says why it reads the file itself.
        source.env_vars = file.values | environment()
        return source()

    @classmethod
    def _warn_of_misspelt_names(cls, file: EnvFile) -> None:
        variables = environment()
        unset_fields = cls.model_fields.keys() - file.values.keys() - variables.keys()
        # The environment also holds the variables of other programs.
        names = file.values.keys() | {name for name in variables if name.startswith("whilom_")}
        for name in sorted(names - cls.model_fields.keys()):
            if similar := difflib.get_close_matches(name, unset_fields, cutoff=0.8):
                best = next((field for field in similar if field.startswith(name)), similar[0])
                log.warning("%s is not a setting, and is ignored. Did you mean %s?", name.upper(), best.upper())

    @classmethod
    def _warn_of_cut_values(cls, file: EnvFile) -> None:
        file_values, variables = file.values, environment()
        for entry in file.entries:
            in_effect = entry.name not in variables and entry.value == file_values.get(entry.name, "")
            if in_effect and cls._may_be_cut(entry):
                log.warning(
                    ".env, line %d: %s is cut off at #, which starts a comment. Put the value in single quotes, "
                    "with the # inside them if it belongs to the value.",
                    entry.lines.start + 1,
                    entry.name.upper(),
                )

    @classmethod
    def _may_be_cut(cls, entry: Entry) -> bool:
        """Whether an entry's comment could be part of its value, which it cannot be after a number or a URL."""
        if not entry.value_with_comment or entry.name not in cls.model_fields:
            return False
        looks_like_comment = entry.value_with_comment.removeprefix(entry.value).split()[0] == "#"
        if looks_like_comment and (not entry.value or entry.name.endswith(_SINGLE_WORD_SUFFIXES)):
            return False
        try:
            cls.model_validate({entry.name: entry.value_with_comment})
        except ValidationError as invalid:
            return not any(error["loc"][:1] == (entry.name,) for error in invalid.errors())
        return True


def environment() -> dict[str, str]:
    """Return the environment variables that have a value, by lower-case name."""
    return {name.lower(): value.strip() for name, value in os.environ.items() if value.strip()}


def url_with_scheme(*schemes: str) -> AfterValidator:
    """Return a validator that accepts a URL with a host and one of the given schemes."""

    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or " " in url:
            prefixes = " or ".join(f"{scheme}://" for scheme in schemes)
            raise ValueError(f"it should be a URL that starts with {prefixes}")
        return url

    return AfterValidator(check)


HttpUrl = Annotated[str, url_with_scheme("http", "https")]


def _describe_error(invalid: ValidationError) -> str:
    """Describe the first error in one line, which starts with the name of the setting."""
    error = invalid.errors()[0]
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not error["loc"]:
        return reason
    name = str(error["loc"][0]).upper()
    if error["type"] == "missing":
        return f"{name} is not set. Set it in the environment or in .env."
    return f"{name} is not valid: {reason}. {HOW_TO_CORRECT}"
