"""Detect small talk and plain questions, which are not worth a call to the extraction model. In doubt, it is called."""

import re
import unicodedata

from core.domain.records import Message, MessageKind

_PLEASANTRIES = """
thanks, thank you, thx, ty, cheers, many thanks, much appreciated, appreciate it, you're welcome, no problem, np,
no worries, hi, hello, hey, hiya, yo, howdy, good morning, good afternoon, good evening, good night, bye, goodbye,
see you, see ya, talk to you, take care, have a (good|nice|great) (day|one|night|weekend), how are you,
how's it going, what's up, sorry, my bad, never ?mind, please, one moment, brb, lo+l, lmao, (ha|he)(ha|he)+h?,
hm+, u[hm]+, o+h, a+h, wow, oops, yay, gracias, hola, merci, bonjour, danke, hallo,
감사합니다, 감사해요, 감사, 고마워요?, 고맙습니다, 안녕하세요, 안녕히 계세요, 안녕, 잘 ?자요?, 잘 ?가요?,
수고하세요, 반가워요?, [\u1100-\u11ff]+, ありがとう(ございます)?, こんにちは, こんばんは,
おはよう(ございます)?, おやすみ(なさい)?, さようなら, 谢谢, 你好, 再见, 晚安
"""
_REACTIONS = """
ok, okay, k, sure, yes, yeah, yep, yup, no, nope, nah, right, alright, all right, exactly, of course, got it, i see,
understood, will do, cool, nice, great, good, fine, perfect, awesome, amazing, interesting, helpful, funny,
sounds (good|great), makes sense, 네, 넵, 예, 응, 아니요?, 아뇨, 좋아요?, 그래요?, 알겠어요?, 알겠습니다,
はい, いいえ, うん, 了解, 好的, 好, 是的, 不是, 嗯
"""
_FILLERS = """
so, very, much, a lot, really, again, there, too, and, then, later, soon, that's, that is, that was, 정말, 너무
"""
_MAX_SMALL_TALK_CHARS = 120
_QUESTION = re.compile(r"[?？؟]|\b(?:tell me|let me know (?:wh|how|your))", re.IGNORECASE)
_AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|should|would|will|has|have)(?:n'?t)?"
_PLAIN_QUESTION = re.compile(
    rf"""(?P<opening> (?:what|where|when|who|why|how|which)
             (?:'?s | (?:\ (?!about\b|an?\b)\w+){{0,3}}?\ (?:{_AUXILIARY}|am))
           | (?:is|are|was|do|does|did|should) (?=\ (?:it|there|this|i)\b | .*\?)
        ) (?:\ i\b)? (?P<rest>\ [^,.;:!?()\n]*) \??""",
    re.VERBOSE,
)
_MAY_HOLD_A_FACT = re.compile(
    r"\b(?:i|im|ive|me|my|mine|we|our|us|he|she|hes|shes|his|her|know|knew|hear|heard|tell|told|mention|say|said|remember"
    r"|because|cause|cuz|since|now|after|but|so|as|always|never|stop|anymore|instead|wrong)\b|[^\x00-\x7f]"
)


def _compile_phrases(*lists: str) -> re.Pattern[str]:
    phrases = sorted(
        (phrase.strip() for phrase_list in lists for phrase in phrase_list.split(",")), key=len, reverse=True
    )
    return re.compile(rf"(?<!\S)(?:{'|'.join(phrases)})(?!\S)")


_NEVER_AN_ANSWER = _compile_phrases(_PLEASANTRIES, _FILLERS)
_ALL_SMALL_TALK = _compile_phrases(_PLEASANTRIES, _FILLERS, _REACTIONS)


def contains_question(text: str) -> bool:
    return bool(_QUESTION.search(text))


def may_state_facts(message: Message, previous: Message | None) -> bool:
    return not (is_small_talk(message, previous) or _is_plain_question(message))


def _is_plain_question(message: Message) -> bool:
    """Whether a message is one short English question with nothing about the person in it but "do I" or the like."""
    if message.kind is not MessageKind.SAID or len(message.text) > _MAX_SMALL_TALK_CHARS:
        return False
    question = _PLAIN_QUESTION.fullmatch(message.text.casefold().replace("’", "'").strip())
    return bool(question and not _MAY_HOLD_A_FACT.search(question["opening"] + question["rest"]))


def is_small_talk(message: Message, previous: Message | None) -> bool:
    """Return whether a message is only greetings, thanks and the like.

    After another speaker's question, even "yes" or "Nice" is an answer, and so is not small talk.
    """
    if message.kind not in (MessageKind.SAID, MessageKind.HEARD) or len(message.text) > _MAX_SMALL_TALK_CHARS:
        return False
    follows_question = (
        previous is not None
        and (previous.kind, previous.speaker) != (message.kind, message.speaker)
        and contains_question(previous.text)
    )
    normalized = unicodedata.normalize("NFKC", message.text).casefold().replace("’", "'")
    words = " ".join(re.findall(r"[^\W_]+(?:'\w+)?", re.sub(r":[a-z_+-]+1?:", " ", normalized)))
    small_talk = _NEVER_AN_ANSWER if follows_question else _ALL_SMALL_TALK
    return not small_talk.sub("", words).strip()
