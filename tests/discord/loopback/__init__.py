"""A Discord on 127.0.0.1. It runs in a thread of its own, so that a test reads like a chat."""

import asyncio
import re
import threading
from contextlib import contextmanager
from urllib.parse import quote

from aiohttp import web

from tests.discord.loopback.gateway import DIRECT_MESSAGES, GUILD_MESSAGES, GUILDS, MESSAGE_CONTENT, Gateway
from tests.discord.loopback.posts import Interaction, Message, Upload
from tests.discord.loopback.rest import API, Rest
from tests.discord.loopback.server import Fault
from tests.discord.loopback.world import (
    AUTOCOMPLETE,
    BOT,
    CLICK,
    DM,
    PUBLIC_THREAD,
    REPLY,
    TOKEN,
    VIEW,
    Channel,
    Guild,
    User,
    now,
)
from tests.support.waiting import wait_until


class Discord:
    def __init__(self):
        self.token = TOKEN
        self.guilds = [Guild()]
        self.guild = self.guilds[0]
        self.users = {BOT.id: BOT}
        self.channels, self.messages, self.interactions = {}, {}, {}
        self.uploads, self.downloads = {}, []
        """Files by id, and the headers of each request for one."""
        self.role_mentions_show_text = False
        """Whether Discord does so is not documented, so the bot has to cope with either."""
        self.replies_show_their_target = False
        """Whether a reply that pings the bot comes with the content of the message replied to. Not documented."""
        self.seconds_to_acknowledge = 600
        """Discord allows three, but no test may depend on the machine's speed."""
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
        app.add_routes([*self.rest.routes(), web.get("/{host:gateway|resume}", self.gateway.handle)])
        app.add_routes([web.get("/attachments/{id}/{name}", self._download)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _download(self, request):
        self.downloads.append(request.headers)
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        if upload := self.uploads.get(int(request.match_info["id"])):
            return web.Response(body=upload.content)
        raise web.HTTPNotFound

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

    def remove_bot(self, guild):
        self.guilds.remove(guild)
        guild.has_bot = False
        self.event("GUILD_DELETE", {"id": str(guild.id)})

    def add_bot(self, guild):
        self.guilds.append(guild)
        guild.has_bot = True
        self.event("GUILD_CREATE", {name: value for name, value in guild.json().items() if name != "unavailable"})

    def upload(self, name, content, **details):
        upload = Upload(name, content, **details)
        upload.url = (
            upload.url or f"{self.api_url.removesuffix(API)}/attachments/{upload.id}/{quote(name)}?ex=1&hm=a%2Fb"
        )
        self.uploads[upload.id] = upload
        return upload

    def channel(self, guild=None, **details):
        channel = Channel(guild or self.guild, **details)
        self.channels[channel.id] = channel
        channel.guild.channels.append(channel)
        if channel.announced and channel.guild.has_bot and not channel.archived_at:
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

    def delete_channel(self, channel):
        """Discord sends no event for its messages, or for a channel's threads."""
        for each in [each for each in channel.guild.channels if channel in (each, each.parent)]:
            channel.guild.channels.remove(each)
            del self.channels[each.id]
        self.event("THREAD_DELETE" if channel.parent else "CHANNEL_DELETE", channel.json())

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

    def said_earlier(self, author, channel, text, **details):
        """Add a message to a channel's history without an event, which the bot might handle after a later command."""
        message = Message(channel, author, text, **details)
        self.store(message)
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

    def edit(self, message, text):
        message.content, message.edited_at = text, now()
        message.mentions = self.mentioned(text, message.channel, ["roles", "users"])
        self._do(self.publish(message, edited=True))

    def delete(self, *messages):
        self._do(self.remove(messages))

    def use(self, author, channel, line, focused=None, **values):
        """Pick a registered slash command from the menu. The rest of the line fills its first option."""
        name, _, rest = line.removeprefix("/").partition(" ")
        (command,) = (command for command in self.rest.commands if command["name"] == name)
        chosen, path = command, []
        while chosen.get("options") and chosen["options"][0]["type"] in (1, 2):
            subcommand, _, rest = rest.partition(" ")
            (chosen,) = (option for option in chosen["options"] if option["name"] == subcommand)
            path.append(chosen)
        offered = {option["name"]: option for option in chosen.get("options", ())}
        values |= {next(iter(offered)): rest} if rest else {}
        assert focused or all(name in values for name, option in offered.items() if option.get("required"))
        assert not focused or offered[focused]["autocomplete"]
        files = {str(value.id): value.json() for value in values.values() if isinstance(value, Upload)}
        options = [
            {
                "type": offered[name]["type"],
                "name": name,
                "value": str(value.id) if isinstance(value, Upload | User) else value,
            }
            | ({"focused": True} if name == focused else {})
            for name, value in values.items()
        ]
        for entry in reversed(path):
            options = [{"type": entry["type"], "name": entry["name"], "options": options}]
        named = self.mentioned(" ".join(map(str, values.values())), channel, ["users"])
        users = {str(user.id): user.json() for user in named}
        data = {"options": options, "resolved": {"users": users, "attachments": files}}
        return self._invoke(command, author, channel, data, **({"type": AUTOCOMPLETE} if focused else {}))

    def command(self, author, channel, line, **values):
        return self.answers(self.use(author, channel, line, **values))[0]

    def suggestions(self, author, channel, line, **typed):
        use = self.use(author, channel, line, focused=next(iter(typed)), **typed)
        wait_until(lambda: use.choices is not None)
        return {choice["value"]: choice["name"] for choice in use.choices}

    def remember_this(self, author, message):
        (command,) = (command for command in self.rest.commands if command["type"] == 3)
        target = {str(message.id): message.json(reveals=lambda message: True)}
        data = {"target_id": str(message.id), "resolved": {"messages": target}}
        return self.answers(self._invoke(command, author, message.channel, data))[0]

    def click(self, author, message, label, choice=None):
        """Press a button, or pick from a menu the option that holds these words."""
        control = message.controls[label]
        data = {"custom_id": control["custom_id"], "component_type": control["type"]}
        if choice:
            data["values"] = [next(option["value"] for option in control["options"] if choice in option["label"])]
        return self.answers(self.interact(Interaction(message.channel, author, data, CLICK, message)))[0]

    def _invoke(self, command, author, channel, data, **details):
        data = {name: command[name] for name in ("id", "type", "name")} | data
        use = Interaction(channel, author, data, upload_limit=self.rest.upload_limit, **details)
        assert use.json()["context"] in command["contexts"]
        assert int(use.by_user_install) in command["integration_types"]
        return self.interact(use)

    def interact(self, interaction):
        self.interactions[interaction.token] = interaction
        self.send_again(interaction)
        return interaction

    def answers(self, said, count=1, channel=None):
        """Wait until the bot has followed `said` with so many posts or responses, and return them all."""

        def so_far():
            if isinstance(said, Interaction) and channel is None:
                return said.responses
            return [post for post in (channel or said.channel).posts if post.id > said.id and not post.is_draft]

        wait_until(lambda: len(so_far()) >= count)
        return so_far()

    # What Discord does with a message

    def mentioned(self, text, channel, kinds):
        ids = {int(found) for found in re.findall(r"<@[!&]?(\d+)>", text)}
        roles = channel.guild.roles if channel.guild and "roles" in kinds else []
        users = list(self.users.values()) if "users" in kinds else []
        everyone = ["everyone"] if "everyone" in kinds and re.search("@everyone|@here", text) else []
        return [target for target in (*users, *roles) if target.id in ids] + everyone

    def reveals(self, message):
        by_role = self.role_mentions_show_text and message.channel.guild.bot_role in message.mentions
        return by_role or self.gateway.intents & MESSAGE_CONTENT

    def store(self, message):
        self.messages[message.id] = message
        message.channel.last_message_id = max(message.channel.last_message_id, message.id)

    async def publish(self, message, edited=False):
        self.store(message)
        shows_target = self.replies_show_their_target and BOT in message.mentions
        data = message.json(lambda each: shows_target or self.reveals(each))
        await self._tell(message.channel, "MESSAGE_UPDATE" if edited else "MESSAGE_CREATE", data)

    async def remove(self, messages):
        channel, ids = messages[0].channel, [str(message.id) for message in messages]
        for message in messages:
            del self.messages[message.id]
        channel.posts[:] = [post for post in channel.posts if post not in messages]
        where = {"channel_id": str(channel.id)} | ({"guild_id": str(channel.guild.id)} if channel.guild else {})
        if len(ids) == 1:
            await self._tell(channel, "MESSAGE_DELETE", where | {"id": ids[0]})
        else:
            await self._tell(channel, "MESSAGE_DELETE_BULK", where | {"ids": ids})

    async def _tell(self, channel, name, data):
        if channel.guild is None or channel.bot_may(VIEW):
            await self.gateway.dispatch(name, data, GUILD_MESSAGES if channel.guild else DIRECT_MESSAGES)
