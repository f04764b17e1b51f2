"""The Hypothesis state machine that plays one chat."""

from contextlib import ExitStack
from functools import cache

from hypothesis import HealthCheck, Phase, Verbosity, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.promises.chats.steps import Chat
from tests.promises.chats.steps.base import spots


@cache
def _steps_of(kind):
    """One rule for them all, since Hypothesis gives its rules no weights, and leaves out about half in each run."""
    each = {one.name: st.tuples(st.just(one.name), st.fixed_dictionaries(one.arguments)) for one in kind.rules()}
    lots = [one.name for one in kind.rules() for _ in range(one.weight)]
    # Two short draws, since of a long list it favours the start.
    digits = st.sampled_from(range(64))
    return st.builds(lambda a, b: lots[(a * 64 + b) * len(lots) // 64**2], digits, digits).flatmap(each.get)


# No shrinking, since each of its hundreds of attempts would start Whilom anew.
_ONE_CHAT = settings(
    max_examples=1,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


class _Machine(RuleBasedStateMachine):
    def __init__(self, begin):
        super().__init__()
        self._begin, self._stack = begin, ExitStack()

    def teardown(self):
        self._stack.close()

    @initialize(in_earnest=st.booleans(), spot=spots)
    def begin(self, in_earnest, spot):
        assume(in_earnest)  # Hypothesis's first run is the simplest, which repeats one step.
        self._chat = self._stack.enter_context(self._begin())
        self._chat.begin(spot)


def play(number, draws, new_world, kind=Chat):
    """Returns the chat of that seed. A failure has its steps as a note, in a form that a test can take."""
    chats = []

    def begin():
        chats.append(kind(new_world()))
        return chats[-1]

    class Machine(_Machine):
        @rule(step=_steps_of(kind))
        def take(self, step):
            name, arguments = step
            getattr(self._chat, name)(**arguments)

    try:
        run_state_machine_as_test(
            seed(number)(lambda: Machine(begin)), settings=settings(_ONE_CHAT, stateful_step_count=draws)
        )
    except Exception as failure:
        failure.add_note("\n".join([f"With PROMISES_SEED={number}:", *_as_code(chats[0].taken if chats else [])]))
        raise
    return chats[0]


def _as_code(taken):
    return [f"chat.{name}({', '.join(f'{key}={value!r}' for key, value in more.items())})" for name, more in taken]
