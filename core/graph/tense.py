"""Telling the facts that have no date to find: they are true from when they were said. In doubt, a fact is dated."""

import re

_PRESENT = re.compile(
    r"\b(?:is|are|has|have|can|cannot|(?:live|work|like|love|prefer|enjoy|hate|dislike|avoid|own|play|speak|use|know"
    r"|drive|eat|drink|want|need|keep)s|studies)\b"
)
_TIME = re.compile(
    r"""\d | \b(?:
        was|were|had|been|did|will|would|going|about\ to|no\ longer|anymore|any\ more|not|never|former\w*|previous\w*|ex
      | since|until|till|ago|before|after|during|when|while|last|next|this|past|soon|recent\w*|early|earlier|late|later
      | left|quit|began|over|gone|done|temporar\w*|today|tonight|tomorrow|yesterday|morning|afternoon|evening
      | (?:hour|night|week|weekend|fortnight|month|quarter|term|semester|year|decade)s?|\w*days?
      | spring|summer|autumn|fall|winter|christmas|easter|childhood
      | jan|january|feb|february|mar|march|apr|april|may|june?|july?|aug|august|sept?|oct|nov|dec|\w+ember|october
      | (?!(?:called|named)\b)\w{2,}ed
    )\b""",
    re.VERBOSE,
)


def is_timeless(fact: str) -> bool:
    """Whether it is plain English in the present tense, with no word of time, change or ending."""
    plain = fact.replace("’", "'").lower()
    return plain.isascii() and bool(_PRESENT.search(plain)) and not _TIME.search(plain.replace("n't", " not"))
