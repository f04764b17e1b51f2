"""Where you said it, Yours and At once, over generated chats."""

import itertools

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.promises.machine import Chat
from tests.support.bot import Bot

STEPS_A_CHAT = 40


def test_no_word_goes_where_it_may_not_or_outlasts_its_erasure(tmp_path, model, graph_env, reach):
    numbers = itertools.count()

    @seed(reach.seed)
    def chat():
        bot = Bot(tmp_path / str(next(numbers)), **model.env, **graph_env, WHILOM_PERSON_MESSAGES_PER_MINUTE=1000)
        return Chat(bot, model, reach.totals)

    # No shrinking, since each of its hundreds of attempts would start Whilom anew.
    chosen = settings(
        max_examples=reach.times,
        stateful_step_count=STEPS_A_CHAT,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(chat, settings=chosen)

    assert all(reach.totals[what] for what in ("words judged", "recalls", "searches of the disk"))
