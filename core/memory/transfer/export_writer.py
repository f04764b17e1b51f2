"""Create an export of a person's memory, prune what must stay out of it, and serialize it."""

import asyncio
import io
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from core.domain.export import LINE_REFERENCES, LINE_TYPES, EndingLine, EntityLine, Export, FactLine, MessageLine
from core.domain.text import json_line
from core.domain.words import distinctive_terms
from core.memory.erasure_rules import entity_name_without, pass_on_endings
from core.memory.provenance import terms_from_context
from core.memory.transfer.formats.export import CHECKSUM_KEY, END_LINE_TYPE, EXPORT_VERSION, VERSION_KEY, line_checksum
from core.storage.journal import Journal, export_rows


async def create_export(journal: Journal, account_id: int) -> Export:
    """Return a person's whole memory, except messages from a pause and those based on another person's words."""
    snapshot = await journal.read(export_rows.load_export_snapshot, account_id)
    export = await asyncio.to_thread(_without_withheld, snapshot)
    sent = {line.key: snapshot.stored[line.key] for line in export.messages}
    await journal.write(export_rows.record_exported, [account.id for account in export.accounts], sent)
    return export


def serialize_export(export: Export) -> Iterator[bytes]:
    checksum = ""
    for values in ({VERSION_KEY: EXPORT_VERSION}, *_renumbered_lines(export), {"type": END_LINE_TYPE}):
        checksum = line_checksum(values, checksum)
        yield json_line(values | {CHECKSUM_KEY: checksum}).encode() + b"\n"


def zip_file(name: str, content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def _without_withheld(snapshot: export_rows.ExportSnapshot) -> Export:
    export = prune_export(snapshot.export, with_dependents(snapshot.export, snapshot.withheld))
    used_audience_ids = {number for line in export.messages for number in (line.audience, line.said_to)}
    rooms = {audience.room for audience in export.audiences if audience.id in used_audience_ids}
    audiences = [audience for audience in export.audiences if audience.room in rooms]
    return replace(
        export,
        audiences=audiences,
        endings=sorted(export.endings, key=lambda ending: (ending.fact, ending.by_fact, ending.message)),
    )


def _renumbered_lines(export: Export) -> Iterator[dict[str, Any]]:
    """Number the lines from 1. The journal's ids differ between installations, and reveal how much others have said."""
    sections: dict[str, Sequence[Any]] = dict(zip(LINE_TYPES, vars(export).values(), strict=True))
    ids_by_type = {
        name: {line.id: position for position, line in enumerate(lines, 1)}
        for name, lines in sections.items()
        if name != "ending"
    }
    for name, lines in sections.items():
        adapter = TypeAdapter(LINE_TYPES[name])
        references = {"id": name, **LINE_REFERENCES.get(name, {})}
        for line in lines:
            values = adapter.dump_python(line, mode="json", exclude_defaults=True)
            for field in references.keys() & values.keys():
                new_ids, old = ids_by_type[references[field]], values[field]
                values[field] = [new_ids[old_id] for old_id in old] if isinstance(old, list) else new_ids[old]
            yield {"type": name, **values}


def with_dependents(export: Export, ids: Collection[int]) -> set[int]:
    """Return these messages and all that used them as a source, directly or not."""
    result = set(ids)
    for line in export.messages:
        if not result.isdisjoint(line.drew_on):
            result.add(line.id)
    return result


def prune_export(export: Export, removed_messages: Collection[int], removed_facts: Collection[int] = ()) -> Export:
    """Return the export as an erasure of these messages and facts would have left it.

    A message that restates a removed fact is marked as not learned, so that it is learned again.
    """
    messages = {line.id: line for line in export.messages}
    kept = {message_id for message_id in messages if message_id not in removed_messages}
    removed = {
        fact.id
        for fact in export.facts
        if fact.id in removed_facts or fact.message not in kept or _copied_from_removed(fact, messages, kept)
    }
    to_relearn = {source for fact in export.facts if fact.id in removed for source in fact.sources}
    facts = [replace(fact, sources=_among(fact.sources, kept)) for fact in export.facts if fact.id not in removed]
    affected = [fact for fact in export.facts if fact.id in removed or not kept.issuperset(fact.sources)]
    terms = distinctive_terms(messages[message_id].text for message_id in removed_messages) if affected else set()
    return replace(
        export,
        messages=[_prune_links(line, kept, line.id in to_relearn) for line in export.messages if line.id in kept],
        entities=_prune_entities(export.entities, facts, affected, terms),
        facts=facts,
        endings=[ending for ending in _prune_endings(export.endings, removed) if ending.message in kept],
    )


def _among(ids: Sequence[int], kept: set[int]) -> tuple[int, ...]:
    return tuple(message_id for message_id in ids if message_id in kept)


def _copied_from_removed(fact: FactLine, messages: Mapping[int, MessageLine], kept: set[int]) -> bool:
    source = messages[fact.message]
    context = [messages[other].text for other in source.read if other not in kept and other in messages]
    context_terms = distinctive_terms(context)
    return bool(context and terms_from_context(fact.text, fact.relation, fact.attributes, source, context_terms))


def _prune_links(line: MessageLine, kept: set[int], relearn: bool) -> MessageLine:
    links = [line.answers, line.follows, line.corrected_by, *line.read, *line.drew_on]
    if not relearn and kept.issuperset(filter(None, links)):
        return line
    return replace(
        line,
        answers=line.answers if line.answers in kept else None,
        follows=line.follows if line.follows in kept else None,
        corrected_by=line.corrected_by if line.corrected_by in kept else None,
        drew_on=_among(line.drew_on, kept),
        read=_among(line.read, kept),
        learned=line.learned and not relearn,
    )


def _prune_entities(
    entities: Sequence[EntityLine], facts: Sequence[FactLine], affected: Sequence[FactLine], terms: set[str]
) -> list[EntityLine]:
    """Return the entities in the order in which `facts` refer to them, which is the same in every installation."""
    by_id = {entity.id: entity for entity in entities}
    to_strip = {entity_id for fact in affected for entity_id in (fact.subject, fact.object)}
    fact_texts = defaultdict(list)
    for fact in facts:
        fact_texts[fact.subject].append(fact.text)
        fact_texts[fact.object].append(fact.text)
    pruned = []
    for entity_id, texts in fact_texts.items():
        entity = by_id[entity_id]
        if entity_id in to_strip and not entity.is_person:
            entity = replace(entity, name=entity_name_without(entity.name, texts, terms), attributes={})
        pruned.append(entity)
    return pruned


def _prune_endings(endings: Sequence[EndingLine], removed: set[int]) -> list[EndingLine]:
    """Keep the endings between remaining facts, and pass on the others unless they were undone."""
    kept = [ending for ending in endings if ending.fact not in removed and ending.by_fact not in removed]
    broken = [ending for ending in endings if ending.fact in removed or ending.by_fact in removed]
    return [*kept, *pass_on_endings([*kept, *(ending for ending in broken if not ending.undone)], removed)]
