"""What always matters about a person: their name, language and diet, and how they like answers."""

import re
from enum import IntFlag

from core.identity import USER_LABEL
from core.journal.records import Fact
from core.memory.recall.cues import SENTENCE, only_asks


class Topic(IntFlag):
    NAME = 1
    LANGUAGE = 2
    DIET = 4
    STYLE = 8


_LANGUAGES = (
    "english|korean|japanese|chinese|mandarin|cantonese|spanish|french|german|italian|portuguese|dutch|russian|"
    "ukrainian|polish|czech|turkish|arabic|hebrew|persian|hindi|bengali|tamil|urdu|thai|vietnamese|indonesian|"
    "swedish|norwegian|danish|finnish|greek|romanian|hungarian|tagalog|swahili"
)
_DIETS = (
    r"vegetarian|vegan|pesc[ae]tarian|allergic|allerg(?:y|ies)|(?:lactose|gluten|dairy)[ -](?:intolerant|free)|"
    r"c(?:o)?eliac|diabetic|halal|kosher|keto|teetotal"
)
_HEDGES = (
    r"(?:(?:a|an|am|is|also|now|still|not|no longer|\w+ly|very|strict|severe|been|gone|went|became|turned|have|has"
    r"|only|eats?|keeps?|follows?|on|stopped being) ){0,4}"
)
_I = rf"\b(?:i|i'm|im|i've|{USER_LABEL})"
_MY = rf"\b(?:my|{USER_LABEL}'s)"
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|explanations?)"
_MANNER = r"(?:short|brief|concise|terse|long|detailed|formal|informal|casual|simple|plain|direct|bullet)"
_ORDER = r"(?:^\W*|\b(?:please|always|never|only|now on,?) )"
_NOT_KIN = r"^(?!.*(?:친구|동생|언니|누나|오빠|형|엄마|아빠|아내|남편|아들|딸|강아지|고양이))"
_PATTERNS = {
    Topic.NAME: rf"{_MY} (?:(?:first|full|real|nick) ?)?name(?: is|'s)\b|{_MY} pronouns|{_I} (?:go|goes) by (?-i:[A-Z])"
    rf"|\bcall me (?-i:[A-Z])(?!\w+day)|{_I} (?:am |is )?(?:called|named) (?-i:[A-Z])\w+\W*$"
    rf"|^(?:(?:hi|hello|hey)\W+)?(?:i'm|i am) (?-i:[A-Z][a-z]+)(?:[.,!]|$)"
    r"|\b[내제] 이름은|[라이]고 불러|私の名前は|と呼んで|我叫|我的名字",
    Topic.LANGUAGE: rf"{_I} (?:only |don't |do not |does not |prefers? to )?(?:speaks?|prefers?) (?:{_LANGUAGES})\b"
    rf"|{_MY} (?:native|first|mother|preferred) (?:language|tongue)"
    rf"|(?:{_ORDER}(?:answer|reply|respond|speak|talk|write to me)|{_ANSWERS})(?: to| with)?(?: me)?(?: only)?"
    rf" in (?:{_LANGUAGES})\b|(?:어|말)로만? (?:대답|답변|답|말)해|모국어는|語で(?:答え|話し|返事)|用.文回答",
    Topic.DIET: rf"{_I} {_HEDGES}(?:\w+ (?=allerg))?(?:{_DIETS})\b|{_MY} (?:\w+ )?(?:diet is|allerg)"
    rf"|{_I} (?:don't|do not|does not|doesn't|can't|cannot|never|no longer|must not) (?:eats?|drinks?)\b"
    rf"|{_I} (?:now |started )?eat(?:s|ing)? (?:meat|fish)\b"
    rf"|{_NOT_KIN}.*(?:채식|비건|알레르기|알러지|못 먹|안 먹어)"
    r"|(?:私は|我).*(?:ベジタリアン|ビーガン|アレルギー|素食|吃素|过敏)",
    Topic.STYLE: rf"(?:{_I} (?:\w+ )?(?:prefer|like|want|hate|dislike)s?|\bkeep|\bgive me) (?:\S+ ){{0,3}}"
    rf"(?:{_MANNER}\b.{{0,20}} {_ANSWERS}|{_ANSWERS} .{{0,20}}{_MANNER}|bullet points|metric units)"
    rf"|{_ORDER}(?:answer|reply|respond)(?: to)?(?: me)? (?:in |with )?{_MANNER}|{_ORDER}be (?:brief|concise)"
    r"|\b(?:no|don't use|do not use|never use|stop using) (?:emojis?|markdown|bullet points|jargon)"
    r"|(?:짧게|간단히|간결하게|자세히) (?:대답|답변|답)|(?:답변|대답)은 .*(?:짧게|간단|자세)"
    r"|(?:반말|존댓말)로|短く答え",
}
_COMPILED = {topic: re.compile(pattern, re.IGNORECASE) for topic, pattern in _PATTERNS.items()}
_MAY_HOLD_ONE = re.compile(
    rf"[\u3040-\ud7a3]|\b(?:name|nickname|pronouns|call|go(?:es)? by|i'm \w+(?:[.,!]|$)|i am"
    r"|language|tongue|diet|eat|drink"
    rf"|answer|repl|respon|explanation|bullet|metric|brief|concise|emoji|markdown|jargon|{_DIETS}|{_LANGUAGES})"
)


def statements(text: str) -> list[tuple[int, int, int]]:
    """The topics, start and stop of each sentence in which the speaker says such a thing of themselves."""
    text = text.replace("’", "'")
    if not _MAY_HOLD_ONE.search(text.lower()):
        return []
    found: list[tuple[int, int, int]] = []
    for sentence in SENTENCE.finditer(text):
        topics = sum(topic for topic, pattern in _COMPILED.items() if pattern.search(sentence[0].strip()))
        if topics and not only_asks(sentence[0]):
            found.append((topics, *sentence.span()))
    return found


def topics_of(text: str) -> int:
    topics = 0
    for each, _, _ in statements(text):
        topics |= each
    return topics


def topics_of_fact(fact: Fact) -> int:
    """They count only where the fact is about the user node, which is for the reader to check."""
    return topics_of(fact.text) | (Topic.NAME if fact.relation == "IS_CALLED" else 0)
