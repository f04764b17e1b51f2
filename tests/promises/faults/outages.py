"""What can go wrong around a running Whilom. Each sets the crowd talking, and ends once Whilom has met the trouble."""

import fcntl
from contextlib import suppress

import psutil

from tests.promises.faults.disks import full_disk
from tests.support.bot import Gate
from tests.support.model import CutOff, Status, Tool
from tests.support.waiting import wait_until

TOO_LONG = Status(400, "This model's maximum context length is 8 tokens.")
NONSENSE = ["", "<think>and so", CutOff(""), Tool("no_such_tool", {"query": 7})]
_REPLIES = "queue NOT IN ('learn', 'held', 'erase', 'purge', 'scrub')"


def answered_meanwhile(rig, crowd):
    crowd.speak()
    crowd.finish()
    wait_until(lambda: not rig.jobs(_REPLIES))


def learning_has_stopped(rig):
    wait_until(lambda: rig.jobs("set_aside OR (failure IS NOT NULL AND attempts = 0)"))


def a_model_that_is_down(rig, crowd, chance):
    rig.model.stop()
    try:
        answered_meanwhile(rig, crowd)
        learning_has_stopped(rig)
    finally:
        rig.model.start()


def a_model_that_never_answers(rig, crowd, chance):
    rig.model.reply_seconds = rig.model.extraction_seconds = 600
    answered_meanwhile(rig, crowd)
    wait_until(lambda: rig.model.extracting)


def a_model_that_is_rate_limited(rig, crowd, chance):
    _model_answers(rig, crowd, lambda call: Status(429, "Rate limit reached"))


def a_model_whose_context_is_too_short(rig, crowd, chance):
    _model_answers(rig, crowd, lambda call: TOO_LONG)


def a_model_that_talks_nonsense(rig, crowd, chance):
    no_json = ["Purple, surely.", CutOff('{"edges": [{"'), '{"edges": 7}']
    _model_answers(rig, crowd, lambda call: chance.choice(NONSENSE + no_json * bool(call.shape)))


def _model_answers(rig, crowd, answer):
    rig.model.intercept = answer
    answered_meanwhile(rig, crowd)
    learning_has_stopped(rig)


def a_graph_that_is_away(rig, crowd, chance):
    """Whilom starts no server while another process holds its lock."""

    def is_kept_down():
        with suppress(psutil.NoSuchProcess, BlockingIOError):
            if server := rig.embedded_graph():
                server.kill()
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True

    with (rig.installation.data / "graph" / "server.lock").open() as lock:
        wait_until(is_kept_down)
        answered_meanwhile(rig, crowd)
        learning_has_stopped(rig)


def a_graph_that_hangs(rig, crowd, chance):
    server = wait_until(rig.embedded_graph)
    server.suspend()
    try:
        answered_meanwhile(rig, crowd)
    finally:
        server.resume()


def a_full_disk(rig, crowd, chance):
    """It fills with answers and extractions under way, and more is said meanwhile."""
    extraction = rig.model.extraction = Gate(rig.model.extraction)
    answered_meanwhile(rig, crowd)
    reply = rig.model.reply = Gate(rig.model.reply)
    crowd.speak()
    crowd.finish()
    wait_until(lambda: reply.reached and extraction.reached)
    with full_disk(rig):
        reply.is_open = extraction.is_open = True
        on_slack = crowd.talkers[0].said
        before = len(on_slack)
        crowd.speak()
        wait_until(lambda: any(event.attempts > 1 for said in on_slack[before:] for event in said.sent.events))


def a_full_disk_under_the_graph(rig, crowd, chance):
    """The graph's server is the first to write, and ends if it cannot."""
    server, before = wait_until(rig.embedded_graph), len(rig.model.extractions)
    server.suspend()
    try:
        answered_meanwhile(rig, crowd)
        with full_disk(rig):
            server.resume()
            wait_until(lambda: not server.is_running() or len(rig.model.extractions) >= before + len(crowd.talkers))
    finally:
        with suppress(psutil.NoSuchProcess):
            server.resume()


def a_dropped_slack_socket(rig, crowd, chance):
    """Slack's API is away too, while answers wait to be sent."""
    reply = rig.model.reply = Gate(rig.model.reply)
    crowd.speak()
    crowd.finish()
    rig.slack.down = True
    rig.slack.cut_sockets()
    crowd.speak()
    reply.is_open = True
    wait_until(lambda: rig.jobs("queue LIKE 'slack%' AND attempts > 0"))
    rig.slack.recover()


def a_dropped_discord_gateway(rig, crowd, chance):
    with rig.discord.gateway_away():
        on_discord = crowd.talkers[1].said
        before = len(on_discord)
        crowd.speak()
        wait_until(lambda: on_discord[before:])


def rate_limits_on_both_platforms(rig, crowd, chance):
    """For longer than either SDK waits them out."""
    for method in ("chat.postMessage", "response_url"):
        rig.slack.fail(method, times=7, retry_after=1)
    for method in ("users.info", "conversations.info", "reactions.add", "chat.startStream"):
        rig.slack.fail(method, retry_after=1)
    limits = [rig.discord.fault(request, 429, times=6) for request in ("POST .*/messages", "@original")]
    answered_meanwhile(rig, crowd)
    assert [limit.met for limit in limits] == [6, 6]


OUTAGES = [
    a_model_that_talks_nonsense,
    a_full_disk,
    rate_limits_on_both_platforms,
    a_graph_that_is_away,
    a_model_that_is_down,
    a_model_that_never_answers,
    a_model_that_is_rate_limited,
    a_model_whose_context_is_too_short,
    a_full_disk_under_the_graph,
    a_graph_that_hangs,
    a_dropped_slack_socket,
    a_dropped_discord_gateway,
]
