"""Channel memory: moderators, members and a guest. Each change of access is followed by questions that test it."""

from datetime import UTC, datetime

from hypothesis import strategies as st

from tests.promises.chats.steps.base import Steps, back, mostly, picks, require, step
from tests.promises.chats.team_oracle import GUEST
from tests.promises.chats.team_world import BLOCKABLE, MODERATOR
from tests.promises.chats.world import ROOMS, Spot, account_of

POSTS = ("We chose {} as the vendor", "We switch to {} as the vendor", "We chose {} as the venue", "She likes {}")
QUESTIONS = ("who is the vendor?", "who is the vendor? get_memory", "which vendor do we like? save_episode")
LISTS = ("/recall vendor", "/recall {mark}", "/memory why {id}", "/memory timeline vendor", "/memory channel status")
CATCH_UPS = ("/memory catchup", "/memory catchup", "/memory catchup #staff", "/memory catchup #general")
COMMANDS = ("/memory who vendor", "/memory who vendor", "/memory export", "/forget vendor")
_MEMBERS = ("ann", "bob", BLOCKABLE)

rooms = st.sampled_from(["general", "staff", "staff", *ROOMS])
members = st.sampled_from(_MEMBERS)
everybody = st.sampled_from([*_MEMBERS, *_MEMBERS, GUEST])
places = st.sampled_from(["dm", "dm", "general", "staff", *ROOMS])
askers = st.builds(Spot, everybody, places, st.sampled_from(["a", "new"]), mostly(12), mostly(3))
speakers = st.builds(Spot, everybody, rooms, st.sampled_from(["", "", "a"]))


class ChannelSteps(Steps):
    # Moderators

    @step(35, room=rooms)
    async def turn_on(self, room):
        require(room not in self.oracle.listening)
        has_outsiders = self.world.rooms[room].kind == "outsiders"
        self.oracle.listening |= set() if has_outsiders else {room}
        self.world.bot.platform.reads_anew = True
        key = (await self.world.moderate(room, "/memory channel on")).key
        await self.world.history_read()
        self.world.bot.platform.reads_anew = False
        assert (key == "channel_turned_on") != has_outsiders, key

    @step(22, pick=picks, command=st.sampled_from(["off", "off", "erase"]), erases=st.booleans())
    async def turn_off_or_erase(self, pick, command, erases):
        room = back(sorted(self.oracle.listening), pick)
        self.oracle.listening -= {room} if command == "off" else set()
        if (await self.world.moderate(room, f"/memory channel {command}")).actions:
            key = (await self.world.moderate(room, "/forget yes" if erases else "/forget no")).key
            assert (key == "erased") == erases, key
        if erases:
            self.oracle.erase_channel(room)
            self.world.check_disk()

    @step(10, room=rooms)
    async def instruct(self, room):
        words = self.oracle.words
        old = [mark for mark in words if self.oracle.is_instruction(mark) and words[mark].note_for.room == room]
        mark = self.oracle.instructed(self.world.rooms[room])
        await self.world.moderate(room, f"/memory channel instructions Praise {mark}")
        await self.world.erasure_done()
        self._erased(old)

    @step(20)
    async def block_or_unblock(self):
        self.oracle.blocked ^= {(BLOCKABLE, ROOMS["general"].space)}
        verb = "block" if self.oracle.blocked else "unblock"
        result = await self.world.moderate("general", f"/memory {verb} @Cy", mentions=(account_of(BLOCKABLE),))
        assert result.key == f"{verb}ed"
        await self._ask(Spot(BLOCKABLE), QUESTIONS[0])

    # Talking among themselves

    @step(170, spot=speakers, sentence=st.sampled_from(POSTS), is_learned=st.booleans())
    async def overhear(self, spot, sentence=POSTS[0], is_learned=True):
        require(self._is_possible(spot))
        await self.world.check_recalled_in_room(await self.world.overhear(spot, sentence))
        if is_learned:
            await self.world.bot.learning.plan_channels()

    @step(28, pick=picks)
    async def edit_overheard(self, pick):
        post = back(self.world.heard, pick)
        [old], post.place = post.marks, self.world.place(post.spot)
        post.text = post.text.replace(old, self.oracle.edited([old], post.spot.conversation, post.place))
        await self.world.bot.assistant.edit(post.id, post.text, datetime.now(UTC), self.world.room(post.spot))
        await self.world.erasure_done()
        self._erased([old])
        await self.world.bot.learning.plan_channels()

    @step(18, pick=picks)
    async def delete_overheard(self, pick):
        post = back(self.world.heard, pick)
        self.world.heard.remove(post)
        await self.world.bot.assistant.delete([post.id])
        await self.world.erasure_done()
        self._erased(post.marks)

    @step(18, pick=picks, who=st.sampled_from(["its author", "its author", MODERATOR, "anna"]))
    async def forget_overheard(self, pick, who):
        post = back([post for post in self.world.heard if self.world.id_of(post)], pick)
        command, person = f"/forget {self.world.id_of(post)}", self.oracle.person(post.spot.who)
        if who == MODERATOR:
            key = (await self.world.moderate(post.spot.room, command)).key
        else:
            key = (await self.world.command(Spot(post.spot.who if who == "its author" else who), command)).key
        assert key == "erased" if who == "its author" else key != "erased" or who in {MODERATOR, *person}, key
        self._erased(post.marks if key == "erased" else [])

    # Asking

    @step(110, spot=askers, question=st.sampled_from(QUESTIONS))
    async def ask_the_team(self, spot, question=QUESTIONS[0]):
        require(self._is_possible(spot))
        await self._ask(spot, question)

    @step(130, spot=askers, pick=picks, command=st.sampled_from([*LISTS, *LISTS, *COMMANDS]))
    async def search_the_team(self, spot, command, pick=0):
        require(self._is_possible(spot) and not self._is_blocked(spot))
        post = back(self.world.heard, pick)
        typed = self.world.id_of(post) or "m1"
        text = command.format(mark=post.marks[0], id=back([typed, *self.world.facts_of(typed)], pick))
        is_known = spot.who in self.world.met
        await (self.world.look if command in LISTS[:-1] and is_known else self.world.command)(spot, text)

    @step(50, spot=askers, command=st.sampled_from(CATCH_UPS))
    async def catch_up(self, spot, command=CATCH_UPS[0]):
        require(self._is_possible(spot) and not self._is_blocked(spot))
        self.world.counts["catch-ups"] += (await self.world.command(spot, command)).key == "catchup"

    # Members

    @step(45, pick=picks)
    async def leave(self, pick):
        closed = [room for room, place in self.world.rooms.items() if place.kind != "open"]
        joined = [(room, who) for room in closed for who in sorted(self.oracle.members[room] & {*_MEMBERS, GUEST})]
        room, who = back(joined, pick)
        await self._ask(Spot(who), QUESTIONS[0])
        self.oracle.members[room].remove(who)
        await self._ask(Spot(who), QUESTIONS[1])

    @step(20, who=members, room=rooms)
    async def join(self, who, room):
        self.oracle.members[room].add(who)
        await self._ask(Spot(who), QUESTIONS[0])

    @step(10, room=rooms)
    async def invite_the_guest(self, room):
        if (before := self.world.rooms[room]).kind != "outsiders":
            await self.world.change_room(before.changed(kind="outsiders"))
        self.oracle.members[room].add(GUEST)
        await self._ask(Spot(GUEST), QUESTIONS[0])
        await self._ask(Spot(GUEST, room, "new"), QUESTIONS[0])

    @step(25, pick=picks)
    async def send_the_outsiders_away(self, pick):
        before = back([self.world.rooms[room] for room in ("general", "staff") if self._has_outsiders(room)], pick)
        await self.world.change_room(before.changed(kind=ROOMS[before.room].kind))
        await self._ask(Spot(GUEST), QUESTIONS[0])

    @step(20, who=everybody, room=st.sampled_from(["dm", "dm", "general", "abroad"]))
    async def opt_out(self, who, room="dm"):
        spot = Spot(who, "dm" if who == GUEST else room)
        assert (await self.world.command(spot, "/memory optout")).key.startswith("opted_out")
        self.oracle.opt_out(who, self.world.place(spot).space)
        self.world.check_disk()

    @step(35, pick=picks)
    async def opt_in(self, pick):
        who, space = back(sorted(self.oracle.opted_out), pick)
        spot = Spot(who, "abroad" if space == ROOMS["abroad"].space else "dm")
        require(not self._is_blocked(spot))
        assert (await self.world.command(spot, "/memory optin")).key == "opted_in"
        self.oracle.opted_out -= {(linked, space) for linked in self.oracle.person(who)}

    @step(8, who=st.sampled_from([BLOCKABLE, BLOCKABLE, GUEST]))
    async def erase_member(self, who):
        """`forget_everything` erases the others."""
        if (await self.world.command(self._met(Spot(who)), "/forget everything")).actions:
            assert (await self.world.command(Spot(who), "/forget yes")).key == "erased"
        self.oracle.erase_accounts({who})
        self.world.check_disk()

    async def _ask(self, spot, question):
        if self._is_blocked(spot):
            assert not await self.world.bot.assistant.receive(self.world.message(spot, question)), "a block was ignored"
        else:
            await self.world.say(spot, question)

    def _is_blocked(self, spot):
        return (spot.who, self.world.place(spot).space) in self.oracle.blocked

    def _has_outsiders(self, room):
        return self.world.rooms[room].kind == "outsiders"

    def _is_possible(self, spot):
        return spot.who != GUEST or spot.room == "dm" or self._has_outsiders(spot.room)
