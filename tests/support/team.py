"""A team around `Bot`: rooms whose members talk among themselves, on a platform that knows who can read what."""

import itertools
from collections import defaultdict
from datetime import UTC, datetime

from core import Account, HistoryPage, Overheard, RoomKind, render
from tests.support.bot import Bot
from tests.support.waiting import eventually

_numbers = itertools.count(1)


class Platform:
    """The plainest `ChannelPlatform`. A closed room is read by its `members`, and an open one by all but `guests`."""

    def __init__(self):
        self.members = defaultdict(set)
        self.guests = set()
        self.history = defaultdict(list)
        self.posted = {}
        self.rooms = {}
        self.page_size = 100
        self.before_page = None

    async def readable_rooms(self, account, rooms):
        return [
            room.id
            for room in rooms
            if account.id in self.members[room.id] or (room.kind is RoomKind.OPEN and account.id not in self.guests)
        ]

    async def obstacle(self, room_id):
        return None

    async def post(self, room_id, result, replacing=""):
        post_id = replacing or f"test:post{next(_numbers)}"
        self.posted[post_id] = render(result)
        return post_id

    async def read_history(self, room_id, since, cursor):
        if self.before_page:
            await self.before_page(cursor)
        newest_first = [post for post in self.history[room_id] if post.time >= since][::-1]
        start = int(cursor or 0)
        end = start + self.page_size
        next_cursor = str(end) if end < len(newest_first) else ""
        return HistoryPage(self.rooms[room_id], name_of(self.rooms[room_id]), newest_first[start:end], next_cursor)


def name_of(room):
    return room.id.rpartition(":")[2]


def post(text, who="bob", **more):
    number = next(_numbers)
    fields = {"id": f"test:p{number}", "account": Account("test", who), "name": who.title(), "text": text}
    return Overheard(**fields | {"time": datetime.now(UTC), "link": f"https://chat.example/p{number}"} | more)


class TeamBot(Bot):
    def __init__(self, folder, **env):
        super().__init__(folder, **env)
        self.platform = Platform()

    async def moderate(self, command, room, who="mod", **more):
        self.platform.rooms[room.id] = room
        return await self.say(command, who, room, moderator=True, room_name=name_of(room), **more)

    async def turn_on(self, room):
        reply = await self.moderate("/memory channel on", room)
        await self.history_read()
        return reply

    async def history_read(self):
        await eventually(lambda: not self.rows("SELECT 1 FROM jobs WHERE queue = 'history of test'"))

    async def overhear(self, text, room, who="bob", **more):
        said = post(text, who, **more)
        await self.assistant.overhear(room, name_of(room), said)
        return said

    def channel_texts(self):
        return [text for (text,) in self.rows("SELECT text FROM messages WHERE author_id IS NOT NULL ORDER BY id")]
