"""How a file is to be stored, and what came of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from core.identity import Account
from core.journal.imports import Report
from core.memory.imports.batches import Calls
from core.memory.imports.contents import unreported


@dataclass(frozen=True, kw_only=True)
class Terms:
    name: str = ""
    """For an account that is new."""
    dry_run: bool = False
    """Store nothing, and tell what a real run would do."""
    held: bool = False
    """The learning waits for the person's consent."""
    vouched: Collection[Account] | None = None
    """Given by the operator alone: an export keeps its audiences, and may link these accounts with the person."""
    report: Report = unreported


@dataclass(frozen=True)
class Outcome:
    added: int
    known: int
    erased: int
    """Here once and erased since. They stay out."""
    calls: Calls
    import_id: int | None
    facts: int = 0
    room_notes: int = 0
    linked: Sequence[str] = ()
    unlinked: Sequence[str] = ()
    """Accounts of an export whose memory went, as private, to the account that imported it."""

    @property
    def short_id(self) -> str:
        """The id as people see and type it. Empty if nothing was stored."""
        return f"i{self.import_id}" if self.import_id else ""
