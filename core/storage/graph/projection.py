"""Write the journal's entities, facts and messages into the graph database.

Each group has a marker node that records the journal revision that it has reached. Every write is a merge on a stable
UUID and the marker is updated last, so after a crash the same changes are simply written again. A graph that is
missing, or was built from another journal or with another embedding model, is rebuilt from scratch.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from graphiti_core.driver.driver import GraphDriver
from graphiti_core.edges import EntityEdge, EpisodicEdge
from graphiti_core.embedder.client import EmbedderClient
from graphiti_core.nodes import EntityNode, EpisodeType, EpisodicNode

from core.domain.accounts import USER_LABEL, stable_uuid, user_node_uuid
from core.domain.clock import now
from core.domain.errors import Outage
from core.domain.records import AccountRow, Entity, Fact, Message, MessageKind
from core.storage.graph.api import graphiti_for
from core.storage.journal.facts import GraphChanges
from core.storage.journal.removals import Removal

type ProgressStepCallback = Callable[[int], None]

_WRITE_BATCH_SIZE = 100
_DELETE_BATCH_SIZE = 1000
_DELETE_CLAUSES = {
    "(:Entity {group_id: $group_id})-[n:RELATES_TO]->()": "DELETE",
    "(n:Entity {group_id: $group_id})": "DETACH DELETE",
    "(n:Episodic {group_id: $group_id})": "DETACH DELETE",
}
_EPISODE_TYPES = {
    MessageKind.NOTE: EpisodeType.text,
    MessageKind.DOCUMENT: EpisodeType.text,
    MessageKind.RECORD: EpisodeType.json,
}


class SyncMarker(NamedTuple):
    revision: int
    generation: str


async def read_sync_marker(driver: GraphDriver, group_id: str, origin: str) -> SyncMarker | None:
    """Return how far the graph has been synced, or None if it has to be rebuilt."""
    query = "MATCH (n:Whilom {group_id: $group_id, origin: $origin}) RETURN n.revision AS at, n.generation AS of"
    records, _, _ = await driver.execute_query(query, group_id=group_id, origin=origin)
    return SyncMarker(int(records[0]["at"]), records[0]["of"]) if records else None


async def prune_graph(driver: GraphDriver, group_id: str, message_ids: Iterable[int], uuids: set[str]) -> None:
    """Delete every fact, entity and episode except the given ones and the user node."""
    kept = {user_node_uuid(group_id), *uuids, *(episode_uuid(group_id, number) for number in message_ids)}
    for pattern in _DELETE_CLAUSES:
        # Collected into one row, because a FalkorDB server silently drops the rows past its RESULTSET_SIZE.
        records, _, _ = await driver.execute_query(f"MATCH {pattern} RETURN collect(n.uuid) AS all", group_id=group_id)
        await _delete(driver, group_id, pattern, set(records[0]["all"]) - kept)


async def apply_removals(driver: GraphDriver, group_id: str, removals: Sequence[Removal]) -> None:
    """Delete the facts, entities and episodes that erasures removed, without reading the rest of the graph."""
    removed = (
        {uuid for removal in removals for uuid in removal.facts},
        {uuid for removal in removals for uuid in removal.entities} - {user_node_uuid(group_id)},
        {episode_uuid(group_id, number) for removal in removals for number in (*removal.messages, *removal.unlearned)},
    )
    for pattern, uuids in zip(_DELETE_CLAUSES, removed, strict=True):
        await _delete(driver, group_id, pattern, uuids)


async def _delete(driver: GraphDriver, group_id: str, pattern: str, uuids: Iterable[str]) -> None:
    for batch in batched(uuids, _DELETE_BATCH_SIZE):
        query = f"MATCH {pattern} WHERE n.uuid IN $uuids {_DELETE_CLAUSES[pattern]} n"
        await driver.execute_query(query, group_id=group_id, uuids=list(batch))


async def create_sync_marker(driver: GraphDriver, group_id: str) -> None:
    """Add a marker to an empty graph. The marker has no origin yet, so an unfinished graph is rebuilt."""
    await driver.execute_query("CREATE (:Whilom {group_id: $group_id, revision: 0})", group_id=group_id)


async def update_sync_marker(driver: GraphDriver, account: AccountRow, origin: str, since: int) -> None:
    """Move the marker from revision `since` to the account's current one.

    Raise `Outage` if the marker is not there: a server that restarted may have lost it, along with the earlier writes.
    """
    records, _, _ = await driver.execute_query(
        "MATCH (n:Whilom {group_id: $group_id, revision: $since}) "
        "SET n.origin = $origin, n.revision = $at, n.generation = $of RETURN 1",
        group_id=account.group_id,
        since=since,
        origin=origin,
        at=account.revision,
        of=account.generation,
    )
    if not records:
        raise Outage("The graph database lost data during a write, perhaps in a restart. The graph will be rebuilt.")


async def write_changes(
    driver: GraphDriver,
    embedder: EmbedderClient,
    changes: GraphChanges,
    vectors: Mapping[int, bytes],
    advance: ProgressStepCallback,
) -> None:
    """Merge the changes into the graph. `vectors` holds the facts' vectors that the journal already has, by id."""
    group_id, graphiti = changes.account.group_id, graphiti_for(driver)
    for entities in batched(changes.entities, _WRITE_BATCH_SIZE):
        names = await embedder.create_batch([entity.name for entity in entities])
        nodes = [_build_node(group_id, entity, name) for entity, name in zip(entities, names, strict=True)]
        async with driver.transaction() as transaction:
            await graphiti.nodes.entity.save_bulk(nodes, transaction)
        advance(len(nodes))
    for episodes in batched(_build_episodes(changes), _WRITE_BATCH_SIZE):
        mentions = [mention for _, episode_mentions in episodes for mention in episode_mentions]
        await graphiti.nodes.episode.save_bulk([episode for episode, _ in episodes])
        await graphiti.edges.episodic.save_bulk(mentions)
        advance(len(episodes))
    for facts in batched(changes.facts, _WRITE_BATCH_SIZE):
        new_vectors = iter(await embedder.create_batch([fact.text for fact in facts if fact.id not in vectors]))
        rows = (
            np.frombuffer(vectors[fact.id], np.float32).tolist() if fact.id in vectors else next(new_vectors)
            for fact in facts
        )
        edges = [_build_edge(group_id, fact, row) for fact, row in zip(facts, rows, strict=True)]
        await graphiti.edges.entity.save_bulk(edges)
        advance(len(edges))


def _build_edge(group_id: str, fact: Fact, vector: list[float]) -> EntityEdge:
    return EntityEdge(
        uuid=fact.uuid,
        group_id=group_id,
        source_node_uuid=fact.subject,
        target_node_uuid=fact.object,
        name=fact.relation,
        fact=fact.text,
        fact_embedding=vector,
        attributes={"kind": str(fact.kind), "core": fact.core} | _storable(fact.attributes, EntityEdge),
        episodes=[episode_uuid(group_id, source) for source in fact.sources],
        created_at=fact.learned_at,
        valid_at=fact.valid_at,
        invalid_at=fact.stops_at,
        expired_at=fact.stops_at and now(),
    )


def episode_uuid(group_id: str, message_id: int) -> str:
    return stable_uuid(group_id, f"message {message_id}")


def _build_episode(group_id: str, message: Message, facts: Iterable[Fact]) -> EpisodicNode:
    has_speaker = message.kind not in (MessageKind.DOCUMENT, MessageKind.RECORD)
    return EpisodicNode(
        uuid=episode_uuid(group_id, message.id),
        name=f"m{message.id}",
        group_id=group_id,
        source=_EPISODE_TYPES.get(message.kind, EpisodeType.message),
        source_description=message.kind,
        content=f"{_speaker_label(message)}: {message.text}" if has_speaker else message.text,
        entity_edges=[fact.uuid for fact in facts],
        created_at=message.said_at,
        valid_at=message.said_at,
    )


def _build_episodes(changes: GraphChanges) -> Iterator[tuple[EpisodicNode, list[EpisodicEdge]]]:
    group_id = changes.account.group_id
    facts_by_source: dict[int, list[Fact]] = defaultdict(list)
    for fact in changes.facts:
        for source in fact.sources:
            facts_by_source[source].append(fact)
    for message in changes.episodes:
        episode = _build_episode(group_id, message, facts_by_source[message.id])
        mentioned = {uuid for fact in facts_by_source[message.id] for uuid in (fact.subject, fact.object)}
        if message.kind is not MessageKind.HEARD:
            mentioned.add(user_node_uuid(group_id))
        yield episode, _build_mentions(group_id, episode.uuid, mentioned)


def _build_node(group_id: str, entity: Entity, vector: list[float]) -> EntityNode:
    return EntityNode(
        uuid=entity.uuid,
        name=entity.name,
        group_id=group_id,
        labels=entity.labels,
        attributes=_storable(entity.attributes, EntityNode),
        name_embedding=vector,
    )


def _build_mentions(group_id: str, episode: str, entities: Iterable[str]) -> list[EpisodicEdge]:
    return [
        EpisodicEdge(
            uuid=stable_uuid(group_id, f"{episode} mentions {entity}"),
            group_id=group_id,
            source_node_uuid=episode,
            target_node_uuid=entity,
            created_at=now(),
        )
        for entity in entities
    ]


def _speaker_label(message: Message) -> str:
    if message.kind is MessageKind.REPLY:
        return "Assistant"
    if message.kind is not MessageKind.HEARD:
        return USER_LABEL
    speaker = " ".join(message.speaker.split())
    return f"Other {speaker}" if speaker.casefold() == USER_LABEL.casefold() else speaker


def _storable(attributes: Mapping[str, Any], stored_as: type[EntityNode | EntityEdge]) -> dict[str, Any]:
    """Return the attributes that both databases accept as properties. The others stay only in the journal.

    An attribute with the name of one of Graphiti's own fields would overwrite that field.
    """
    return {
        name: value
        for name, value in attributes.items()
        if name.isidentifier() and name not in stored_as.model_fields and _is_plain(value)
    }


def _is_plain(value: object) -> bool:
    if isinstance(value, int | float):
        return abs(value) < 2**63
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value))
