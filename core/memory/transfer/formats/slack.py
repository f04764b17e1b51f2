"""Read a Slack workspace export: lists of members and channels, and a folder of daily files for each channel."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from statistics import mode

from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.memory.transfer.contents import Author, Channel, ImportFormat, ParseOptions, Post, Row, Skip, SlackRenderer
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_USER_LISTS = ("users.json", "org_users.json")
_CHANNEL_LISTS = {
    "channels.json": RoomKind.OPEN,
    "groups.json": RoomKind.CLOSED,
    "mpims.json": RoomKind.DM,
    "dms.json": RoomKind.DM,
}
_TIMESTAMP = re.compile(r"\d{9,10}\.\d{1,6}", re.ASCII)
_HIDDEN_CHANNEL = "private-channel"


def _matches(row: Row) -> bool:
    message = Fields(row.value)
    return message.keyword("type") == "message" and bool(_TIMESTAMP.fullmatch(message.text("ts")))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    if options.render_slack is None:
        raise InputError("This is a Slack export, which only the operator can import, with `whilom import`.")
    user_rows = items_of(file for file in files if file.path.name in _USER_LISTS)
    users = {user.text("id"): user for user in (Fields(row.value) for row in user_rows)}
    channels = dict(_channels(files, users))
    if options.for_rooms and not channels:
        raise InputError(
            "The Slack export has no channels.json. Import the whole zip, or the folder that has that file."
        )
    names = {key: _name(user) for key, user in users.items()}
    names |= {c.id: c.name if c.kind is RoomKind.OPEN else _HIDDEN_CHANNEL for c in channels.values()}
    for file in files:
        if file.path.name in READER.companions:
            continue
        channel = channels.get(file.path.parent)
        if channel is None and channels:  # Such as the comments on a canvas.
            yield Skip.OTHER_FILE
            continue
        for row in items_of([file]):
            yield _turn(row, channel, users, names, options.render_slack) if _matches(row) else Skip.NOTICE


def _channels(files: Sequence[Source], users: Mapping[str, Fields]) -> Iterator[tuple[PurePosixPath, Channel]]:
    """Yield each channel with its folder."""
    team = mode([user.text("teamid") for user in users.values() if user.text("teamid")] or [""])
    organisations = (
        user.child("enterpriseuser").text("enterpriseid") for user in users.values() if user.text("teamid") == team
    )
    organisation = next(filter(None, organisations), "")
    guests = {
        key for key, user in users.items() if user.get("isrestricted", "isultrarestricted") and not user.get("deleted")
    }
    for file in files:
        for row in items_of([file] if file.path.name in _CHANNEL_LISTS else []):
            listed, kind = Fields(row.value), _CHANNEL_LISTS[file.path.name]
            members = frozenset(map(str, listed.items("members")))
            if listed.get("isim", "ismpim"):
                kind = RoomKind.DM
            elif kind is not RoomKind.DM and (members & guests or listed.get("isshared", "isextshared", "isorgshared")):
                kind = RoomKind.OUTSIDERS
            elif kind is RoomKind.OPEN and listed.get("isprivate"):
                kind = RoomKind.CLOSED
            name = unicodedata.normalize("NFC", listed.text("name", "id"))
            channel = Channel(
                team, listed.text("id"), name, kind, None if kind is RoomKind.OPEN else members, organisation
            )
            if channel.id:
                yield from ((file.path.parent / folder, channel) for folder in (name, channel.id))


def _turn(
    row: Row, channel: Channel | None, users: Mapping[str, Fields], names: dict[str, str], render: SlackRenderer
) -> Turn | Skip:
    message = Fields(row.value)
    user_id = message.text("user")
    user = users.get(user_id) or Fields({"profile": message.get("userprofile")})
    if user_id and not names.get(user_id):
        names[user_id] = _name(user)
    # A post that an app made with a person's token has a `bot_id` too.
    if user.get("isbot", "isworkflowbot") or (message.get("botid") and user_id not in users):
        return Skip.APP
    rendered = render(row.value, names)
    if isinstance(rendered, Skip):
        return rendered
    profile, thread = user.child("profile"), message.text("threadts")
    other_names = (user.text("name") or profile.text("name"), profile.text("realname") or user.text("realname"))
    return Turn(
        row.place,
        message.text("ts"),
        names.get(user_id) or user_id,
        rendered[0],
        f"{channel.id if channel else ''}:{thread}",
        message.text("ts"),
        Author(user_id, other_names),
        Post(channel, user_id, thread) if channel else None,
        rendered[1],
    )


def _name(user: Fields) -> str:
    return user.child("profile").text("displayname", "realname", "name") or user.text("realname", "name")


READER = Reader(ImportFormat.SLACK, _read, _matches, companions=(*_USER_LISTS, *_CHANNEL_LISTS))
