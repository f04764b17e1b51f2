"""Writing the journal's copy of a graph into the graph database.

Each group has a marker node that says how far it has followed the journal. Every write is a merge on a
stable UUID and the marker moves last, so a crash halfway needs no repair: the same is written again. A graph
that is missing, or was made from another journal or with another embedding model, is remade whole.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from graphiti_core.driver.driver import GraphDriver
from graphiti_core.edges import EntityEdge, EpisodicEdge
from graphiti_core.embedder.client import EmbedderClient
from graphiti_core.nodes import EntityNode, EpisodeType, EpisodicNode
from graphiti_core.utils.bulk_utils import add_nodes_and_edges_bulk

from core.domain.accounts import USER_LABEL, stable_uuid, user_node_uuid
from core.domain.clock import local, now
from core.domain.errors import Outage
from core.domain.records import AccountRow, Entity, Fact, Message, MessageKind
from core.storage.journal.facts import GraphChanges

type ProgressStepCallback = Callable[[int], None]

_WRITTEN_AT_ONCE = 100
_DELETED_AT_ONCE = 1000
_PRUNED = {
    "(:Entity {group_id: $group_id})-[n:RELATES_TO]->()": "DELETE",
    "(n:Entity {group_id: $group_id})": "DETACH DELETE",
    "(n:Episodic {group_id: $group_id})": "DETACH DELETE",
}


class SyncMarker(NamedTuple):
    revision: int
    generation: str


async def read_sync_marker(driver: GraphDriver, group_id: str, origin: str) -> SyncMarker | None:
    """How far the graph has followed the journal, or None if it has to be remade."""
    query = "MATCH (n:Whilom {group_id: $group_id, origin: $origin}) RETURN n.revision AS at, n.generation AS of"
    records, _, _ = await driver.execute_query(query, group_id=group_id, origin=origin)
    return SyncMarker(int(records[0]["at"]), records[0]["of"]) if records else None


async def prune_graph(driver: GraphDriver, group_id: str, message_ids: Iterable[int], uuids: set[str]) -> None:
    """Delete every fact, entity and episode but these, and the user node."""
    kept = {user_node_uuid(group_id), *uuids, *(episode_uuid(group_id, number) for number in message_ids)}
    for pattern, delete in _PRUNED.items():
        # As one row: a FalkorDB server drops those past its RESULTSET_SIZE without a word.
        records, _, _ = await driver.execute_query(f"MATCH {pattern} RETURN collect(n.uuid) AS all", group_id=group_id)
        for gone in batched(set(records[0]["all"]) - kept, _DELETED_AT_ONCE):
            query = f"MATCH {pattern} WHERE n.uuid IN $gone {delete} n"
            await driver.execute_query(query, group_id=group_id, gone=list(gone))


async def create_sync_marker(driver: GraphDriver, group_id: str) -> None:
    """In an empty graph. No origin matches this marker, so a graph that stays unfinished is begun again."""
    await driver.execute_query("CREATE (:Whilom {group_id: $group_id, revision: 0})", group_id=group_id)


async def update_sync_marker(driver: GraphDriver, account: AccountRow, origin: str, since: int) -> None:
    """A server that restarted during the writes may have lost the marker, and all that was written before."""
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
        raise Outage("The graph database lost a graph while it was being written.")


async def write_changes(
    driver: GraphDriver,
    embedder: EmbedderClient,
    changes: GraphChanges,
    vectors: Mapping[int, bytes],
    advance: ProgressStepCallback,
) -> None:
    """`vectors` are those that the journal has of the facts already, by id."""
    group_id = changes.account.group_id
    for entities in batched(changes.entities, _WRITTEN_AT_ONCE):
        names = await embedder.create_batch([entity.name for entity in entities])
        nodes = [_node(group_id, entity, name) for entity, name in zip(entities, names, strict=True)]
        await add_nodes_and_edges_bulk(driver, [], [], nodes, [], embedder)
        advance(len(nodes))
    for episodes in batched(_episodes(changes), _WRITTEN_AT_ONCE):
        mentions = [mention for _, its in episodes for mention in its]
        await add_nodes_and_edges_bulk(driver, [episode for episode, _ in episodes], mentions, [], [], embedder)
        advance(len(episodes))
    for facts in batched(changes.facts, _WRITTEN_AT_ONCE):
        made = iter(await embedder.create_batch([fact.text for fact in facts if fact.id not in vectors]))
        rows = (np.frombuffer(vectors[f.id], np.float32).tolist() if f.id in vectors else next(made) for f in facts)
        edges = [build_edge(group_id, fact, row) for fact, row in zip(facts, rows, strict=True)]
        await add_nodes_and_edges_bulk(driver, [], [], [], edges, embedder)
        advance(len(edges))


def _episodes(changes: GraphChanges) -> Iterator[tuple[EpisodicNode, list[EpisodicEdge]]]:
    group_id = changes.account.group_id
    stated: dict[int, list[Fact]] = defaultdict(list)
    for fact in changes.facts:
        for source in fact.sources:
            stated[source].append(fact)
    for message in changes.episodes:
        episode = build_episode(group_id, message)
        episode.valid_at = message.said_at
        episode.entity_edges = [fact.uuid for fact in stated[message.id]]
        mentioned = {end for fact in stated[message.id] for end in (fact.subject, fact.object)}
        mentioned |= set() if message.kind is MessageKind.HEARD else {user_node_uuid(group_id)}
        yield episode, _mentions(group_id, episode.uuid, mentioned)


def _node(group_id: str, entity: Entity, vector: list[float]) -> EntityNode:
    return EntityNode(
        uuid=entity.uuid,
        name=entity.name,
        group_id=group_id,
        labels=entity.labels,
        attributes=_storable(entity.attributes),
        name_embedding=vector,
    )


def build_edge(group_id: str, fact: Fact, vector: list[float]) -> EntityEdge:
    end = min(filter(None, [fact.until, *(ending.at for ending in fact.endings)]), default=None)
    return EntityEdge(
        uuid=fact.uuid,
        group_id=group_id,
        source_node_uuid=fact.subject,
        target_node_uuid=fact.object,
        name=fact.relation,
        fact=fact.text,
        fact_embedding=vector,
        attributes=_storable(fact.attributes),
        episodes=[episode_uuid(group_id, source) for source in fact.sources],
        created_at=fact.learned_at,
        valid_at=fact.valid_at,
        invalid_at=end,
        expired_at=end and now(),
    )


def _mentions(group_id: str, episode: str, entities: Iterable[str]) -> list[EpisodicEdge]:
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


def _storable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """What both databases take as properties. The journal keeps the rest."""
    return {name: value for name, value in attributes.items() if name.isidentifier() and _is_plain(value)}


def _is_plain(value: object) -> bool:
    if isinstance(value, int | float):
        return abs(value) < 2**63
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))


_TYPES = {
    MessageKind.NOTE: EpisodeType.text,
    MessageKind.DOCUMENT: EpisodeType.text,
    MessageKind.RECORD: EpisodeType.json,
}


def episode_uuid(group_id: str, message_id: int) -> str:
    return stable_uuid(group_id, f"message {message_id}")


def build_episode(group_id: str, message: Message, text: str | None = None) -> EpisodicNode:
    """The message's episode, or with `text` one for a part of it."""
    speaker = {MessageKind.HEARD: " ".join(message.speaker.split()), MessageKind.REPLY: "Assistant"}.get(
        message.kind, USER_LABEL
    )
    if message.kind is MessageKind.HEARD and speaker.casefold() == USER_LABEL.casefold():
        speaker = f"Other {speaker}"
    body = message.text if text is None else text
    return EpisodicNode(
        uuid=episode_uuid(group_id, message.id),
        name=f"m{message.id}",
        group_id=group_id,
        source=_TYPES.get(message.kind, EpisodeType.message),
        source_description=message.kind,
        content=body if message.kind in (MessageKind.DOCUMENT, MessageKind.RECORD) else f"{speaker}: {body}",
        created_at=message.said_at,
        # In the speaker's zone, so that the model reads "tomorrow" as they meant it.
        valid_at=local(message.said_at, message.zone),
    )
