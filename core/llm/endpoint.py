"""Which server and model each kind of request goes to."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from core.config.settings import Settings
from core.llm import providers
from core.llm.providers import Provider

OPENAI_URL = providers.BY_ID["openai"].base_url
HOSTED_CONTEXT_TOKENS = 32_768
"""Current hosted models take far more. This default bounds what one message can cost."""
DEFAULT_CONTEXT_TOKENS = 8192
NO_KEY = "none"
"""The SDK insists on a key, and a local server ignores it."""


@dataclass(frozen=True)
class Endpoint:
    """A model on a server, with the names of the settings that error messages should point to."""

    url: str
    key: str = field(repr=False)
    model: str | None
    """None asks the server, which then has to serve only one."""
    context_tokens: int
    timeout: float
    url_setting: str = "OPENAI_BASE_URL"
    key_setting: str = "OPENAI_API_KEY"
    model_setting: str = "WHILOM_MODEL"
    context_setting: str = "WHILOM_CONTEXT_TOKENS"
    options_setting: str = "WHILOM_MODEL_OPTIONS"
    context_is_default: bool = False
    """True if the operator set no context size, so that the size which the server reports replaces it."""
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Further request fields. They override Whilom's own, and None removes one."""

    @property
    def provider(self) -> Provider | None:
        return _provider_at(self.url)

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
    endpoint = _with_defaults(url, settings.openai_api_key, settings, settings.whilom_model_timeout)
    return replace(endpoint, model=settings.whilom_model or endpoint.model, options=settings.whilom_model_options or {})


def for_extraction(settings: Settings) -> Endpoint | None:
    endpoint = for_replies(settings)
    key, timeout = settings.whilom_extraction_api_key, settings.whilom_extraction_timeout
    url = settings.whilom_extraction_base_url and _base(settings.whilom_extraction_base_url)
    if url and not (endpoint and url == endpoint.url):
        # OPENAI_API_KEY belongs to the other server, and is not sent to this one.
        endpoint = replace(
            _with_defaults(url, key, settings, timeout),
            url_setting="WHILOM_EXTRACTION_BASE_URL",
            key_setting="WHILOM_EXTRACTION_API_KEY",
            model_setting="WHILOM_EXTRACTION_MODEL",
        )
    if endpoint is None:
        return None
    if key:
        endpoint = replace(endpoint, key=key.get_secret_value(), key_setting="WHILOM_EXTRACTION_API_KEY")
    if (model := settings.whilom_extraction_model) and model != endpoint.model:
        endpoint = replace(endpoint, model=model, model_setting="WHILOM_EXTRACTION_MODEL", options={})
    if context := settings.whilom_extraction_context_tokens:
        endpoint = replace(endpoint, context_tokens=context, context_is_default=False)
    if context or endpoint.context_is_default:
        endpoint = replace(endpoint, context_setting="WHILOM_EXTRACTION_CONTEXT_TOKENS")
    options = settings.whilom_extraction_options
    if options is not None or not endpoint.options:
        endpoint = replace(endpoint, options=options or {}, options_setting="WHILOM_EXTRACTION_OPTIONS")
    return replace(endpoint, timeout=timeout)


def _with_defaults(url: str, key: SecretStr | None, settings: Settings, timeout: float) -> Endpoint:
    provider, context = _provider_at(url), settings.whilom_context_tokens
    return Endpoint(
        url,
        key.get_secret_value() if key else NO_KEY,
        (provider.model or None) if provider else None,
        context or (HOSTED_CONTEXT_TOKENS if provider else DEFAULT_CONTEXT_TOKENS),
        timeout,
        context_is_default=context is None,
    )


def _provider_at(url: str) -> Provider | None:
    return providers.BY_ID["openai"] if url == OPENAI_URL else providers.hosted_at(url)


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/chat/completions")
