"""Two `whilom run` on one PostgreSQL, connected to one Slack and one Discord."""

import random

from tests.promises.faults.audit import Audit
from tests.promises.faults.crowd import Crowd
from tests.promises.faults.people import result_of
from tests.promises.faults.rig import rigged
from tests.support import falkor
from tests.support.bot import Gate
from tests.support.waiting import wait_until

NO_VECTORS = {"WHILOM_EMBEDDING_MODEL": "none"}


def ask_to_forget(person, thing):
    result_of(person.command(f"/remember I have a {thing}"), "Saved. I")
    return result_of(person.command(f"/forget {thing}"), thing)


def test_two_processes_answer_once_and_in_order_share_buttons_and_one_takes_over(
    tmp_path, postgres_server, embedded_graph
):
    with (
        falkor.falkor_server(tmp_path / "graph") as graph,
        rigged(tmp_path, **graph.env, **NO_VECTORS, WHILOM_DATABASE_URL=postgres_server.new_database()) as rig,
        Crowd(rig.pair(), random.Random(1)) as crowd,
    ):
        rig.start("bot")
        asked_by_the_first = {person: ask_to_forget(person, "kettle") for person in rig.pair()}
        answer = rig.model.reply
        held_by_the_first = rig.model.reply = Gate(answer)
        crowd.speak(in_thread=True)
        wait_until(lambda: len(rig.model.replies) == 2)
        crowd.finish()
        rig.model.reply = answer

        rig.start("whilom")
        assert (len(rig.slack.socket.sockets), len(rig.discord.gateway.sessions)) == (2, 2)
        for in_thread in (False, False, True):
            crowd.speak(in_thread=in_thread)
        crowd.finish()
        for person in rig.pair():
            result_of(person.click(ask_to_forget(person, "teapot"), "Erase"), "Erased")

        rig.kill("bot")
        held_by_the_first.is_open = True
        wait_until(lambda: len(rig.slack.socket.sockets) == 1)
        for person, question in asked_by_the_first.items():
            result_of(person.click(question, "Erase"), "Erased")

        audit = Audit(rig, crowd)
        audit.require_no_fault()
        assert audit.counts["messages acked"] == 8
        assert not [text for text in rig.installation.texts() if "kettle" in text or "teapot" in text]
