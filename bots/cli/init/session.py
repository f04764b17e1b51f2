"""What the steps of `whilom init` share: the current settings, asking questions, and trying the answers."""

import asyncio
import getpass
import os
import re
import sys
import threading
import webbrowser
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from bots.cli.progress import busy
from core import InputError, SettingsGroup, WhilomError, setup

OPTIONS = {
    "openai_base_url": "--base-url",
    "openai_api_key": "--api-key",
    "whilom_model": "--model",
    "slack_app_token": "--slack-app-token",
    "slack_bot_token": "--slack-bot-token",
    "discord_token": "--discord-token",
}
_BROWSER_SECONDS = 2


class Skipped(Exception):
    """The operator leaves this part of the set-up as it is."""

    @classmethod
    @contextmanager
    def allowed(cls) -> Iterator[None]:
        try:
            yield
        except cls:
            print("Skipped.")


@dataclass(frozen=True)
class Question:
    setting: str
    label: str
    default: str = field(default="", repr=False)
    secret: bool = False
    required: bool = True
    rarely_needed: bool = False
    """Ask only after a failure that points to this setting."""


class Session:
    def __init__(self, options: Mapping[str, str | None], *, prompts: bool, checks: bool, opens_links: bool) -> None:
        """`options` holds the values of the command's options, by the setting that each one answers."""
        self.answers = {name: _from_option(name, value) for name, value in options.items() if value is not None}
        self.interactive = prompts and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
        self._checks, self._opens_links = checks, opens_links
        self._ask_again: Collection[str] = ()
        self._opener: threading.Thread | None = None

    def settings[S: SettingsGroup](self, group: type[S], changes: setup.Changes, *addresses: str) -> S:
        """Validate the answers, with defaults in place of other settings that are invalid.

        The default of one of the `addresses` would send a token to another server, so those have to be valid too.
        """
        for entry in setup.EnvFile.read().entries:
            if entry.fault and entry.name in addresses:
                raise InputError(entry.fault)
        values = {name: value for name, value in (setup.current_values() | dict(changes)).items() if value}
        return group.keep_valid(values, essential=[*changes, *addresses])[0]

    def answer(self, question: Question) -> str:
        """Return the option's value or an earlier answer, or else ask. Without a terminal, take the default."""
        name = question.setting
        value = self.answers.get(name, question.default)
        if self._ask_again:
            should_ask = name in self._ask_again
        else:
            should_ask = name not in self.answers and not question.rarely_needed
        if self.interactive and (should_ask or (question.required and not value)):
            if entered := self._ask(question, value):
                value = self.answers[name] = entered
            elif question.required and not value:
                raise Skipped
        if question.required and not value:
            how = f"Give it with {OPTIONS[name]}" if name in OPTIONS else "Set it in .env"
            raise InputError(f"{name.upper()} is missing. {how}.")
        return value

    def until_it_works(
        self,
        label: str,
        ask: Callable[[], setup.Changes],
        check: Callable[[setup.Changes], Callable[[], Coroutine[None, None, str]]],
    ) -> setup.Changes:
        """Ask and try until the answers work, asking again for the settings that a failure names.

        `check` validates the answers, and returns the function that tries them against the service.
        """
        self._ask_again = ()
        while True:
            changes = ask()
            try:
                self._try(label, check(changes))
            except WhilomError as error:
                failure = str(error)
                if failure.split()[0].lower() in changes:
                    failure = failure.removesuffix(f" {setup.HOW_TO_CORRECT}")
                if not self.interactive:
                    raise InputError(failure) from None
                print(f"That did not work. {failure}\nAnswer again, or answer skip.")
                askable = {name for name in changes if name in OPTIONS or name in self.answers}
                self._ask_again = (askable & set(re.findall(r"\w+", failure.lower()))) or askable
            else:
                return changes

    def show_link(self, purpose: str, url: str, *, opens: bool) -> None:
        print(f"{purpose}\n\n{url}\n", flush=True)
        # Without a desktop, Python would start a text browser in this very terminal.
        desktop = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        if opens and desktop and self.interactive and self._opens_links:
            # Some browsers return only when they are closed.
            self._opener = threading.Thread(target=_open, args=[url], daemon=True)
            self._opener.start()

    def wait_for_browser(self) -> None:
        """Give the last link a moment to open before the process ends."""
        if self._opener:
            self._opener.join(_BROWSER_SECONDS)

    def _ask(self, question: Question, value: str) -> str:
        if question.secret:
            if value:
                hint = "Enter tries the same" if self._ask_again else "Enter keeps the current one"
            else:
                hint = "Enter skips" if question.required else "Enter for none"
            entered = _clean(getpass.getpass(f"{question.label} [{hint}]: "))
        else:
            entered = _clean(input(f"{question.label} [{value}]: " if value else f"{question.label}: "))
        if entered.lower() == "skip":
            raise Skipped
        return entered

    def _try(self, label: str, trial: Callable[[], Coroutine[None, None, str]]) -> None:
        if not self._checks:
            print(f"{label}: not tried.")
            return
        try:
            with busy(f"Trying {label}"):
                outcome = asyncio.run(trial())
        except setup.CheckWarning as warning:
            outcome = f"it works, with a warning. {str(warning).removesuffix('.')}"
        print(f"{label}: {outcome}.", flush=True)


def _from_option(name: str, value: str) -> str:
    """Read an option's value. `env:NAME` keeps a secret out of the shell's history and the list of processes."""
    if value.startswith("env:"):
        value = os.environ.get(value.removeprefix("env:"), "")
        if not value.strip():
            raise InputError(f"{OPTIONS[name]}: the environment variable that it names is not set.")
    return _clean(value)


def _clean(pasted: str) -> str:
    """Remove the spaces, quotes and invisible marks that come along when a value is copied."""
    return re.sub("[\ufeff\u200b]", "", pasted).strip().strip("\"'`“”‘’").strip()


def _open(url: str) -> None:
    with suppress(webbrowser.Error, OSError):
        webbrowser.open(url)
