"""What `whilom init` needs from the core: the `.env` file, the model providers, and the rules for changing provider."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from core.config.env_file import PATH as ENV_PATH
from core.config.env_file import Changes, EnvFile, require_writable
from core.config.loader import HOW_TO_CORRECT, environment
from core.config.settings import Settings
from core.llm.providers import BY_ID, PROVIDERS, Provider, hosted_at
from core.ops.checks import CheckWarning

__all__ = [
    "AZURE",
    "ENV_PATH",
    "EXTRACTION_URL",
    "HOW_TO_CORRECT",
    "KEY",
    "MODEL",
    "OPENAI",
    "PROVIDERS",
    "UNREADABLE_URL",
    "URL",
    "Changes",
    "CheckWarning",
    "EnvFile",
    "Provider",
    "changes_for_leaving_server",
    "current_server_url",
    "current_values",
    "environment",
    "guess_provider",
    "is_same_server",
    "require_writable",
    "try_chat_model",
]

URL, KEY, MODEL = "openai_base_url", "openai_api_key", "whilom_model"
EXTRACTION_URL = "whilom_extraction_base_url"
OPENAI, AZURE = BY_ID["openai"], BY_ID["azure"]
UNREADABLE_URL = "unreadable"

_CHAT_MODEL_SETTINGS = ("whilom_model_options", "whilom_context_tokens")
_EXTRACTION_SETTINGS = tuple(f"whilom_extraction_{name}" for name in ("model", "api_key", "options", "context_tokens"))
_INHERITED_BY_EXTRACTION = {
    KEY: "whilom_extraction_api_key",
    MODEL: "whilom_extraction_model",
    "whilom_context_tokens": "whilom_extraction_context_tokens",
}


def current_values() -> dict[str, str]:
    """Return the settings as Whilom would read them, valid or not."""
    return EnvFile.read().values | environment()


def current_server_url() -> str:
    """Return the server that the current key and model are meant for, or an empty string if none is set up."""
    if _is_unreadable(URL):
        return UNREADABLE_URL
    values = current_values()
    return values.get(URL) or (OPENAI.base_url if KEY in values else "")


def is_same_server(url: str, other_url: str) -> bool:
    """Compare the scheme, the host and the port. Either URL may be invalid."""
    return url.lower().split("/")[:3] == other_url.lower().split("/")[:3]


def guess_provider(url: str) -> Provider | None:
    """Recognise a hosted provider by its host, and a local one by its usual port."""
    try:
        if hosted := hosted_at(url):
            return hosted
        port = urlsplit(url).port
    except ValueError:
        return None
    local_providers = (provider for provider in PROVIDERS if not provider.needs_key)
    return next((provider for provider in local_providers if urlsplit(provider.base_url).port == port), None)


def changes_for_leaving_server(old_url: str) -> Changes:
    """Unset the settings that were meant for the earlier chat server, and would reach the new one or mislead it.

    An explicit extraction URL always stays, with its settings: without it, people's messages would be sent to the new
    server for extraction.
    """
    from core.llm.embedding import LOCAL_MODELS
    from core.llm.local import match_repository

    values = current_values()
    outdated = list(_CHAT_MODEL_SETTINGS)
    if EXTRACTION_URL not in values and not _is_unreadable(EXTRACTION_URL):
        outdated += _EXTRACTION_SETTINGS
    embedder = values.get("whilom_embedding_model", "none")
    if embedder.lower() != "none" and not match_repository(embedder, LOCAL_MODELS):
        outdated.append("whilom_embedding_model")
    changes: dict[str, str | None] = {name: None for name in outdated if name in values}
    return changes | _keep_inherited_extraction_settings(old_url, values)


async def try_chat_model(settings: Settings) -> str:
    from core.ops.checks import models

    return await models.check_chat_model(settings)


def _keep_inherited_extraction_settings(old_url: str, values: Mapping[str, str]) -> dict[str, str | None]:
    """Extraction on the chat's own server uses the chat's key, model and context size, and must not lose them."""
    # A URL in the environment may have replaced the one that the file's key is meant for.
    if URL in environment() or values.get(EXTRACTION_URL, "").rstrip("/") != old_url.rstrip("/"):
        return {}
    saved = EnvFile.read().values
    return {own: saved[name] for name, own in _INHERITED_BY_EXTRACTION.items() if name in saved and own not in values}


def _is_unreadable(name: str) -> bool:
    return any(entry.name == name and entry.fault for entry in EnvFile.read().entries)
