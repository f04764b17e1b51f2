"""What all steps share: how one is declared and taken, and what its arguments are drawn from."""

import asyncio
import functools
from dataclasses import dataclass, replace
from types import MappingProxyType

from hypothesis import strategies as st

from tests.promises.chats.world import ACCOUNTS, ROOMS, Spot


def mostly(out_of):
    return st.sampled_from([True] * (out_of - 1) + [False])


people = st.sampled_from(["ann", "ann", *ACCOUNTS])
_rooms = st.sampled_from(["dm", "general", "dm", *ROOMS])
spots = st.builds(Spot, people, _rooms, st.sampled_from("ab"), mostly(8), mostly(3))
picks = st.sampled_from(range(12))
"""How far back a message, a change or a button is."""


@dataclass(frozen=True)
class Rule:
    name: str
    weight: int
    arguments: dict


class NothingToDo(Exception):
    """What the step needs is not there, so it does not count."""


def step(weight, **drawn):
    """Makes a coroutine a step. `weight` is about how often in a thousand it is drawn."""

    def decorate(act):
        @functools.wraps(act)
        def take(chat, **arguments):
            chat.take(act, arguments)

        take.rule = Rule(act.__name__, weight, drawn)
        return take

    return decorate


def back(things, pick):
    if not things:
        raise NothingToDo
    return things[-1 - pick % len(things)]


def require(condition):
    if not condition:
        raise NothingToDo


class Steps:
    """`with Chat(world) as chat`, and then its steps."""

    weights = MappingProxyType({})
    """For the steps that this kind of chat draws more or less often than they are declared."""

    def __init__(self, world):
        self.world, self.oracle = world, world.oracle
        self.taken = []
        """Each step's name and arguments."""
        self._runner, self._lags = asyncio.Runner(), False
        self._changed, self._imports, self._exports = [], {}, {}

    def __enter__(self):
        self._runner.run(self.world.open())
        return self

    def __exit__(self, *_):
        with self._runner:
            self._runner.run(self.world.close())

    @classmethod
    def rules(cls):
        declared = [each.rule for base in cls.__mro__ for each in vars(base).values() if hasattr(each, "rule")]
        return [replace(rule, weight=cls.weights.get(rule.name, rule.weight)) for rule in declared]

    def take(self, act, arguments):
        self.taken.append((act.__name__, arguments))
        try:
            self._runner.run(self._take(act, arguments))
        except NothingToDo:
            self.taken.pop()

    async def _take(self, act, arguments):
        await act(self, **arguments)
        if not self._lags and self.world.has_backlog():
            await self.world.learn()
        self.world.check_after_step()

    def _erased(self, marks):
        self.oracle.erase(marks)
        self.world.check_disk()

    def _met(self, spot):
        require(spot.who in self.world.met)
        return spot

    def _post(self, pick):
        return back([post for post in self.world.posts if post.marks], pick)
