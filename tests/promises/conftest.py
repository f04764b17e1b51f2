import os
from collections import Counter
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Reach:
    """CI's share, or that many times as much."""

    times: int
    seed: int
    totals: Counter


@pytest.fixture
def reach(request, capsys):
    found = Reach(int(os.environ.get("PROMISES_TIMES") or 1), int(os.environ.get("PROMISES_SEED") or 0), Counter())
    yield found
    if found.times > 1 and found.totals:
        with capsys.disabled():
            print(f"\n{request.node.name}: " + ", ".join(f"{count:,} {what}" for what, count in found.totals.items()))


@pytest.fixture
def graph_env(request):
    """The embedded FalkorDB, or with `PROMISES_GRAPH=neo4j` a real Neo4j."""
    if os.environ.get("PROMISES_GRAPH") == "neo4j":
        return request.getfixturevalue("neo4j_server").env
    request.getfixturevalue("embedded_graph")
    return {}


def pytest_collection_modifyitems(items):
    if int(os.environ.get("PROMISES_TIMES") or 1) > 1:
        for item in items:
            if "reach" in item.fixturenames:
                item.add_marker(pytest.mark.timeout(0))
