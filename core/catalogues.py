"""Whilom's own sentences, by language. A folder in `core/locales` is a language; what it lacks is said in English."""

import re
import tomllib
from functools import cache
from importlib import resources

from core.errors import SetupError

ENGLISH = "en"


def sentence(key: str, locale: str) -> str:
    """`pt-BR` is looked up in `pt-br`, then in `pt`."""
    tag = re.split(r"[.@]", locale.lower().replace("_", "-"))[0]
    for language in (tag, tag.partition("-")[0]):
        if language in languages() and key in catalogue(language):
            return catalogue(language)[key]
    return catalogue(ENGLISH)[key]


@cache
def languages() -> frozenset[str]:
    return frozenset(folder.name for folder in (resources.files("core") / "locales").iterdir() if folder.is_dir())


@cache
def catalogue(language: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for file in (resources.files("core") / "locales" / language).iterdir():
        if file.name.endswith(".toml"):
            try:
                entries |= tomllib.loads(file.read_text(encoding="utf-8-sig"))
            except ValueError as error:  # No TOML, or no UTF-8.
                raise SetupError(
                    f"core/locales/{language}/{file.name} cannot be read ({error}). Correct it, and save it as UTF-8."
                ) from None
    return entries


def locale_of_script(text: str) -> str:
    """For a platform that names no locale, as Discord does not for a message."""
    return "ko" if re.search("[\uac00-\ud7a3]", text) else ""
