"""Find the values that a text gives as a key or a password, in an English or Korean sentence or in a setting."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from core.domain.secrets.values import (
    CODE_WORD,
    PLACEHOLDER,
    UUID,
    Span,
    has_letters_and_digits,
    is_not_the_secret_itself,
    is_random,
    is_variable,
    text_after,
    text_before,
)

# Most texts have none of these, and skip the slower patterns.
_ANY_LABEL = re.compile(
    "key|token|secret|credential|bearer|basic|pass|pw|psk|pin(?!g)|키|토큰|시크릿|비밀|비번|패스워드|암호"
)
# What stands between a label and its value: "password: X", "password for the NAS is X", "비밀번호를 X로".
_CONNECTOR = r"""
    (?: (?: [ ](?:for|to|of|on|at|from|(?:currently[ ])?(?:in[ ]use|used))
            (?:[ ](?!(?:and|but|that|which|is|was|to)\b)[\w.@'-]{1,30}+){1,7}?
          | [ ]\([\w ]{1,30}\) )??
        (?: ["'`\]*]{0,2}[ \t]{0,8}(?P<sign>:=|=>|(?<=[ ])->|→|:(?!:)|：|=(?!=)|>(?=[^\s<]{1,128}</))
            (?:\*\*(?=\s))?[ \t]{0,8}(?:\r?\n)?
          | (?P<verb> (?:[ ](?:is|was|remains|will[ ]be|should[ ]be)|['’]s)(?:[ ](?:now|still|just|actually))?:?\s{1,3}
                    | [은는이가]:?[ ]? ) )
      | (?P<change>(?:[ ]for(?:[ ][\w.@-]{1,30}+){1,3}?)?[ ]to[ ]|[을를][ ])
      | (?P<space>[ ]-[ ]|[ ]|\r?\n)
    )
    (?P<quote>```\n?|["'`“‘]|\|\||\*\*)?
"""
# A "strong" label such as "API key" always names a secret; a "bare" key may be a map's or a song's.
_NAMED_KEY = re.compile(
    rf"""(?: (?P<strong>(?:api|access|secret|private|auth|account|app|client|license|signing|encryption|master
                          |subscription|bot|refresh|bearer|session|webhook|시크릿|액세스|인증|비밀)
                        [ _-]?(?:key|token|secret|키|토큰)) (?:[ _]base)?
           | bearer | (?P<basic>basic)
           | token|secret|credentials?|토큰|시크릿|(?P<bare>key|(?<![가-힣])키)
         ) {_CONNECTOR}
         (?=(?P<value>(?(quote)[!\#-&(-_a-{{}}~]{{6,256}}+(?=["'`])|(?!)) | [A-Za-z\d_+/.~!@$%^*-]{{6,4096}}+={{0,2}}+)
            (?P<after>.?))""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHER_KIND_OF_KEY = re.compile(
    r"""(?:cache|primary|foreign|partition|sort|row|unique|idempotency|dedup\w*|public|pub|publishable|site|host|ssh|gpg
        |pgp|s3|object|redis|issue|project|공개)[ _-]?$""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHER_KIND_OF_TOKEN = re.compile(r"(?:page|next|pagination|continuation|cursor|sync|design)[ _-]?$", re.IGNORECASE)
_ABOUT_A_COMMIT = re.compile(r"\b(?:commit|fix|hash|sha|rev)", re.IGNORECASE)
_SETTING_OR_OWNER = re.compile(r"(?:[A-Z]_|--|[?&]|\b(?:my|our|your) )$")
_ADDRESS_FILE_OR_TYPE = re.compile(r"^0x[\da-fA-F]{1,40}$|\.[a-z]{2,4}$|[a-z](?:Key|Token|Secret)$")
_PASSWORD_CHAR = r"""[^\s"'`“”‘’|ㄱ-ㆎ가-힣]"""
_NAMED_PASSWORD = re.compile(
    rf"""(?: pass(?:word|wd|phrase|code) | 비밀[ ]?번호 | 비번 | 패스워드 | 암호
           | (?<![a-z])(?:pwd?|psk|(?P<pass>pass)|(?P<pin>pin(?:[ ]number|[ ]?번호)?))
         ) {_CONNECTOR}
         (?=(?P<value>(?(quote)[^\n"'`“”‘’|]{{1,128}}?(?=["'`”’]|\|\||\*\*|\n```)|{_PASSWORD_CHAR}{{1,128}}+
            (?!{_PASSWORD_CHAR}))))""",
    re.VERBOSE | re.IGNORECASE,
)
_PASSWORD_FIRST = re.compile(
    rf"(?<!\S)({_PASSWORD_CHAR}{{6,128}}+) (?:is|as) (?:my|the|our|your) (?:\w{{1,20}} )?(?:password|pw)(?=[.,!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_LOGIN_CONTEXT = re.compile(r"user|login|wi-?fi|ssid|admin|root|@|(?:^|[_.,/\"'\n])\s*$", re.IGNORECASE)
_CHANGE = re.compile(r"\b(?:(?:re)?set|chang|updat|switch)\w*\b[^.]*$", re.IGNORECASE)
_KOREAN_CHANGE = re.compile(r"으?로 ?(?:바|변경|설정|했|해 ?[놨뒀놓두])")
_KOREAN_COPULA = re.compile(r"입니|이[에야고다니었며라]|이?(?:요|예요|야|임|지|거든|잖아)|인데|였|라고|고\b|다\b")
_CLAUSE_END = re.compile(
    r"[ \t]*(?:$|[^\w\s'’?:]|(?:and|but|if|so|btw|lol|please|thanks|now|today|yesterday)\b"
    r"|입니|이에|예요|이야)|[가-힣]",
    re.MULTILINE,
)
_UNIT = re.compile(r" ?(?:char|digit|letter|byte|bit|day|year|time|round|iteration|자리|글자)", re.IGNORECASE)
_DESCRIBING_ENDING = re.compile(
    r"(?:[^e]ed|[td]en|ing|[^f]ly|[ai]ble|ive|ous|ful|less|[^f]ish|[ao]ry|ic|al|[ae]nt|tion|est|ness"
    r"|rror|where|ect|thy)$"
)
_FUNCTION_WORD = re.compile(
    r"an?|the|and|or|but|not|no|of|in|on|at|to|for|from|with|by|as|than|too|so|very|way|is|are|be|it|its|i|you|we"
    r"|my|your|our|this|that|what|just|all|up|out|must|should|can|use|see|ask"
)
_DEFAULT_PASSWORDS = ("admin", "guest", "root")
# Words that can end "my password is ..." without being one, beside those that have a describing ending.
_ORDINARY_WORD_LIST = """
    above again alphanumeric alright anything anyway awesome bad below better blank bogus boolean broken busted bytes
    case char cleartext complex confusing correct crap default done dumb easier easy either elsewhere empty enough
    expired fake false fine forgotten garbage gibberish given gone good great hard here hidden history inaccurate
    inadequate incomplete incorrect inline insane insecure inside invalid junk kept known lame later long longer lost
    lowercase messy mine needed none nonsense nope nothing nowhere null number obscure obsolete okay online overdue
    overkill plain plaintext private random ready required reset right rubbish safe safer same secret secure sent
    separate shared short shorter shown silly simple somewhere stale stolen string strong stronger stupid sure taken
    thanks there today todo tomorrow trash tricky true unclear undefined unique unknown unsafe unset unsure uppercase
    varchar weak weaker weird whatever worse written wrong yours
"""
_ORDINARY_WORDS = frozenset(_ORDINARY_WORD_LIST.split())


def find_labelled(text: str) -> Iterator[Span]:
    if _ANY_LABEL.search(text.lower()):
        yield from _find_keys(text)
        yield from _find_passwords(text)
        yield from _find_passwords_before_label(text)


def _find_keys(text: str) -> Iterator[Span]:
    for found in _NAMED_KEY.finditer(text):
        value = found["value"].rstrip(".!*")
        if found["after"] not in ("(", "[") and _is_key(value, found):
            yield found.start("value"), found.start("value") + len(value)


def _is_key(value: str, found: re.Match[str]) -> bool:
    before = text_before(found.string, found.start())
    other_kind = _OTHER_KIND_OF_KEY if found["bare"] else _OTHER_KIND_OF_TOKEN
    if other_kind.search(before) and not found["strong"]:
        return False
    if PLACEHOLDER.search(value) or _ADDRESS_FILE_OR_TYPE.search(value):
        return False
    if found["basic"]:
        return _is_basic_authentication(value) or (before.lower().endswith("authorization: ") and is_random(value))
    if len(value) >= 16 and is_random(value) and re.search(r"\d|(?:[a-z][A-Z].*?){3}", value):
        return not _is_identifier(value, found, before)
    # A value that is short, or made of words, needs a label that can mean nothing else.
    in_capitals = found["sign"] and found[0].isupper()
    is_setting = in_capitals and (found["strong"] or (before.endswith("_") and not found["bare"]))
    is_labelled = is_setting or (found["strong"] and (found["sign"] or found["verb"]))
    if not is_labelled or is_variable(value) or is_not_the_secret_itself(value):
        return False
    if is_setting and found["strong"] and value.isalpha():
        return not _is_ordinary_word(value)
    has_key_shape = value.isalnum() and len(re.findall(r"\d", value)) >= 3
    return len(value) >= 8 and has_letters_and_digits(value) and bool(is_setting or has_key_shape)


def _is_identifier(value: str, found: re.Match[str], before: str) -> bool:
    """Whether a random value after a label is a commit's hash, or the key of a map, a table or a cache."""
    is_hash = re.search(r"^[\da-f]{40}$|-[\da-f]{32,}$", value)
    if is_hash and (_ABOUT_A_COMMIT.search(before) or (found[0].lower() == "token " and before.endswith("the "))):
        return True
    if not found["bare"] or _SETTING_OR_OWNER.search(before):
        return False
    if is_hash or UUID.search(value) or re.search(r"[\w-]$", before, re.ASCII):
        return True
    in_code = found["sign"] and (found["sign"] != ":" or before.endswith(("'", '"')))
    return bool(in_code) and not (len(value) >= 30 and value.isalnum() and not value.islower())


def _is_basic_authentication(value: str) -> bool:
    with suppress(ValueError):
        return bool(re.fullmatch(rb"[\w.@+-]+:[ -~]+", base64.b64decode(value, validate=True)))
    return False


def _find_passwords(text: str) -> Iterator[Span]:
    for found in _NAMED_PASSWORD.finditer(text):
        value, start = found["value"], found.start("value")
        before = text_before(text, found.start())
        if not found["quote"]:
            # In a query or a connection string, the next parameter follows without a space.
            value = re.split(r"[&;,](?=[A-Za-z_]{2,}=)|\\n|</", value)[0].rstrip(".,;:?)]}")
        # There are boarding passes and compiler passes too.
        if found["pass"] and not (_LOGIN_CONTEXT.search(before) and (found["sign"] or found["verb"])):
            continue
        if found["change"] and not (_CHANGE.search(before) or _KOREAN_CHANGE.match(text, start + len(value))):
            continue
        end = start + len(value)
        if found["quote"] and not found["space"]:
            is_password = not found["pin"] and _is_quoted_password(value, found)
        else:
            is_password = not found["pin"] and _is_password(value, found, text_after(text, end))
        if is_password or _is_pin(value, found, text_after(text, end)):
            yield start, end
        elif "phrase" in found[0].lower() and (found["sign"] or found["verb"]):
            words = re.match(r"[a-z]{3,15}(?: [a-z]{3,15}){3,11}(?=[.,]|$)", text[start : start + 200], re.MULTILINE)
            if words and not any(map(_FUNCTION_WORD.fullmatch, words[0].split())):
                yield start, start + words.end()


def _find_passwords_before_label(text: str) -> Iterator[Span]:
    for found in _PASSWORD_FIRST.finditer(text):
        if has_letters_and_digits(found[1]) and not (is_not_the_secret_itself(found[1]) or is_variable(found[1])):
            yield found.span(1)


def _is_pin(value: str, found: re.Match[str], after: str) -> bool:
    """Whether the value is a password of digits, and not a length, a year or a count."""
    if not re.fullmatch(r"\d{4,20}", value) or _UNIT.match(after) or not _may_follow(after):
        return False
    if found["pin"] and not (_CLAUSE_END.match(after) or after.startswith(" for ")):
        return False
    if found["space"] or found["pass"]:
        return len(value) >= 6 or (bool(found["space"]) and not found[0].isascii())
    return True


def _is_quoted_password(value: str, found: re.Match[str]) -> bool:
    if len(value) < 4 or value != value.strip() or is_not_the_secret_itself(value):
        return False
    if value.startswith(("+", ",", ")")):  # The quote closed a string: `input("Password:").strip("\n")`.
        return False
    words = re.findall(r"[^\W\d]+", value.lower())
    if " " in value:  # A passphrase, unless it is a form's label or an error message.
        is_label = any(CODE_WORD.fullmatch(word) or _FUNCTION_WORD.fullmatch(word) for word in words)
        return bool(found["verb"]) or not (is_label or re.search(r"[,:=+]", value))
    if re.fullmatch(r"[A-Za-z_]+:?", value) and CODE_WORD.fullmatch(words[-1].rpartition("_")[2]):
        return False
    return value.isascii() and value.lower() not in _ORDINARY_WORDS - {"secret"}


def _is_password(value: str, found: re.Match[str], after: str) -> bool:
    bare = value.rstrip("!")
    if len(bare) < 4 or is_not_the_secret_itself(bare) or not _may_follow(after):
        return False
    if not re.search(r"[A-Za-z]", bare):
        return bool(re.fullmatch(r"\d{4,}[!@#$%^&*]+\d*", value)) and not found["space"]
    in_sentence = found["verb"] or found["change"]
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", bare) or (not in_sentence and is_variable(bare)):
        return False
    if found["sign"] == "=" and bare.isidentifier() and after.startswith((";", ")")) and " =" in found[0]:
        return False
    if re.search(r"\d", bare) or re.search(r"[A-Za-z][@#$%^&*!+=~]+[A-Za-z]|[@#$%^&]$", bare):
        return not found["space"] or (len(bare) >= 6 and not re.search(r"[-/=:(]", bare)) or is_random(bare)
    return _is_word_password(bare, found, after)


def _is_word_password(word: str, found: re.Match[str], after: str) -> bool:
    """Letters alone are a password only if they end their clause and do not describe one, as "expired" does."""
    is_setting = found["sign"] == "=" and found[0].isupper()
    if (found["space"] and found[0].isascii()) or not (is_setting or _CLAUSE_END.match(after)):
        return False
    if word in _DEFAULT_PASSWORDS:
        return True
    parts = word.lower().split("-")
    if len(parts) > 1:
        return len(parts) > 2 and not any(map(_FUNCTION_WORD.fullmatch, parts))
    is_doubtful = found["change"] or found["space"] or found["pass"] or re.search(" = |\n", found[0])
    shortest = 10 if is_doubtful else 6 if found["verb"] else 5
    return len(word) >= shortest and word.replace("_", "").isalpha() and not _is_ordinary_word(word)


def _may_follow(after: str) -> bool:
    """In Korean, a particle other than the copula makes the value a place, a means or a unit."""
    return not re.match("[가-힣]", after) or bool(_KOREAN_COPULA.match(after) or _KOREAN_CHANGE.match(after))


def _is_ordinary_word(word: str) -> bool:
    is_one_word = word.islower() or word.istitle() or word.isupper()
    return word.lower() in _ORDINARY_WORDS or (is_one_word and bool(_DESCRIBING_ENDING.search(word.lower())))
