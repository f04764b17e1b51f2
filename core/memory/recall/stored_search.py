"""Score the records of the stored index, to find the few hundred entries of a large memory that are worth loading.

Only the segments of the audiences that may be read are opened, so nothing else affects a count or takes a place.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, takewhile
from typing import NamedTuple

import numpy as np
from more_itertools import interleave_longest
from numpy.typing import NDArray

from core.domain import words
from core.llm.embedding import Vectors
from core.memory.recall import spelling, stored_index
from core.memory.recall.index import Mask, Positions, RecallIndex, Scores
from core.memory.recall.parsed_query import parse_query
from core.memory.recall.profile_topics import ProfileTopic
from core.memory.recall.query import Query
from core.memory.recall.scores import DAY_SECONDS, idf, midnight
from core.memory.recall.stored_index import Group, hash_term, speaker_term
from core.memory.recall.view import AudienceView
from core.memory.recall.weights import Weights
from core.storage.journal import Db, messages, segments, vectors
from core.storage.journal.segments import Contents, Readable, Records

MAX_SEARCHED_BY_MEANING = 200_000
"""Only so many of the passages that were stored last are compared with the query's vector."""
_MAX_TERMS = 48
_MAX_POSTINGS = 30_000
"""A more common term counts only in the entries that were stored last."""
_QUOTAS = {Group.STATEMENT: 150, Group.FACT: 60, Group.QUESTION: 6, Group.REPLY: 8}
_WANTED_QUOTA = 100
"""The quota of the facts, the questions or the replies, if the query asks for them."""
_SHORTLIST_FACTOR = 3
"""Words and signs each propose this many times the quotas, and the whole vectors then choose among those."""
_SESSION_SHARE = 0.3
"""What a term adds to every match in the same conversation and hour. In a match itself, it adds about 0.5 more."""
_MEAN_SAMPLE_SIZE = 128
_LATEST = 16
_LATEST_SEGMENTS = 32
_PER_TOPIC, _PER_LIST = 12, 48
"""How many of the newest entries are loaded for a topic of the profile, and for core facts, instructions or plans."""


class EntryIds(NamedTuple):
    facts: list[int]
    messages: list[int]


@dataclass(frozen=True)
class StoredHits:
    """What a search found in the stored index, with the statistics of the whole memory that ranking needs."""

    best: EntryIds
    """The best matches, in order."""
    tagged: EntryIds
    """The newest entries for the profile, and the plans if the query asks for them."""
    latest_messages: list[int]
    """The newest messages, which may have no vectors yet."""
    count: int
    frequencies: dict[str, int]
    mean_vector: Vectors | None


class StoredSearch:
    """One query's search. The constructor parses the query, so that the caller can embed its topic for `find`."""

    def __init__(self, db: Db, readable: Readable, query: Query, model: str, weights: Weights) -> None:
        self.readable, self.query, self.model, self._weights = readable, query, model, weights
        layout = segments.layout(db, readable).within(readable)
        self._count = layout.count_entries()
        self._segments = layout.segments[::-1]  # The newest first.
        self._tails = {kind: _analyse_tail(db, layout, kind, model) for kind in segments.KINDS}
        # The parser has to know which of the query's words are names, so it gets one message of each such speaker.
        by_speaker = self._postings(db, map(speaker_term, _longest_first(words.key_terms(query.text))[:_MAX_TERMS]))
        speakers = RecallIndex(readable)
        speakers.extend(messages.by_ids(db, {int(found["id"].min()) for found in by_speaker.values()}), [], [])
        self.parsed = parse_query(query, AudienceView(speakers, query.here, []), weights)
        named = set(map(speaker_term, self.parsed.names))
        self._from_named_speakers = _join(found for term, found in by_speaker.items() if term in named)
        self._has_focus = bool(self.parsed.periods or self.parsed.names)

    def find(self, db: Db, vector: Vectors | None) -> StoredHits:
        """Shortlist entries by their words, their signs and their dates, and order them with their whole vectors."""
        matches, word_scores, frequencies = self._score_words(db)
        shortlists, mean_vector = [self._best(matches, word_scores, _SHORTLIST_FACTOR)], None
        if vector is not None:
            embedded, similarities = self._compare_signs(db, vector)
            shortlists.append(self._best(embedded, similarities, _SHORTLIST_FACTOR))
            mean_vector = self._mean_vector(db, embedded, len(vector))
        if self._has_focus:
            focused = self._passages_in_focus(db)
            shortlists.append(self._best(focused, focused["minute"]))
        shortlist = _join(shortlists, segments.PASSAGE)
        keys, first = np.unique(_keys(shortlist), return_index=True)
        shortlist = shortlist[first]

        _, in_shortlist, in_matches = np.intersect1d(keys, _keys(matches), assume_unique=True, return_indices=True)
        by_words = np.zeros(len(shortlist), np.float32)
        by_words[in_shortlist] = word_scores[in_matches] / word_scores.max(initial=1e-9)
        by_meaning = by_words if vector is None else self._score_meaning(db, shortlist, vector, by_words)
        best = self._best(shortlist, np.maximum(by_words, by_meaning) + np.minimum(by_words, by_meaning) / 2)
        return StoredHits(_ids(best), self._tagged(db), self._latest(db), self._count, frequencies, mean_vector)

    def _postings(self, db: Db, terms: Iterable[str]) -> dict[str, Records]:
        """Return the postings of each of the terms that has any."""
        term_of = {hash_term(term): term for term in terms}
        found: dict[str, list[Records]] = {term: [] for term in term_of.values()}
        # A block holds the postings of other terms too, which the low bits of their hashes nearly always rule out.
        is_wanted = np.zeros(2**16, np.bool_)
        is_wanted[[number % len(is_wanted) for number in term_of]] = True
        in_tails = (tail.postings for tail in self._tails.values())
        for part in chain(segments.read_postings(db, self._segments, term_of), in_tails):
            likely = self._by_then(part.compress(is_wanted[part["term"].astype(np.uint16)]))
            for number in term_of.keys() & np.unique(likely["term"]).tolist():
                found[term_of[number]].append(likely.compress(likely["term"] == number))
        return {term: _join(found.pop(term)) for term in term_of.values() if found[term]}

    def _score_words(self, db: Db) -> tuple[Records, Scores, dict[str, int]]:
        """Return the entries that have any of the query's terms, their scores, and how many entries have each term.

        An entry's score is its BM25, plus a share for each term that occurs in its session.
        """
        weights = self.parsed.terms
        found = self._postings(db, sorted(_longest_first(weights), key=lambda term: -weights[term])[:_MAX_TERMS])
        if self.query.typed and (edited := self._postings(db, spelling.edited_terms(self.query.text, found))):
            found, weights = edited | found, dict.fromkeys(edited, 1.0) | weights
        frequencies = {term: int((postings["group"] != Group.QUESTION).sum()) for term, postings in found.items()}
        found = {term: _stored_last(postings, _MAX_POSTINGS) for term, postings in found.items()}
        own_scores, session_scores = [np.zeros(0)], [np.zeros(0)]
        for term, postings in found.items():
            weight = weights[term] * idf(frequencies[term], self._count)
            own_scores.append(postings["weight"] * (weight / stored_index.MAX_WEIGHT))
            once_in_each_session = np.zeros(len(postings))
            once_in_each_session[np.unique(postings["session"], return_index=True)[1]] = weight * _SESSION_SHARE
            session_scores.append(once_in_each_session)
        postings = _join(found.values())
        _, first, entries = np.unique(_keys(postings), return_index=True, return_inverse=True)
        _, sessions = np.unique(postings["session"], return_inverse=True)
        by_entry = np.bincount(entries, np.concatenate(own_scores))
        by_session = np.bincount(sessions, np.concatenate(session_scores))
        return postings.take(first), (by_entry + by_session[sessions[first]]).astype(np.float32), frequencies

    def _compare_signs(self, db: Db, vector: Vectors) -> tuple[Records, NDArray[np.int16]]:
        """Score passages by the dimensions in which they agree with the query. Its strongest ones count three times."""
        [folded] = stored_index.fold(vector[np.newaxis])
        signs, strong = stored_index.pack_bits(np.stack([folded > 0, abs(folded) > abs(folded).mean()]))
        embedded = [segment for segment in self._segments if segment.model == self.model]
        newer_passages = accumulate((segment.passages for segment in embedded), initial=0)
        newest = embedded[: len(list(takewhile(lambda count: count < MAX_SEARCHED_BY_MEANING, newer_passages)))]
        passages, scores = [], []
        for part in chain(segments.read_signs(db, newest), (tail.signs for tail in self._tails.values())):
            eligible = self._by_then(part)
            agreement = np.zeros(len(eligible), np.int16)
            for stored_bits, query_bits, strong_bits in zip(eligible["signs"].T, signs, strong, strict=True):
                differing = stored_bits ^ query_bits
                agreement -= np.bitwise_count(differing) + 2 * np.bitwise_count(differing & strong_bits)
            scores.append(agreement)
            passages.append(_join([eligible], segments.PASSAGE))
        return _join(passages, segments.PASSAGE), np.concatenate(scores)

    def _mean_vector(self, db: Db, embedded: Records, width: int) -> Vectors | None:
        """Return the mean of evenly spaced messages. That of the candidates would lean towards the query."""
        ids = np.sort(embedded["id"][embedded["group"] == Group.STATEMENT])
        stored = vectors.load(db, "message", self.model, ids[:: len(ids) // _MEAN_SAMPLE_SIZE + 1].tolist())
        rows = b"".join(vector for _, vector in sorted(stored.items()) if len(vector) % (4 * width) == 0)
        return np.frombuffer(rows, np.float32).reshape(-1, width).mean(axis=0) if rows else None

    def _score_meaning(self, db: Db, entries: Records, vector: Vectors, by_words: Scores) -> Scores:
        """Scale each entry's best cosine from 0 to 1. An entry without a vector keeps its score by words."""
        cosines, is_fact = np.full(len(entries), np.nan, np.float32), entries["group"] == Group.FACT
        for kind, is_of_kind in zip(segments.KINDS, (~is_fact, is_fact), strict=True):
            place_of = dict(zip(entries["id"][is_of_kind].tolist(), np.flatnonzero(is_of_kind).tolist(), strict=True))
            stored = vectors.load(db, kind, self.model, list(place_of))
            stored = {number: rows for number, rows in stored.items() if len(rows) % vector.nbytes == 0}
            places = [place_of[number] for number, rows in stored.items() for _ in range(len(rows) // vector.nbytes)]
            passages = np.frombuffer(b"".join(stored.values()), np.float32).reshape(-1, len(vector))
            np.fmax.at(cosines, np.array(places, np.intp), np.vecdot(passages, vector))
        if np.isnan(cosines).all():
            return by_words
        lowest, highest = np.nanquantile(cosines, [0.1, 1])
        return np.where(np.isnan(cosines), by_words, ((cosines - lowest) / max(highest - lowest, 1e-6)).clip(0))

    def _tagged(self, db: Db) -> EntryIds:
        limits = {stored_index.PLAN_TERM: _PER_LIST} if self.parsed.wants_plans else {}
        has_profile = self.query.account_id is not None and not self.query.matches_only
        for topic, term in stored_index.TOPIC_TERMS.items() if has_profile else ():
            limits[term] = _PER_LIST if topic in (ProfileTopic.CORE, ProfileTopic.INSTRUCTION) else _PER_TOPIC
        found = self._postings(db, limits).items()
        return _ids(_join(_top(tagged, tagged["group"] == Group.FACT, limits[term]) for term, tagged in found))

    def _latest(self, db: Db) -> list[int]:
        newest = [segment for segment in self._segments if segment.kind == "message"][:_LATEST_SEGMENTS]
        parts = chain(segments.read_passages(db, newest), [self._tails["message"].passages])
        passages = self._by_then(_join(parts, segments.PASSAGE))
        return _ids(_top(passages, passages["minute"], _LATEST)).messages

    def _passages_in_focus(self, db: Db) -> Records:
        parts: Iterable[Records] = [self._from_named_speakers]
        if self.parsed.periods:
            parts = chain(segments.read_passages(db, self._segments), (tail.passages for tail in self._tails.values()))
        return _join((part.compress(self._in_focus(part)) for part in map(self._by_then, parts)), segments.PASSAGE)

    def _best(self, records: Records, scores: NDArray[np.number], factor: int = 1) -> Records:
        """Return each group's quota of records, best first. Those of a named period or speaker get half of it."""
        is_wanted = {
            Group.FACT: self.query.facts_only,
            Group.REPLY: self.parsed.wants_replies,
            Group.QUESTION: self.parsed.wants_questions,
        }
        everything = np.ones(len(records), np.bool_)
        pools = [self._in_focus(records), everything] if self._has_focus else [everything]
        rankings, groups = [], np.ascontiguousarray(records["group"])
        for pool in pools:
            places = []
            for group, quota in _QUOTAS.items():
                count = factor * (max(quota, _WANTED_QUOTA) if is_wanted.get(group) else quota) // len(pools)
                places.append(_top_places(records, scores, np.flatnonzero(pool & (groups == group.value)), count))
            rankings.append(_top_places(records, scores, np.concatenate(places), len(records)).tolist())
        return records[interleave(rankings)]

    def _in_focus(self, records: Records) -> Mask:
        """Return which records are from the speakers and the period that the query names, or the days after it."""
        focused = np.full(len(records), not self.parsed.periods)
        for period in self.parsed.periods:
            if period.first.year > 1:
                first, last = (midnight(day, self.query.zone) for day in (period.first, period.last))
                margin = min(last - first + 2 * DAY_SECONDS, self._weights.days_after * DAY_SECONDS)
                seconds = records["minute"] * 60.0
                focused |= (seconds >= first) & (seconds < last + margin)
        if self.parsed.names:
            places = np.flatnonzero(focused & (records["group"] != Group.FACT))
            focused[places] = np.isin(records["id"][places], self._from_named_speakers["id"])
        return focused

    def _by_then(self, records: Records) -> Records:
        """Leave out the records that are later than the query's `as_of`."""
        as_of = self.query.as_of
        return records.compress(records["minute"] <= as_of.timestamp() // 60) if as_of else records


def interleave(lists: Iterable[Sequence[int]]) -> list[int]:
    """Take one item from each list in turn, without repeats."""
    return list(dict.fromkeys(interleave_longest(*lists)))


def _analyse_tail(db: Db, layout: segments.Layout, kind: segments.Kind, model: str) -> Contents:
    """Analyse the entries without a segment. There are many only while the journal cannot be written to."""
    ids = sorted(chain.from_iterable(tail[:, 0].tolist() for key, tail in layout.tails.items() if key[1] == kind))
    entries = stored_index.load_entries(db, kind, ids[-stored_index.MAX_SEGMENT_PASSAGES :])
    return stored_index.analyse(db, kind, entries, model)


def _join(parts: Iterable[Records], dtype: np.dtype[np.void] = segments.POSTING) -> Records:
    """Concatenate records, keeping only the fields of `dtype`, with which those of every part begin."""
    prefixes = (part.view(np.uint8).reshape(-1, part.itemsize)[:, : dtype.itemsize] for part in parts)
    return np.concatenate([np.zeros((0, dtype.itemsize), np.uint8), *prefixes]).view(dtype).ravel()


def _keys(records: Records) -> NDArray[np.int64]:
    """Return a number for each record's entry. A message and a fact may have the same id, but not the same group."""
    return np.asarray(records["id"] * len(Group) + records["group"], np.int64)


def _ids(records: Records) -> EntryIds:
    is_fact = records["group"] == Group.FACT
    return EntryIds(records["id"][is_fact].tolist(), records["id"][~is_fact].tolist())


def _stored_last(records: Records, count: int) -> Records:
    return records.take(np.argpartition(_keys(records), -count)[-count:]) if len(records) > count else records


def _top(records: Records, scores: NDArray[np.generic], count: int) -> Records:
    return records[_top_places(records, scores, np.arange(len(records)), count)]


def _top_places(records: Records, scores: NDArray[np.generic], among: Positions, count: int) -> Positions:
    """Return the places of the best records, best first. The newer record wins a tie."""
    if len(among) > count > 0:
        among = among[scores[among] >= np.partition(scores[among], -count)[-count]]
    columns = (records["group"][among], records["id"][among], records["minute"][among], scores[among])
    return among[np.lexsort(columns)[::-1][:count]]


def _longest_first(terms: Collection[str]) -> list[str]:
    """Sort terms by their length, since the longest tend to be the rarest."""
    return sorted(terms, key=lambda term: (-len(term), term))
