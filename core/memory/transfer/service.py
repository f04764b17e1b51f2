"""Import and export, as `MemoryService.transfer` offers them."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass

from core.domain.accounts import Account
from core.domain.memories import MemoryRefusal, Reason, Scope
from core.domain.messages import Attachment
from core.llm.embedding import Embedder
from core.memory.transfer import export_writer
from core.memory.transfer.contents import ImportResult, ParsedFile
from core.memory.transfer.store import store_import
from core.storage.journal import Db, Journal, accounts, confirmations, imports, jobs

_COMMAND = "memory import"


@dataclass(frozen=True)
class ExportFile:
    lines: Iterator[bytes]
    """Generated on demand, so consume them off the event loop."""
    message_count: int
    fact_count: int
    account_count: int


@dataclass(frozen=True)
class ImportQuestion:
    """What the person has been asked: whether to learn a stored import, or whether to store a file at all."""

    import_id: int | None = None
    file: Attachment | None = None
    options: str = ""


class Transfer:
    def __init__(self, journal: Journal, embedder: Embedder | None) -> None:
        self._journal = journal
        self.embedding_costs_money = embedder is not None and not embedder.is_local

    async def export(self, scope: Scope) -> ExportFile:
        if not scope.audience.is_private:
            raise MemoryRefusal(Reason.EXPORT_NEEDS_A_PRIVATE_RESULT)
        export = await export_writer.create_export(self._journal, scope.account_id)
        lines = export_writer.serialize_export(export)
        return ExportFile(
            lines, len(export.messages) + len(export.channel_messages), len(export.facts), len(export.accounts)
        )

    def require_importable(self, scope: Scope) -> None:
        _require_dm(scope)
        if scope.paused:
            raise MemoryRefusal(Reason.MEMORY_IS_PAUSED)

    async def add(self, scope: Scope, file: ParsedFile, *, dry_run: bool = False, held: bool = False) -> ImportResult:
        """Store a parsed file as the person's private memory. `store_import` describes the options."""
        self.require_importable(scope)
        account = await self._journal.read(accounts.get, scope.account_id)
        return await store_import(
            self._journal, Account.from_key(account.key), file, scope.zone, dry_run=dry_run, held=held
        )

    async def add_as_operator(
        self,
        scope: Scope,
        account: Account,
        file: ParsedFile,
        *,
        name: str,
        dry_run: bool,
        verified_accounts: Collection[Account],
        report: imports.ProgressCallback,
        import_id: int | None = None,
    ) -> ImportResult:
        """Like `add`, but the person may be paused or new. A new `account` is stored only together with the import."""
        _require_dm(scope)
        return await store_import(
            self._journal,
            account,
            file,
            scope.zone,
            name=name,
            dry_run=dry_run,
            verified_accounts=verified_accounts,
            report=report,
            import_id=import_id,
        )

    async def awaiting_consent(self, scope: Scope) -> list[int]:
        """Return the ids of the person's imports that are stored, but are not learned until the person agrees."""
        _require_dm(scope)
        return await self._journal.read(_awaiting_consent, scope)

    async def start_learning(self, scope: Scope, import_id: int) -> None:
        if import_id in await self.awaiting_consent(scope):
            await self._journal.write(jobs.release_held, str(import_id))

    async def ask(self, scope: Scope, question: ImportQuestion) -> int:
        """Store the question, in place of any other that the person has not answered, and return its number."""
        stored: dict[str, object] = {"import": question.import_id}
        if question.file:
            stored = {"file": asdict(question.file), "options": question.options}
        return await self._journal.write(confirmations.create, scope.account_id, scope.room, _COMMAND, stored)

    async def open_question(self, scope: Scope, number: int | None) -> ImportQuestion:
        """Return the question with this number, or else the latest. The result is empty if there is none."""
        _require_dm(scope)
        stored = await self._journal.read(confirmations.pending, scope.account_id, _COMMAND, number) or {}
        file = Attachment(**stored["file"]) if "file" in stored else None
        return ImportQuestion(stored.get("import"), file, stored.get("options", ""))

    async def close_question(self, scope: Scope) -> None:
        await self._journal.write(confirmations.drop, scope.account_id)


def _require_dm(scope: Scope) -> None:
    if not scope.room.is_private:
        raise MemoryRefusal(Reason.IMPORT_NEEDS_A_DM)


def _awaiting_consent(db: Db, scope: Scope) -> list[int]:
    return imports.awaiting_consent(db, accounts.linked_ids(db, scope.account_id))
