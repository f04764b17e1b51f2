"""Find the values that a text gives as a key or a password: in an English or Korean sentence, a setting or a table.

Each pattern matches a label, a connector and a value. The less the value looks like a secret, the more the label and
the connector have to show: `a8f3k2m9x7q1` needs only "token", while a plain word needs "my password is".
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from core.domain.secrets.values import (
    CODE_WORD,
    ORDINARY_WORDS,
    PLACEHOLDER,
    UUID,
    Span,
    has_letters_and_digits,
    is_code,
    is_ordinary_word,
    is_random,
    is_reference,
    is_scrambled,
    text_after,
    text_before,
)

# Most texts have none of these words, and skip the slower patterns.
_ANY_LABEL = re.compile(
    "key|token|secret|cred|login|bearer|basic|pass|pw|psk|pin(?!g)|키|토큰|시크릿|비밀|비번|패스워드|암호"
)
# What stands between a label and its value. Exactly one of `symbol`, `verb`, `change` and `gap` matches.
_CONNECTOR = r"""
    (?: (?P<qualifier>                                             # password for the NAS, password I use at work
            [ ](?:for|to|of|on|at|from|(?:currently[ ])?(?:in[ ]use|used)|I|we|you|they|s?he|that|which)
            (?:['’]\w{1,2})?(?:[ ](?!(?:and|but|that|which|is|was)\b)[\w.@'’-]{1,30}+){1,7}?
          | [ ]\([\w ]{1,30}\) | ,[ ](?:which|if)[ ][\w' ]{1,40},
        )??
        (?: ["'`\]*_]{0,2}[ \t]{0,8}                               # password: X, *Password:* X
            (?P<symbol>:=|=>|(?<=[ ])->|→|:(?!:)|：|=(?!=)|>(?=[^\s<]{1,128}</))
            (?:[*_]{1,2}(?=\s))?\s{0,8}
          | [*_]{0,2}(?P<verb>                                     # password is X, 비밀번호는 X
                (?:[ ](?:is|was|remains|will[ ]be|should[ ]be)|s[ ]are|['’]s)
                (?:[ ](?:now|still|just|actually))?:?\s{1,3}
              | [은는이가]:?[ ]? ) )
      | (?P<change>(?:[ ]for(?:[ ][\w.@-]{1,30}+){1,3}?)?[ ]to[ ]|[을를][ ])   # password to X, 비밀번호를 X로
      | [*_]{0,2}(?P<gap>[ ]{0,30}[|—–][ ]{0,30}|[ ]-[ ]|\s{1,8})  # password X, password — X, | password | X |
    )
    (?P<quote>```\n?|["'`“‘]|\|\||\*\*)?
"""

# A "strong" label such as "API key" always names a secret. A "bare" key may belong to a map or a song.
_LABELLED_KEY = re.compile(
    rf"""(?: (?P<strong>(?:api|access|secret|private|auth|account|app|client|license|signing|encryption|master
                          |subscription|bot|refresh|bearer|session|webhook|시크릿|액세스|인증|비밀)
                        [ _-]?(?:key|token|secret|키|토큰)) (?:[ _]base)?
           | bearer | (?P<basic>basic)
           | token|secret|credentials?|토큰|시크릿|(?P<bare>key|(?<![가-힣])키)
         ) {_CONNECTOR}
         (?=(?P<value>(?(quote)[!\#-&(-_a-{{}}~]{{6,256}}+(?=["'`])|(?!))
                    | (?:[A-Za-z\d_+/.~!@$%^*\#-]|&(?![A-Za-z_]{{1,30}}=|amp;|&)){{6,4096}}+={{0,2}}+)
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
_LABELLED_PASSWORD = re.compile(
    rf"""(?: pass(?:word|wd|phrase|code) | 비밀[ ]?번호 | 비번 | 패스워드 | 암호
           | (?<![a-z])(?:pwd?|psk|(?P<pass>pass)|(?P<pin>pin(?:[ ]number|[ ]code|[ ]?번호)?))
         ) {_CONNECTOR}
         (?=(?P<value>(?(quote)[^\n"'`“”‘’|]{{1,128}}?(?=["'`”’]|\|\||\*\*|\n```)|{_PASSWORD_CHAR}{{1,128}}+
            (?!{_PASSWORD_CHAR}))))""",
    re.VERBOSE | re.IGNORECASE,
)
_PASSWORD_FIRST = re.compile(
    rf"(?<!\S)({_PASSWORD_CHAR}{{6,128}}+) (?:is|as) (?:my|the|our|your) (?:\w{{1,20}} )?(?:password|pw)(?=[.,!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_USER_AND_PASSWORD = re.compile(
    rf"\b(?:creds|credentials|login)(?:\**:\**| is| are) [\w.@-]{{1,60}}(?: / |:)({_PASSWORD_CHAR}{{6,128}}+)",
    re.IGNORECASE,
)
# There are bus passes and version pins too, so "pass" and "pin" need one of these before them.
_LOGIN_CONTEXT = re.compile(
    r"""(?: \b(?:user|username|login|ssid)\b\W{1,3}\S+ | \S@\S+ | \b(?:my|user|login|wi-?fi|admin|root|db|ssh|vpn)
          | ^ | [_.,/|"'\n] ) [\s*]*$""",
    re.VERBOSE | re.IGNORECASE,
)
_PIN_CONTEXT = re.compile(
    r"\b(?:(?:my|our|your|his|her|new) pin|(?-i:PIN)|card|debit|bank|atm|sim|i?phone|door|gate|alarm|safe|(?:un)?lock"
    r"|voicemail|login|security)\b|[가-힣]",
    re.IGNORECASE,
)
_CLAUSE_START = re.compile(
    r"@\w+|[^\w '’-]| - |\b(?:and|but|so|that|because|also|btw|fyi|ok|okay|oh|hi|hey|remember|note|think)\b",
    re.IGNORECASE,
)
_AFTER_PREPOSITION = re.compile(r"\b(?:for|of|to|about|with|on) (?:an?|the|this|my|your|our) (?:\w+ )?$", re.IGNORECASE)
_TICKET_OR_ACRONYM = re.compile(r"[A-Z]+-?\d+")
_CHANGE = re.compile(r"\b(?:(?:re)?set|chang|updat|switch)\w*\b[^.]*$", re.IGNORECASE)
_KOREAN_CHANGE = re.compile(r"으?로 ?(?:바|로그인|접속|변경|설정|했|해 ?[놨뒀놓두])")
_KOREAN_COPULA = re.compile(r"이(?![상하전후내])|[입인임예였야요여지]|에요|니까|거든|잖아|라고|[고다]\b")
_CLAUSE_END = re.compile(
    r"[ \t]*(?:$|[^\w\s'’?:]|(?:and|but|if|so|btw|lol|please|thanks|now|today|yesterday)\b"
    r"|입니|이에|예요|이야)|[가-힣]",
    re.MULTILINE,
)
_UNIT = re.compile(r" ?(?:char|digit|letter|byte|bit|day|year|time|round|iteration|자리|글자)", re.IGNORECASE)
_FUNCTION_WORD = re.compile(
    r"an?|the|and|or|but|not|no|of|in|on|at|to|for|from|with|by|as|than|too|so|very|way|is|are|be|it|its|i|you|we"
    r"|my|your|our|this|that|what|just|all|up|out|must|should|can|use|see|ask"
)
_WELL_KNOWN_PASSWORDS = ("admin", "guest", "root", "qwerty", "letmein")


def find_labelled(text: str) -> Iterator[Span]:
    if _ANY_LABEL.search(text.lower()):
        yield from _find_after_labels(text)
        yield from _find_in_login_phrases(text)
        yield from _find_in_table_columns(text)


def _find_after_labels(text: str) -> Iterator[Span]:
    yield from _find_keys(text)
    yield from _find_passwords(text)


def _find_in_login_phrases(text: str) -> Iterator[Span]:
    """Find the password in "hunter2 is my password" and in "login: ann / hunter2"."""
    for pattern in (_PASSWORD_FIRST, _USER_AND_PASSWORD):
        for match in pattern.finditer(text):
            value = match[1].rstrip(".,")
            if has_letters_and_digits(value) and not (is_reference(value) or is_code(value)):
                yield match.start(1), match.start(1) + len(value)


def _find_in_table_columns(text: str) -> Iterator[Span]:
    """Read each cell of a Markdown table with its column's heading as the label."""
    for table in re.finditer(r"(?:^\|.*\n?){2,}", text, re.MULTILINE):
        heading_row, *rows = re.compile(r".+").finditer(text, *table.span())
        labels = [heading.strip()[-40:] + " |" for heading in heading_row[0].split("|")]
        for row in rows:
            cell_start = row.start()
            for label, cell in zip(labels, row[0].split("|"), strict=False):
                offset = cell_start - len(label)
                for start, end in _find_after_labels(label + cell):
                    if start >= len(label):
                        yield start + offset, end + offset
                cell_start += len(cell) + 1


def _find_keys(text: str) -> Iterator[Span]:
    for match in _LABELLED_KEY.finditer(text):
        value = match["value"].rstrip(".!*")
        start, end = match.start("value"), match.start("value") + len(value)
        is_call = match["after"] in ("(", "[") and re.fullmatch(r"[\w.$]+", value)
        if not is_call and _is_key(value, match):
            # An environment variable's value runs to the next space, whatever symbols it holds.
            if _is_environment_variable(match) and not match["quote"] and match["after"] in ("(", ")", "["):
                end += len(re.split(r"\s", text[end : end + 200])[0].rstrip(").,"))
            yield start, end


def _is_key(value: str, match: re.Match[str]) -> bool:
    before = text_before(match.string, match.start())
    other_kind = _OTHER_KIND_OF_KEY if match["bare"] else _OTHER_KIND_OF_TOKEN
    if other_kind.search(before) and not match["strong"]:
        return False
    if PLACEHOLDER.search(value) or _ADDRESS_FILE_OR_TYPE.search(value):
        return False
    in_header = before.lower().endswith("authorization: ")
    if match["basic"]:
        return _is_basic_authentication(value) or (in_header and is_random(value))
    if len(value) >= 16 and is_random(value) and re.search(r"\d|(?:[a-z][A-Z].*?){3}", value):
        return not _is_identifier(value, match, before)
    if is_reference(value):
        return False
    is_setting = _is_environment_variable(match) and bool(
        match["strong"] or (before.endswith("_") and not match["bare"])
    )
    if is_setting and value.isalpha():
        return len(value) >= (6 if match["strong"] else 12) and not is_ordinary_word(value.lower())
    if len(value) < 8 or not has_letters_and_digits(value) or _is_code(value, match):
        return False
    if is_setting or in_header:
        return True
    if match["bare"]:
        return is_scrambled(value) and bool(_SETTING_OR_OWNER.search(before))
    if is_scrambled(value):
        return not _is_identifier(value, match, before)
    # The value is made of words and numbers, as many names are.
    if match["strong"] and match["verb"]:
        return len(re.findall(r"\d", value)) >= 3
    if match["symbol"] == "=" or (match["strong"] and match["symbol"]):
        return True
    return bool((match["symbol"] or match["verb"]) and re.fullmatch(r"[a-z]+\d{3,}[a-z]*", value))


def _is_identifier(value: str, match: re.Match[str], before: str) -> bool:
    """Whether a random value after a label is a commit's hash, or the key of a map, a table or a cache."""
    is_hash = re.search(r"^[\da-f]{7,12}$|^[\da-f]{40}$|-[\da-f]{32,}$", value)
    if is_hash and (_ABOUT_A_COMMIT.search(before) or (match[0].lower() == "token " and before.endswith("the "))):
        return True
    if not match["bare"] or _SETTING_OR_OWNER.search(before):
        return False
    if is_hash or UUID.search(value) or re.search(r"[\w-]$", before, re.ASCII):
        return True
    in_code = match["symbol"] and (match["symbol"] != ":" or before.endswith(("'", '"')))
    return bool(in_code) and not (len(value) >= 30 and value.isalnum() and not value.islower())


def _is_basic_authentication(value: str) -> bool:
    with suppress(ValueError):
        return bool(re.fullmatch(rb"[\w.@+-]+:[ -~]+", base64.b64decode(value, validate=True)))
    return False


def _find_passwords(text: str) -> Iterator[Span]:
    for match in _LABELLED_PASSWORD.finditer(text):
        value, start = match["value"], match.start("value")
        if not match["quote"]:
            # In a query or a connection string, the next parameter follows without a space.
            value = re.split(r"[&;,](?=[A-Za-z_]{2,}=)|\\n|</", value)[0]
            value = value.rstrip(".,;:?" if "(" in value else ".,;:?)]}")
        end = start + len(value)
        before, after = text_before(text, match.start()), text_after(text, end)
        is_assigned = match["symbol"] or match["verb"]
        if match["pass"] and not (is_assigned and _LOGIN_CONTEXT.search(before)):
            continue
        if match["change"] and not (_CHANGE.search(before) or _KOREAN_CHANGE.match(after)):
            continue
        if _is_numeric_password(value, match, before, after) or _is_password(value, match, before, after):
            yield start, end
        elif "phrase" in match[0].lower() and is_assigned:
            words = re.match(r"[a-z]{3,15}(?: [a-z]{3,15}){3,11}(?=[.,]|$)", text[start : start + 200], re.MULTILINE)
            if words and not any(map(_FUNCTION_WORD.fullmatch, words[0].split())):
                yield start, start + words.end()


def _is_numeric_password(value: str, match: re.Match[str], before: str, after: str) -> bool:
    """Whether the value is a PIN or a password of digits, and not a length, a year or a count."""
    if not re.fullmatch(r"\d{4,20}", value) or _UNIT.match(after) or not _may_follow_password(after):
        return False
    if match["pin"]:
        if not (_CLAUSE_END.match(after) or after.startswith(" for ")):
            return False
        modifiers = _clause_before(before)
        is_unqualified = modifiers in ([], ["the"]) and not match["qualifier"]
        is_year = re.fullmatch(r"(?:19|20)\d\d", value)
        if not (_PIN_CONTEXT.search(" ".join([*modifiers, match[0]])) or (is_unqualified and not is_year)):
            return False
    if _has_only_space(match) or match["pass"]:
        return len(value) >= 6 or (bool(match["gap"]) and not match[0].isascii())
    return True


def _is_password(value: str, match: re.Match[str], before: str, after: str) -> bool:
    if match["pin"]:
        return False
    if match["quote"] and not match["gap"]:
        return _is_quoted_password(value, match, before, after)
    stem = value.rstrip("!")
    if len(stem) < 4 or is_reference(stem) or not _may_follow_password(after):
        return False
    if not re.search(r"[A-Za-z]", stem):
        return bool(re.fullmatch(r"\d{4,}[!@#$%^&*]+\d*", value)) and not _has_only_space(match)
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", stem):
        return False
    is_literal = match["verb"] or match["change"] or (_is_environment_variable(match) and stem.isidentifier())
    if not is_literal and _is_code(stem, match):
        return False
    if " =" in match[0] and stem.isidentifier() and after.startswith((";", ")")):
        return False
    if not re.search(r"\d|[A-Za-z][@#$%^&*!+=~]+[A-Za-z]|[@#$%^&]$", stem):
        return _is_word_password(stem, match, before, after)
    if _TICKET_OR_ACRONYM.fullmatch(stem) and (_has_only_space(match) or _AFTER_PREPOSITION.search(before)):
        return False
    if match["gap"]:
        # Nothing says that the next word is the password, and it may be an amount, as in "my password 10mins ago".
        return is_random(stem) or (len(stem) >= 6 and not re.search(r"[-/=:(]|^[\d.]+[A-Za-z]+\d?$", stem))
    return True


def _is_quoted_password(value: str, match: re.Match[str], before: str, after: str) -> bool:
    if len(value) < 4 or value != value.strip() or is_reference(value):
        return False
    if value.startswith(("+", ",", ")")):  # The quote closed a string: `input("Password:").strip("\n")`.
        return False
    words = re.findall(r"[^\W\d]+", value.lower())
    if " " in value:  # A passphrase, unless it is a form's label or an error message.
        if match["verb"] and _is_subject(before) and _CLAUSE_END.match(after[1:]):
            return True
        is_prose = any(CODE_WORD.fullmatch(word) or _FUNCTION_WORD.fullmatch(word) for word in words)
        return not (is_prose or re.search(r"[,:=+]", value) or ORDINARY_WORDS.issuperset(value.split()))
    if re.fullmatch(r"[A-Za-z_]+:?", value) and CODE_WORD.fullmatch(words[-1].rpartition("_")[2]):
        return False
    return value.isascii() and value.lower() not in ORDINARY_WORDS - {"secret"}


def _is_word_password(word: str, match: re.Match[str], before: str, after: str) -> bool:
    """Whether a value of letters alone is a password. Nearly all such values are ordinary words, so few pass."""
    if _is_environment_variable(match):
        return word in _WELL_KNOWN_PASSWORDS or (len(word) >= 5 and not is_ordinary_word(word.lower()))
    if (match["gap"] and not re.search("[가-힣]", match[0])) or match["verb"] == "s are ":
        return False
    if not _CLAUSE_END.match(after) or (match["verb"] and not _is_subject(before)):
        return False
    if word in _WELL_KNOWN_PASSWORDS:
        return True
    parts = word.lower().split("-")
    if len(parts) > 1:
        return len(parts) > 2 and not any(map(_FUNCTION_WORD.fullmatch, parts))
    is_doubtful = match["change"] or match["gap"] or match["pass"] or re.search(" = |\n", match[0])
    min_length = 10 if is_doubtful else 8
    return len(word) >= min_length and word.replace("_", "").isalpha() and not is_ordinary_word(word)


def _is_subject(before: str) -> bool:
    """Whether the label is the subject of its clause, which it is not in "the hash we use for the password is"."""
    words = _clause_before(before)
    return len(words) <= 4 and not any(map(_FUNCTION_WORD.fullmatch, words[1:]))


def _clause_before(before: str) -> list[str]:
    """Return the words between the start of the label's clause and the label, in lower case."""
    return _CLAUSE_START.split(before)[-1].lower().split()


def _is_environment_variable(match: re.Match[str]) -> bool:
    """Whether the label is a name in capitals that is assigned to, as in `DB_PASSWORD=`."""
    has_prefix = "_" in match[0] or text_before(match.string, match.start()).endswith("_")
    return match[0].isupper() and (match["symbol"] == "=" or (match["symbol"] == ":" and has_prefix))


def _is_code(value: str, match: re.Match[str]) -> bool:
    return not match["quote"] and is_code(value, in_program=bool(re.search(" :?=", match[0])))


def _has_only_space(match: re.Match[str]) -> bool:
    """Whether nothing but white space joins the label to the value."""
    return bool(match["gap"]) and match["gap"].isspace()


def _may_follow_password(after: str) -> bool:
    """In Korean, a particle other than the copula makes the value a place, a means or a unit."""
    return not re.match("[가-힣]", after) or bool(_KOREAN_COPULA.match(after) or _KOREAN_CHANGE.match(after))
