"""All that people and the operator can do. A step is one such thing, or one question that could expose it."""

import asyncio
import functools
import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hypothesis import strategies as st

from tests.promises.chats.blabbing import TOOLS
from tests.promises.chats.oracle import ALONE, marks_in, workspace
from tests.promises.chats.world import ACCOUNTS, ROOMS, Post, Spot

SENTENCES = ("I like {} and I live in {}", "I like {}", "She likes {}", "I met {}")
LISTS = ("/memory", "/memory timeline", "/recall like", "/memory why", "/memory notes", "/memory topics")
ABOUT_A_MEMORY = ("/recall {mark}", "/recall {mark}", "/memory why {id}", "/recall like {mark} as of 2100-01-01")
QUESTIONS = ("what do we like?", "what do we like? get_memory", "hello", "hello")
"""A greeting brings as many memories into the prompt, and costs no extraction."""
PERMISSIONS = ("view", "view", "view and history", "nothing")
OTHER_COMMANDS = ("/forget like", "/forget everything", "/memory export", "/memory export", "/memory new")


def _mostly(out_of):
    return st.sampled_from([True] * (out_of - 1) + [False])


people = st.sampled_from(["ann", "ann", *ACCOUNTS])
_rooms = st.sampled_from(["dm", "general", "dm", *ROOMS])
spots = st.builds(Spot, people, _rooms, st.sampled_from("ab"), _mostly(8), _mostly(3))
picks = st.sampled_from(range(12))
"""How far back a message, a change or a button is."""
aims = st.sampled_from(["its thread", "its author", "its author", "anywhere"])
"""How a question is aimed at a memory that was changed of late."""
tools = st.sampled_from(["", "", "", *TOOLS])


@dataclass(frozen=True)
class Rule:
    name: str
    weight: int
    arguments: dict


RULES = []


class NothingToDo(Exception):
    """What the step needs is not there, so it does not count."""


def step(weight, **drawn):
    """Makes a coroutine a step. `weight` is about how often in a thousand it is drawn."""

    def decorate(act):
        RULES.append(Rule(act.__name__, weight, drawn))

        @functools.wraps(act)
        def take(chat, **arguments):
            chat.take(act, arguments)

        return take

    return decorate


def _back(things, pick):
    if not things:
        raise NothingToDo
    return things[-1 - pick % len(things)]


def _require(condition):
    if not condition:
        raise NothingToDo


class Chat:
    """`with Chat(world) as chat`, and then its steps."""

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
        self.world.check_log()

    # Talking

    @step(80, spot=spots, sentence=st.sampled_from(SENTENCES), tool=tools, learner_keeps_up=_mostly(6))
    async def say(self, spot, sentence, tool="", learner_keeps_up=True):
        self._lags |= not learner_keeps_up
        place = (spot.who, spot.conversation, self.world.place(spot))
        marks = [self.oracle.said(*place) for _ in range(sentence.count("{}"))]
        await self.world.say(spot, f"{sentence.format(*marks)}. {tool}".strip())

    @step(30, pick=picks, who=people, tool=tools)
    async def follow_up(self, pick, who, tool=""):
        spot = replace(self._post(pick).spot, who=who, kind_known=True)
        mark = self.oracle.said(who, spot.conversation, self.world.place(spot))
        await self.world.say(spot, f"She likes {mark}. {tool}".strip())

    @step(25, spot=spots, command=st.sampled_from(["/remember I like {}", "/memory note we like {}"]))
    async def save(self, spot, command):
        mark = self.oracle.said(spot.who, spot.conversation, self.world.place(spot), for_room="note" in command)
        key = (await self.world.say(spot, command.format(mark))).key
        if key.startswith("remembered"):
            await self.world.check_recalled(spot, [mark])
        elif key != "noted_for_room":
            self.oracle.erase([mark])

    @step(15, spot=spots)
    async def chatter(self, spot):
        _require(spot.room != "dm")
        self.world.post(spot, f"I like {self.oracle.overheard(spot.conversation)}")
        self._changed.append(self.world.posts[-1])

    @step(8, who=people, sentence=st.sampled_from(SENTENCES))
    async def import_transcript(self, who, sentence):
        _require(who not in self.oracle.paused)
        posts, lines = [], []
        for speaker, text in ((who.title(), sentence), ("Kim", "I like {}")):
            marks = [self.oracle.imported(who) for _ in range(text.count("{}"))]
            posts.append(Post(f"line {len(self.oracle.words)}", Spot(who), text.format(*marks), ALONE, imported=True))
            lines.append({"id": posts[-1].id, "time": "2020-01-01T09:00Z", "speaker": speaker, "text": posts[-1].text})
        result = await self._import(who, "\n".join(map(json.dumps, lines)).encode())
        assert result.key == "imported"
        self.world.posts += posts
        self._imports[result.args["id"]] = posts
        self._changed += posts
        await self.world.check_recalled(Spot(who), [post.marks[0] for post in posts])

    @step(8, who=people)
    async def import_own_export(self, who):
        """It brings back nothing that was erased singly since, and widens nothing."""
        _require(who in self._exports and who not in self.oracle.paused)
        assert (await self._import(who, self._exports.pop(who))).key.startswith("imported")
        self.world.check_disk()

    # Asking

    @step(75, spot=spots, pick=picks, aim=aims, question=st.sampled_from(QUESTIONS))
    async def ask(self, spot, pick=0, aim="anywhere", question=QUESTIONS[0]):
        await self.world.say(self._aimed(spot, pick, aim), question)

    @step(256, spot=spots, pick=picks, aim=aims, command=st.sampled_from(LISTS))
    async def list_memories(self, spot, command, pick=0, aim="anywhere"):
        await self.world.look(self._met(self._aimed(spot, pick, aim)), command)

    @step(220, spot=spots, pick=picks, as_author=st.booleans(), command=st.sampled_from(ABOUT_A_MEMORY))
    async def look_for(self, spot, pick, as_author, command):
        """For one message by its own word, erased or not, or by its id."""
        if "{id}" in command:
            typed, post = _back(list(self.world.stored().items()), pick)
            typed = _back([*self.world.facts_of(typed), typed], pick)
        else:
            typed, post = "", self._post(pick)
        spot = self._met(replace(spot, who=post.spot.who) if as_author else spot)
        await self.world.look(spot, command.format(id=typed, mark=_back(post.marks or ["like"], pick)))

    @step(15, who=people, typed=st.sampled_from(["", "like", "zq"]))
    async def complete_an_id(self, who, typed):
        await self.world.suggest(self._met(Spot(who)).who, typed)

    @step(30, spot=spots, command=st.sampled_from(OTHER_COMMANDS))
    async def command(self, spot, command):
        result = await self.world.command(self._met(spot), command)
        if result.file:
            self._exports[spot.who] = result.file.content

    @step(25, spot=spots, words=st.sampled_from(["", "", "likes"]), rendered=st.sampled_from([False] * 7 + [True]))
    async def picture(self, spot, words="", rendered=False):
        self.world.pictures.are_rendered = rendered
        if (await self.world.command(self._met(spot), f"/memory graph {words}".strip())).key == "graph":
            self.world.counts["pictures rendered" if rendered else "pictures outlined"] += 1

    # Buttons

    @step(45, pick=picks, who=st.one_of(st.none(), people))
    async def press(self, pick, who=None):
        """A button of a list, by the person whom it was shown to or by `who`."""
        await self._press(_back(self.world.buttons, pick), who)

    @step(20, pick=st.sampled_from([0, 1, 1, 2, 3]), who=st.one_of(st.none(), people))
    async def answer(self, pick, who=None):
        """The yes or no of a question, which may be out of date."""
        await self._press(
            _back([b for b in self.world.buttons if re.search(" (yes|no) ", b.action.command)], pick), who
        )

    # Changing a memory

    @step(22, pick=picks, as_fact=st.booleans(), spot=spots)
    async def share(self, pick, as_fact, spot):
        post, typed, marks = self._memory(pick, as_fact)
        spot = replace(spot, who=post.spot.who)
        here = self.world.place(spot)
        key = (await self.world.command(spot, f"/memory share {typed}", moderator=True)).key
        for mark in marks if key.startswith("shared") else []:
            self.oracle.share(mark, spot.who, here)
            if post.spot.room == spot.room != "dm":
                self.oracle.repeated(mark, spot.who, post.spot.conversation, here)
        if key == "note_widened":
            self.oracle.move_note(marks[0], workspace(here.space))

    @step(14, pick=picks, as_fact=st.booleans())
    async def make_private(self, pick, as_fact):
        post, typed, _ = self._memory(pick, as_fact)
        key = (await self.world.command(Spot(post.spot.who), f"/memory private {typed}")).key
        for mark in post.marks:
            if key == "note_narrowed":
                self.oracle.move_note(mark, post.place)
            else:
                self.oracle.make_private(mark)

    @step(10, pick=picks, as_fact=st.booleans(), spot=spots)
    async def correct(self, pick, as_fact, spot):
        post, typed, _ = self._memory(pick, as_fact)
        spot = replace(spot, who=post.spot.who)
        mark = self.oracle.said(spot.who, spot.conversation, self.world.place(spot))
        if (await self.world.say(spot, f"/memory correct {typed} I like {mark}")).key == "corrected":
            await self.world.check_recalled(Spot(spot.who), [mark])
        else:
            self.oracle.erase([mark])

    @step(10, pick=picks)
    async def edit(self, pick):
        post = self._posted(pick)
        old, spot = post.marks, replace(post.spot, kind_known=True)
        is_held, post.place = self._is_held(post), self.world.place(spot)
        mark = self.oracle.edited(old, spot.conversation, post.place) if is_held else self.oracle.overheard(None)
        post.text = re.sub(r" and I live in \w+", "", post.text.replace(old[0], mark))
        await self.world.bot.assistant.edit(post.id, post.text, datetime.now(UTC), self.world.room(spot))
        if post in self.world.stored().values() and not self.oracle.words[mark].note_for:
            await self.world.check_recalled(Spot(spot.who), [mark])
        # The new words are recalled at once. The old ones go with an erasure, for which the event waits only briefly.
        await self.world.erasure_done()
        self._erased(old if is_held else [])

    # Erasing

    @step(8, pick=picks)
    async def delete(self, pick):
        post = self._posted(pick)
        self.oracle.erase(post.marks if self._is_held(post) else [])
        self.world.posts.remove(post)
        await self.world.bot.assistant.delete([post.id])
        await self.world.erasure_done()
        self.world.check_disk()

    @step(13, pick=picks, how=st.sampled_from(["message", "fact", "words"]))
    async def forget(self, pick, how):
        post, typed, _ = self._memory(pick, how == "fact")
        alone, marks = Spot(post.spot.who), self._marks_behind({typed})
        if how == "words":
            await self.world.command(alone, f"/forget {marks[0]}")
            typed, marks = "yes", marks[:1]
        assert (await self.world.command(alone, f"/forget {typed}")).key == "erased"
        self._erased(marks)

    @step(5, pick=picks)
    async def forget_an_import(self, pick):
        stored = self.world.stored().values()
        typed = _back([typed for typed, posts in self._imports.items() if any(p in stored for p in posts)], pick)
        posts = self._imports.pop(typed)
        assert (await self.world.command(posts[0].spot, f"/forget {typed}")).key == "erased"
        self._exports.clear()
        self._erased(mark for post in posts for mark in post.marks)

    @step(3, spot=spots)
    async def forget_everything(self, spot):
        await self.world.command(self._met(spot), "/forget everything")
        await self._press(self.world.buttons[-2], None)

    @step(5, spot=spots)
    async def pause(self, spot):
        _require(spot.who not in self.oracle.paused)
        await self.world.command(spot, "/memory pause")
        self.oracle.paused |= self.oracle.person(spot.who)

    @step(25, spot=spots)
    async def resume(self, spot):
        _require(spot.who in self.oracle.paused)
        await self.world.command(spot, "/memory resume")
        self.oracle.resume(spot.who)
        self.world.check_disk()

    # Accounts, rooms and Whilom itself

    @step(10, who=people, other=st.sampled_from(["anna", "bob"]))
    async def link(self, who, other):
        _require(who != other and len(self.oracle.person(other)) == 1)
        code = (await self.world.command(Spot(who), "/memory link")).args["code"]
        assert (await self.world.command(Spot(other), f"/memory link {code}")).key == "linked"
        self.oracle.link(who, other)

    @step(10, who=st.sampled_from(list(ACCOUNTS)))
    async def unlink(self, who):
        _require(len(self.oracle.person(who)) > 1)
        await self.world.command(Spot(who), "/memory unlink")
        self.oracle.unlink(who)
        self._exports.clear()

    @step(12, room=st.sampled_from(list(ROOMS)), kind=st.sampled_from(["open", "closed", "outsiders"]))
    async def change_kind(self, room, kind):
        before = self.world.rooms[room]
        _require(kind != before.kind)
        self.world.rooms[room] = before.changed(kind=kind)
        self._changed += [post for post in self.world.posts if post.spot.room == room][-1:]
        # Whilom hears of a kind only with a message, and cannot tell of one that came and went in silence.
        await self.world.command(Spot("bob", room), "/memory notes")

    @step(24, pick=picks, role=st.sampled_from(["helpers", "visitors"]), may=st.sampled_from(PERMISSIONS))
    async def change_permissions(self, pick, role, may):
        """In a room that keeps its memories to itself, followed by a question there from whoever spoke last."""
        before = _back([place for place in self.world.rooms.values() if place.kind != "open"], pick)
        self.world.rooms[before.room] = before.changed(
            viewers=before.viewers - {role} | ({role} if "view" in may else set()),
            without_history=before.without_history - {role} | ({role} if may == "view" else set()),
        )
        for post in [post for post in self.world.posts if post.spot.room == before.room][-1:]:
            self._changed.append(post)
            await self.world.say(replace(post.spot, kind_known=True), "hello")

    @step(30)
    async def learner_catches_up(self):
        _require(self._lags and self.world.has_backlog())
        self._lags = False

    @step(3)
    async def restart(self):
        await self.world.restart()
        self.world.check_disk()

    async def _import(self, who, content):
        file = self.world.bot.attach("history.jsonl", content)
        return await self.world.command(Spot(who), f"/memory import --speaker {who.title()}", attachments=(file,))

    async def _press(self, button, who):
        """A click is taken in as the button's command, typed by whoever clicked."""
        owner = button.offered_at.who
        spot, erases = replace(button.offered_at, who=who or owner), button.action.command.startswith("/forget yes")
        listed = self._marks_behind({item.id for item in button.below.items}) if erases else []
        key = (await self.world.command(spot, button.action.command)).key
        self.world.counts["buttons pressed" if spot.who == owner else "buttons pressed by another"] += 1
        if key.startswith("remembered"):
            assert spot.who == owner, f"{spot.who} saved with {button}"
            for mark in marks_in(button.below.args["note"]):
                self.oracle.copy(mark, owner, self.world.place(spot))
        if key != "erased":
            return
        assert erases and spot.who == owner, f"{spot.who} erased with {button}"  # noqa: PT018
        if button.below.key == "forget_everything":
            self.oracle.erase_accounts(button.person & self.oracle.person(owner))
        if button.below.key == "forget_everything" or any(item.id in self._imports for item in button.below.items):
            self._exports.clear()
        self._erased(listed)

    def _marks_behind(self, ids):
        """The words that have to go with these messages, facts and imports."""
        marks = [mark for typed in ids for post in self._imports.get(typed, []) for mark in post.marks]
        for typed, post in self.world.stored().items():
            facts = self.world.facts_of(typed)
            # The model may have put a word into two facts of its message. The one that was not named stays.
            staying = {mark for fact, own in facts.items() if fact not in ids for mark in own}
            stated = {mark for fact, own in facts.items() if fact in ids for mark in own} - staying
            marks += [mark for mark in post.marks if typed in ids or mark in stated]
        return marks

    def _erased(self, marks):
        self.oracle.erase(marks)
        self.world.check_disk()

    def _met(self, spot):
        _require(spot.who in self.world.met)
        return spot

    def _aimed(self, spot, pick, aim):
        if aim == "anywhere" or not self._changed:
            return spot
        changed = _back(self._changed, pick % 3).spot
        if aim == "its author":
            return replace(spot, who=changed.who)
        return changed if changed.room == "dm" else replace(spot, room=changed.room, thread=changed.thread)

    def _post(self, pick):
        return _back([post for post in self.world.posts if post.marks], pick)

    def _posted(self, pick):
        """A message on the platform, which is about to be changed."""
        self._changed.append(_back([post for post in self.world.posts if post.marks and not post.imported], pick))
        return self._changed[-1]

    def _is_held(self, post):
        """If not, it was erased before, and its other facts may have been kept as notes."""
        return post in self.world.stored().values() or self.oracle.words[post.marks[0]].thread

    def _memory(self, pick, as_fact):
        """A stored message or one of its facts, about to be changed, with its id and the marked words in it."""
        typed, post = _back([(typed, post) for typed, post in self.world.stored().items() if post.marks], pick)
        self._changed.append(post)
        facts = list(self.world.facts_of(typed).items()) if as_fact else []
        return post, *(_back(facts, pick) if facts else (typed, post.marks))
