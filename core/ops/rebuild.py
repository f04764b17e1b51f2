"""Rebuild the graph and the indexes from the journal."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.domain.channels import is_room_account
from core.domain.errors import Outage
from core.domain.jobs import LearnPayload
from core.llm.embedding import Embedder
from core.memory import provenance
from core.memory.learning.embeddings import EmbeddingBacklog
from core.ops.progress import ProgressDisplay, counter
from core.storage.journal import Db, Journal, accounts, facts, jobs
from core.storage.journal.rebuild import begin_rebuild, count_graph_items, end_rebuild, reset_learning

if TYPE_CHECKING:
    from core.storage.graph.sync import GraphSync

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RebuildReport:
    account_count: int
    room_count: int
    has_graph: bool


async def start(journal: Journal, *, relearn: bool) -> None:
    """Mark the graph and the indexes as outdated. With `relearn`, also drop the extracted facts."""
    if relearn:
        for account in await journal.read(accounts.list_all):
            await journal.write(_reset_learning, account.id)
    if await journal.write(begin_rebuild):
        log.warning("Resuming the rebuild that was interrupted.")


async def finish(
    journal: Journal, sync: "GraphSync | None", embedder: Embedder | None, display: ProgressDisplay
) -> RebuildReport:
    all_accounts = await journal.read(accounts.list_all)
    if sync:
        try:
            with counter(display, "Writing the graph", await journal.read(count_graph_items)) as advance:
                for account in all_accounts:
                    await sync.sync_account(account.id, advance)
        except Outage as outage:
            raise Outage(f"{outage} The journal is whole, and `whilom rebuild` goes on from here.") from None
    if embedder:
        try:
            with display.busy("Indexing"):
                await EmbeddingBacklog(journal, embedder).drain()
        except Outage as outage:
            log.warning("Missing vectors are made once the embedding model answers. %s", outage)
    await journal.write(end_rebuild)
    room_count = sum(is_room_account(account.key) for account in all_accounts)
    return RebuildReport(len(all_accounts) - room_count, room_count, has_graph=sync is not None)


def _reset_learning(db: Db, account_id: int) -> None:
    from core.memory.transfer.batches import batches_to_relearn

    _, extracted = facts.revised_after(db, account_id, 0)
    provenance.relink_dependents(db, extracted)
    batches = batches_to_relearn(reset_learning(db, account_id))
    jobs.add(db, jobs.LEARN, str(account_id), account_id, [LearnPayload(batch) for batch in batches])
