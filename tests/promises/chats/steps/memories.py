"""Changing and erasing memories, by command, by button or on the platform."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import strategies as st

from tests.promises.chats.oracle import marks_in, workspace
from tests.promises.chats.steps.base import Steps, back, people, picks, require, spots, step
from tests.promises.chats.world import Spot


class MemorySteps(Steps):
    # Buttons

    @step(45, pick=picks, who=st.one_of(st.none(), people))
    async def press(self, pick, who=None):
        """A button of a list, by the person whom it was shown to or by `who`."""
        await self._press(back(self.world.buttons, pick), who)

    @step(20, pick=st.sampled_from([0, 1, 1, 2, 3]), who=st.one_of(st.none(), people))
    async def answer(self, pick, who=None):
        """The yes or no of a question, which may be out of date."""
        await self._press(back([b for b in self.world.buttons if re.search(" (yes|no) ", b.action.command)], pick), who)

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
        typed = back([typed for typed, posts in self._imports.items() if any(p in stored for p in posts)], pick)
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
        require(spot.who not in self.oracle.paused)
        await self.world.command(spot, "/memory pause")
        self.oracle.paused |= self.oracle.person(spot.who)

    @step(25, spot=spots)
    async def resume(self, spot):
        require(spot.who in self.oracle.paused)
        await self.world.command(spot, "/memory resume")
        self.oracle.resume(spot.who)
        self.world.check_disk()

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

    def _posted(self, pick):
        """A message on the platform, which is about to be changed."""
        self._changed.append(back([post for post in self.world.posts if post.marks and not post.imported], pick))
        return self._changed[-1]

    def _is_held(self, post):
        """If not, it was erased before, and its other facts may have been kept as notes."""
        return post in self.world.stored().values() or self.oracle.words[post.marks[0]].thread

    def _memory(self, pick, as_fact):
        """A stored message or one of its facts, about to be changed, with its id and the marked words in it."""
        typed, post = back([(typed, post) for typed, post in self.world.stored().items() if post.marks], pick)
        self._changed.append(post)
        facts = list(self.world.facts_of(typed).items()) if as_fact else []
        return post, *(back(facts, pick) if facts else (typed, post.marks))
