"""The model providers that Whilom knows by name. Any other Chat Completions server works without an entry here."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Provider:
    id: str
    name: str
    base_url: str
    """Azure's contains the placeholder RESOURCE, and a local server's has its usual port."""
    model: str = ""
    """A current, inexpensive model with tool calling. Empty where only the operator can know the name."""
    needs_key: bool = True
    key_url: str = ""
    """The page on which a key is created."""
    hint: str = ""
    """What an operator has to know to set this provider up."""


PROVIDERS = (
    Provider(
        "openai", "OpenAI", "https://api.openai.com/v1", "gpt-6-luna", key_url="https://platform.openai.com/api-keys"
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
    ),
    Provider(
        "mistral",
        "Mistral",
        "https://api.mistral.ai/v1",
        "mistral-small-latest",
        key_url="https://console.mistral.ai/api-keys",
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
    """The hosted provider that a base URL belongs to. A local server cannot be recognised by its address."""
    host = urlsplit(url).hostname or ""
    if host.endswith((".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")):
        return BY_ID["azure"]
    return next((each for each in PROVIDERS if each.needs_key and urlsplit(each.base_url).hostname == host), None)
