"""`whilom import`."""

import asyncio
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bots.cli.people import find_person, spellings, take_seat, warn_unknown
from bots.cli.progress import busy, counting, progress
from core.errors import InputError, WhilomError
from core.identity import Account
from core.installation import Store, open_store
from core.journal import accounts
from core.journal.imports import Report, without_vectors
from core.memory import imports
from core.memory.embedding_backlog import EmbeddingBacklog
from core.memory.imports import Choices, Contents, Format, Outcome
from core.models import endpoint
from core.settings import Settings

log = logging.getLogger(__name__)

_MOST_LISTED = 8
_NOUNS = {Format.TEXT: "passage", Format.RECORDS: "record"}


async def import_file(
    settings: Settings, file: Path, user: str, choices: Choices, dry_run: bool = False, link: Sequence[str] = ()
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
            outcome = await imports.add(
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


def _read(file: Path, choices: Choices, report: Report) -> Contents:
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            return imports.read(stream.read(imports.MAX_FILE_BYTES + 1), choices, file.name, report)
    except OSError as error:
        raise InputError(f"Cannot read {file} ({error.strerror}). Name a file that you can read.") from None
    except InputError as error:
        raise InputError(f"Nothing was imported from {file}. {error}") from None


async def _make_vectors(store: Store) -> None:
    if store.embedder is None:
        return
    total = await store.journal.read(without_vectors, store.embedder.name)
    try:
        with counting("Indexing", total) as advance:
            await EmbeddingBacklog(store.journal, store.embedder).work_off(advance)
    except WhilomError as error:
        log.warning(
            "The import is stored and is found by its words. Search by meaning follows once the embedding model "
            "answers `whilom run`, `whilom chat` or this command again. %s",
            error,
        )


async def _write_graph(store: Store, account: Account) -> None:
    from core.graph.mirror import Mirror
    from core.graph.store import open_database

    known = await store.journal.read(accounts.find, account)
    assert known
    try:
        with busy("Writing the graph"):
            async with open_database(store.settings) as database:
                for each in await store.journal.read(accounts.of_person, known.id):
                    if database:
                        await Mirror(database, store.journal, store.embedder).catch_up(each.id)
    except WhilomError as error:
        log.warning("The facts are stored and recalled. The graph follows when the person is next learned. %s", error)


def _carried(contents: Contents, outcome: Outcome) -> Iterator[str]:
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


def _counts(contents: Contents, outcome: Outcome, dry_run: bool) -> str:
    noun = _NOUNS.get(contents.format, "message")
    added = f"{'Would add' if dry_run else 'Added'} {outcome.added} {noun}{'s' * (outcome.added != 1)}"
    parts = [added + f" as import {outcome.short_id}" * bool(outcome.short_id), f"{outcome.known} already known"]
    if outcome.erased:
        parts.append(f"{outcome.erased} erased earlier and left out")
    if contents.without_text:
        parts.append(f"{contents.without_text} without text left out")
    return "; ".join(parts) + "."


def _speakers(contents: Contents, outcome: Outcome) -> str:
    if not outcome.added or contents.format is not Format.TRANSCRIPT:
        return ""
    others = contents.has_third_parties
    if contents.person:
        return f"The person is the speaker {contents.person!r}{'; the others are third parties' * others}."
    return "No speaker is the person, so all are third parties. --speaker NAME says who the person is." * others


def _unread(contents: Contents) -> str:
    listed = ", ".join(map(repr, contents.unread[:_MOST_LISTED])) + ", ..." * (len(contents.unread) > _MOST_LISTED)
    return listed and f"Fields that a transcript does not keep: {listed}. --format records keeps every field."


def _cost(outcome: Outcome, settings: Settings) -> str:
    if not outcome.calls.fewest:
        return "Expect 0 model calls: there is nothing new to learn."
    has_model = endpoint.for_extraction(settings)
    when = "in `whilom run`, or now with `whilom learn`" if has_model else "once a model is set"
    return (
        f"Expect about {outcome.calls.likely} model calls ({outcome.calls.fewest} if no fact is found) "
        f"as the graph is learned, {when}."
    )
