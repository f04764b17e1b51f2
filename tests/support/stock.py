"""Graphiti as it comes, for the tests and benchmarks that set Whilom beside it."""

import ast
import json
import re
from contextlib import asynccontextmanager
from datetime import datetime

from graphiti_core import Graphiti
from graphiti_core.llm_client import LLMConfig
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient

from core.storage.graph.clients import GraphEmbedder, NoOpReranker
from tests.support.extractor import Turn, contradicts, facts_in
from tests.support.waiting import eventually

GROUP = "ann"


@asynccontextmanager
async def stock_graphiti(driver, model, embedder):
    """With Graphiti's own Chat Completions client, whose prompts the scripted `model` is taught to answer."""
    model.intercept = answer_stock_prompt
    client = OpenAIGenericClient(LLMConfig(api_key="none", base_url=model.url, model=model.models[0]))
    try:
        yield Graphiti(
            graph_driver=driver, llm_client=client, embedder=GraphEmbedder(embedder), cross_encoder=NoOpReranker()
        )
    finally:
        await client.client.close()


async def until_indexed(driver):
    """FalkorDB builds an index in the background, and does without it meanwhile."""

    async def indexed():
        rows, _, _ = await driver.execute_query("CALL db.indexes()")
        return all(row["status"] == "OPERATIONAL" for row in rows)

    await eventually(indexed)


async def add_episode(graphiti, text, time, **options):
    return await graphiti.add_episode("message", f"User: {text}", "chat", time, group_id=GROUP, **options)


def for_searching(driver, embedder):
    """Graphiti without a model."""
    unused = OpenAIGenericClient(client=object())
    return Graphiti(
        graph_driver=driver, llm_client=unused, embedder=GraphEmbedder(embedder), cross_encoder=NoOpReranker()
    )


def answer_stock_prompt(call):
    """What the scripted model answers to the prompts of `add_episode`. None for any other prompt."""

    def section(name):
        return re.search(rf"^<{name}>\n(.*?)\n</{name}>", call.prompt, re.DOTALL | re.MULTILINE)[1]

    def facts_of(message, time):
        speaker, _, said = message.partition(": ")
        return facts_in(said, Turn(1, time, speaker, said))

    match call.shape:
        case "ExtractedEntities":
            facts = facts_of(section("CURRENT MESSAGE"), None)
            names = dict.fromkeys(["User", *(fact[end] for fact in facts for end in ("subject", "object"))])
            answer = {"extracted_entities": [{"name": name, "entity_type_id": 0} for name in names]}
        case "NodeResolutions":
            known = {each["name"]: each["candidate_id"] for each in json.loads(section("EXISTING ENTITIES"))}
            new = json.loads(section("ENTITIES"))
            answer = {"entity_resolutions": [e | {"duplicate_candidate_id": known.get(e["name"], -1)} for e in new]}
        case "ExtractedEdges":
            time = datetime.fromisoformat(section("REFERENCE_TIME").partition("  #")[0])
            answer = {"edges": [_as_edge(fact, time) for fact in facts_of(section("CURRENT_MESSAGE"), time)]}
        case "EdgeDuplicate":
            new, same_ends = section("NEW FACT"), ast.literal_eval(section("EXISTING FACTS"))
            candidates = same_ends + ast.literal_eval(section("FACT INVALIDATION CANDIDATES"))
            answer = {
                "duplicate_facts": [old["idx"] for old in same_ends if old["fact"] == new],
                "contradicted_facts": [old["idx"] for old in candidates if contradicts(new, old["fact"])],
            }
        case "SummarizedEntities":
            answer = {"summaries": []}
        case _:
            return None
    return json.dumps(answer)


def _as_edge(fact, time):
    return {
        "source_entity_name": fact["subject"],
        "target_entity_name": fact["object"],
        "relation_type": fact["relation"],
        "fact": fact["text"],
        "valid_at": f"{fact['since']}-01-01T00:00:00Z" if fact.get("since") else time.isoformat(),
    }
