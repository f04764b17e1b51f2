"""Find the person and the room that `--user` and `--room` name."""

import difflib
import getpass
import logging
from dataclasses import replace

from bots.terminal.seat import Seat
from core.domain.accounts import Account, normalize_name
from core.domain.errors import InputError
from core.domain.records import AccountRow
from core.storage.journal import Db, Journal, accounts

log = logging.getLogger(__name__)

_MAX_SUGGESTIONS = 3


def take_seat(user: str | None, room: str | None) -> Seat:
    """Parse `--user` and `--room`. The user defaults to the login name."""
    user = _login_name() if user is None else user
    account = Account.parse(user)
    name = user.strip().removeprefix("terminal:") if account.platform == "terminal" else ""
    return Seat(account, name, None if room is None else normalize_name(room.strip().removeprefix("#"), "--room"))


async def find_person(journal: Journal, seat: Seat) -> tuple[Seat, AccountRow | None]:
    """Return the seat with the account under which its person is stored, and that account's row if there is one."""
    known = await journal.read(_find, seat.account)
    return (replace(seat, account=Account.from_key(known.key)) if known else seat), known


async def require_met(journal: Journal, account: Account) -> AccountRow:
    known = await journal.read(_find, account)
    if known is None:
        raise InputError(f"--user: {await journal.read(_describe_unknown, account, '')}")
    return known


async def is_anyone_stored(journal: Journal) -> bool:
    return await journal.read(lambda db: bool(accounts.list_all(db)))


async def warn_unknown(journal: Journal, account: Account, consequence: str) -> None:
    """Say that nobody is stored under this account, what follows from that, and who may have been meant."""
    log.warning("%s", await journal.read(_describe_unknown, account, f", so {consequence}"))


def spellings(account: Account) -> list[Account]:
    """The accounts that a typed name can mean, the likelier first.

    A name such as `telegram:7` is another adapter's account, but a journal may also hold a terminal user of that name.
    """
    if account.platform in ("terminal", "slack", "discord"):
        return [account]
    return [account, Account("terminal", normalize_name(account.key, "--user"))]


def _find(db: Db, account: Account) -> AccountRow | None:
    found = [row for each in spellings(account) if (row := accounts.find(db, each))]
    if len(found) > 1:
        log.warning("Using the account %s. For the terminal user of that name, give %s.", found[0].key, found[1].key)
    return found[0] if found else None


def _describe_unknown(db: Db, account: Account, consequence: str) -> str:
    keys: dict[str, list[str]] = {}
    for row in accounts.list_all(db):
        for name in {row.key.removeprefix("terminal:"), row.key.rpartition(":")[2], row.name}:
            keys.setdefault(name.casefold(), []).append(row.key)
    close = difflib.get_close_matches(account.key.removeprefix("terminal:").casefold(), keys, _MAX_SUGGESTIONS)
    similar = list(dict.fromkeys(key for name in close for key in keys[name]))[:_MAX_SUGGESTIONS]
    advice = f"Did you mean {' or '.join(similar)}?" if similar else "`whilom status` lists the people."
    return f"Whilom has not met {account.key} in this WHILOM_DATA_DIR{consequence}. {advice}"


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise InputError("This account has no login name. Say who you are with --user NAME.") from None
