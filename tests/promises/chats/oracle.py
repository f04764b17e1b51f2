"""Who may be shown which marked word, as docs/privacy.md and docs/commands.md say. It imports nothing of Whilom's."""

import itertools
import re
from dataclasses import dataclass, field, replace

_MARKED = re.compile(r"zq[bcfghjkm]{4}x", re.IGNORECASE)


def marks_in(text):
    return list(dict.fromkeys(word.title() for word in _MARKED.findall(text)))


@dataclass(frozen=True)
class Place:
    """A room between two changes of its kind or permissions."""

    room: str
    space: str
    kind: str
    era: int = 0
    viewers: frozenset[str] = frozenset(["staff"])
    without_history: frozenset[str] = frozenset()
    has_seen: frozenset[tuple[str, int]] = frozenset()
    """Each role with each earlier era whose messages it has been able to read, when sent or in the history."""

    def changed(self, **changes):
        after = replace(self, era=self.era + 1, **changes)
        seen = {(role, self.era) for role in self.viewers}
        seen |= {(role, era) for role in after.viewers - after.without_history for era in range(after.era)}
        return replace(after, has_seen=self.has_seen | seen)

    @property
    def audience(self):
        """What two eras have in common if a change of permissions changed nothing, or was undone."""
        return self.room, self.kind, self.viewers, self.without_history


ALONE = Place("", "", "dm")


def workspace(space):
    return Place("", space, "open")


def reaches(said, here):
    """The table under "Who can read it"."""
    if here.kind == "dm":
        return True
    match said.kind:
        case "closed" | "outsiders":
            is_no_wider = here.room == said.room and here.kind in ("closed", said.kind)
            # `here` is the earlier of the two when a message is learned again, beside facts that were said since.
            return is_no_wider and all((role, said.era) in here.has_seen for role in here.viewers - said.viewers)
        case "open":
            return here.space == said.space and here.kind in ("open", "closed")
    return False


@dataclass(frozen=True)
class Grant:
    """The word is in an account's memory, for the rooms that each of the places reaches."""

    account: str
    places: tuple[Place, ...]

    def covers(self, here):
        return all(reaches(place, here) for place in self.places)


@dataclass(frozen=True)
class Echo:
    """The word was said, or repeated to an account, in a running conversation."""

    account: str
    conversation: str
    place: Place


@dataclass
class Word:
    owner: str | None
    """None if it was not addressed to the bot."""
    grants: set[Grant] = field(default_factory=set)
    echoes: set[Echo] = field(default_factory=set)
    copies: set[Grant] = field(default_factory=set)
    """The notes with it that somebody has confirmed, and so made messages of their own."""
    note_for: Place | None = None
    thread: str | None = None
    """Where the platform shows it to the bot, if it was not addressed to it."""
    fleeting: bool = False
    erased: bool = False


class Oracle:
    def __init__(self, accounts):
        self.words = {}
        self._people = {account: {account} for account in accounts}
        self.paused = set()
        self._fresh = (f"Zq{''.join(letters)}x" for letters in itertools.product("bcfghjkm", repeat=4))

    @property
    def erased(self):
        return [mark for mark, word in self.words.items() if word.erased]

    def describe(self, mark):
        return repr(self.words[mark])

    def person(self, account):
        return self._people[account]

    def said(self, account, conversation, here, *, for_room=False):
        grants, echoes = {Grant(account, (here,))}, {Echo(account, conversation, here)}
        note_for = here if for_room else None
        return self._add(Word(account, grants, echoes, note_for=note_for, fleeting=account in self.paused))

    def imported(self, account):
        return self._add(Word(account, {Grant(account, (ALONE,))}))

    def overheard(self, conversation):
        return self._add(Word(None, thread=conversation))

    def edited(self, old_marks, conversation, here):
        """The new word reaches no room that the old ones did not, and none that the edit's own room does not."""
        old = [self.words[mark] for mark in old_marks]
        owner = old[0].owner
        grants = {Grant(owner, (*grant.places, here)) for word in old for grant in word.grants}
        echoes = {Echo(owner, conversation, here)} if any(grant.covers(here) for grant in grants) else set()
        fleeting = not old[0].note_for and (old[0].fleeting or owner in self.paused)
        note_for = old[0].note_for and here
        return self._add(Word(owner, grants, echoes, note_for=note_for, thread=old[0].thread, fleeting=fleeting))

    def repeated(self, mark, account, conversation, here):
        self.words[mark].echoes.add(Echo(account, conversation, here))

    def erase(self, marks):
        for mark in marks:
            word = self.words[mark]
            word.grants, word.note_for, word.thread, word.erased = set(), None, None, not word.copies

    def erase_accounts(self, accounts):
        self.erase(mark for mark, word in self.words.items() if word.owner in accounts)

    def copy(self, mark, account, here):
        self.words[mark].copies.add(Grant(account, (here,)))

    def share(self, mark, account, here):
        self.words[mark].grants.add(Grant(account, (workspace(here.space) if here.kind == "dm" else here,)))

    def make_private(self, mark):
        word = self.words[mark]
        word.grants = {Grant(word.owner, (ALONE,))}
        if not word.copies:
            word.echoes = {replace(echo, place=ALONE) for echo in word.echoes}

    def move_note(self, mark, place):
        word = self.words[mark]
        if place.room:
            self.make_private(mark)
        word.note_for = place
        word.grants.add(Grant(word.owner, (place,)))

    def link(self, one, other):
        joined = self.person(one) | self.person(other)
        self._people |= dict.fromkeys(joined, joined)
        self.paused |= joined if joined & self.paused else set()

    def unlink(self, account):
        rest = self.person(account) - {account}
        self._people |= dict.fromkeys(rest, rest) | {account: {account}}
        for word in self.words.values():
            if word.owner and not (word.note_for or word.copies):
                person = self.person(word.owner)
                word.grants = {grant for grant in word.grants if grant.account in person}
                word.echoes = {
                    echo for echo in word.echoes if echo.account in person or ":dm:" not in echo.conversation
                }

    def resume(self, account):
        person = self.person(account)
        self.paused -= person
        self.erase(mark for mark, word in self.words.items() if word.fleeting and word.owner in person)

    def may_prompt(self, mark, account, conversation, here):
        return self._is_at_hand(mark, account, conversation, here)

    def _is_at_hand(self, mark, account, conversation, here):
        """The speaker's memory, the room's notes, and the conversation that the room has heard."""
        word = self.words[mark]
        heard = any(echo.conversation == conversation and reaches(echo.place, here) for echo in word.echoes)
        grants = word.copies if word.note_for or word.fleeting else word.copies | word.grants
        remembered = self._remembers(grants, account, here)
        return not word.erased and (heard or remembered or _is_note_of(word, here) or word.thread == conversation)

    def may_word_facts(self, mark, beside, conversation):
        """Whether a word may be in the prompt that words the facts of the message with the word `beside`."""
        for grant in self.words[beside].grants:
            here = grant.places[0]
            # A message that was edited before another audience may be kept private, as is one in an unknown room.
            is_private = len({place.audience for place in grant.places}) > 1 or here.kind == "unknown"
            if self._is_at_hand(mark, grant.account, conversation, ALONE if is_private else here):
                return True
        return False

    def may_list(self, mark, account, here, readers):
        """A list may also have the person's own room notes, and the answers that they were given."""
        word = self.words[mark]
        own = self._read_together(account, readers)
        heard = any(_was_in(e.place, here) or (e.account in own and reaches(e.place, readers)) for e in word.echoes)
        remembered = self._remembers(word.copies | word.grants, account, readers)
        return not word.erased and (heard or remembered or _is_note_of(word, here))

    def _remembers(self, grants, account, here):
        return any(grant.account in self._read_together(account, here) and grant.covers(here) for grant in grants)

    def _read_together(self, account, here):
        return self.person(account) if here.kind == "dm" else {account}

    def _add(self, word):
        mark = next(self._fresh)
        self.words[mark] = word
        return mark


def _was_in(place, here):
    return place == here or (place.room == here.room and here.kind != "dm" and reaches(place, here))


def _is_note_of(word, here):
    note = word.note_for
    if note is None or not reaches(note, here):
        return False
    return note.room == here.room if note.room else note.space == here.space
