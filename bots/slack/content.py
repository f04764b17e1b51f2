"""Split a Slack message into its author's own words, other people's words, and files. No I/O happens here."""

import re
from dataclasses import dataclass, field

from bots.slack import markup
from bots.slack.api import Json
from bots.slack.blocks import BlockRenderer, join, objects, string
from core import Forwarded

MAX_ATTACHMENTS = 20
MAX_FORWARD_DEPTH = 3

_TYPED_BLOCKS = ("rich_text", "table")
"""The blocks that Slack's own composer makes. All others come from an app."""
_SHARE_FLAGS = ("is_share", "is_msg_unfurl", "is_reply_unfurl", "is_thread_root_unfurl")
_SOURCE_FIELDS = ("from_url", "original_url", "app_unfurl_url")
_PLACEHOLDERS = ("[no preview available]", "This content can't be displayed.", "This content can’t be displayed.")
_MIN_OVERLAP = 0.8
"""A notification's text counts as a repeat of the blocks if they contain this fraction of its words."""


@dataclass
class Content:
    """The parts of a message. All text is still in Slack's markup."""

    text: str = ""
    shared: list[Forwarded] = field(default_factory=list)
    """Other Slack messages inside this one."""
    previews: list[Forwarded] = field(default_factory=list)
    """Link previews, and what an app has put into a person's post."""
    files: list[Json] = field(default_factory=list)
    shared_files: list[Json] = field(default_factory=list)
    """The files of the shared messages."""

    @property
    def forwarded(self) -> list[Forwarded]:
        return [*self.shared, *self.previews]

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.forwarded or self.files or self.shared_files)


def content_of(message: Json, *, by_person: bool) -> Content:
    """Split a message. All of an app's message is its own, but only what a person typed or pasted is theirs."""
    return _Splitter().split(message, by_person, depth=0)


def mentions(message: Json, user: str) -> bool:
    """Whether the message itself mentions this user. A mention in a forward or a preview does not count."""
    return user in markup.mentioned(f"{string(message, 'text')}\n{BlockRenderer().render(message.get('blocks'))}")


def app_name(message: Json) -> str:
    profiles = objects([message.get("bot_profile")])
    return string(message, "username") or join(string(profile, "name") for profile in profiles)


def file_labels(files: list[Json]) -> str:
    """Name each file on a line of its own, for where its content is not read."""
    return join(f"[file: {markup.escape(name)}]" for file in files if (name := string(file, "title", "name")))


class _Splitter:
    def __init__(self) -> None:
        self._blocks = BlockRenderer()
        self._attachments_left = MAX_ATTACHMENTS

    def split(self, message: Json, by_person: bool, depth: int) -> Content:
        content = Content(files=_visible_files(message))
        text = _unless_placeholder(string(message, "text"))
        blocks = [(string(block, "type"), self._blocks.render(block)) for block in objects(message.get("blocks"))]
        if by_person:
            content.text = _typed_text(text, blocks)
            from_app = [rendered for kind, rendered in blocks if kind not in _TYPED_BLOCKS]
            if added := join(_not_in(content.text, from_app)):
                content.previews.append(Forwarded(app_name(message), added))
        elif all(kind in _TYPED_BLOCKS for kind, _ in blocks):
            content.text = _typed_text(text, blocks)
        else:
            content.text = _combine(text, [rendered for _, rendered in blocks])
        for attachment in objects(message.get("attachments")):
            if self._attachments_left:
                self._attachments_left -= 1
                self._add_attachment(content, attachment, app_name(message) if by_person else None, depth)
        return content

    def _add_attachment(self, content: Content, attachment: Json, posting_app: str | None, depth: int) -> None:
        """Add one attachment. `posting_app` names the app that a person used, and is None for an app's own message."""
        source = string(attachment, *_SOURCE_FIELDS)
        if any(attachment.get(flag) for flag in _SHARE_FLAGS):
            if depth < MAX_FORWARD_DEPTH:
                self._add_shared_message(content, attachment, source, depth)
            return
        rendered = self._blocks.attachment(attachment) or _unless_placeholder(string(attachment, "fallback"))
        is_preview = bool(source or attachment.get("is_app_unfurl"))
        content.shared_files += _visible_files(attachment)
        if not is_preview and posting_app is None:
            content.text = _append(content.text, [rendered])
        elif not is_preview and _is_pasted_table(attachment):
            content.text = join([content.text, rendered])
        elif rendered:
            author = string(attachment, "service_name", "author_name") or app_name(attachment) or posting_app or ""
            content.previews.append(Forwarded(author, rendered, source or string(attachment, "title_link")))

    def _add_shared_message(self, content: Content, attachment: Json, source: str, depth: int) -> None:
        """Add a shared message, without its footer and `channel_name`, which can name a private channel."""
        originals = objects([block.get("message") for block in objects(attachment.get("message_blocks"))])
        message = attachment | (originals[0] if originals else {})
        inner = self.split(message, by_person=False, depth=depth + 1)
        # A shared alert keeps its legacy fields on the attachment itself.
        legacy = {key: attachment.get(key) for key in ("pretext", "title", "title_link", "fields")}
        text = join([self._blocks.attachment(legacy), inner.text])
        if inner.is_empty and not text:
            text = _unless_placeholder(string(attachment, "fallback"))
        author_id = string(attachment, "author_id")
        author = string(attachment, "author_name", "author_subname") or (author_id and f"<@{author_id}>")
        text = text or file_labels(inner.files)
        if text:
            content.shared.append(Forwarded(author, text, source))
        content.shared += inner.forwarded
        content.shared_files += [*inner.files, *inner.shared_files]


def _typed_text(text: str, blocks: list[tuple[str, str]]) -> str:
    """Return what a person typed. The blocks are preferred, because `text` mirrors them but leaves out tables."""
    typed = [rendered for kind, rendered in blocks if kind in _TYPED_BLOCKS]
    if any(kind == "rich_text" and rendered.strip() for kind, rendered in blocks):
        return join(typed)
    return _append(text, typed)


def _combine(text: str, blocks: list[str]) -> str:
    """Join an app's `text` and blocks. The `text` is only their notification, so it is dropped if it repeats them."""
    words, rendered = _words(text), join(blocks)
    block_words = set(_words(rendered))
    if rendered and sum(word in block_words for word in words) >= _MIN_OVERLAP * len(words):
        return rendered
    return _append(text, blocks)


def _append(text: str, parts: list[str]) -> str:
    """Join a text and the parts below it, leaving out whatever is repeated between them."""
    if text.strip() in join(parts).splitlines():
        return join(parts)
    return join([text, *_not_in(text, parts)])


def _not_in(text: str, parts: list[str]) -> list[str]:
    text_words = f" {' '.join(_words(text))} "
    return [part for part in parts if not (words := _words(part)) or f" {' '.join(words)} " not in text_words]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", markup.to_plain_text(text, {}).casefold())


def _unless_placeholder(text: str) -> str:
    return "" if text.strip() in _PLACEHOLDERS else text


def _is_pasted_table(attachment: Json) -> bool:
    blocks = objects(attachment.get("blocks"))
    has_more = string(attachment, "app_id", "bot_id", "title", "text", "pretext", "author_name")
    return bool(blocks) and not has_more and all(block.get("type") == "table" for block in blocks)


def _visible_files(message: Json) -> list[Json]:
    return [file for file in objects(message.get("files")) if file.get("mode") not in ("tombstone", "hidden_by_limit")]
