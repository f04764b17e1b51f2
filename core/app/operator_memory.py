"""What the operator does with one person's memory from the command line. All of it goes through `MemoryService`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.app.services import open_assistant
from core.app.store import Store, build_eraser, open_graph
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.errors import InputError, SetupError, WhilomError
from core.domain.memories import MemoryRefusal, Reason, Scope, parse_ids
from core.memory.erasure import Eraser
from core.memory.learning.embeddings import EmbeddingBacklog
from core.ops.people import People, possible_accounts
from core.ops.progress import ProgressDisplay, counter
from core.storage.journal import accounts, imports
from core.storage.queue import ReplyQueue

if TYPE_CHECKING:
    from core.chat.adapter import Delivery
    from core.memory.transfer import ImportResult, ParsedFile
    from core.memory.transfer.rooms import RoomImport, RoomTarget

log = logging.getLogger(__name__)

_PRIVATE_ROOM = Room("", "", RoomKind.DM)
_UNKNOWN_PERSON_ADVICE = " To keep their past messages out of later imports into rooms, add --even-if-unknown."


@dataclass(frozen=True)
class ErasurePlan:
    account: Account
    ids: Sequence[str]
    """Empty for the person's whole memory."""
    description: str
    room_notes: int = 0
    """How many notes for a room are part of the whole memory."""


class OperatorMemory:
    def __init__(self, store: Store, eraser: Eraser, display: ProgressDisplay) -> None:
        self._store = store
        self._display = display
        self.service = store.memory(eraser)
        self.people = People(store.journal)

    async def plan_erasure(
        self, account: Account, typed_ids: Sequence[str], *, even_if_unknown: bool = False
    ) -> ErasurePlan:
        """Check that the person and the ids exist, and describe what would be erased."""
        if even_if_unknown and not typed_ids and not (await self.people.find(account)).is_stored:
            effect = "none of it is stored, and no room will import it"
            return ErasurePlan(account, (), f"all that {account.key} has said so far ({effect})")
        account = (await self.people.require(account, "" if typed_ids else _UNKNOWN_PERSON_ADVICE)).account
        scope = await self._private_scope(account)
        if not typed_ids:
            keys = [row.key for row in await self.service.accounts(scope)]
            room_notes = await self.service.count_own_room_notes(scope)
            return ErasurePlan(account, (), f"the whole memory of {' and '.join(keys)}", room_notes)
        ids = parse_ids(" ".join(typed_ids))
        if ids is None:
            raise InputError("--id: give ids such as m12, f3 or i1, as `whilom recall --json` prints them.")
        with _explain_unknown_ids(account):
            await self.service.select(scope, ids, unlimited=True)
        return ErasurePlan(account, ids, f"{', '.join(ids)} of {account.key}")

    async def erase(self, plan: ErasurePlan, *, keep_notes: bool = False) -> None:
        """Return once the text has left the disk. If the graph cannot be reached, erase the rest and raise."""
        await self._store.journal.write(accounts.upsert, plan.account)  # The time of an erasure is kept by account.
        store, scope = self._store, await self._private_scope(plan.account)
        async with AsyncExitStack() as stack:
            cause = "The graph database is away."
            try:
                eraser = build_eraser(store, await stack.enter_async_context(open_graph(store.settings)))
            except SetupError as error:
                eraser, cause = store.eraser(), str(error)
            service = store.memory(await stack.enter_async_context(eraser.working()))
            if plan.ids:
                with _explain_unknown_ids(plan.account):
                    is_complete = await service.forget(scope, plan.ids, unlimited=True)
            else:
                is_complete = await service.forget_everything(scope, keep_notes=keep_notes)
            if not is_complete:
                raise WhilomError(
                    f"Erased from the journal, but not yet from the graph. {cause} "
                    "`whilom run` or `whilom learn` then finishes the erasure."
                )

    async def export(self, account: Account) -> Iterator[bytes]:
        """Return the lines of the person's export. They are made as they are read, so read them in a thread."""
        scope = await self._private_scope((await self.people.require(account)).account)
        with self._display.busy("Gathering"):
            export = await self.service.transfer.export(scope)
        return _warn_if_too_large_to_import(export.lines)

    async def store_import(
        self,
        account: Account,
        file: "ParsedFile",
        *,
        name: str,
        link: Sequence[Account],
        dry_run: bool,
        import_id: int | None = None,
    ) -> "ImportResult":
        """`name` is for a new person. `link` names the other accounts in an export that are the same person.

        A later part of a file is added to the first part's `import_id`.
        """
        scope = await self._private_scope(account)
        verified = [candidate for other in link for candidate in possible_accounts(other)]
        with self._display.progress("Storing") as report:
            return await self.service.transfer.add_as_operator(
                scope,
                account,
                file,
                name=name,
                dry_run=dry_run,
                verified_accounts=verified,
                report=report,
                import_id=import_id,
            )

    def start_room_import(self, target: "RoomTarget", *, dry_run: bool) -> "RoomImport":
        from core.memory.transfer.rooms import RoomImport

        if not self._store.settings.whilom_channel_memory:
            raise InputError("Channel memory is forbidden here. Set WHILOM_CHANNEL_MEMORY=true, or import with --user.")
        return RoomImport(self.service.channels, self._store.settings.whilom_timezone, target, dry_run)

    async def index_import(self, account: Account, result: "ImportResult") -> None:
        """Embed what was imported, and write its facts to the graph. Whatever fails here is done later."""
        await self.index_messages()
        if result.facts:
            await self._write_graph(account)

    async def index_messages(self) -> None:
        await self._embed_messages()
        with self._display.progress("Building the search index") as report:
            await self._store.recall.stored.update_all(report)

    async def finish_queued_commands(self, outlet: str) -> None:
        """Run the commands that wait for an outlet which no longer queues any, such as MCP's from release 0.1.0."""
        if not await ReplyQueue(self._store.journal).has_waiting(outlet):
            return
        async with (
            open_assistant(self._store.settings, learns=False) as (assistant, _),
            assistant.answering(outlet, _discard),
        ):
            await assistant.answered(outlet)

    async def _private_scope(self, account: Account) -> Scope:
        return await self.service.scope(account, _PRIVATE_ROOM, moderator=True, create=False)

    async def _embed_messages(self) -> None:
        journal, embedder = self._store.journal, self._store.embedder
        if embedder is None:
            return
        total = await journal.read(imports.count_without_vectors, embedder.name)
        try:
            with counter(self._display, "Indexing", total) as advance:
                await EmbeddingBacklog(journal, embedder).drain(advance)
        except WhilomError as error:
            log.warning(
                "The import is stored and is found by its words. Search by meaning follows once the embedding model "
                "answers `whilom run`, `whilom chat` or this command again. %s",
                error,
            )

    async def _write_graph(self, account: Account) -> None:
        scope = await self._private_scope(account)
        try:
            with self._display.busy("Writing the graph"):
                async with open_graph(self._store.settings) as database:
                    if database:
                        for account_id in await self._store.journal.read(accounts.linked_ids, scope.account_id):
                            await self._store.graph_sync(database).sync_account(account_id)
        except WhilomError as error:
            log.warning(
                "The facts are stored and recalled. The graph follows when the person is next learned. %s", error
            )


@contextmanager
def _explain_unknown_ids(account: Account) -> Iterator[None]:
    try:
        yield
    except MemoryRefusal as refusal:
        if refusal.reason is Reason.CHANNEL_MEMORY_IS_SOMEBODY_ELSES:
            raise InputError(
                f"--id: one of these is a channel's memory that {account.key} did not write alone, so nothing was "
                "erased. Give its author as --user, or have a moderator send /forget with its id."
            ) from None
        if refusal.reason is not Reason.UNKNOWN_ID:
            raise
        raise InputError(
            f"--id: {account.key} has no memory {refusal.details['ids']}, so nothing was erased. "
            "`whilom recall --json` prints the ids."
        ) from None


def _warn_if_too_large_to_import(lines: Iterator[bytes]) -> Iterator[bytes]:
    from core.memory.transfer import limits

    size = line_count = 0
    for line in lines:
        size += len(line)
        line_count += 1
        yield line
    if size > limits.MAX_FILE_BYTES or line_count > limits.MAX_LINES:
        log.warning(
            "The export is complete, but larger than the %d MB or %s lines that `whilom import` reads. "
            "`whilom backup` moves an installation of any size.",
            limits.MAX_FILE_BYTES // limits.MEGABYTE,
            f"{limits.MAX_LINES:,}",
        )


async def _discard(delivery: "Delivery") -> None:
    async for _ in delivery.events:
        pass
