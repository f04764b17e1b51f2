"""What a crowd has said, against what the platforms show and what the journal and the graph database hold."""

import asyncio
from collections import Counter, defaultdict
from itertools import takewhile
from pprint import pformat

from core import Result, render
from tests.promises.faults.people import words_in
from tests.promises.faults.rig import answer_to
from tests.support.graph import PATTERNS, Graph

RECALLED = tuple(render(Result(key)) for key in ("recalled", "recalled_nothing"))
NO_MODEL = render(Result("model_failed")).partition(".")[0]

_STORED = "SELECT text FROM messages JOIN accounts a ON a.id = account_id WHERE key = ? AND kind = 'said'"
_FRAGMENTS = f"""{_STORED} AND follows_id IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM messages answer WHERE answer.answers_id = messages.id)"""
_HOMES = """SELECT text FROM facts JOIN accounts a ON a.id = account_id WHERE key = ? AND relation = 'LIVES_IN'
AND NOT EXISTS (SELECT 1 FROM endings WHERE fact_id = facts.id)"""


class Audit:
    """Once the queue has drained, `faults` has each kind of broken promise with its cases."""

    def __init__(self, rig, crowd, *, model_failed=False, patience=90):
        self._rig, self._model_failed = rig, model_failed
        self.faults, self.counts = defaultdict(list), Counter()
        crowd.finish()
        if not rig.drains(patience):
            self.faults["the backlog does not drain"] = rig.jobs()
        for talker in crowd.talkers:
            stored = self._check_journal(talker)
            for in_thread in (False, True):
                self._check_answers(talker.person, [said for said in stored if said.in_thread == in_thread])
            for said in talker.said:
                self._check_recall(said)
            asyncio.run(self._check_learning(talker.person.account, stored))

    def require_no_fault(self):
        assert not self.faults, pformat(dict(self.faults), width=200)

    def _check_journal(self, talker):
        """Returns what was stored. A message that was not acked may have been, and then counts as any other."""
        texts = Counter(text for (text,) in self._rig.installation.rows(_STORED, talker.person.account))
        for said in talker.said:
            self.counts["messages acked" if said.acked else "messages that no Discord session lived to store"] += 1
            self.counts["of those, stored by catching up"] += not said.acked and texts[said.text] == 1
            self._require(texts[said.text] or not said.acked, "lost", said.word)
            self._require(texts[said.text] <= 1, "stored twice", said.word)
        return [said for said in talker.said if texts[said.text]]

    def _check_answers(self, person, conversation):
        if not conversation:
            return
        posts = [post for post in conversation[0].sent.shown() if not post.text.startswith(RECALLED)]
        words, answered = [said.word for said in conversation], []
        fragments = {words_in(text)[0] for (text,) in self._rig.installation.rows(_FRAGMENTS, person.account)}
        for post in posts:
            if self._model_failed and post.text.startswith(NO_MODEL):
                self.counts["honest errors"] += 1
                # An error names no message. It stands for one, and for those that the journal says joined its turn.
                answered += [None, *takewhile(fragments.__contains__, words[len(answered) + 1 :])]
            elif post.text != answer_to(named := words_in(post.text)) or not named or person.is_unfinished(post):
                self.faults["a post that is no whole answer"].append((person.account, post.text))
            elif set(named) & set(answered):
                self.faults["answered twice"].append((person.account, named))
            else:
                self.counts["messages answered with the one before"] += len(named) - 1
                answered += named
        self._require(len(answered) >= len(words), "unanswered", (person.account, words, answered))
        self._require(len(answered) <= len(words), "answered twice", (person.account, words, answered))
        if len(answered) == len(words):
            in_order = all(got in (word, None) for got, word in zip(answered, words, strict=True))
            self._require(in_order, "answered out of order", (person.account, words, answered))

    def _check_recall(self, said):
        if said.recall:
            shown = [post.text for post in said.recall.shown() if post.text.startswith(RECALLED)]
            self._require(any(said.text in text for text in shown), "not recalled at once", (said.word, shown))
            self.counts["recalls"] += 1
            self.counts["ephemeral results repeated"] += max(0, sum(said.text in text for text in shown) - 1)

    async def _check_learning(self, account, stored):
        # What Discord was sent during a restart can be stored after a newer message in another conversation.
        arrived = [text for (text,) in self._rig.installation.rows(f"{_STORED} ORDER BY messages.id", account)]
        facts = [said.fact for said in sorted(stored, key=lambda said: arrived.index(said.text))]
        in_journal = self._rig.installation.facts(account)
        last_move = [said.fact for said in stored if " lives in " in said.fact][-1:]
        homes = [text for (text,) in self._rig.installation.rows(_HOMES, account)]
        self._require(homes == last_move, "the current home is not the last one told", (homes, last_move))
        self._compare(in_journal, facts, "a fact", "the journal")
        self._require(in_journal == facts or sorted(in_journal) != sorted(facts), "learned out of order", account)
        async with Graph.open(self._rig.settings) as graph:
            episodes = await graph.query(account, PATTERNS["episodes"], "RETURN n.content")
            edges = await graph.query(account, PATTERNS["facts"], "RETURN n.fact, size(n.episodes)")
        self._compare([text for (text,) in episodes], [f"User: {s.text}" for s in stored], "an episode", "the graph")
        self._compare([text for text, sources in edges for _ in range(sources)], facts, "a fact", "the graph")
        self.counts["episodes"] += len(episodes)

    def _compare(self, found, expected, what, where):
        more, fewer = Counter(found) - Counter(expected), Counter(expected) - Counter(found)
        self._require(not more, f"{what} doubled in {where}", list(more))
        self._require(not fewer, f"{what} missing from {where}", list(fewer))

    def _require(self, sound, fault, case):
        if not sound:
            self.faults[fault].append(case)
