"""Which account here takes each account of an export. The file's word alone links nobody who has a memory here."""

from collections.abc import Collection
from dataclasses import dataclass

from core.domain.accounts import Account
from core.domain.errors import InputError
from core.domain.records import AccountRow
from core.storage.journal import Db, accounts, links
from core.storage.journal.exports.lines import AccountLine, Export


@dataclass(frozen=True)
class AccountMapping:
    line: AccountLine
    account: Account
    keeps_audiences: bool

    @property
    def is_own(self) -> bool:
        return self.account.key == self.line.key


def map_accounts(
    db: Db, export: Export, target: Account, vouched: Collection[Account] | None
) -> dict[int, AccountMapping]:
    """`vouched` are the accounts that the operator has named as the person's, and None is an import from the chat."""
    keys = [line.key for line in export.accounts]
    for account in vouched or ():
        if account.key not in keys:
            raise InputError(f"--link: the export has no account {account.key}. It has {', '.join(keys)}.")
    main = target.key if target.key in keys else keys[0]
    known = accounts.find(db, target)
    person = {target.key, *(each.key for each in (accounts.linked_accounts(db, known.id) if known else ()))}
    by_operator = vouched is not None
    person |= {account.key for account in vouched or ()}
    if by_operator and main == target.key and all(each.key in person for each in accounts.list_all(db)):
        person.update(keys)
    homes = {}
    for line in export.accounts:
        account = Account.from_key(line.key) if line.key in person else target
        homes[line.id] = AccountMapping(line, account, by_operator and (line.key == main or line.key in person))
    return homes


def existing_account_ids(db: Db, target: Account, homes: Collection[AccountMapping]) -> set[int]:
    """The accounts that are, or will be, the person's."""
    rows = filter(None, (accounts.find(db, account) for account in {target, *(home.account for home in homes)}))
    return {each.id for row in rows for each in accounts.linked_accounts(db, row.id)}


def create_and_link_accounts(db: Db, target: Account, name: str, homes: Collection[AccountMapping]) -> AccountRow:
    """Make and link the accounts. The file fills only the blanks of a profile."""
    for home in homes:
        row = accounts.upsert(db, home.account)
        if home.keeps_audiences:
            profile = {"name": home.line.name if home.is_own else name, "locale": home.line.locale}
            accounts.upsert(
                db, home.account, **{field: said for field, said in profile.items() if not getattr(row, field)}
            )
            if home.line.zone and not row.zone:
                accounts.update_fields(db, [row.id], zone=home.line.zone, zone_chosen=home.line.zone_chosen)
        if home.account != target:
            links.link_accounts(db, accounts.upsert(db, target).id, row.id)
    return accounts.upsert(db, target)
