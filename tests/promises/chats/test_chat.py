"""Where you said it, Yours and At once, over generated chats."""

import shutil
from collections import Counter
from functools import partial

import pytest

from tests.promises.chats import blabbing, machine, tally
from tests.promises.chats.steps import Chat, TeamChat
from tests.promises.chats.team_world import TeamWorld
from tests.promises.chats.world import World

DRAWS_A_CHAT = 280
MODELS = (blabbing.reply, blabbing.reword)
"""Seeds take turns."""
CHECKS = ("words judged", "extractions judged", "recalls at once", "searches of the disk")
KINDS = {
    "personal": (Chat, World, CHECKS, (130, 2)),
    "team": (
        TeamChat,
        TeamWorld,
        (*CHECKS, "channel words in prompts", "channel extractions judged", "catch-ups"),
        (90, 1),
    ),
}
"""Each with the checks that must have had something to judge, and with CI's draws and chats."""


@pytest.mark.parametrize("kind", KINDS)
def test_no_word_goes_where_it_may_not_or_outlasts_its_erasure(kind, tmp_path_factory, model, graph_env, reach, capsys):
    steps_of_kind, world_of_kind, checks, in_ci = KINDS[kind]

    def new_world(seed):
        return world_of_kind(tmp_path_factory.mktemp("chat"), model, MODELS[seed % len(MODELS)], **graph_env)

    draws, chats = in_ci if (reach.times, reach.seed) == (1, 0) else (DRAWS_A_CHAT, reach.times)
    failures = []
    for seed in range(reach.seed, reach.seed + chats):
        began = tally.processor_seconds()
        try:
            chat = machine.play(seed, draws, partial(new_world, seed), steps_of_kind)
        except Exception as failure:
            failures.append(failure)
            tally.record(seed, kind=kind, failure=repr(failure), after=failure.__notes__)
            outcome = "failed"
        else:
            shutil.rmtree(chat.world.bot.data)
            steps, seconds = Counter(name for name, _ in chat.taken), round(tally.processor_seconds() - began, 1)
            tally.record(seed, kind=kind, seconds=seconds, steps=steps, checks=chat.world.counts)
            reach.totals.update(chat.world.counts, steps=steps.total())
            outcome = f"{reach.totals['steps']:,} steps so far"
        if reach.times > 1:
            with capsys.disabled():
                print(f"\nSeed {seed}: {outcome}", end="", flush=True)

    if failures:
        raise ExceptionGroup("Chats that broke a promise", failures)
    assert all(reach.totals[what] for what in checks)
