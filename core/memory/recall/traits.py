"""Tell what kind of thing a text says and what kind of answer a query wants, so that ranking can match the two."""

import re
from enum import IntFlag, auto

from core.memory.recall import cues


class Trait(IntFlag):
    """What a passage says, outside its questions."""

    ABOUT_SELF = auto()
    EVENT = auto()
    """Something that the speaker did."""
    PREFERENCE = auto()
    RULE = auto()
    """A standing instruction, such as "always give prices in euros"."""
    NUMBER = auto()


class Need(IntFlag):
    """What a query asks for."""

    HELP = auto()
    """Advice or a piece of work, which should suit the person's preferences although it names none of them."""
    NUMBER = auto()
    LATEST = auto()
    SEVERAL_THINGS = auto()
    DISCUSSION = auto()
    """What was said over many turns, rather than one detail."""


# Every indexed passage is tested. The patterns are for lower case, and most start with a space, which is found faster
# than a word boundary.
_TRAITS = {
    Trait.ABOUT_SELF: re.compile(r" (?:i|im|my|me|mine)\b"),
    Trait.EVENT: re.compile(
        r" (?:i|we)(?:'ve| have| just| recently| finally| also| even| actually)* (?:\w+ed|went|got|had|took|made|saw"
        r"|bought|won|met|did|found|was|were|been|ran|read|wrote|lost|began|spent|gave|paid|sold|left|chose)\b"
    ),
    Trait.PREFERENCE: re.compile(
        r" (?:(?:i|we)(?:'[a-z]+)?(?: [\w']+){0,3}? (?:prefer\w*|lik(?:e|ed|ing)|lov(?:e|ed|ing)|enjoy\w*|ador\w+"
        r"|hate\w*|dislik\w+|despise|detest|avoid\w*|refuse|cannot|can't|won't|never|always|only|rather|allergic"
        r"|intoleran\w+|fan of|into|interested in|drawn to|avers\w+|afraid|fear|insist|strict\w*|exclusively)"
        r"|my (?:\w+ )?(?:favou?rites?|preferences?|thing|cup of tea))\b"
    ),
    Trait.RULE: re.compile(
        r" (?:(?:(?<=^ )|(?<=[.!:,-] )|please |you (?:to|should|must) )(?:always|never) (?!\w*[^e]ed\b|\w{3,}ing\b"
        r"|(?:mind|a|an|the|so|too|up|here|there|been|had|knew|thought|heard|saw|seen|good|great|nice|happy|fun)\b)\w"
        r"|(?:from now on|when(?:ever)? i ask)\b)"
    ),
    Trait.NUMBER: re.compile(r"\d"),
}
_CJK_TRAITS = {
    Trait.ABOUT_SELF: re.compile(r" (?:[나저][는도의]|[내제]가?|난)\b|[私僕我]"),
    Trait.EVENT: re.compile("[었았였했갔샀봤왔]"),
    Trait.PREFERENCE: re.compile("좋아[해하합]|싫어|선호|취향|못 먹|好き|嫌い|苦手|喜欢|讨厌"),
    Trait.RULE: re.compile(r"(?:앞으로|항상|절대).{0,40}(?:줘|주세요|마)\b"),
}
_NEEDS = {
    Need.HELP: re.compile(
        r"\b(?:recommend\w*|suggest\w*|advi[cs]e|ideas?|tips?|options|ways to|best|good|help me|what are some"
        r"|(?:should|shall|can|could|how do|how would) (?:i|we)|(?:can|could|would) you|looking for"
        r"|i(?:'d| would)? (?:want|need|like) to|i'm (?:planning|thinking|considering))\b"
        r"|^\W*(?:please )?(?:plan|find|pick|choose|book|order|write|draft|make|create)\b|추천|좋을까|おすすめ|推荐"
    ),
    Need.NUMBER: re.compile(
        r"\b(?:how (?:much|many|long|old|far)|total|budget|costs?|prices?|number|amount|goal|percent\w*)\b"
        r"|얼마|몇|いくら|多少"
    ),
    Need.LATEST: re.compile(
        r"\b(?:current\w*|latest|newest|most recent\w*|now|nowadays|these days|still|remains?|so far)\b"
        r"|지금|현재|요즘|최근|最新|現在|现在"
    ),
    Need.SEVERAL_THINGS: re.compile(r", (?:[^,.?!]{1,60} )?and |,[^,.?!]{1,40},|、"),
    Need.DISCUSSION: re.compile(
        r"\b(?:summar|recap|overview|discuss|debate|opinion|decid|decision|conclu)"
        r"|\b(?:talk\w*|think|thought|say|said) (?:about|of)\b|요약|논의|의견|결정|要約|总结|讨论"
    ),
}


def find_traits(text: str) -> int:
    """Return the `Trait` flags of a passage."""
    if "?" in text:
        text = " ".join(sentence for sentence in cues.SENTENCE.findall(text) if not cues.is_pure_question(sentence))
    text = " " + text.lstrip().lower().replace("’", "'").replace("\n", ". ")
    patterns = _TRAITS.items() if text.isascii() else [*_TRAITS.items(), *_CJK_TRAITS.items()]
    return sum({trait for trait, pattern in patterns if pattern.search(text)})


def find_needs(query: str) -> Need:
    query = query.lower().replace("’", "'")
    return Need(sum(need for need, pattern in _NEEDS.items() if pattern.search(query)))
