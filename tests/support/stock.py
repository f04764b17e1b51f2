"""Graphiti as it comes, for the tests and benchmarks that set Whilom beside it."""

from contextlib import asynccontextmanager

from graphiti_core import Graphiti
from graphiti_core.llm_client import LLMConfig
from graphiti_core.llm_client.openai_generic_client import OpenAIGenericClient

from core.storage.graph.clients import GraphEmbedder, NoOpReranker
from tests.support.waiting import eventually

GROUP = "ann"


@asynccontextmanager
async def stock_graphiti(driver, model, embedder):
    """With Graphiti's own Chat Completions client, which asks the scripted `model`."""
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
