"""Which server and model each kind of request goes to."""

import ipaddress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pydantic import SecretStr

from core.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_MODEL = "gpt-4.1-mini"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    model: str | None
    """None asks the server, which then has to serve only one."""
    context_tokens: int
    timeout: float
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"
    model_setting: str = "WHILOM_MODEL"

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_global
        except ValueError:
            return "." not in host or host.endswith((".local", ".internal", ".localhost", ".lan"))


def for_replies(settings: Settings) -> Endpoint | None:
    if not (settings.openai_api_key or settings.openai_base_url):
        return None
    url = _base(settings.openai_base_url or OPENAI_URL)
    model = settings.whilom_model or (OPENAI_MODEL if url == OPENAI_URL else None)
    return Endpoint(
        url,
        _key(settings.openai_api_key),
        model,
        settings.whilom_context_tokens,
        settings.whilom_model_timeout,
    )


def for_extraction(settings: Settings) -> Endpoint | None:
    replies = for_replies(settings)
    limits = (
        settings.whilom_extraction_context_tokens or settings.whilom_context_tokens,
        settings.whilom_extraction_timeout,
    )
    model, own_key = settings.whilom_extraction_model, settings.whilom_extraction_api_key
    url = settings.whilom_extraction_base_url and _base(settings.whilom_extraction_base_url)
    own_names = ("WHILOM_EXTRACTION_BASE_URL", "WHILOM_EXTRACTION_API_KEY", "WHILOM_EXTRACTION_MODEL")
    if url and not (replies and url == replies.url):
        # OPENAI_API_KEY belongs to the other server, and is not sent to this one.
        return Endpoint(url, _key(own_key), model or (OPENAI_MODEL if url == OPENAI_URL else None), *limits, *own_names)
    if replies is None:
        return None
    return Endpoint(
        replies.url,
        _key(own_key) if own_key else replies.key,
        model or replies.model,
        *limits,
        key_setting=own_names[1] if own_key else replies.key_setting,
        model_setting=own_names[2] if model else replies.model_setting,
    )


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/chat/completions")


def _key(key: SecretStr | None) -> str:
    # The SDK insists on a key, and a local server ignores it.
    return key.get_secret_value() if key else "none"
