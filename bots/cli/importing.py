"""`whilom import`."""

import asyncio
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bots.cli.people import find_person, spellings, take_seat, warn_unknown
from bots.cli.progress import busy, counting, progress
from core.app import Store, open_store
from core.config.settings import Settings
from core.domain.accounts import Account
from core.domain.errors import InputError, WhilomError
from core.llm import endpoint
from core.memory import transfer
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.transfer import ImportFormat, ImportResult, ParsedFile, ParseOptions
from core.storage.journal import accounts
from core.storage.journal.imports import ProgressCallback, count_without_vectors

log = logging.getLogger(__name__)

_MOST_LISTED = 8
_NOUNS = {ImportFormat.TEXT: "passage", ImportFormat.RECORDS: "record"}


async def import_file(
    settings: Settings, file: Path, user: str, choices: ParseOptions, dry_run: bool = False, link: Sequence[str] = ()
) -> None:
    seat, vouched = take_seat(user, None), [each for typed in link for each in spellings(Account.parse(typed))]
    async with open_store(settings) as store:
        seat, known = await find_person(store.journal, seat)
        choices = replace(choices, own_names=[seat.account.id, known.name if known else seat.name])
        with progress("Reading lines") as report:
            contents = await asyncio.to_thread(_read, file, choices, report)
        if vouched and not contents.export:
            raise InputError("--link is for an export of Whilom's, and this file is none. Leave it out.")
        if known is None:
            await warn_unknown(
                store.journal, seat.account, f"the import {'would go' if dry_run else 'goes'} to a new person"
            )
        zone = (known and known.zone) or settings.whilom_timezone
        with progress("Storing") as report:
            outcome = await transfer.store_import(
                store.journal,
                seat.account,
                contents,
                zone,
                name=seat.name,
                dry_run=dry_run,
                vouched=vouched,
                report=report,
            )
        lines = [_counts(contents, outcome, dry_run), _speakers(contents, outcome), _unread(contents)]
        print("\n".join(filter(None, [*lines, *_carried(contents, outcome), _cost(outcome, settings)])), flush=True)
        if not dry_run:
            await _make_vectors(store)
        if outcome.facts and not dry_run:
            await _write_graph(store, seat.account)


def _read(file: Path, choices: ParseOptions, report: ProgressCallback) -> ParsedFile:
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            return transfer.parse_file(stream.read(transfer.MAX_FILE_BYTES + 1), choices, file.name, report)
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}). Name a file that you can read.") from None
    except InputError as error:
        raise InputError(f"Nothing was imported from {file}. {error}") from None


async def _make_vectors(store: Store) -> None:
    if store.embedder is None:
        return
    total = await store.journal.read(count_without_vectors, store.embedder.name)
    try:
        with counting("Indexing", total) as advance:
            await EmbeddingBacklog(store.journal, store.embedder).drain(advance)
    except WhilomError as error:
        log.warning(
            "The import is stored and is found by its words. Search by meaning follows once the embedding model "
            "answers `whilom run`, `whilom chat` or this command again. %s",
            error,
        )


async def _write_graph(store: Store, account: Account) -> None:
    from core.storage.graph.store import open_database
    from core.storage.graph.sync import GraphSync

    known = await store.journal.read(accounts.find, account)
    assert known
    try:
        with busy("Writing the graph"):
            async with open_database(store.settings) as database:
                for each in await store.journal.read(accounts.linked_accounts, known.id):
                    if database:
                        await GraphSync(database, store.journal, store.embedder).sync_account(each.id)
    except WhilomError as error:
        log.warning("The facts are stored and recalled. The graph follows when the person is next learned. %s", error)


def _carried(contents: ParsedFile, outcome: ImportResult) -> Iterator[str]:
    if outcome.facts:
        yield f"Facts that come with it, and need no learning: {outcome.facts}."
    if not outcome.added:
        return
    if contents.export:
        yield f"Its memories keep their audiences. Notes that a whole room or workspace uses: {outcome.room_notes}."
    for key in outcome.linked:
        yield f"{key!r} counts as the same person: in DMs, each account reads the memory of both."
    for key in outcome.unlinked:
        yield (
            f"The export's account {key!r} is not linked here, so its memory is private to this one. "
            "If it is the same person, erase the import and repeat it with --link and that name."
        )
    if contents.masked:
        yield "What looked like a key, a token or a card number is masked. The file itself still holds it."


def _counts(contents: ParsedFile, outcome: ImportResult, dry_run: bool) -> str:
    noun = _NOUNS.get(contents.format, "message")
    added = f"{'Would add' if dry_run else 'Added'} {outcome.added} {noun}{'s' * (outcome.added != 1)}"
    parts = [added + f" as import {outcome.short_id}" * bool(outcome.short_id), f"{outcome.known} already known"]
    if outcome.erased:
        parts.append(f"{outcome.erased} erased earlier and left out")
    if contents.without_text:
        parts.append(f"{contents.without_text} without text left out")
    return "; ".join(parts) + "."


def _speakers(contents: ParsedFile, outcome: ImportResult) -> str:
    if not outcome.added or contents.format is not ImportFormat.TRANSCRIPT:
        return ""
    others = contents.has_third_parties
    if contents.person:
        return f"The person is the speaker {contents.person!r}{'; the others are third parties' * others}."
    return "No speaker is the person, so all are third parties. --speaker NAME says who the person is." * others


def _unread(contents: ParsedFile) -> str:
    listed = ", ".join(map(repr, contents.unread[:_MOST_LISTED])) + ", ..." * (len(contents.unread) > _MOST_LISTED)
    return listed and f"Fields that a transcript does not keep: {listed}. --format records keeps every field."


def _cost(outcome: ImportResult, settings: Settings) -> str:
    if not outcome.calls.min_calls:
        return "Expect 0 model calls: there is nothing new to learn."
    has_model = endpoint.for_extraction(settings)
    when = "in `whilom run`, or now with `whilom learn`" if has_model else "once a model is set"
    return (
        f"Expect about {outcome.calls.expected_calls} model calls ({outcome.calls.min_calls} if no fact is found) "
        f"as the graph is learned, {when}."
    )
