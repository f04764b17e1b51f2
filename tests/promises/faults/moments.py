"""When to kill. Each sets the crowd talking, and holds the moment for as long as it is open."""

import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

from tests.support.waiting import wait_until

_SECONDS = 120


@contextmanager
def at_random(rig, crowd, chance):
    crowd.speak()
    time.sleep(chance.uniform(0, 1.5))
    yield


@contextmanager
def while_learning(rig, crowd, chance):
    """Around the end of an extraction, when the journal and then the graph are written."""
    before = len(rig.model.extractions)
    crowd.speak()
    wait_until(lambda: len(rig.model.extractions) > before, _SECONDS)
    time.sleep(chance.uniform(0, 0.1))
    yield


@contextmanager
def slack_has_shown(rig, crowd, chance, *, ephemeral=False):
    """Slack has shown a post, and has not said so yet."""
    show, shown, over = rig.slack.api.show, threading.Event(), threading.Event()

    def show_and_hold(*args, **kwargs):
        post = show(*args, **kwargs)
        if bool(post.only_for) == ephemeral:
            shown.set()
            over.wait(_SECONDS)
        return post

    with patch.object(rig.slack.api, "show", show_and_hold):
        try:
            crowd.speak()
            wait_until(shown.is_set, _SECONDS)
            yield
        finally:
            over.set()


def slack_has_shown_a_result(rig, crowd, chance):
    return slack_has_shown(rig, crowd, chance, ephemeral=True)


@contextmanager
def discord_has_shown(rig, crowd, chance):
    held = rig.discord.fault("POST .*/messages", acts=True)
    try:
        crowd.speak()
        wait_until(lambda: held.met, _SECONDS)
        yield
    finally:
        held.released = True


MOMENTS = [
    *[at_random] * 4,
    while_learning,
    while_learning,
    slack_has_shown,
    slack_has_shown_a_result,
    discord_has_shown,
]
