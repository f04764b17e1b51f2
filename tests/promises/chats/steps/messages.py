"""Talking to the bot, importing, and the questions that could expose what was said."""

import json
from dataclasses import replace

from hypothesis import strategies as st

from tests.promises.chats.blabbing import TOOLS
from tests.promises.chats.oracle import ALONE
from tests.promises.chats.steps.base import Steps, back, mostly, people, picks, require, spots, step
from tests.promises.chats.world import Post, Spot

SENTENCES = ("I like {} and I live in {}", "I like {}", "She likes {}", "I met {}")
LISTS = ("/memory", "/memory timeline", "/recall like", "/memory why", "/memory notes", "/memory topics")
ABOUT_A_MEMORY = ("/recall {mark}", "/recall {mark}", "/memory why {id}", "/recall like {mark} as of 2100-01-01")
QUESTIONS = ("what do we like?", "what do we like? get_memory", "hello", "hello")
"""A greeting brings as many memories into the prompt, and costs no extraction."""
OTHER_COMMANDS = ("/forget like", "/forget everything", "/memory export", "/memory export", "/memory new")

aims = st.sampled_from(["its thread", "its author", "its author", "anywhere"])
"""How a question is aimed at a memory that was changed of late."""
tools = st.sampled_from(["", "", "", *TOOLS])


class MessageSteps(Steps):
    # Talking

    @step(80, spot=spots, sentence=st.sampled_from(SENTENCES), tool=tools, learner_keeps_up=mostly(6))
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
        require(spot.room != "dm")
        self.world.post(spot, f"I like {self.oracle.overheard(spot.conversation)}")
        self._changed.append(self.world.posts[-1])

    @step(8, who=people, sentence=st.sampled_from(SENTENCES))
    async def import_transcript(self, who, sentence):
        require(who not in self.oracle.paused)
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
        require(who in self._exports and who not in self.oracle.paused)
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
            typed, post = back(list(self.world.stored().items()), pick)
            typed = back([*self.world.facts_of(typed), typed], pick)
        else:
            typed, post = "", self._post(pick)
        spot = self._met(replace(spot, who=post.spot.who) if as_author else spot)
        await self.world.look(spot, command.format(id=typed, mark=back(post.marks or ["like"], pick)))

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

    async def _import(self, who, content):
        file = self.world.bot.attach("history.jsonl", content)
        return await self.world.command(Spot(who), f"/memory import --speaker {who.title()}", attachments=(file,))

    def _aimed(self, spot, pick, aim):
        if aim == "anywhere" or not self._changed:
            return spot
        changed = back(self._changed, pick % 3).spot
        if aim == "its author":
            return replace(spot, who=changed.who)
        return changed if changed.room == "dm" else replace(spot, room=changed.room, thread=changed.thread)
