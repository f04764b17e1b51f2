"""Which account here takes each account of an export. The file's word alone links nobody who has a memory here."""

from collections.abc import Collection
from dataclasses import dataclass

from core.errors import InputError
from core.identity import Account
from core.journal import Db, accounts, links
from core.journal.exports.lines import AccountLine, Export
from core.journal.records import AccountRow


@dataclass(frozen=True)
class Home:
    line: AccountLine
    account: Account
    keeps_audiences: bool

    @property
    def is_own(self) -> bool:
        return self.account.key == self.line.key


def choose(db: Db, export: Export, target: Account, vouched: Collection[Account] | None) -> dict[int, Home]:
    """`vouched` are the accounts that the operator has named as the person's, and None is an import from the chat."""
    keys = [line.key for line in export.accounts]
    for account in vouched or ():
        if account.key not in keys:
            raise InputError(f"--link: the export has no account {account.key}. It has {', '.join(keys)}.")
    main = target.key if target.key in keys else keys[0]
    known = accounts.find(db, target)
    person = {target.key, *(each.key for each in (accounts.of_person(db, known.id) if known else ()))}
    by_operator = vouched is not None
    person |= {account.key for account in vouched or ()}
    if by_operator and main == target.key and all(each.key in person for each in accounts.everyone(db)):
        person.update(keys)
    homes = {}
    for line in export.accounts:
        account = Account.from_key(line.key) if line.key in person else target
        homes[line.id] = Home(line, account, by_operator and (line.key == main or line.key in person))
    return homes


def existing(db: Db, target: Account, homes: Collection[Home]) -> set[int]:
    """The accounts that are, or will be, the person's."""
    rows = filter(None, (accounts.find(db, account) for account in {target, *(home.account for home in homes)}))
    return {each.id for row in rows for each in accounts.of_person(db, row.id)}


def settle(db: Db, target: Account, name: str, homes: Collection[Home]) -> AccountRow:
    """Make and link the accounts. The file fills only the blanks of a profile."""
    for home in homes:
        row = accounts.meet(db, home.account)
        if home.keeps_audiences:
            profile = {"name": home.line.name if home.is_own else name, "locale": home.line.locale}
            accounts.meet(
                db, home.account, **{field: said for field, said in profile.items() if not getattr(row, field)}
            )
            if home.line.zone and not row.zone:
                accounts.change(db, [row.id], zone=home.line.zone, zone_chosen=home.line.zone_chosen)
        if home.account != target:
            links.join(db, accounts.meet(db, target).id, row.id)
    return accounts.meet(db, target)
