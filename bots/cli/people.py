"""Whom `--user` and `--room` name."""

import getpass

from bots.terminal.seat import Seat
from core.errors import InputError
from core.identity import Account, fold_name
from core.journal import Journal, accounts
from core.journal.records import AccountRow


def take_seat(user: str | None, room: str | None) -> Seat:
    """Without a user, the login name."""
    user = _login_name() if user is None else user
    account = Account.parse(user)
    name = user.strip().removeprefix("terminal:") if account.platform == "terminal" else ""
    return Seat(account, name, None if room is None else fold_name(room.strip().removeprefix("#"), "--room"))


async def require_met(journal: Journal, account: Account) -> AccountRow:
    known = await journal.read(accounts.find, account)
    if known is None:
        raise InputError(f"--user: Whilom has not met {account.key} in this WHILOM_DATA_DIR. Check the name.")
    return known


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise InputError("This account has no login name. Say who you are with --user NAME.") from None
