"""Pick a few hundred candidates from the stored index, and load them into an index for the usual ranking.

Only the segments of the audiences that may be read are opened, so nothing else affects a count or takes a place.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import accumulate, chain, pairwise, takewhile, zip_longest

import numpy as np
from numpy.typing import NDArray

from core.domain import words
from core.domain.accounts import user_node_uuid
from core.domain.records import Message
from core.llm.embedding import Vectors
from core.memory.recall import spelling, stored_index
from core.memory.recall.cues import ProfileTopic
from core.memory.recall.graph_search import MAX_FACTS
from core.memory.recall.index import Mask, RecallIndex, Sample, Scores
from core.memory.recall.index_sync import extend_with_links
from core.memory.recall.parsed_query import parse_query
from core.memory.recall.query import Query
from core.memory.recall.scores import idf, midnight
from core.memory.recall.stored_index import Group, hash_term, speaker_term
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from core.storage.journal import Db, accounts, facts, messages, related, segments, vectors
from core.storage.journal.segments import Contents, Readable, Records

type Keys = NDArray[np.int64]
"""Entries, each as its id times the number of groups, plus its group."""

MAX_SEARCHED_BY_MEANING = 200_000
"""Only so many of the passages that were stored last are compared with the query's vector."""
_MAX_TERMS = 48
_MAX_POSTINGS = 30_000
"""A more common term counts only in the entries that were stored last."""
_MAX_LOADED_CHARS = 300_000
_QUOTAS = {Group.STATEMENT: 150, Group.FACT: 60, Group.QUESTION: 6, Group.REPLY: 8}
_WANTED_QUOTA = 100
"""For the facts, the questions or the replies, if the query asks for them."""
_SHORTLIST_FACTOR = 3
_SESSION_SHARE = 0.3
"""What a term adds to every match in the same conversation and hour. In a match itself, it adds about 0.5 more."""
_REACHES = (12,) * 4 + (3,) * 36
"""How many turns are loaded on either side of each of the best messages."""
_MEAN_SAMPLE_SIZE = 128
_LATEST = 16
_LATEST_SEGMENTS = 32
_PER_TOPIC, _PER_LIST = 12, 48
"""How many of the newest entries are loaded for a topic of the profile, and for core facts, instructions or plans."""
_FACTS_TO_FOLLOW, _STEPS_TO_FOLLOW = 6, 2


class CandidateSearch:
    """One query's search of the stored index. The constructor scores the words, and `load` does the rest."""

    def __init__(self, db: Db, readable: Readable, query: Query, model: str, weights: Weights) -> None:
        self._readable, self._query, self._model, self._weights = readable, query, model, weights
        self._audiences = frozenset[int]().union(*readable.values())
        layout = segments.layout(db, readable).within(readable)
        self._count, self._segments = layout.count_entries(), layout.segments[::-1]
        self._tails = [_analyse_tail(db, layout, kind, model) for kind in segments.KINDS]
        # The parser has to know which of the query's words are names, so it gets one message of each such speaker.
        spoken = self._postings(db, map(speaker_term, _longest(words.key_terms(query.text))))
        speakers = RecallIndex(readable)
        speakers.extend(messages.by_ids(db, {int(found["id"].min()) for found in spoken.values()}), [], [])
        self.parsed = parse_query(query, AudienceView(speakers, query.here, []), weights)
        self._spoken = _join(found for term, found in spoken.items() if term in map(speaker_term, self.parsed.names))
        self._has_focus = bool(self.parsed.periods or self.parsed.names)
        self._frequencies: dict[str, int] = {}
        self._matches, self._word_scores = self._score_words(db)
        self._tagged = self._find_tagged(db)

    def load(self, db: Db, vector: Vectors | None) -> RecallIndex:
        """Return an index of the best entries, with their neighbours, their facts and the facts that those link to."""
        embedded, similarities = self._compare_signs(db, vector)
        best = self._rank(db, vector, self._best(embedded, similarities, _SHORTLIST_FACTOR))
        best_facts, best_messages = _split(best)
        tagged_facts, tagged_messages = _split(self._tagged)
        latest = _split(self._latest(db))[1]
        linked = self._follow_facts(db, best_facts[:_FACTS_TO_FOLLOW])
        found = facts.by_ids(db, {*best_facts, *tagged_facts, *linked})
        source_of = {fact.id: fact.message_id for fact in found}
        sources = [source_of[number] for number in [*best_facts, *linked] if number in source_of]
        reaches = dict.fromkeys(latest[:1], min(_REACHES)) | dict(zip(best_messages, _REACHES, strict=False))
        threads = self._threads(db, reaches)
        chosen = self._load_messages(
            db, best_messages, list(chain(*threads.values())), sources, tagged_messages, latest
        )
        index = RecallIndex(self._readable)
        stated = related.facts_stated_in(db, chosen, self._audiences)
        more = stated | related.facts_ended_by(db, stated.union(source_of), self._audiences)
        extend_with_links(db, index, list(chosen.values()), [*found, *facts.by_ids(db, more - source_of.keys())])
        firsts = {turns[0] for match, turns in threads.items() if turns.index(match) < reaches[match]}
        linked_turns = {later for turns in threads.values() for earlier, later in pairwise(turns) if earlier in chosen}
        index.sample = Sample(
            count=self._count,
            frequencies=self._frequencies,
            continuing=(firsts | linked_turns) & chosen.keys(),
            supporting=index.message_positions.keys() - chosen.keys(),
        )
        if vector is not None:
            index.vectors[self._model].mean = self._mean_vector(db, embedded, len(vector))
        return index

    def _postings(self, db: Db, terms: Iterable[str]) -> dict[str, Records]:
        """Return the postings of each of the terms that has any."""
        hashes = {hash_term(term): term for term in terms}
        parts = chain(segments.read_postings(db, self._segments, hashes), (tail.postings for tail in self._tails))
        found: dict[str, list[Records]] = {term: [] for term in hashes.values()}
        is_wanted = np.zeros(2**16, np.bool_)
        is_wanted[[number % len(is_wanted) for number in hashes]] = True
        for part in parts:
            # A posting of another term is nearly always ruled out by the low bits of its hash.
            likely = self._by_then(part.compress(is_wanted[part["term"] % len(is_wanted)]))
            for number in hashes.keys() & np.unique(likely["term"]).tolist():
                found[hashes[number]].append(likely.compress(likely["term"] == number))
        return {term: postings for term in hashes.values() if len(postings := _join(found.pop(term)))}

    def _score_words(self, db: Db) -> tuple[Records, Scores]:
        """Return the entries that have any of the query's terms, and their BM25 scores with their sessions' share."""
        weights = self.parsed.terms
        terms = sorted(_longest(weights, len(weights)), key=lambda term: -weights[term])[:_MAX_TERMS]
        found, own, of_session = self._postings(db, terms), [np.zeros(0)], [np.zeros(0)]
        if self._query.typed and (edited := self._postings(db, spelling.edited_terms(self._query.text, found))):
            found, weights = edited | found, dict.fromkeys(edited, 1.0) | weights
        for term, postings in found.items():
            self._frequencies[term] = int((postings["group"] != Group.QUESTION).sum())
            weight = weights[term] * idf(self._frequencies[term], self._count)
            if len(postings) > _MAX_POSTINGS:
                postings = found[term] = postings.take(
                    np.argpartition(_keys(postings), -_MAX_POSTINGS)[-_MAX_POSTINGS:]
                )
            own.append(postings["weight"] * (weight / stored_index.MAX_WEIGHT))
            of_session.append(np.zeros(len(postings)))
            of_session[-1][np.unique(postings["session"], return_index=True)[1]] = weight * _SESSION_SHARE
        postings = _join(found.values())
        _, first, entries = np.unique(_keys(postings), return_index=True, return_inverse=True)
        _, sessions = np.unique(postings["session"], return_inverse=True)
        session_scores = np.bincount(sessions, np.concatenate(of_session))[sessions[first]]
        return postings.take(first), (np.bincount(entries, np.concatenate(own)) + session_scores).astype(np.float32)

    def _find_tagged(self, db: Db) -> Keys:
        """Return the newest entries for the profile, with the facts first, and the plans if the query asks for them."""
        limits = {stored_index.PLAN_TERM: _PER_LIST} if self.parsed.wants_plans else {}
        if not self._query.matches_only:
            lists = ProfileTopic.CORE | ProfileTopic.INSTRUCTION
            limits |= {term: _PER_LIST if t in lists else _PER_TOPIC for t, term in stored_index.TOPIC_TERMS.items()}
        found = self._postings(db, limits).items()
        return _keys(_join(_top(tagged, tagged["group"] == Group.FACT, limits[term]) for term, tagged in found))

    def _latest(self, db: Db) -> Keys:
        """Return the latest messages, which may have no vectors yet."""
        last = [segment for segment in self._segments if segment.kind == "message"][:_LATEST_SEGMENTS]
        passages = self._by_then(_join([*segments.read_passages(db, last), self._tails[0].passages], segments.PASSAGE))
        return _keys(_top(passages, passages["minute"], _LATEST))

    def _rank(self, db: Db, vector: Vectors | None, by_signs: Records) -> Keys:
        """Shortlist entries by their words, their signs and their dates, and order them with their whole vectors."""
        found = [self._best(self._matches, self._word_scores, _SHORTLIST_FACTOR), by_signs]
        if self._has_focus:
            passages = chain(segments.read_passages(db, self._segments), (tail.passages for tail in self._tails))
            parts = passages if self.parsed.periods else [self._spoken]
            focused = _join(
                (part.compress(self._in_focus(part)) for part in map(self._by_then, parts)), segments.PASSAGE
            )
            found.append(self._best(focused, focused["minute"], 1))
        shortlist = _join(found, segments.PASSAGE)
        keys, first = np.unique(_keys(shortlist), return_index=True)
        _, listed, matched = np.intersect1d(keys, _keys(self._matches), assume_unique=True, return_indices=True)
        by_words = np.zeros(len(keys), np.float32)
        by_words[listed] = self._word_scores[matched] / self._word_scores.max(initial=1e-9)
        by_meaning = by_words if vector is None else self._score_meaning(db, keys, vector, by_words)
        scores = np.maximum(by_words, by_meaning) + np.minimum(by_words, by_meaning) / 2
        return _keys(self._best(shortlist[first], scores, 1))

    def _compare_signs(self, db: Db, vector: Vectors | None) -> tuple[Records, NDArray[np.int16]]:
        """Score passages by the dimensions in which they agree with the query. Its strongest ones count three times."""
        if vector is None:
            return np.zeros(0, segments.PASSAGE), np.zeros(0, np.int16)
        [folded] = stored_index.fold(vector[np.newaxis])
        signs, strong = stored_index.pack_bits(np.stack([folded > 0, abs(folded) > abs(folded).mean()]))
        embedded = [segment for segment in self._segments if segment.model == self._model]
        before = accumulate((segment.passages for segment in embedded), initial=0)
        newest = embedded[: len(list(takewhile(lambda passages: passages < MAX_SEARCHED_BY_MEANING, before)))]
        passages, scores = [], []
        for part in map(self._by_then, chain(segments.read_signs(db, newest), (tail.signs for tail in self._tails))):
            differing = part["signs"] ^ signs
            distances = np.bitwise_count(differing) + 2 * np.bitwise_count(differing & strong)
            scores.append(-np.einsum("ij->i", distances.astype(np.int16)))
            passages.append(_join([part], segments.PASSAGE))
        return _join(passages, segments.PASSAGE), np.concatenate(scores)

    def _mean_vector(self, db: Db, embedded: Records, width: int) -> Vectors | None:
        """Return the mean of evenly spaced messages. That of the candidates would lean towards the query."""
        ids = np.sort(embedded["id"][embedded["group"] == Group.STATEMENT])
        stored = vectors.load(db, "message", self._model, ids[:: len(ids) // _MEAN_SAMPLE_SIZE + 1].tolist())
        rows = b"".join(vector for _, vector in sorted(stored.items()) if len(vector) % (4 * width) == 0)
        return np.frombuffer(rows, np.float32).reshape(-1, width).mean(axis=0) if rows else None

    def _score_meaning(self, db: Db, keys: Keys, vector: Vectors, by_words: Scores) -> Scores:
        """Scale each entry's best cosine from 0 to 1. An entry without a vector keeps its score by words."""
        cosines, is_fact = np.full(len(keys), np.nan, np.float32), keys % len(Group) == Group.FACT
        for kind, places in zip(segments.KINDS, map(np.flatnonzero, (~is_fact, is_fact)), strict=True):
            place_of = dict(zip((keys[places] // len(Group)).tolist(), places, strict=True))
            for number, stored in vectors.load(db, kind, self._model, list(place_of)).items():
                if len(stored) % vector.nbytes == 0:
                    rows = np.frombuffer(stored, np.float32).reshape(-1, len(vector))
                    cosines[place_of[number]] = max(rows @ vector)
        if np.isnan(cosines).all():
            return by_words
        lowest, highest = np.nanquantile(cosines, [0.1, 1])
        return np.where(np.isnan(cosines), by_words, ((cosines - lowest) / max(highest - lowest, 1e-6)).clip(0))

    def _best(self, records: Records, scores: NDArray[np.number], factor: int) -> Records:
        """Return each group's quota of records, best first. Those of a named period or speaker get half of it."""
        wanted = {Group.FACT: self._query.facts_only, Group.REPLY: self.parsed.wants_replies}
        wanted[Group.QUESTION] = self.parsed.wants_questions
        masks: list[Mask | bool] = [self._in_focus(records), True] if self._has_focus else [True]
        rankings, groups = [], records["group"].copy()
        for mask in masks:
            places = []
            for group, quota in _QUOTAS.items():
                among = np.flatnonzero(mask & (groups == group))
                count = factor * (max(quota, _WANTED_QUOTA) if wanted.get(group) else quota) // len(masks)
                places.append(_top_places(records, scores, among, count))
            rankings.append(_top_places(records, scores, np.concatenate(places), len(records)).tolist())
        return records[_interleave(rankings)]

    def _in_focus(self, records: Records) -> Mask:
        """Return which records are from the speakers and the period that the query names, or the days after it."""
        focused = np.full(len(records), not self.parsed.periods)
        seconds, margin = records["minute"] * 60.0, timedelta(self._weights.days_after).total_seconds()
        for period in self.parsed.periods:
            if period.first.year > 1:
                first, last = (midnight(day, self._query.zone) for day in (period.first, period.last))
                focused |= (seconds >= first) & (seconds < last + min(last - first + 2 * 86_400, margin))
        if self.parsed.names:
            places = np.flatnonzero(focused & (records["group"] != Group.FACT))
            focused[places] = np.isin(records["id"][places], self._spoken["id"])
        return focused

    def _by_then(self, records: Records) -> Records:
        as_of = self._query.as_of
        return records.compress(records["minute"] <= as_of.timestamp() // 60) if as_of else records

    def _follow_facts(self, db: Db, fact_ids: Sequence[int]) -> list[int]:
        """Return the facts that these lead to through their entities, other than user nodes and hubs."""
        if not fact_ids:
            return []
        seen = {user_node_uuid(account.group_id) for account in accounts.by_ids(db, self._readable)}
        reached: list[int] = []
        for _ in range(_STEPS_TO_FOLLOW):
            by_id, found = {fact.id: fact for fact in facts.by_ids(db, fact_ids)}, list[int]()
            ends = (end for number in fact_ids if (fact := by_id.get(number)) for end in (fact.subject, fact.object))
            for entity in [end for end in dict.fromkeys(ends) if end not in seen][: 2 * _FACTS_TO_FOLLOW]:
                seen.add(entity)
                about = related.facts_about(db, entity, self._audiences, MAX_FACTS // 2 + 1)
                found += about if len(about) <= min(MAX_FACTS // 2, MAX_FACTS - len(found)) else []
            reached, fact_ids = reached + found, found
        return reached

    def _threads(self, db: Db, reaches: Mapping[int, int]) -> dict[int, list[int]]:
        """Return the id of each of some messages between those of its neighbours in the conversation."""
        by_id = {message.id: message for message in messages.by_ids(db, reaches)}
        matches = (by_id[number] for number in reaches if number in by_id)
        return {m.id: related.turns_around(db, m, self._readable[m.account_id], reaches[m.id]) for m in matches}

    def _load_messages(self, db: Db, *lists: list[int]) -> dict[int, Message]:
        """Load messages from the lists in turn, until they are too long in all."""
        ordered = _interleave(lists)
        by_id = {m.id: m for m in messages.by_ids(db, ordered) if m.audience.number in self._readable[m.account_id]}
        loaded = [by_id[number] for number in ordered if number in by_id]
        before = accumulate((len(message.text) for message in loaded), initial=0)
        return {
            message.id: message for message, chars in zip(loaded, before, strict=False) if chars < _MAX_LOADED_CHARS
        }


def _analyse_tail(db: Db, layout: segments.Layout, kind: segments.Kind, model: str) -> Contents:
    """Analyse the entries without a segment. There are many only while the journal cannot be written to."""
    ids = sorted(chain.from_iterable(tail[:, 0].tolist() for key, tail in layout.tails.items() if key[1] == kind))
    entries = stored_index.load_entries(db, kind, ids[-stored_index.MAX_SEGMENT_PASSAGES :])
    return stored_index.analyse(db, kind, entries, model)


def _join(parts: Iterable[Records], dtype: np.dtype[np.void] = segments.POSTING) -> Records:
    """Concatenate records, keeping only the fields of `dtype`, with which those of every part begin."""
    prefixes = (part.view(np.uint8).reshape(-1, part.itemsize)[:, : dtype.itemsize] for part in parts)
    return np.concatenate([np.zeros((0, dtype.itemsize), np.uint8), *prefixes]).view(dtype).ravel()


def _keys(records: Records) -> Keys:
    return np.asarray(records["id"] * len(Group) + records["group"], np.int64)


def _split(keys: Keys) -> tuple[list[int], list[int]]:
    """Return the ids of the facts and those of the messages."""
    ids, is_fact = keys // len(Group), keys % len(Group) == Group.FACT
    return ids[is_fact].tolist(), ids[~is_fact].tolist()


def _top(records: Records, scores: NDArray[np.generic], count: int) -> Records:
    return records[_top_places(records, scores, np.arange(len(records)), count)]


def _top_places(records: Records, scores: NDArray[np.generic], among: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Return the places of the best records, best first. The newer record wins a tie."""
    if len(among) > count > 0:
        among = among[scores[among] >= np.partition(scores[among], -count)[-count]]
    columns = (records["group"][among], records["id"][among], records["minute"][among], scores[among])
    return among[np.lexsort(columns)[::-1][:count]]


def _interleave(lists: Iterable[Sequence[int]]) -> list[int]:
    return list(dict.fromkeys(item for items in zip_longest(*lists) for item in items if item is not None))


def _longest(terms: Collection[str], count: int = _MAX_TERMS) -> list[str]:
    """Return the longest terms, which tend to be the rarest."""
    return sorted(terms, key=lambda term: (-len(term), term))[:count]
