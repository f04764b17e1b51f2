"""A Discord on 127.0.0.1. It runs in a thread of its own, so that a test reads like a chat."""

import asyncio
import re
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.discord.loopback.gateway import DIRECT_MESSAGES, GUILD_MESSAGES, GUILDS, Gateway
from tests.discord.loopback.rest import API, Fault, Rest
from tests.discord.loopback.world import (
    BOT,
    DM,
    PUBLIC_THREAD,
    REPLY,
    TOKEN,
    VIEW,
    Channel,
    Guild,
    Interaction,
    Message,
    User,
    snowflake,
)
from tests.support.waiting import wait_until


class Discord:
    def __init__(self):
        self.token = TOKEN
        self.guilds = [Guild()]
        self.guild = self.guilds[0]
        self.users = {BOT.id: BOT}
        self.channels, self.messages, self.interactions = {}, {}, {}
        self.role_mentions_show_text = False
        """Whether Discord does so is not documented, so the bot has to cope with either."""
        self.seconds_to_acknowledge = 3
        self.rest, self.gateway = Rest(self), Gateway(self)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        port = self._do(self._start())
        self.api_url, self.gateway_url = f"http://127.0.0.1:{port}{API}", f"ws://127.0.0.1:{port}/gateway"
        return self

    def __exit__(self, *_):
        for fault in self.rest.faults:
            fault.released = True
        self._do(self.gateway.close(1001))
        self._do(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application()
        app.add_routes([*self.rest.routes(), web.get("/gateway", self.gateway.handle)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    @property
    def settings(self):
        urls = {"DISCORD_API_URL": self.api_url, "DISCORD_GATEWAY_URL": self.gateway_url}
        return {"DISCORD_TOKEN": TOKEN, **urls}

    # Setting the scene

    def person(self, name, **details):
        user = User(name, **details)
        self.users[user.id] = user
        return user

    def server(self, **details):
        guild = Guild(**details)
        self.guilds.append(guild)
        self.event("GUILD_CREATE", guild.json())
        return guild

    def channel(self, guild=None, **details):
        channel = Channel(guild or self.guild, **details)
        self.channels[channel.id] = channel
        channel.guild.channels.append(channel)
        if channel.announced:
            self.event("THREAD_CREATE" if channel.parent else "CHANNEL_CREATE", channel.json())
        return channel

    def private_channel(self, **details):
        guild = self.guild
        return self.channel(deny={guild.everyone: VIEW}, allow={guild.members: VIEW, BOT: VIEW}, **details)

    def thread(self, parent, type=PUBLIC_THREAD, **details):
        return self.channel(parent.guild, parent=parent, type=type, **details)

    def dm(self, user):
        for channel in list(self.channels.values()):
            if channel.recipient is user:
                return channel
        channel = Channel(None, DM, recipient=user)
        self.channels[channel.id] = channel
        return channel

    def change(self, channel, **details):
        vars(channel).update(details)
        self.event("CHANNEL_UPDATE", channel.json())

    def event(self, name, data):
        self._do(self.gateway.dispatch(name, data, GUILDS))

    def fault(self, request, status=None, **details):
        self.rest.faults.append(Fault(request, status, **details))
        return self.rest.faults[-1]

    def drop_gateway(self, code=4000, keep_session=True):
        self._do(self.gateway.close(code, keep_session))

    @contextmanager
    def gateway_away(self):
        """The gateway drops the bot, and refuses it at least once, before it comes back."""
        refusals, self.gateway.down = self.gateway.refusals, True
        try:
            self.drop_gateway()
            yield
            wait_until(lambda: self.gateway.refusals > refusals)
        finally:
            self.gateway.down = False
        wait_until(lambda: self.gateway.connected)

    # Chatting

    def say(self, author, channel, text, reply_to=None, ping=True, **details):
        mentions = self.mentioned(text, channel, ["everyone", "roles", "users"])
        if reply_to:
            details["type"] = REPLY
            mentions += [reply_to.author] if ping else []
        message = Message(channel, author, text, reply_to=reply_to, mentions=mentions, **details)
        self._do(self.publish(message))
        return message

    def send_again(self, said):
        if isinstance(said, Interaction):
            self._do(self.gateway.dispatch("INTERACTION_CREATE", said.json()))
        else:
            self._do(self.publish(said))

    def ask(self, author, channel, text, **details):
        """Say it to the bot, with a mention where that takes one, and return the first post that follows."""
        mention = f"{BOT} " if channel.guild and "reply_to" not in details else ""
        return self.answers(self.say(author, channel, mention + text, **details))[0]

    def use(self, author, channel, line):
        """Pick a registered slash command from the menu."""
        name, _, rest = line.removeprefix("/").partition(" ")
        (command,) = (command for command in self.rest.commands if command["name"] == name)
        first = command["options"][0]
        if first["type"] == 1:
            (option,) = ({"type": 1, "name": rest} for sub in command["options"] if sub["name"] == rest)
        else:
            option = {"type": 3, "name": first["name"], "value": rest}
        users = {str(user.id): user.json() for user in self.mentioned(rest, channel, ["users"])}
        data = {"id": str(snowflake()), "type": 1, "name": name, "options": [option]}
        interaction = Interaction(channel, author, data | {"resolved": {"users": users}})
        self.interactions[interaction.token] = interaction
        self.send_again(interaction)
        return interaction

    def command(self, author, channel, line):
        return self.answers(self.use(author, channel, line))[0]

    def answers(self, said, count=1, channel=None):
        """Wait until the bot has followed `said` with so many posts or responses, and return them all."""

        def so_far():
            if isinstance(said, Interaction) and channel is None:
                return said.responses
            return [post for post in (channel or said.channel).posts if post.id > said.id]

        wait_until(lambda: len(so_far()) >= count)
        return so_far()

    # What Discord does with a message

    def mentioned(self, text, channel, kinds):
        ids = {int(found) for found in re.findall(r"<@[!&]?(\d+)>", text)}
        roles = channel.guild.roles if channel.guild and "roles" in kinds else []
        users = list(self.users.values()) if "users" in kinds else []
        everyone = ["everyone"] if "everyone" in kinds and re.search("@everyone|@here", text) else []
        return [target for target in (*users, *roles) if target.id in ids] + everyone

    async def publish(self, message):
        self.messages[message.id] = message
        intent = GUILD_MESSAGES if message.channel.guild else DIRECT_MESSAGES
        if message.channel.guild is None or message.channel.bot_may(VIEW):
            await self.gateway.dispatch("MESSAGE_CREATE", message.json(self.role_mentions_show_text), intent)
