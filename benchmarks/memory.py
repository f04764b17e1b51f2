"""One person's memory in a temporary folder, filled by the product's import and searched by its recall."""

import json
import logging
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from core.app import Store, open_store
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import now
from core.domain.memories import Memory
from core.memory import transfer
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.recall import Query
from core.storage.journal import accounts

ZONE = "UTC"


@dataclass(frozen=True)
class Person:
    store: Store
    account_id: int

    def query(self, text: str, budget: int) -> Query:
        return Query(account_id=self.account_id, here=PRIVATE_AUDIENCE, text=text, now=now(), zone=ZONE, budget=budget)

    async def recall(self, text: str, budget: int) -> tuple[list[Memory], float]:
        """Return the recalled memories and the milliseconds that the search took."""
        started = time.perf_counter()
        memories = await self.store.recall.search(self.query(text, budget))
        return memories, 1000 * (time.perf_counter() - started)


def settings_for(folder: Path | str, embedding: str, reranker: str | None = None) -> Settings:
    logging.basicConfig(format="%(message)s")
    models = {"whilom_embedding_model": embedding, "whilom_reranker_model": reranker}
    return Settings.model_validate({"whilom_data_dir": folder, "whilom_timezone": ZONE} | models)


def load_isolated_settings() -> Settings:
    """Load the user's settings without their database servers, budgets and retention. The caller sets a data folder."""
    unset = ["neo4j_uri", "falkordb_url", "whilom_database_url", "whilom_retention_days"]
    unset += ["whilom_person_tokens_per_day", "whilom_total_tokens_per_day"]
    overrides = {"whilom_timezone": ZONE, "whilom_embedded_graph": True}
    return Settings.load().model_copy(update=overrides | dict.fromkeys(unset))


@asynccontextmanager
async def fresh_store(embedding: str, reranker: str | None = None) -> AsyncIterator[Store]:
    with tempfile.TemporaryDirectory() as folder:
        async with open_store(settings_for(folder, embedding, reranker)) as store:
            yield store


async def add_person(store: Store, user: str, transcript: Iterable[Mapping[str, str]], speaker: str | None) -> Person:
    """Import a transcript with the same steps as `whilom import`."""
    contents = transfer.parse_file(
        "\n".join(map(json.dumps, transcript)).encode(), transfer.ParseOptions(speaker=speaker)
    )
    await transfer.store_import(store.journal, Account.parse(user), contents, ZONE, name=user)
    if store.embedder:
        await EmbeddingBacklog(store.journal, store.embedder).drain()
    return await find_person(store, user)


async def find_person(store: Store, user: str) -> Person:
    account = await store.journal.read(accounts.find, Account.parse(user))
    assert account is not None
    return Person(store, account.id)
