"""Recognise the statements that belong in a person's profile, such as their name, diet or language."""

import re
from enum import IntFlag, auto

from core.domain.accounts import USER_LABEL
from core.domain.records import Fact, FactKind
from core.memory.recall.cues import SENTENCE, is_pure_question


class ProfileTopic(IntFlag):
    """A subject of the person's profile, which recall includes whatever the query is."""

    NAME = auto()
    HOME = auto()
    WORK = auto()
    DIET = auto()
    CORE = auto()
    """Any fact that was learned as a core fact."""
    LANGUAGE = auto()
    STYLE = auto()
    INSTRUCTION = auto()


_LANGUAGES = (
    "english|korean|japanese|chinese|mandarin|cantonese|spanish|french|german|italian|portuguese|dutch|russian|"
    "ukrainian|polish|czech|turkish|arabic|hebrew|persian|hindi|bengali|tamil|urdu|thai|vietnamese|indonesian|"
    "swedish|norwegian|danish|finnish|greek|romanian|hungarian|tagalog|swahili"
)
_DIETS = (
    r"vegetarian|vegan|pesc[ae]tarian|allergic|allerg(?:y|ies)|(?:lactose|gluten|dairy)[ -](?:intolerant|free)|"
    r"c(?:o)?eliac|diabetic|halal|kosher|keto|teetotal"
)
_QUALIFIERS = (
    r"(?:(?:a|an|am|is|also|now|still|not|no longer|\w+ly|very|strict|severe|been|gone|went|became|turned|have|has"
    r"|only|eats?|keeps?|follows?|on|stopped being) ){0,4}"
)
_I = rf"\b(?:i|i'm|im|i've|{USER_LABEL})"
_MY = rf"\b(?:my|{USER_LABEL}'s)"
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|explanations?)"
_MANNER = r"(?:short|brief|concise|terse|long|detailed|formal|informal|casual|simple|plain|direct|bullet)"
_IMPERATIVE = r"(?:^\W*|\b(?:please|always|never|only|now on,?) )"
_NOT_ABOUT_OTHERS = r"^(?!.*(?:친구|동생|언니|누나|오빠|형|엄마|아빠|아내|남편|아들|딸|강아지|고양이))"
_PATTERNS = {
    ProfileTopic.NAME: rf"{_MY} (?:(?:first|full|real|nick) ?)?name(?: is|'s)\b|{_MY} pronouns"
    rf"|{_I} (?:go|goes) by (?-i:[A-Z])"
    rf"|\bcall me (?-i:[A-Z])(?!\w+day)|{_I} (?:am |is )?(?:called|named) (?-i:[A-Z])\w+\W*$"
    rf"|^(?:(?:hi|hello|hey)\W+)?(?:i'm|i am) (?-i:[A-Z][a-z]+)(?:[.,!]|$)"
    r"|\b[내제] 이름은|[라이]고 불러|私の名前は|と呼んで|我叫|我的名字",
    ProfileTopic.LANGUAGE: rf"{_I} (?:only |don't |do not |does not |prefers? to )?(?:speaks?|prefers?) "
    rf"(?:{_LANGUAGES})\b"
    rf"|{_MY} (?:native|first|mother|preferred) (?:language|tongue)"
    rf"|(?:{_IMPERATIVE}(?:answer|reply|respond|speak|talk|write to me)|{_ANSWERS})(?: to| with)?(?: me)?(?: only)?"
    rf" in (?:{_LANGUAGES})\b|(?:어|말)로만? (?:대답|답변|답|말)해|모국어는|語で(?:答え|話し|返事)|用.文回答",
    ProfileTopic.DIET: rf"{_I} {_QUALIFIERS}(?:\w+ (?=allerg))?(?:{_DIETS})\b|{_MY} (?:\w+ )?(?:diet is|allerg)"
    rf"|{_I} (?:don't|do not|does not|doesn't|can't|cannot|never|no longer|must not) (?:eats?|drinks?)\b"
    rf"|{_I} (?:now |started )?eat(?:s|ing)? (?:meat|fish)\b"
    rf"|{_NOT_ABOUT_OTHERS}.*(?:채식|비건|알레르기|알러지|못 먹|안 먹어)"
    r"|(?:私は|我).*(?:ベジタリアン|ビーガン|アレルギー|素食|吃素|过敏)",
    ProfileTopic.STYLE: rf"(?:{_I} (?:\w+ )?(?:prefer|like|want|hate|dislike)s?|\bkeep|\bgive me) (?:\S+ ){{0,3}}"
    rf"(?:{_MANNER}\b.{{0,20}} {_ANSWERS}|{_ANSWERS} .{{0,20}}{_MANNER}|bullet points|metric units)"
    rf"|{_IMPERATIVE}(?:answer|reply|respond)(?: to)?(?: me)? (?:in |with )?{_MANNER}|{_IMPERATIVE}be (?:brief|concise)"
    r"|\b(?:no|don't use|do not use|never use|stop using) (?:emojis?|markdown|bullet points|jargon)"
    r"|(?:짧게|간단히|간결하게|자세히) (?:대답|답변|답)|(?:답변|대답)은 .*(?:짧게|간단|자세)"
    r"|(?:반말|존댓말)로|短く答え",
}
_RELATION_TOPICS = {
    "IS_CALLED": ProfileTopic.NAME,
    "LIVES_IN": ProfileTopic.HOME,
    "WORKS_AT": ProfileTopic.WORK,
    "WORKS_AS": ProfileTopic.WORK,
}
_REGEXES = {topic: re.compile(pattern, re.IGNORECASE) for topic, pattern in _PATTERNS.items()}
_PREFILTER = re.compile(
    rf"[\u3040-\ud7a3]|\b(?:name|nickname|pronouns|call|go(?:es)? by|i'm \w+(?:[.,!]|$)|i am"
    r"|language|tongue|diet|eat|drink"
    rf"|answer|repl|respon|explanation|bullet|metric|brief|concise|emoji|markdown|jargon|{_DIETS}|{_LANGUAGES})"
)
"""A quick test that rules out most texts before the slower profile patterns run."""


def find_statements(text: str) -> list[tuple[int, int, int]]:
    """Return the topic flags, start and stop of each sentence in which the speaker states a profile topic."""
    text = text.replace("’", "'")
    if not _PREFILTER.search(text.lower()):
        return []
    statements: list[tuple[int, int, int]] = []
    for sentence in SENTENCE.finditer(text):
        topics = sum(topic for topic, pattern in _REGEXES.items() if pattern.search(sentence[0].strip()))
        if topics and not is_pure_question(sentence[0]):
            statements.append((topics, *sentence.span()))
    return statements


def of_text(text: str) -> int:
    """Return the combined `ProfileTopic` flags of all the sentences in a text."""
    topics = 0
    for sentence_topics, _, _ in find_statements(text):
        topics |= sentence_topics
    return topics


def of_fact(fact: Fact) -> int:
    """Return a fact's `ProfileTopic` flags. The caller must check that the fact is about the user node."""
    if fact.kind is FactKind.INSTRUCTION:
        return ProfileTopic.INSTRUCTION
    # The relation and the text count too, because earlier releases marked no fact as core.
    topics = of_text(fact.text) | _RELATION_TOPICS.get(fact.relation, 0) if fact.kind is FactKind.STATE else 0
    return topics | (ProfileTopic.CORE if fact.core else 0)
