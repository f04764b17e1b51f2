"""Work out from roles and overwrites who can see a channel, and who of them cannot read its history.

A server's members cannot be listed without a privileged intent, so the result is in terms of roles and named members.
A channel that is synced with its category needs nothing special: Discord copies the category's overwrites into it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import discord
from discord.abc import GuildChannel

from core import Group, Readers

type _People = frozenset[Group]

_VIEW = discord.Permissions.view_channel.flag
_HISTORY = discord.Permissions.read_message_history.flag
_CONNECT = discord.Permissions.connect.flag
_MANAGE_THREADS = discord.Permissions.manage_threads.flag
_MEMBER_PREFIX = "@"


def readers_of(channel: GuildChannel, *, in_private_thread: bool = False) -> Readers:
    """Describe the readers of a channel and its public threads, or of one of its private threads."""
    access = _Access(channel)
    viewers = access.with_permission(_VIEW)
    if isinstance(channel, discord.VoiceChannel | discord.StageChannel):
        viewers = _intersection(viewers, access.with_permission(_CONNECT))
    if getattr(channel, "nsfw", False):
        viewers = _intersection(viewers, _any_of(["adult"]))
    if in_private_thread:
        viewers = _intersection(viewers, _any_of(["invited"]) | access.with_permission(_MANAGE_THREADS))
    without_history = _intersection(viewers, access.without_permission(_HISTORY))
    return Readers(viewers | _any_of(access.unrestricted), without_history)


@dataclass
class _Rules:
    """What decides one permission. Discord applies these from top to bottom, and the last that matches wins."""

    by_default: bool
    granting_roles: set[str]
    denied_roles: set[str] = field(default_factory=set)
    allowed_roles: set[str] = field(default_factory=set)
    denied_members: set[str] = field(default_factory=set)
    allowed_members: set[str] = field(default_factory=set)


class _Access:
    """Turns a channel's permissions into groups of people. The bot itself is left out."""

    def __init__(self, channel: GuildChannel) -> None:
        guild = self._guild = channel.guild
        roles = [role for role in guild.roles if not role.is_default() and role != guild.self_role]
        self._roles = {str(role.id): role.permissions.value for role in roles if not role.permissions.administrator}
        owner = f"{_MEMBER_PREFIX}{guild.owner_id}"
        self.unrestricted = {owner, *(str(role.id) for role in roles if role.permissions.administrator)}
        """The owner and the administrators, to whom no overwrite applies."""
        # `guild.me` is None for a server that was fetched instead of described by the gateway.
        bot = f"{_MEMBER_PREFIX}{guild._state.self_id}"
        self._everyone_overwrite = 0, 0
        self._overwrites: dict[str, tuple[int, int]] = {}
        for target, overwrite in channel.overwrites.items():
            allowed, denied = overwrite.pair()
            is_role = isinstance(target, discord.Role) or getattr(target, "type", None) is discord.Role
            label = str(target.id) if is_role else f"{_MEMBER_PREFIX}{target.id}"
            if target.id == guild.id:
                self._everyone_overwrite = allowed.value, denied.value
            elif label in self._roles or not (is_role or label in (owner, bot)):
                self._overwrites[label] = allowed.value, denied.value

    def with_permission(self, permission: int) -> _People:
        rules = self._rules(permission)
        denied = rules.denied_roles | rules.denied_members
        by_server = _none_of(denied) if rules.by_default else _any_of(rules.granting_roles, unless=denied)
        return by_server | _any_of(rules.allowed_roles, unless=rules.denied_members) | _any_of(rules.allowed_members)

    def without_permission(self, permission: int) -> _People:
        rules = self._rules(permission)
        allowed = rules.allowed_roles | rules.allowed_members
        by_server = frozenset() if rules.by_default else _none_of(allowed | rules.granting_roles)
        return by_server | _any_of(rules.denied_roles, unless=allowed) | _any_of(rules.denied_members)

    def _rules(self, permission: int) -> _Rules:
        allowed, denied = self._everyone_overwrite
        default = self._guild.default_role.permissions
        rules = _Rules(
            by_default=default.administrator or bool((default.value & ~denied | allowed) & permission),
            granting_roles={label for label, granted in self._roles.items() if granted & ~denied & permission},
        )
        for label, (allowed, denied) in self._overwrites.items():
            is_role = label in self._roles
            if allowed & permission:
                (rules.allowed_roles if is_role else rules.allowed_members).add(label)
            elif denied & permission:
                (rules.denied_roles if is_role else rules.denied_members).add(label)
        return rules


def _any_of(labels: Iterable[str], unless: Iterable[str] = ()) -> _People:
    excluded = frozenset(unless)
    return frozenset(Group(frozenset([label]), excluded) for label in labels if label not in excluded)


def _none_of(labels: Iterable[str]) -> _People:
    return frozenset([Group(excluded=frozenset(labels))])


def _intersection(first: _People, second: _People) -> _People:
    # A group that lies within the other side is not combined with anything, which keeps the result small.
    whole = {group for group in first if group.is_within(second)} | {g for g in second if g.is_within(first)}
    pairs = (Group(a.required | b.required, a.excluded | b.excluded) for a in first - whole for b in second - whole)
    return frozenset([*whole, *filter(_can_have_members, pairs)])


def _can_have_members(group: Group) -> bool:
    named_members = sum(label.startswith(_MEMBER_PREFIX) for label in group.required)
    return named_members <= 1 and group.required.isdisjoint(group.excluded)
