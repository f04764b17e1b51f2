"""How the tests are shared among pytest-xdist's workers."""

from functools import cache
from pathlib import Path

TESTS = Path(__file__).parents[1]
# The groups that take longest, longest first. They start first, so that no worker is left alone with one at the end.
LONGEST_GROUPS = (
    "neo4j",
    "discord",
    "setup/test_distribution.py",
    "setup/test_graph_install.py",
    "graph/test_graph.py",
    "promises/chats/test_chat.py",
    "graph/test_benchmarks.py",
    "scaling/test_one_platform.py",
    "scaling/test_processes.py",
    "command_line/test_discretion.py",
    "promises/faults/test_outages.py",
    "setup/test_during_compile.py",
    "discord/test_start.py",
    "discord/test_recovery.py",
    "discord/test_options.py",
    "discord/test_catch_up.py",
    "memory/test_erasure.py",
    "memory/test_erasure_reach.py",
    "test_main_job.py",
    "command_line/test_erase.py",
    "command_line/test_mcp.py",
    "command_line/test_graph_server.py",
    "command_line/test_learn.py",
    "promises/faults/test_faults_can_fail.py",
    "operating/test_stalls.py",
)


def _file_of(item):
    return item.path.relative_to(TESTS).as_posix()


@cache
def _mentions_neo4j(path):
    return "neo4j_server" in path.read_text(encoding="utf-8")


def group_of(item):
    """One worker runs a group: Neo4j's tests, those that share the Discord bot, or the others of one file."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if _mentions_neo4j(item.path) and parameters.get("server") != "falkordb":
        return "neo4j"
    shares_the_bot = "shared_stage" in item.fixturenames and not hasattr(item.module, "shared_stage")
    return "discord" if shares_the_bot else _file_of(item)


def longest_first(items):
    """Each group's tests keep their order."""
    ranks = {group: rank for rank, group in enumerate(LONGEST_GROUPS)}
    return sorted(items, key=lambda item: ranks.get(group_of(item), len(ranks)))
