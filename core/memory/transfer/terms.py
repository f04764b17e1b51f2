"""How a file is to be stored, and what came of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from core.domain.accounts import Account
from core.memory.transfer.batches import CallEstimate
from core.memory.transfer.contents import ignore_progress
from core.storage.journal.imports import ProgressCallback


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    name: str = ""
    """For an account that is new."""
    dry_run: bool = False
    """Store nothing, and tell what a real run would do."""
    held: bool = False
    """The learning waits for the person's consent."""
    vouched: Collection[Account] | None = None
    """Given by the operator alone: an export keeps its audiences, and may link these accounts with the person."""
    report: ProgressCallback = ignore_progress


@dataclass(frozen=True)
class ImportResult:
    added: int
    known: int
    erased: int
    """Here once and erased since. They stay out."""
    calls: CallEstimate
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
