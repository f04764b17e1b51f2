"""The checks of kills and outages catch a Whilom in which one rule is broken. CI breaks the first."""

import random

import pytest

from tests.promises.faults import moments, outages
from tests.promises.faults.audit import Audit
from tests.promises.faults.crowd import Crowd
from tests.promises.faults.rig import rigged
from tests.promises.share import share
from tests.support.bot import Gate
from tests.support.waiting import wait_until

ACK_BEFORE_JOURNALLING = """
import asyncio
from core.chat.assistant import Whilom
receive = Whilom.receive
async def later(self, message):
    await asyncio.sleep(600)
    await receive(self, message)
async def at_once(self, message):
    if message.text.startswith("/"):
        return await receive(self, message)
    self.later = asyncio.create_task(later(self, message))
    return True
Whilom.receive = at_once
"""
NO_DEDUPLICATION = """
from core.storage.journal import messages
take_receipt, add = messages.add_receipt, messages.add
messages.add_receipt = lambda db, platform_id: take_receipt(db, platform_id) or True
messages.add = lambda *args, **more: add(*args, **more | {"platform_id": None})
"""
NO_TAKEOVER = """
from core.storage.journal import jobs
jobs.LEASE *= 1000
"""
NO_LOOK_FOR_AN_EARLIER_POST = """
from bots.slack import replies
async def nothing(*args): ...
replies._find_sent = nothing
"""
NO_LANES = """
import uuid
from core.storage.journal import jobs
add = jobs.add
jobs.add = lambda db, queue, lane, *args, **more: add(db, queue, uuid.uuid4().hex, *args, **more)
"""
NO_STABLE_IDS_IN_THE_GRAPH = """
import uuid
from dataclasses import replace
from core.storage.graph import projection
write = projection.write_changes
async def as_a_retry_would(driver, embedder, changes, *args):
    await write(driver, embedder, changes, *args)
    facts = [replace(fact, uuid=str(uuid.uuid4())) for fact in changes.facts]
    stable, projection.episode_uuid = projection.episode_uuid, lambda *ids: str(uuid.uuid4())
    await write(driver, embedder, replace(changes, facts=facts), *args)
    projection.episode_uuid = stable
projection.write_changes = as_a_retry_would
"""
NO_HONEST_ERROR = """
from core.chat.replies import ReplyWorker
from core.domain.errors import Undeliverable
turn = ReplyWorker._run_turn
async def silent_without_a_reply(*args):
    memory, reply = await turn(*args)
    if reply.kind != "reply":
        raise Undeliverable
    return memory, reply
ReplyWorker._run_turn = silent_without_a_reply
"""
NO_WAITING_OUT = """
from core.memory.learning import learner
async def never(self, error): ...
learner.Learner._diagnose_outage, learner.RETRY_SECONDS = never, ()
"""


def killed_after_the_ack(rig, crowd, chance):
    crowd.speak(1)
    crowd.finish()
    wait_until(crowd.talkers[0].said[0].recall.shown)
    rig.kill("whilom")
    rig.start("whilom")


def killed_after_a_post(rig, crowd, chance):
    with moments.slack_has_shown(rig, crowd, chance):
        rig.kill("whilom")
    rig.start("whilom")


def delivered_twice(rig, crowd, chance):
    crowd.speak(twice=True)


def the_first_is_slower(rig, crowd, chance):
    answer = rig.model.reply
    first = rig.model.reply = Gate(answer)
    crowd.speak(1, in_thread=False)
    wait_until(lambda: first.reached)
    rig.model.reply = answer
    crowd.speak(1, in_thread=False)
    wait_until(crowd.talkers[0].said[0].sent.shown)
    first.is_open = True


BREAKS = {
    "ack before journalling": (ACK_BEFORE_JOURNALLING, killed_after_the_ack, {"lost", "not recalled at once"}),
    "no de-duplication": (NO_DEDUPLICATION, delivered_twice, {"stored twice"}),
    "no takeover of leases": (NO_TAKEOVER, killed_after_a_post, {"the backlog does not drain"}),
    "no look for an earlier post": (NO_LOOK_FOR_AN_EARLIER_POST, killed_after_a_post, {"answered twice"}),
    "no lanes": (NO_LANES, the_first_is_slower, {"answered out of order"}),
    "no stable ids in the graph": (
        NO_STABLE_IDS_IN_THE_GRAPH,
        delivered_twice,
        {"an episode doubled in the graph", "a fact doubled in the graph"},
    ),
    "no honest error": (NO_HONEST_ERROR, outages.a_model_that_is_down, {"unanswered"}),
    "no waiting out": (
        NO_WAITING_OUT,
        outages.a_model_that_is_rate_limited,
        {"the backlog does not drain", "a fact missing from the journal"},
    ),
}


@pytest.mark.parametrize("rule", share(BREAKS, in_ci=1))
@pytest.mark.sqlite_only
def test_a_broken_rule_is_caught(tmp_path, embedded_graph, rule):
    code, trouble, faults = BREAKS[rule]
    chance = random.Random(0)
    with rigged(tmp_path, WHILOM_EMBEDDING_MODEL="none") as rig, Crowd(rig.pair(), chance) as crowd:
        rig.installation.patch(code)
        rig.start("whilom")
        trouble(rig, crowd, chance)
        rig.mend()

        assert faults <= Audit(rig, crowd, model_failed=True, patience=20).faults.keys()


def test_every_break_patches_names_that_exist(installation):
    installation.patch("".join(code for code, _, _ in BREAKS.values()))
    done = installation.run("--version")
    assert done.returncode == 0, done.stderr

    installation.patch("from core.storage.journal import jobs\njobs.NO_SUCH_NAME = 1")
    assert "AttributeError" in installation.run("--version").stderr
