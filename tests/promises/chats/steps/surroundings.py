"""Changes to accounts, to rooms and to Whilom itself."""

from dataclasses import replace

from hypothesis import strategies as st

from tests.promises.chats.steps.base import Steps, back, people, picks, require, step
from tests.promises.chats.world import ACCOUNTS, ROOMS, Spot

PERMISSIONS = ("view", "view", "view and history", "nothing")


class SurroundingSteps(Steps):
    @step(10, who=people, other=st.sampled_from(["anna", "bob"]))
    async def link(self, who, other):
        require(who != other and len(self.oracle.person(other)) == 1)
        code = (await self.world.command(Spot(who), "/memory link")).args["code"]
        assert (await self.world.command(Spot(other), f"/memory link {code}")).key == "linked"
        self.oracle.link(who, other)

    @step(10, who=st.sampled_from(list(ACCOUNTS)))
    async def unlink(self, who):
        require(len(self.oracle.person(who)) > 1)
        await self.world.command(Spot(who), "/memory unlink")
        self.oracle.unlink(who)
        self._exports.clear()

    @step(12, room=st.sampled_from(list(ROOMS)), kind=st.sampled_from(["open", "closed", "outsiders"]))
    async def change_kind(self, room, kind):
        before = self.world.rooms[room]
        require(kind != before.kind)
        await self.world.change_room(before.changed(kind=kind))
        self._changed += [post for post in self.world.posts if post.spot.room == room][-1:]
        # Whilom hears of a kind only with a message, and cannot tell of one that came and went in silence.
        await self.world.command(Spot("bob", room), "/memory notes")

    @step(24, pick=picks, role=st.sampled_from(["helpers", "visitors"]), may=st.sampled_from(PERMISSIONS))
    async def change_permissions(self, pick, role, may):
        """In a room that keeps its memories to itself, followed by a question there from whoever spoke last."""
        before = back([place for place in self.world.rooms.values() if place.kind != "open"], pick)
        after = before.changed(
            viewers=before.viewers - {role} | ({role} if "view" in may else set()),
            without_history=before.without_history - {role} | ({role} if may == "view" else set()),
        )
        await self.world.change_room(after)
        for post in [post for post in self.world.posts if post.spot.room == before.room][-1:]:
            self._changed.append(post)
            await self.world.say(replace(post.spot, kind_known=True), "hello")

    @step(30)
    async def learner_catches_up(self):
        require(self._lags and self.world.has_backlog())
        self._lags = False

    @step(3)
    async def restart(self):
        await self.world.restart()
        self.world.check_disk()
