"""What channel memory may keep and who may hear it, as docs/channels.md says. It imports nothing of Whilom's."""

from collections import defaultdict
from dataclasses import dataclass, replace

from tests.promises.chats.oracle import Grant, Oracle, Place, Word, reaches

GUEST = "gus"
EVERYWHERE = ""


@dataclass
class Entry:
    """A word that was posted in a channel, whether or not to the bot."""

    author: str
    place: Place
    kept: tuple[Place, ...] = ()
    """If the channel's memory has it: for the readers that each of these places reaches."""
    barred: bool = False
    """Refused or taken out for good, so that no reading of the history may bring it in."""


class TeamOracle(Oracle):
    def __init__(self, accounts, rooms):
        super().__init__(accounts)
        self.rooms, self.entries = rooms, {}
        self.members, self.listening = defaultdict(set), set()
        self.opted_out, self.blocked = set(), set()
        """Accounts, each with a workspace."""

    def describe(self, mark):
        return f"{super().describe(mark)} {self.entries.get(mark, '')}"

    def is_overheard(self, mark):
        return mark in self.entries and self.words[mark].owner is None

    def is_instruction(self, mark):
        return self.words[mark].owner is None and self.words[mark].note_for is not None

    def kept(self):
        return {mark: entry for mark, entry in self.entries.items() if entry.kept}

    def can_read(self, account, room):
        return account in self.members[room] or (self.rooms[room].kind == "open" and account != GUEST)

    # What is kept

    def posted(self, mark, author, place):
        self.entries[mark] = Entry(author, place, barred=self.words[mark].fleeting)

    def offered(self, mark, *, is_past=False, anew=False):
        """The platform hands a post over, live or from the history. Only turning memory on reads all of it `anew`."""
        entry, word = self.entries.get(mark), self.words[mark]
        if not entry or entry.kept or entry.place.room not in self.listening:
            return
        now = self.rooms[entry.place.room]
        if now.kind == "outsiders" or (not anew and (word.erased or entry.place.kind == "outsiders")):
            return
        entry.barred |= self._is_excluded(entry)
        if not entry.barred:
            entry.kept, word.erased = (_for_history_readers(entry.place, now) if is_past else now,), False

    def instructed(self, here):
        return self._add(Word(None, note_for=here))

    def edited(self, old_marks, conversation, here):
        old = self.entries.get(old_marks[0])
        if self.is_overheard(old_marks[0]):
            mark = self.overheard(self.words[old_marks[0]].thread)
        else:
            mark = super().edited(old_marks, conversation, here)
        if old:
            barred = old.barred or self.words[mark].fleeting or bool(old.kept and self._is_excluded(old))
            self.entries[mark] = Entry(old.author, here, (*old.kept, here) if old.kept and not barred else (), barred)
        return mark

    def erase(self, marks):
        marks = list(marks)
        super().erase(marks)
        self._bar(marks)

    def make_private(self, mark):
        super().make_private(mark)
        self._bar([mark])

    def erase_accounts(self, accounts):
        super().erase_accounts(accounts)
        self._take_out(lambda entry: entry.author in accounts)
        self._bar([mark for mark, entry in self.entries.items() if entry.author in accounts])

    def opt_out(self, account, space):
        person = self.person(account)
        self.opted_out |= {(linked, space) for linked in person}
        self._take_out(lambda entry: entry.author in person and space in (entry.place.space, EVERYWHERE))

    def erase_channel(self, room):
        for mark in self._take_out(lambda entry: entry.place.room == room):
            self.entries[mark].barred = False

    def _take_out(self, is_meant):
        """A message to the bot stays in its author's own memory."""
        marks = [mark for mark, entry in self.kept().items() if is_meant(entry)]
        self.erase(filter(self.is_overheard, marks))
        self._bar(marks)
        return marks

    def _bar(self, marks):
        for entry in filter(None, map(self.entries.get, marks)):
            entry.kept, entry.barred = (), True

    def _is_excluded(self, entry):
        covering = {(entry.author, entry.place.space), (entry.author, EVERYWHERE)}
        return entry.author in self.paused or bool(covering & (self.opted_out | self.blocked))

    # Who may hear it

    def may_prompt(self, mark, account, conversation, here):
        if here.kind == "dm" and mark in self.entries:
            conversation = "none"  # An earlier answer in a DM does not keep a channel open to somebody who has left.
        return self.may_hear(mark, account, here, here) or super().may_prompt(mark, account, conversation, here)

    def repeated(self, mark, account, conversation, here):
        """A channel's instructions are trusted, so a note written there may take words from them."""
        super().repeated(mark, account, conversation, here)
        if self.is_instruction(mark):
            self.words[mark].grants.add(Grant(account, (here,)))

    def _is_at_hand(self, mark, account, conversation, here):
        is_noted = self.is_instruction(mark) and self._remembers(self.words[mark].grants, account, here)
        return is_noted or super()._is_at_hand(mark, account, conversation, here)

    def may_list(self, mark, account, here, readers):
        is_own = readers.kind == "dm" and mark in self.kept() and self.entries[mark].author in self.person(account)
        return is_own or self.may_hear(mark, account, here, readers) or super().may_list(mark, account, here, readers)

    def may_word_facts(self, mark, beside, conversation):
        return not self.is_overheard(mark) and super().may_word_facts(mark, beside, conversation)

    def may_word_decisions(self, mark, beside):
        """Whether a word may be in the prompt that learns a channel's message with the word `beside`."""
        kept = self.kept()
        if mark not in kept or beside not in kept or kept[mark].place.room != kept[beside].place.room:
            return False
        # An edit before another audience leaves the message with the narrower of the two.
        return any(reaches(said, here) for said in kept[mark].kept for here in kept[beside].kept)

    def may_hear(self, mark, account, here, readers):
        """The table under "Who can use it"."""
        if (entry := self.kept().get(mark)) is None or (account, entry.place.space) in self.blocked:
            return False
        now = self.rooms[entry.place.room]
        travels = here.room == now.room or now.kind == "open"
        if here.kind != "dm" and travels and all(reaches(said, here) for said in entry.kept):
            return True
        was_opened = now.kind == "open" and any(said.kind != "open" for said in entry.kept)
        reads = any(self.can_read(linked, now.room) for linked in self.person(account))
        return readers.kind == "dm" and reads and not was_opened


def _for_history_readers(then, now):
    """A post from the history belongs to the channel as it is now, less the roles that cannot scroll back."""
    return now if now.kind == "open" else replace(now, era=then.era, viewers=now.viewers - now.without_history)
