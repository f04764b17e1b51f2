"""`whilom learn` and its exit codes."""

from tests.support.model import Status, extract


def test_learn_exits_with_0_only_when_nothing_is_left(installation, model, embedded_graph):
    installation.chat("I live in Seoul")

    without_a_model = installation.run("learn")
    installation.env |= model.env
    model.intercept = lambda call: Status(503)
    in_an_outage = installation.run("learn")
    model.reset()
    installation.rows("UPDATE jobs SET attempts = 99")
    model.extraction = lambda call: "no JSON" if "Seoul" in call.prompt else extract(call)
    on_nonsense = installation.run("learn")
    model.reset()
    retried = installation.run("learn", "--retry")

    assert (without_a_model.returncode, in_an_outage.returncode, on_nonsense.returncode) == (1, 1, 1)
    assert "waiting 1, set aside 0. No model is set" in without_a_model.stderr
    assert "waiting 1, set aside 0. The model server is not serving (HTTP 503)" in in_an_outage.stderr
    assert "waiting 0, set aside 1." in on_nonsense.stderr
    assert "whilom learn --retry" in on_nonsense.stderr
    assert (retried.returncode, retried.stdout) == (0, "Learned 1, waiting 0, set aside 0.\n")
    assert "Learning: 0 of 1" in retried.stderr
    assert installation.facts("terminal:ann") == ["User lives in Seoul"]
