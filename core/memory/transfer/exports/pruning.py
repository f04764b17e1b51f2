"""An export without some of its messages, as an erasure of them would have left it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from core.domain.words import distinctive_terms
from core.memory import provenance
from core.storage.journal.exports.lines import EndingLine, EntityLine, Export, FactLine, MessageLine


def with_dependents(export: Export, ids: Collection[int]) -> set[int]:
    found = set(ids)
    for line in export.messages:
        if not found.isdisjoint(line.drew_on):
            found.add(line.id)
    return found


def prune_export(export: Export, gone: Collection[int], gone_facts: Collection[int] = ()) -> Export:
    """A message that restates a fact which goes is left to be learned again."""
    said = {line.id: line for line in export.messages}
    kept = {number for number in said if number not in gone}
    lost = {f.id for f in export.facts if f.id in gone_facts or f.message not in kept or _carries(f, said, kept)}
    again = {source for fact in export.facts if fact.id in lost for source in fact.sources}
    facts = [replace(f, sources=_among(f.sources, kept)) for f in export.facts if f.id not in lost]
    touched = {
        end for f in export.facts if f.id in lost or not kept.issuperset(f.sources) for end in (f.subject, f.object)
    }
    terms = distinctive_terms(said[number].text for number in gone) if touched else set()
    about = defaultdict(list)
    for fact in facts:
        for end in (fact.subject, fact.object):
            about[end].append(fact.text)
    return replace(
        export,
        messages=[_unlinked(line, kept, line.id in again) for line in export.messages if line.id in kept],
        entities=[
            _stripped(each, about[each.id], terms) if each.id in touched else each for each in _named(export, facts)
        ],
        facts=facts,
        endings=[ending for ending in _passed_on(export.endings, lost) if ending.message in kept],
    )


def _among(ids: Sequence[int], kept: set[int]) -> tuple[int, ...]:
    return tuple(number for number in ids if number in kept)


def _unlinked(line: MessageLine, kept: set[int], learn_again: bool) -> MessageLine:
    links = {"answers": line.answers, "follows": line.follows, "corrected_by": line.corrected_by}
    if not learn_again and kept.issuperset(filter(None, [*links.values(), *line.read, *line.drew_on])):
        return line
    answers, follows, corrected_by = (number if number in kept else None for number in links.values())
    line = replace(line, answers=answers, follows=follows, corrected_by=corrected_by)
    learned = line.learned and not learn_again
    return replace(line, drew_on=_among(line.drew_on, kept), read=_among(line.read, kept), learned=learned)


def _carries(fact: FactLine, said: Mapping[int, MessageLine], kept: set[int]) -> bool:
    """Whether its extraction took words from a message that goes."""
    worded = said[fact.message]
    read = [said[number].text for number in worded.read if number not in kept and number in said]
    wording = " ".join([fact.text, *map(str, fact.attributes.values())])
    return bool(read) and provenance.has_copied_terms(wording, [worded.text, worded.speaker], distinctive_terms(read))


def _named(export: Export, facts: Sequence[FactLine]) -> list[EntityLine]:
    """In the order in which facts name them, which is the same in every installation."""
    by_id = {entity.id: entity for entity in export.entities}
    return [by_id[number] for number in dict.fromkeys(end for fact in facts for end in (fact.subject, fact.object))]


def _stripped(entity: EntityLine, about: Sequence[str], terms: set[str]) -> EntityLine:
    if entity.is_person:
        return entity
    name = " ".join(word for word in entity.name.split() if not provenance.has_copied_terms(word, about, terms))
    return replace(entity, name=name or about[0][:200], attributes={})


def _passed_on(endings: Sequence[EndingLine], lost: set[int]) -> Iterator[EndingLine]:
    """What a lost fact ended is ended by what ended that one: Seoul by Tokyo, once Busan goes."""
    standing = defaultdict(list)
    for ending in endings:
        if not ending.undone and ending.fact != ending.by_fact:
            standing[ending.fact].append(ending)
    direct = [ending for ending in endings if ending.fact not in lost and ending.by_fact not in lost]
    yield from direct
    seen = {(ending.fact, ending.by_fact) for ending in direct}
    chain = [ending for fact, own in standing.items() if fact not in lost for ending in own]
    while chain:
        ending = chain.pop()
        if (ending.fact, ending.by_fact) not in seen and ending.fact != ending.by_fact:
            seen.add((ending.fact, ending.by_fact))
            if ending.by_fact in lost:
                chain += [replace(later, fact=ending.fact) for later in standing.get(ending.by_fact, ())]
            else:
                yield ending
