"""The step of `whilom init` that sets up the chat model."""

from collections.abc import Callable, Coroutine
from functools import partial

from bots.cli.init.session import Question, Session, Skipped
from core import InputError, Settings, setup

_OTHER = setup.Provider("other", "Another OpenAI-compatible server", "", needs_key=False)
_SKIP = setup.Provider("skip", "Leave the model as it is. Without one, Whilom only stores and searches", "")
_CHOICES = (*setup.PROVIDERS, _OTHER, _SKIP)


def from_options(session: Session, provider_id: str | None) -> setup.Provider | None:
    """Return the provider that the options name or imply, if any."""
    if provider_id is not None:
        if provider := _by_name(provider_id):
            return provider
        raise InputError(f"--provider: choose one of {', '.join(choice.id for choice in _CHOICES)}.")
    if session.answers.get(setup.URL):
        return _by_url(session.answers[setup.URL])
    if not session.interactive and session.answers.keys() & {setup.KEY, setup.MODEL}:
        return _by_url(setup.current_server_url() or setup.OPENAI.base_url)
    return None


def choose() -> setup.Provider:
    url = setup.current_server_url()
    default = _by_url(url) if url else setup.OPENAI
    print("\nWhich provider serves the chat model?")
    for number, provider in enumerate(_CHOICES, 1):
        mark = " (current)" if url and provider is default else ""
        print(f"  {number:2}. {provider.id:10}  {provider.name}{mark}")
    by_number = {str(number): provider for number, provider in enumerate(_CHOICES, 1)}
    while True:
        answer = input(f"Provider [{default.id}]: ").strip() or default.id
        if chosen := by_number.get(answer) or _by_name(answer):
            return chosen
        print(f"Answer with a number from 1 to {len(_CHOICES)}, or a name from the list.")


def set_up(session: Session, provider: setup.Provider) -> setup.Changes:
    if provider is _SKIP:
        raise Skipped
    if session.interactive:
        key_hint = f"Create a key at {provider.key_url}" if provider.key_url else ""
        print("", *filter(None, [provider.name, provider.hint, key_hint]), sep="\n")
    changes = session.until_it_works("Model", partial(_ask, session, provider), partial(_check, session))
    if setup.EXTRACTION_URL in setup.current_values():
        print("Facts are still extracted by the server in WHILOM_EXTRACTION_BASE_URL.")
    return changes


def _ask(session: Session, provider: setup.Provider) -> setup.Changes:
    current, old_url = setup.current_values(), setup.current_server_url()
    url = _ask_url(session, provider, old_url)
    # The key and the model that are set belong to one server, and are never offered to another.
    same_server = bool(old_url) and setup.is_same_server(url, old_url)
    key = _ask_key(session, provider, _current_key() if same_server else "")
    keeps_model = same_server or not (old_url or provider.model)
    old_model = current.get(setup.MODEL, "") if keeps_model else ""
    label = "Model" if provider.needs_key else "Model (needed only if the server has several)"
    model = session.answer(Question(setup.MODEL, label, old_model or provider.model, required=provider.needs_key))

    changes = {setup.URL: url or None, setup.KEY: key or None, setup.MODEL: model or None}
    # OpenAI's address and default model are left unset, so that the model follows Whilom's default on an upgrade.
    if url.rstrip("/") == setup.OPENAI.base_url:
        if current.get(setup.URL) != url:
            changes[setup.URL] = None
        if model == setup.OPENAI.model and not old_model:
            changes[setup.MODEL] = None
    if old_url and not same_server:
        changes |= setup.changes_for_leaving_server(old_url)
    return changes


def _ask_url(session: Session, provider: setup.Provider, old_url: str) -> str:
    is_azure = provider is setup.AZURE
    default = "" if is_azure else provider.base_url
    if old_url not in ("", setup.UNREADABLE_URL) and _by_url(old_url) is provider:
        default = old_url
    if is_azure and session.interactive and not default:
        print(f"The base URL has the form {provider.base_url}")
    return session.answer(Question(setup.URL, "Base URL", default, rarely_needed=provider.needs_key and not is_azure))


def _ask_key(session: Session, provider: setup.Provider, default: str) -> str:
    is_local = provider is not _OTHER and not provider.needs_key
    return session.answer(
        Question(setup.KEY, "API key", default, secret=True, required=provider.needs_key, rarely_needed=is_local)
    )


def _current_key() -> str:
    """Prefer the key in `.env` to the environment's, unless the environment also names the server."""
    saved_key = None if setup.URL in setup.environment() else setup.EnvFile.read().values.get(setup.KEY)
    return saved_key or setup.current_values().get(setup.KEY, "")


def _check(session: Session, changes: setup.Changes) -> Callable[[], Coroutine[None, None, str]]:
    if "RESOURCE." in (changes[setup.URL] or ""):
        raise InputError("OPENAI_BASE_URL still has the placeholder RESOURCE. Put in the name of your Azure resource.")
    return partial(setup.try_chat_model, session.settings(Settings, changes))


def _by_name(name: str) -> setup.Provider | None:
    name = name.strip().lower()
    if name == "none":
        return _SKIP
    return next((choice for choice in _CHOICES if name in (choice.id, choice.name.lower())), None)


def _by_url(url: str) -> setup.Provider:
    return setup.guess_provider(url) or _OTHER
