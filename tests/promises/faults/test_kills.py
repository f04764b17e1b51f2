"""Never lost, and at once: kill -9 under load."""

import os
import random
from contextlib import suppress

import psutil
import pytest

from tests.promises.faults.audit import Audit
from tests.promises.faults.crowd import Crowd
from tests.promises.faults.moments import MOMENTS
from tests.promises.faults.rig import rigged
from tests.support import falkor, neo4j
from tests.support.servers import require
from tests.support.waiting import wait_until


class Role:
    def __init__(self, rig, *names):
        self._rig, self._names = rig, list(names)
        rig.start(*names)

    def kill(self):
        """Each of its processes in turn."""
        self._names.reverse()
        self._rig.kill(self._names[0])

    def start(self):
        self._rig.start(self._names[0])


class EmbeddedGraph:
    def __init__(self, rig):
        self._rig = rig

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            wait_until(self._rig.embedded_graph).kill()

    def start(self):
        """Whilom does that."""
        wait_until(self._rig.embedded_graph)


@pytest.fixture
def graph_server(tmp_path, embedded_graph):
    """FalkorDB's, which comes back empty, or with `PROMISES_GRAPH=neo4j` a real Neo4j."""
    serve = falkor.falkor_server
    if os.environ.get("PROMISES_GRAPH") == "neo4j":
        require("Neo4j", neo4j.missing())
        serve = neo4j.neo4j_server
    with serve(tmp_path / "graph") as server:
        yield server


def kill_under_load(rig, victims, reach):
    chance = random.Random(reach.seed)
    with Crowd([person for _ in range(min(reach.times, 2)) for person in rig.pair()], chance) as crowd:
        for _ in range(reach.times):
            for name in chance.sample(list(victims), len(victims)):
                rig.model.stream_seconds = chance.choice([0, 1])
                with chance.choice(MOMENTS)(rig, crowd, chance):
                    victims[name].kill()
                reach.totals[f"kills of {name}"] += 1
                crowd.speak(chance.choice([0, 2]))
                victims[name].start()
                crowd.finish()
        # A graph that its server has lost is remade when its person next speaks.
        crowd.speak()
        audit = Audit(rig, crowd)
    reach.totals.update(audit.counts)
    audit.require_no_fault()


@pytest.mark.sqlite_only
def test_nothing_is_lost_or_doubled_on_the_embedded_default(tmp_path, embedded_graph, reach):
    with rigged(tmp_path) as rig:
        kill_under_load(rig, {"Whilom": Role(rig, "whilom"), "the embedded graph": EmbeddedGraph(rig)}, reach)


def test_nothing_is_lost_or_doubled_on_servers(tmp_path, postgres_server, graph_server, reach):
    with rigged(tmp_path, **graph_server.env, WHILOM_DATABASE_URL=postgres_server.new_database()) as rig:
        victims = {"a bot": Role(rig, "bot", "other bot"), "the learner": Role(rig, "learner")}
        kill_under_load(rig, victims | {"PostgreSQL": postgres_server, "the graph server": graph_server}, reach)
