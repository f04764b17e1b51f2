"""People who talk side by side, whatever happens to the bot, and keep a record of it."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.promises.faults.people import Sent, new_word

PATIENCE_SECONDS = 120
STATEMENTS = {"I like {}": "User likes {}", "I moved to {}": "User lives in {}"}


@dataclass
class Said:
    word: str
    text: str
    fact: str
    in_thread: bool
    sent: Sent
    acked: bool = False
    recall: Sent | None = None
    """The `/recall` that was typed right after the ack, and was acked itself."""


@dataclass(eq=False)
class Talker:
    person: object
    chance: random.Random
    said: list = field(default_factory=list)
    hands: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def speak(self, in_thread, twice):
        """Waits for each ack, but for no answer."""
        person, chance = self.person, self.chance
        word, statement = new_word(chance), chance.choice(list(STATEMENTS))
        in_thread = chance.random() < 0.5 if in_thread is None else in_thread
        twice = chance.random() < 0.2 if twice is None else twice
        text = statement.format(word)
        said = Said(word, text, STATEMENTS[statement].format(word), in_thread, person.say(text, in_thread))
        self.said.append(said)
        said.acked = person.is_taken(said.sent, PATIENCE_SECONDS)
        if not said.acked:
            return
        if twice:
            person.deliver_again(said.sent)
        for _ in range(PATIENCE_SECONDS // 3):
            if person.is_taken(typed := person.command(f"/recall {word}"), PATIENCE_SECONDS):
                said.recall = typed
                return
        raise AssertionError("`/recall` was never taken in")


class Crowd:
    def __init__(self, people, chance):
        self.talkers = [Talker(person, random.Random(chance.random())) for person in people]
        self._speaking = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for talker in self.talkers:
            talker.hands.shutdown(wait=False, cancel_futures=True)

    def speak(self, people=None, *, in_thread=None, twice=None):
        """Each of so many begins to say one more thing. What is not given is left to chance."""
        self._speaking += [talker.hands.submit(talker.speak, in_thread, twice) for talker in self.talkers[:people]]

    def finish(self):
        while self._speaking:
            self._speaking.pop(0).result()
