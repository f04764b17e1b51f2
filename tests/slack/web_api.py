"""The Web API's methods, with the scopes that each needs."""

import json
import math
import time
from collections import defaultdict, deque

from tests.slack import screen
from tests.slack.limits import RATES, ApiError, RateLimited, Violation, check_content, check_view
from tests.slack.workspace import APP_TOKEN, BOT_ID, BOT_USER, FAMILIES, URL

PAGE = 15
"""Slack may return fewer messages than were asked for."""


class WebApi:
    def __init__(self, slack):
        self._slack = slack
        self.recent = defaultdict(deque)
        self.rates = dict(RATES)
        self._team = None
        """The caller's."""

    def call(self, method, token, arguments):
        if method not in RATES:
            raise Violation("unknown_method")
        tokens = self._slack.tokens
        if method == "oauth.v2.access":
            return self._slack.oauth.exchange(token, arguments)
        if token not in ([APP_TOKEN] if method == "apps.connections.open" else tokens):
            raise ApiError("not_allowed_token_type" if token in (APP_TOKEN, *tokens) else "invalid_auth")
        self._team = tokens.get(token)
        if token in tokens and self._team is None:
            raise ApiError("account_inactive")
        if self._slack.rate_limits:
            self._count(method, arguments.get("channel") if method == "chat.postMessage" else None)
        return getattr(self, method.replace(".", "_").lower())(arguments)

    def apps_connections_open(self, arguments):
        return {"url": self._slack.socket.new_url(self._slack.url)}

    def auth_test(self, arguments):
        ids = {"team_id": self._team, "user_id": BOT_USER, "bot_id": BOT_ID, "is_enterprise_install": False}
        ids |= {"enterprise_id": self._slack.organisations.get(self._team)}
        return ids | {"team": "Acme", "user": "whilom", "url": URL}

    def users_info(self, arguments):
        self._needs("users:read")
        if not (member := self._slack.members.get(arguments["user"])):
            raise ApiError("user_not_found")
        return {"user": member.json() | ({"locale": member.locale} if _true(arguments.get("include_locale")) else {})}

    def users_list(self, arguments):
        self._needs("users:read")
        members = [member.json() for member in list(self._slack.members.values()) if member.team == self._team]
        return _paged("members", members, arguments, 1000)

    def usergroups_list(self, arguments):
        self._needs("usergroups:read")
        return {"usergroups": [{"id": key, "handle": handle} for key, handle in self._slack.user_groups.items()]}

    def users_conversations(self, arguments):
        if int(arguments.get("limit", 100)) > 999:
            raise Violation("invalid_limit")
        named = {"public_channel": "channel", "private_channel": "group", "mpim": "mpim", "im": "im"}
        types = [named[each] for each in arguments.get("types", "public_channel").split(",")]
        for each in types:
            self._needs(f"{FAMILIES[each]}:read")
        listed = [c for c in list(self._slack.channels.values()) if c.team == self._team and c.type in types]
        if user := arguments.get("user"):  # Of somebody's private channels, only those that the bot is in too.
            listed = [c for c in listed if user in c.members and (c.has_bot or c.type == "channel")]
        else:
            listed = [c for c in listed if c.has_bot]
        limited = [{name: value for name, value in c.info().items() if name != "is_member"} for c in listed]
        return _paged("channels", limited, arguments, 999)

    def conversations_members(self, arguments):
        channel = self._channel(arguments, member=False)
        self._needs(f"{FAMILIES[channel.type]}:read")
        return _paged("members", sorted(channel.members), arguments, 1000)

    def conversations_info(self, arguments):
        channel = self._channel(arguments, member=False)
        self._needs(f"{FAMILIES[channel.type]}:read")
        size = {"num_members": len(channel.members)} if _true(arguments.get("include_num_members")) else {}
        return {"channel": channel.info() | size}

    def conversations_open(self, arguments):
        self._needs("im:write")
        return {"channel": {"id": self._slack.dm(self._slack.members[arguments["users"]]).id}}

    def conversations_history(self, arguments):
        readable = self._readable(arguments)
        page = _page([message for message in reversed(readable) if not message.thread], arguments)
        for first in page["messages"]:
            if replies := [message.ts for message in readable if message.thread == first["ts"]]:
                first |= {"thread_ts": first["ts"], "reply_count": len(replies), "latest_reply": replies[-1]}
        return page

    def conversations_replies(self, arguments):
        messages = [m for m in self._readable(arguments) if arguments["ts"] in (m.ts, m.thread)]
        if not messages:
            raise ApiError("thread_not_found")
        page = _page(messages[1:], arguments)
        return page | {"messages": [messages[0].json(), *page["messages"]]}

    def chat_postmessage(self, arguments):
        channel = self._writable(arguments)
        fields = {"metadata": arguments["metadata"]} if "metadata" in arguments else {}
        message = self.show(channel, arguments, fields=fields)
        self._slack.announce(message)
        return {"channel": channel.id, "ts": message.ts}

    def chat_postephemeral(self, arguments):
        channel, thread = self._writable(arguments), arguments.get("thread_ts")
        if thread and not any(m.thread == thread and not m.only_for for m in channel.messages):
            raise Violation("never_shown_in_a_thread_without_replies")
        return {"message_ts": self.show(channel, arguments, only_for=arguments["user"], switches=False).ts}

    def chat_update(self, arguments):
        message = self._own(arguments)
        if message.streaming:
            raise Violation("streaming_state_conflict")
        self.change(message, arguments)
        return {"ts": message.ts}

    def chat_delete(self, arguments):
        self._slack.delete(self._own(arguments))
        return {}

    def chat_startstream(self, arguments):
        channel, recipient = self._writable(arguments), self._slack.members.get(arguments.get("recipient_user_id"))
        if not arguments.get("thread_ts"):
            raise Violation("invalid_thread_ts")
        if channel.type != "im" and (not recipient or recipient.team != arguments.get("recipient_team_id")):
            raise Violation("missing_recipient_team_id")
        message = self.show(channel, arguments, switches=False)
        message.streaming = True
        self._slack.announce(message)
        return {"channel": channel.id, "ts": message.ts}

    def chat_appendstream(self, arguments):
        message = self._own(arguments)
        if not message.streaming:
            raise ApiError("message_not_in_streaming_state")
        whole = message.arguments["markdown_text"] + arguments.get("markdown_text", "")
        self.change(message, arguments | {"markdown_text": whole})
        return {"ts": message.ts}

    def chat_stopstream(self, arguments):
        self.chat_appendstream(arguments)
        self._own(arguments).streaming = False
        return {"ts": arguments["ts"]}

    def views_publish(self, arguments):
        if not self._slack.manifest["features"]["app_home"]["home_tab_enabled"]:
            raise Violation("not_enabled")
        check_view(arguments["view"])
        self._slack.violations += [f"ping: {ping}" for ping in screen.pings(arguments["view"])]
        self._slack.members[arguments["user_id"]].home = arguments["view"]
        return {}

    def agents_sessions_setstatus(self, arguments):
        self._needs("chat:write")
        if not arguments.get("thread_ts") or arguments["status"] not in ("active", "processing", "suspended", "closed"):
            raise Violation("invalid_arguments")
        self._channel({"channel": arguments["channel_id"]}).statuses.append(
            (arguments["status"], arguments["thread_ts"])
        )
        return {}

    def assistant_threads_setsuggestedprompts(self, arguments):
        self._needs("assistant:write")
        if len(arguments["prompts"]) > 4 or any(set(each) != {"title", "message"} for each in arguments["prompts"]):
            raise Violation("invalid_arguments")
        return {}

    def files_info(self, arguments):
        self._needs("files:read")
        return {"file": self._slack.files.described[arguments["file"]]}

    def files_getuploadurlexternal(self, arguments):
        self._needs("files:write")
        file = self._slack.files.add(arguments["filename"], b"")
        return {"file_id": file["id"], "upload_url": f"{self._slack.url}/upload/{file['id']}"}

    def files_completeuploadexternal(self, arguments):
        self._needs("files:write")
        channel, [file] = self._writable({"channel": arguments["channel_id"]}), json.loads(arguments["files"])
        more = {"thread": arguments.get("thread_ts"), "content": self._slack.files.contents[file["id"]]}
        fields = {"bot_id": BOT_ID, "files": [self._slack.files.described[file["id"]] | file]}
        self._slack.announce(self._slack.add_message(channel, BOT_USER, "", fields=fields, **more))
        return {"files": [file]}

    def reactions_add(self, arguments):
        reactions = self._reactions(arguments)
        if arguments["name"] in reactions:
            raise ApiError("already_reacted")
        reactions.add(arguments["name"])
        return {}

    def reactions_remove(self, arguments):
        reactions = self._reactions(arguments)
        if arguments["name"] not in reactions:
            raise ApiError("no_reaction")
        reactions.remove(arguments["name"])
        return {}

    def show(self, channel, arguments, *, only_for=None, switches=True, fields=None):
        text = self._look_at(arguments, switches)
        return self._slack.add_message(
            channel,
            BOT_USER,
            text,
            frames=[(time.monotonic(), text)],
            thread=arguments.get("thread_ts"),
            fields={"bot_id": BOT_ID} | (fields or {}),
            only_for=only_for,
            arguments=arguments,
        )

    def change(self, message, arguments, *, switches=False):
        before = message.json()
        message.text, message.arguments = self._look_at(arguments, switches), arguments
        message.fields |= {"metadata": arguments["metadata"]} if "metadata" in arguments else {}
        message.frames.append((time.monotonic(), message.text))
        if not message.only_for:
            self._slack.changed(message, before)

    def _look_at(self, arguments, switches):
        check_content(arguments)
        self._slack.violations += [f"ping: {ping}" for ping in screen.pings(arguments)]
        self._slack.violations += [f"preview: {u}" for u in screen.previews(arguments, can_switch_off=switches)]
        return screen.without_introduction(arguments)

    def _own(self, arguments):
        for message in self._writable(arguments).messages:
            if (message.ts, message.user, message.only_for) == (arguments["ts"], BOT_USER, None):
                return message
        raise ApiError("message_not_found")

    def _count(self, method, channel):
        limit, seconds = self.rates[method]
        recent, now = self.recent[self._team, method, channel], time.monotonic()
        while recent and recent[0] <= now - seconds:
            recent.popleft()
        if len(recent) >= limit:
            raise RateLimited(math.ceil(recent[0] + seconds - now))
        recent.append(now)

    def _needs(self, scope):
        if scope not in self._slack.scopes:
            raise Violation("missing_scope")

    def _channel(self, arguments, *, member=True):
        channel = self._slack.channels.get(arguments["channel"])
        if not channel or channel.team != self._team or (channel.type != "channel" and not channel.has_bot):
            raise ApiError("channel_not_found")
        if member and not channel.has_bot:
            raise ApiError("not_in_channel")
        return channel

    def _writable(self, arguments):
        self._needs("chat:write")
        channel = self._channel(arguments)
        if channel.archived:
            raise ApiError("is_archived")
        return channel

    def _readable(self, arguments):
        channel = self._channel(arguments)
        self._needs(f"{FAMILIES[channel.type]}:history")
        return sorted((message for message in channel.messages if not message.only_for), key=lambda m: float(m.ts))

    def _reactions(self, arguments):
        self._needs("reactions:write")
        for message in self._channel(arguments).messages:
            if message.ts == arguments["timestamp"]:
                return message.reactions
        raise ApiError("message_not_found")


def _true(value):
    return value in (True, "1", "true")


def _page(messages, arguments):
    oldest, latest = float(arguments.get("oldest", 0)), float(arguments.get("latest", "inf"))
    if oldest < 0:
        raise Violation("invalid_ts_oldest")
    found = [message.json() for message in messages if oldest < float(message.ts) < latest]
    if not _true(arguments.get("include_all_metadata")):
        found = [{key: value for key, value in message.items() if key != "metadata"} for message in found]
    return _paged("messages", found, arguments, PAGE)


def _paged(key, found, arguments, most):
    start = int(arguments.get("cursor") or 0)
    end = start + min(most, int(arguments.get("limit", 100)))
    cursor = str(end) if end < len(found) else ""
    return {
        key: found[start:end],
        "has_more": bool(cursor),
        "response_metadata": {"next_cursor": cursor},
    }
