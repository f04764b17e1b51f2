"""Where you said it, Yours and At once, over generated chats."""

import shutil
from collections import Counter
from functools import partial

from tests.promises.chats import blabbing, machine, tally
from tests.promises.chats.world import World

DRAWS_A_CHAT = 280
DRAWS_IN_CI = 130
MODELS = (blabbing.reply, blabbing.reword)
"""Seeds take turns, and CI plays one chat with each."""


def test_no_word_goes_where_it_may_not_or_outlasts_its_erasure(tmp_path_factory, model, graph_env, reach, capsys):
    def new_world(seed):
        return World(tmp_path_factory.mktemp("chat"), model, MODELS[seed % len(MODELS)], **graph_env)

    draws, chats = (DRAWS_IN_CI, len(MODELS)) if (reach.times, reach.seed) == (1, 0) else (DRAWS_A_CHAT, reach.times)
    failures = []
    for seed in range(reach.seed, reach.seed + chats):
        began = tally.processor_seconds()
        try:
            chat = machine.play(seed, draws, partial(new_world, seed))
        except Exception as failure:
            failures.append(failure)
            tally.record(seed, failure=repr(failure), after=failure.__notes__)
            outcome = "failed"
        else:
            shutil.rmtree(chat.world.bot.data)
            steps, seconds = Counter(name for name, _ in chat.taken), round(tally.processor_seconds() - began, 1)
            tally.record(seed, seconds=seconds, steps=steps, checks=chat.world.counts)
            reach.totals.update(chat.world.counts, steps=steps.total())
            outcome = f"{reach.totals['steps']:,} steps so far"
        if reach.times > 1:
            with capsys.disabled():
                print(f"\nSeed {seed}: {outcome}", end="", flush=True)

    if failures:
        raise ExceptionGroup("Chats that broke a promise", failures)
    checks = ("words judged", "extractions judged", "recalls at once", "searches of the disk")
    assert all(reach.totals[what] for what in checks)
