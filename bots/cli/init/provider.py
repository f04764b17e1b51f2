"""The step of `whilom init` that sets up the chat model."""

from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from urllib.parse import urlsplit

from bots.cli.init.session import Question, Session, Skipped
from core.config.env_file import Changes, EnvFile
from core.config.loader import environment
from core.config.settings import Settings
from core.domain.errors import InputError
from core.llm.providers import BY_ID, PROVIDERS, Provider, hosted_at

URL, KEY, MODEL = "openai_base_url", "openai_api_key", "whilom_model"
_UNREADABLE = "unreadable"
_EXTRACTION_URL = "whilom_extraction_base_url"
_FOR_THE_MODEL = ("whilom_model_options", "whilom_context_tokens")
_FOR_EXTRACTION = tuple(f"whilom_extraction_{name}" for name in ("model", "api_key", "options", "context_tokens"))

_OPENAI, _AZURE = BY_ID["openai"], BY_ID["azure"]
_OTHER = Provider("other", "Another OpenAI-compatible server", "", needs_key=False)
_SKIP = Provider("skip", "Leave the model as it is. Without one, Whilom only stores and searches", "")
_CHOICES = (*PROVIDERS, _OTHER, _SKIP)


def from_options(session: Session, provider_id: str | None) -> Provider | None:
    """Return the provider that the options name or imply, if any."""
    if provider_id is not None:
        if provider := _named(provider_id):
            return provider
        raise InputError(f"--provider: choose one of {', '.join(each.id for each in _CHOICES)}.")
    if session.answers.get(URL):
        return _serving(session.answers[URL])
    if not session.interactive and session.answers.keys() & {KEY, MODEL}:
        return _serving(_current_url(session) or _OPENAI.base_url)
    return None


def choose(session: Session) -> Provider:
    url = _current_url(session)
    default = _serving(url) if url else _OPENAI
    print("\nWhich provider serves the chat model?")
    for number, provider in enumerate(_CHOICES, 1):
        print(f"  {number:2}. {provider.id:10}  {provider.name}{' (current)' * bool(url and provider is default)}")
    by_number = {str(number): provider for number, provider in enumerate(_CHOICES, 1)}
    while True:
        typed = input(f"Provider [{default.id}]: ").strip() or default.id
        if chosen := by_number.get(typed) or _named(typed):
            return chosen
        print(f"Answer with a number from 1 to {len(_CHOICES)}, or a name from the list.")


def set_up(session: Session, provider: Provider) -> Changes:
    if provider is _SKIP:
        raise Skipped
    if session.interactive:
        keys = f"Create a key at {provider.key_url}" if provider.key_url else ""
        print("", *filter(None, [provider.name, provider.hint, keys]), sep="\n")
    changes = session.until_it_works("Model", partial(_ask, session, provider), partial(_check, session))
    if _EXTRACTION_URL in session.current() and _EXTRACTION_URL not in changes:
        print("Facts are still extracted by the server in WHILOM_EXTRACTION_BASE_URL.")
    return changes


def _ask(session: Session, provider: Provider) -> Changes:
    current = session.current()
    old_url = _current_url(session)
    usual_url = "" if provider is _AZURE else provider.base_url
    if old_url not in ("", _UNREADABLE) and _serving(old_url) is provider:
        usual_url = old_url
    if provider is _AZURE and session.interactive and not usual_url:
        print(f"The base URL has the form {_AZURE.base_url}")
    url = session.answer(
        Question(URL, "Base URL", usual_url, rarely_needed=provider.needs_key and provider is not _AZURE)
    )

    # The key and the model that are set belong to one server, and are never offered to another.
    same_server = bool(old_url) and _origin(url) == _origin(old_url)
    old_key = (URL not in environment() and EnvFile.read().values.get(KEY)) or current.get(KEY, "")
    is_local = provider is not _OTHER and not provider.needs_key
    key = session.answer(
        Question(
            KEY, "API key", old_key * same_server, secret=True, required=provider.needs_key, rarely_needed=is_local
        )
    )
    old_model = current.get(MODEL, "") * (same_server or not (old_url or provider.model))
    label = "Model" if provider.needs_key else "Model (needed only if the server has several)"
    model = session.answer(Question(MODEL, label, old_model or provider.model, required=provider.needs_key))

    # OpenAI's address and default model are left unset, so that the model follows Whilom's default on an upgrade.
    is_openai = url.rstrip("/") == _OPENAI.base_url
    changes = {
        URL: None if is_openai and current.get(URL) != url else url,
        KEY: key or None,
        MODEL: None if is_openai and model == _OPENAI.model and not old_model else model or None,
    }
    return changes | dict.fromkeys(_tied_to(old_url, current) if old_url and not same_server else ())


def _check(session: Session, changes: Changes) -> Callable[[], Coroutine[None, None, str]]:
    if "RESOURCE." in (changes[URL] or ""):
        raise InputError("OPENAI_BASE_URL still has the placeholder RESOURCE. Put in the name of your Azure resource.")
    return partial(_chat, session.settings(Settings, changes))


async def _chat(settings: Settings) -> str:
    from core.ops.checks import models

    return await models.check_chat_model(settings)


def _tied_to(old_url: str, current: Mapping[str, str]) -> list[str]:
    """List the other settings that were meant for the earlier server, and would reach the new one or mislead it."""
    from core.llm.embedding import LOCAL_MODELS
    from core.llm.local import match_repository

    names = [*_FOR_THE_MODEL]
    if _origin(current.get(_EXTRACTION_URL, old_url)) == _origin(old_url):
        names += [_EXTRACTION_URL, *_FOR_EXTRACTION]
    embedder = current.get("whilom_embedding_model", "none")
    if embedder.lower() != "none" and not match_repository(embedder, LOCAL_MODELS):
        names.append("whilom_embedding_model")
    return [name for name in names if name in current]


def _current_url(session: Session) -> str:
    """Return the server that the current key and model are meant for, or nothing if none is set up."""
    values = session.current()
    if any(entry.name == URL and entry.fault for entry in EnvFile.read().entries):
        return _UNREADABLE
    return values.get(URL) or (_OPENAI.base_url if KEY in values else "")


def _named(name: str) -> Provider | None:
    name = name.strip().lower()
    return _SKIP if name == "none" else next((each for each in _CHOICES if name in (each.id, each.name.lower())), None)


def _serving(url: str) -> Provider:
    """Guess the provider from a base URL: a hosted one by its host, and a local one by its usual port."""
    try:
        local = (
            each for each in PROVIDERS if not each.needs_key and urlsplit(each.base_url).port == urlsplit(url).port
        )
        return hosted_at(url) or next(local, _OTHER)
    except ValueError:
        return _OTHER


def _origin(url: str) -> str:
    return "/".join(url.lower().split("/")[:3])
