"""`whilom init`: choose a model and platforms, try them, and save them in `.env`."""

import os
import sys

from bots.cli.init import platforms, provider
from bots.cli.init.session import Session, Skipped
from bots.discord.settings import DiscordSettings
from bots.slack.settings import SlackSettings
from core import InputError, Settings, SetupError, WhilomError, setup

_NO_ANSWERS = (
    "There is no terminal to ask in, so give the answers as options, such as "
    "`whilom init --provider openai --api-key env:MY_KEY`. `whilom init --help` lists them."
)


def init(session: Session, provider_id: str | None, platform_names: list[str]) -> None:
    if not (session.interactive or session.answers or provider_id or platform_names):
        raise InputError(_NO_ANSWERS)
    chosen = provider.from_options(session, provider_id)
    setup.require_writable()
    saved: dict[str, str | None] = {}
    try:
        if session.interactive:
            _ask_and_save(session, chosen, platform_names, saved)
        else:
            _save_all_or_nothing(session, chosen, platform_names, saved)
    except (KeyboardInterrupt, EOFError):
        kept = "What was saved above stays in .env." if saved else ".env is unchanged."
        print(f"\nStopped. {kept} Run `whilom init` again to go on.", file=sys.stderr)
        raise KeyboardInterrupt from None
    finally:
        _warn_of_overrides(saved)
    _print_next_steps(changed=bool(saved))
    session.wait_for_browser()


def _ask_and_save(
    session: Session, chosen: setup.Provider | None, platform_names: list[str], saved: dict[str, str | None]
) -> None:
    """Save each part as soon as it works, so that Ctrl-C loses no key that was tried."""
    print(f"This sets up {setup.ENV_PATH.absolute()}. Keys and tokens do not show as you paste them.")
    print("Answer skip to leave a part as it is. Ctrl-C stops, and keeps what was saved.")
    with Skipped.allowed():
        saved |= _save(provider.set_up(session, chosen or provider.choose()))
    for name in platforms.choose(session, platform_names):
        with Skipped.allowed():
            saved |= _save(platforms.SET_UP[name](session))


def _save_all_or_nothing(
    session: Session, chosen: setup.Provider | None, platform_names: list[str], saved: dict[str, str | None]
) -> None:
    """Try every part before failing, so that one run shows all that is wrong."""
    steps = [platforms.SET_UP[name] for name in platforms.choose(session, platform_names)]
    if chosen:
        steps.insert(0, lambda session: provider.set_up(session, chosen))
    changes: dict[str, str | None] = {}
    failures = []
    for step in steps:
        try:
            with Skipped.allowed():
                changes |= step(session)
        except WhilomError as error:
            failures.append(str(error))
    if failures:
        raise SetupError(f"Nothing was saved. {' '.join(failures)}")
    saved |= _save(changes)


def _save(changes: setup.Changes) -> setup.Changes:
    if not changes:
        return changes
    # Read again, since the operator may have edited the file while a question waited.
    before = setup.EnvFile.read()
    after = before.with_changes(changes)
    after.write()
    new = [name.upper() for name, value in changes.items() if value and value != before.values.get(name)]
    unset = [name.upper() for name, value in changes.items() if not value and name in before.values]
    print(f"Saved in .env: {', '.join(new)}." if new else ".env has these values already.")
    if unset:
        print(f"Commented out, because they belonged to the earlier set-up: {', '.join(unset)}.")
    return changes


def _warn_of_overrides(saved: setup.Changes) -> None:
    environment = setup.environment()
    overridden = [name for name, value in saved.items() if environment.get(name, value) != value]
    for name in overridden:
        _warn(f"{name.upper()} is set in the environment, which overrides .env. Unset it before you start Whilom.")
    if {setup.URL, setup.KEY} & set(overridden):
        _warn("Until then, Whilom may send an API key to a server that it is not meant for.")


def _print_next_steps(*, changed: bool) -> None:
    errors = setup.EnvFile.read().faults
    platform_is_set = False
    for group in (Settings, SlackSettings, DiscordSettings):
        try:
            settings, invalid = group.keep_valid(setup.current_values())
        except SetupError as error:
            errors.append(str(error))
        else:
            errors += invalid.values()
            platform_is_set |= isinstance(settings, SlackSettings | DiscordSettings) and settings.configured
    for message in errors:
        _warn(message)
    # After `make init`, `whilom` is in .venv and not on the PATH.
    runner = "make" if "MAKELEVEL" in os.environ else "whilom"
    commands = {f"{runner} chat": "talks to the bot in this terminal"}
    if platform_is_set:
        commands[f"{runner} run"] = "starts the bot on your platforms"
    commands[".venv/bin/whilom doctor" if runner == "make" else "whilom doctor"] = "checks the whole set-up"
    unchanged = "" if changed else "Nothing was changed. "
    print(f"\n{unchanged}{'Correct the above. Then' if errors else 'Next'}, in this folder:")
    for command, effect in commands.items():
        print(f"  {command:{max(map(len, commands))}}  {effect}")


def _warn(text: str) -> None:
    sys.stdout.flush()
    print(f"Warning: {text}", file=sys.stderr)
