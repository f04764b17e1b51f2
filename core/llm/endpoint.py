"""Derive from the settings which server and model are used for replies and for extraction."""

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
"""Current hosted models accept far more, but this default limits what one message can cost."""
DEFAULT_CONTEXT_TOKENS = 8192
NO_KEY = "none"
"""The SDK insists on a key, and a local server ignores it."""
_USUAL_SPEECH_MODEL = "whisper-1"
"""The name to try on an unknown server, since OpenAI-compatible ones commonly accept it."""
_TOKEN_LIMIT_OPTIONS = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "num_predict",
    "n_predict",
)


@dataclass(frozen=True)
class Endpoint:
    """A model on a server, with the names of the settings that error messages should point to."""

    url: str
    key: str = field(repr=False)
    model: str | None
    """None means that the server is asked for the name, which works only if it serves one chat model."""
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


def token_limit_options(options: Mapping[str, Any]) -> list[str]:
    """Return the names of the options that limit the length of the model's output."""
    return [name for name in _TOKEN_LIMIT_OPTIONS if options.get(name) is not None]


def for_replies(settings: Settings) -> Endpoint | None:
    """Return the endpoint for replies, or None if no model is configured."""
    if not (settings.openai_api_key or settings.openai_base_url):
        return None
    url = _normalize_url(settings.openai_base_url or OPENAI_URL)
    endpoint = _with_defaults(url, settings.openai_api_key, settings, settings.whilom_model_timeout)
    return replace(endpoint, model=settings.whilom_model or endpoint.model, options=settings.whilom_model_options or {})


def for_extraction(settings: Settings) -> Endpoint | None:
    """Return the endpoint for extraction: that of the replies, changed by the WHILOM_EXTRACTION_* settings."""
    endpoint = for_replies(settings)
    key, timeout = settings.whilom_extraction_api_key, settings.whilom_extraction_timeout
    url = settings.whilom_extraction_base_url and _normalize_url(settings.whilom_extraction_base_url)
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
    return _with_extraction_options(replace(endpoint, timeout=timeout), settings.whilom_extraction_options)


def for_speech(settings: Settings) -> Endpoint | None:
    """Return the endpoint for transcription, or None if it is turned off or the provider is known to have none."""
    endpoint, key = for_replies(settings), settings.whilom_speech_api_key
    url = settings.whilom_speech_base_url and _normalize_url(settings.whilom_speech_base_url)
    if url and not (endpoint and url == endpoint.url):
        endpoint = _with_defaults(url, key, settings, settings.whilom_model_timeout)
        endpoint = replace(endpoint, url_setting="WHILOM_SPEECH_BASE_URL", key_setting="WHILOM_SPEECH_API_KEY")
    if endpoint is None:
        return None
    if key:
        endpoint = replace(endpoint, key=key.get_secret_value(), key_setting="WHILOM_SPEECH_API_KEY")
    model = settings.whilom_speech_model or (
        endpoint.provider.speech_model if endpoint.provider else _USUAL_SPEECH_MODEL
    )
    is_off = model.lower() in ("", "none", "off")
    return None if is_off else replace(endpoint, model=model, model_setting="WHILOM_SPEECH_MODEL", options={})


def _with_extraction_options(endpoint: Endpoint, own_options: Mapping[str, Any] | None) -> Endpoint:
    # A token limit that suits a reply would cut off the JSON of an extraction, so it is not inherited.
    limits = token_limit_options(endpoint.options)
    inherited = {name: value for name, value in endpoint.options.items() if name not in limits}
    if own_options is None and inherited:
        return replace(endpoint, options=inherited)
    return replace(endpoint, options=own_options or {}, options_setting="WHILOM_EXTRACTION_OPTIONS")


def _with_defaults(url: str, key: SecretStr | None, settings: Settings, timeout: float) -> Endpoint:
    provider = _provider_at(url)
    default_context = HOSTED_CONTEXT_TOKENS if provider else DEFAULT_CONTEXT_TOKENS
    return Endpoint(
        url=url,
        key=key.get_secret_value() if key else NO_KEY,
        model=provider.model if provider and provider.model else None,
        context_tokens=settings.whilom_context_tokens or default_context,
        timeout=timeout,
        context_is_default=settings.whilom_context_tokens is None,
    )


def _provider_at(url: str) -> Provider | None:
    return providers.BY_ID["openai"] if url == OPENAI_URL else providers.hosted_at(url)


def _normalize_url(url: str) -> str:
    return url.rstrip("/").removesuffix("/chat/completions")
