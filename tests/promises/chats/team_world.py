"""A world whose rooms can have a memory. It is also the platform that knows their members and histories."""

from dataclasses import replace
from functools import partial
from unittest.mock import AsyncMock, patch

from core import HistoryPage
from core.memory.learning import channel_batches
from tests.promises.chats import blabbing
from tests.promises.chats.oracle import marks_in
from tests.promises.chats.team_oracle import GUEST, TeamOracle
from tests.promises.chats.world import ACCOUNTS, Broken, Post, Spot, World
from tests.support.team import Platform, name_of

MODERATOR = "mod"
BLOCKABLE = "cy"
"""Only this member is ever blocked. Like the guest, they take no part in the steps about personal memory."""
_IN_CHANNELS = """
SELECT text, audiences.kind FROM messages JOIN audiences ON audiences.id = audience_id WHERE author_id IS NOT NULL
"""
_PERSONAL_FACTS = "SELECT text FROM facts JOIN accounts ON accounts.id = account_id WHERE key NOT LIKE 'room:%'"


class _Platform(Platform):
    def __init__(self, world):
        super().__init__()
        self._world, self.reads_anew = world, False

    async def readable_rooms(self, account, rooms):
        return [room.id for room in rooms if self._world.oracle.can_read(account.id, name_of(room))]

    async def read_history(self, room_id, since, cursor):
        world, name = self._world, room_id.removeprefix("test:")
        posts = [post for post in [*world.posts, *world.heard] if post.spot.room == name and post.time >= since]
        for mark in [mark for post in posts for mark in post.marks]:
            world.oracle.offered(mark, is_past=True, anew=self.reads_anew)
        return HistoryPage(world.room(Spot(MODERATOR, name)), name, [post.overheard() for post in posts], "")


class TeamWorld(World):
    def __init__(self, folder, model, reply=blabbing.reply, **env):
        super().__init__(folder, model, reply, WHILOM_CHANNEL_QUIET_MINUTES=0, **env)
        self.oracle = TeamOracle([*ACCOUNTS, MODERATOR, BLOCKABLE, GUEST], self.rooms)
        self.bot.platform = _Platform(self)
        self.heard = []
        """The posts that were not addressed to the bot."""

    async def open(self):
        # The steps decide when a room is learned, and a single message is enough.
        self._stack.enter_context(patch.object(channel_batches.ChannelPlanner, "run", AsyncMock()))
        self._stack.enter_context(patch.object(channel_batches, "MESSAGES_PER_CALL", 1))
        await super().open()

    def place(self, spot):
        here = super().place(spot)
        return replace(here, space="") if (spot.who, spot.room) == (GUEST, "dm") else here

    def message(self, spot, text, **more):
        """Whoever speaks in a room has joined it."""
        self.oracle.members[spot.room].add(spot.who)
        in_room = {} if spot.room == "dm" else {"room_name": spot.room, "thread": spot.conversation}
        return super().message(spot, text, **in_room | more)

    def post(self, spot, text):
        message = super().post(spot, text)
        if spot.who not in ACCOUNTS:
            self.posts.pop()  # Or a step about personal memory might speak again for a guest who has left.
        for mark in marks_in(text) if spot.room != "dm" and not text.startswith("/") else []:
            self.oracle.posted(mark, spot.who, self.rooms[spot.room])
            if spot.kind_known:
                self.oracle.offered(mark)
        return message

    def thread(self, conversation):
        """Posts that were erased from the memory have scrolled out of it, so that the disk can be searched for them."""
        shown = [post for post in self.heard if self.oracle.words[post.marks[0]].thread == conversation]
        return sorted([*super().thread(conversation), *shown], key=lambda post: post.time)

    async def change_room(self, after):
        await super().change_room(after)
        if after.kind != "outsiders":
            self.oracle.members[after.room].discard(GUEST)
        await self.bot.assistant.room_changed(self.room(Spot(MODERATOR, after.room)), after.room)

    async def restart(self):
        await self.bot.restart()
        await self.history_read()
        await self.learn()

    async def history_read(self):
        await self._until_done("SELECT 1 FROM jobs WHERE queue = 'history of test'")

    async def moderate(self, room, text, **more):
        return await self.command(Spot(MODERATOR, room), text, moderator=True, **more)

    async def overhear(self, spot, sentence):
        mark = self.oracle.overheard(spot.conversation)
        post = Post(self.message(spot, "").id, spot, sentence.format(mark), self.place(spot))
        self.heard.append(post)
        self.oracle.posted(mark, spot.who, post.place)
        self.oracle.offered(mark)
        await self.bot.assistant.overhear(self.room(spot), spot.room, post.overheard())
        return post

    def id_of(self, post):
        """The id that people type for a post, if the channel's memory has it."""
        found = self.bot.rows("SELECT id FROM messages WHERE platform_id = ?", post.id)
        return f"m{found[0][0]}" if found else None

    async def check_recalled_in_room(self, post):
        [mark], asking = post.marks, Spot(MODERATOR, post.spot.room, "new", can_whisper=False)
        # What was said to other readers may be held back for safety's sake.
        if mark in self.oracle.kept() and self.oracle.entries[mark].kept == (self.place(asking),):
            self.counts["recalls at once"] += 1
            if not any(mark in item.text for item in (await self.look(asking, f"/recall {mark}")).items):
                raise Broken(f"At once: {asking} does not recall {mark}")

    def check_after_step(self):
        super().check_after_step()
        kept = self.oracle.kept()
        stored = self.bot.rows(_IN_CHANNELS)
        # The channel's copy of a message that its author has made private stays, for nobody else to use.
        self._check(str([text for text, kind in stored if kind != "dm"]), "a channel's memory", kept.__contains__)
        marks = marks_in(str(stored))
        if lost := [mark for mark in kept if mark not in marks and self.oracle.is_overheard(mark)]:
            raise Broken(f"Never lost: {lost} not in the channel's memory. {self.oracle.describe(lost[0])}")
        self._check(str(self.bot.rows(_PERSONAL_FACTS)), "a person's fact", lambda m: not self.oracle.is_overheard(m))

    def _check_prompts(self, spot, typed, result):
        """A command's prompt, such as a catch-up's, is for those who see its result, and joins no conversation."""
        if not typed.startswith("/"):
            self.counts["channel words in prompts"] += sum(
                map(self.oracle.is_overheard, marks_in(" ".join(call.prompt for call in self.model.calls)))
            )
            return super()._check_prompts(spot, typed, result)
        where = (spot.who, self.place(spot), self._readers(spot, typed, result))
        return self._check(self._take_prompts(), f"a prompt for {spot}", lambda m: self.oracle.may_hear(m, *where))

    def _check_proposal_prompt(self, call):
        if "team's memory" not in call.prompt:
            return super()._check_proposal_prompt(call)
        self.counts["channel extractions judged"] += 1
        for beside in marks_in(" ".join(turn.text for turn in call.turns if turn.number)):
            allowed = partial(self.oracle.may_word_decisions, beside=beside)
            self._check(call.prompt, f"the channel's extraction of {beside}", allowed)
        return None
