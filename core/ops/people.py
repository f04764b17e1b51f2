"""Find the stored person whom the operator names with `--user`."""

import difflib
import logging
from dataclasses import dataclass

from core.domain.accounts import Account, normalize_name
from core.domain.channels import is_room_account
from core.domain.errors import InputError
from core.storage.journal import Db, Journal, accounts

log = logging.getLogger(__name__)

_MAX_SUGGESTIONS = 3


@dataclass(frozen=True)
class Person:
    account: Account
    """The account under which the person is stored, or would be."""
    name: str
    is_stored: bool


class People:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def find(self, account: Account) -> Person:
        return await self._journal.read(_find, account)

    async def require(self, account: Account, advice: str = "") -> Person:
        person = await self.find(account)
        if not person.is_stored:
            raise InputError(f"--user: {await self._journal.read(_describe_unknown, account, '')}{advice}")
        return person

    async def is_anyone_stored(self) -> bool:
        return bool(await self._journal.read(accounts.list_people))

    async def warn_unknown(self, account: Account, consequence: str) -> None:
        """Say that nobody is stored under this account, what follows from that, and who may have been meant."""
        log.warning("%s", await self._journal.read(_describe_unknown, account, f", so {consequence}"))


def possible_accounts(account: Account) -> list[Account]:
    """List the accounts that a typed name can mean, the likelier first.

    A name such as `telegram:7` is another adapter's account, but a journal may also hold a terminal user of that name.
    """
    if account.platform in ("terminal", "slack", "discord"):
        return [account]
    return [account, Account("terminal", normalize_name(account.key, "--user"))]


def _find(db: Db, account: Account) -> Person:
    if is_room_account(account.key):
        raise InputError(f"--user: {account.key} stands for a room's memory. Give a person, and a room with --room.")
    rows = [row for candidate in possible_accounts(account) if (row := accounts.find(db, candidate))]
    if not rows:
        return Person(account, "", is_stored=False)
    if len(rows) > 1:
        log.warning("Using the account %s. For the terminal user of that name, give %s.", rows[0].key, rows[1].key)
    return Person(Account.from_key(rows[0].key), rows[0].name, is_stored=True)


def _describe_unknown(db: Db, account: Account, consequence: str) -> str:
    keys: dict[str, list[str]] = {}
    for row in accounts.list_people(db):
        for name in {row.key.removeprefix("terminal:"), row.key.rpartition(":")[2], row.name}:
            keys.setdefault(name.casefold(), []).append(row.key)
    close = difflib.get_close_matches(account.key.removeprefix("terminal:").casefold(), keys, _MAX_SUGGESTIONS)
    similar = list(dict.fromkeys(key for name in close for key in keys[name]))[:_MAX_SUGGESTIONS]
    advice = f"Did you mean {' or '.join(similar)}?" if similar else "`whilom status` lists the people."
    return f"Whilom has not met {account.key} in this WHILOM_DATA_DIR{consequence}. {advice}"
