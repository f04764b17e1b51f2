"""The model providers that Whilom knows by name. Any other Chat Completions server works without an entry here."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Provider:
    id: str
    name: str
    base_url: str
    """For Azure this contains the placeholder RESOURCE, and for a local server its usual port."""
    model: str = ""
    """A current, inexpensive model with tool calling. Empty where only the operator can know the name."""
    needs_key: bool = True
    key_url: str = ""
    """The page on which a key is created."""
    hint: str = ""
    """What an operator has to know to set this provider up."""
    speech_model: str = ""
    """A model of its `/audio/transcriptions`. Empty if it has no such API, or only the operator can know the name."""


PROVIDERS = (
    Provider(
        "openai",
        "OpenAI",
        "https://api.openai.com/v1",
        "gpt-6-luna",
        key_url="https://platform.openai.com/api-keys",
        speech_model="gpt-transcribe",
    ),
    Provider(
        "azure",
        "Azure OpenAI",
        "https://RESOURCE.openai.azure.com/openai/v1",
        key_url="https://ai.azure.com",
        hint="Replace RESOURCE with the name of your resource. The model is the name of your deployment.",
    ),
    Provider(
        "anthropic",
        "Anthropic",
        "https://api.anthropic.com/v1",
        "claude-haiku-5-5",
        key_url="https://platform.claude.com/settings/keys",
    ),
    Provider(
        "gemini",
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-3.5-flash-lite",
        key_url="https://aistudio.google.com/apikey",
    ),
    Provider(
        "deepseek",
        "DeepSeek",
        "https://api.deepseek.com/v1",
        "deepseek-flash",
        key_url="https://platform.deepseek.com/api_keys",
    ),
    Provider(
        "openrouter",
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "openai/gpt-6-luna",
        key_url="https://openrouter.ai/keys",
        speech_model="openai/whisper-large-v3-turbo",
    ),
    Provider(
        "mistral",
        "Mistral",
        "https://api.mistral.ai/v1",
        "mistral-small-latest",
        key_url="https://console.mistral.ai/api-keys",
        speech_model="voxtral-mini-transcribe-latest",
    ),
    Provider(
        "ollama",
        "Ollama",
        "http://localhost:11434/v1",
        needs_key=False,
        hint="Pull a model with tool calling, and start Ollama with OLLAMA_CONTEXT_LENGTH=16384.",
    ),
    Provider(
        "vllm",
        "vLLM",
        "http://localhost:8000/v1",
        needs_key=False,
        hint="Start it with --enable-auto-tool-choice and the --tool-call-parser for your model.",
    ),
    Provider(
        "llamacpp",
        "llama.cpp",
        "http://localhost:8080/v1",
        needs_key=False,
        hint="Start llama-server with --jinja and --ctx-size 16384.",
    ),
    Provider(
        "lmstudio",
        "LM Studio",
        "http://localhost:1234/v1",
        needs_key=False,
        hint="Load a model with a context length of at least 8192, and start the local server.",
    ),
)
BY_ID = {provider.id: provider for provider in PROVIDERS}


def hosted_at(url: str) -> Provider | None:
    """Return the hosted provider that a base URL belongs to. A local server cannot be recognised by its address."""
    host = urlsplit(url).hostname or ""
    if host.endswith((".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")):
        return BY_ID["azure"]
    for provider in PROVIDERS:
        if provider.needs_key and urlsplit(provider.base_url).hostname == host:
            return provider
    return None


_ANNOUNCED_SHUTDOWNS = {
    "2025-07-28": "o1-preview",
    "2025-10-27": "o1-mini",
    "2026-02-17": "chatgpt-4o-latest",
    "2026-03-26": "gpt-4-0125-preview gpt-4-turbo-preview gpt-4-0314",
    "2026-07-23": "gpt-5.1-codex gpt-5.1-chat-latest gpt-5-chat-latest",
    "2026-08-10": "gpt-5.3-chat-latest gpt-5.2-chat-latest",
    "2026-09-28": "gpt-3.5-turbo-1106",
    "2026-10-23": "gpt-4.1-nano o4-mini o3-mini o1 gpt-4o-2024-05-13 gpt-4-turbo gpt-4-1106-preview gpt-4 gpt-4-0613 "
    "gpt-3.5-turbo gpt-3.5-turbo-0125",
    "2026-12-11": "gpt-5 gpt-5-mini gpt-5-nano o3",
    "2027-01-14": "gpt-4.1 gpt-4.1-mini gpt-4o gpt-4o-mini",
    "2027-04-01": "gpt-5.4-nano gpt-5.1",
}
_SHUTDOWN_DATES = {
    model: date.fromisoformat(day) for day, models in _ANNOUNCED_SHUTDOWNS.items() for model in models.split()
}


def shutdown_date(model: str, listed: object = None) -> date | None:
    """Return the shutdown date that the server lists for a model, or else the one that OpenAI has announced."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(listed, str):
            return date.fromisoformat(listed[:10])
        if isinstance(listed, int):
            return datetime.fromtimestamp(listed, UTC).date()
    name = model.removeprefix("openai/")
    return _SHUTDOWN_DATES.get(name) or _SHUTDOWN_DATES.get(re.sub(r"-\d{4}-\d\d-\d\d$", "", name))
