"""Masking keys, tokens and card numbers, before a text is stored or sent to a model."""

import re

MASK = "[masked]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]{0,60}-----|\Z)", re.DOTALL
)
_BY_PREFIX = re.compile(
    r"""(?<![A-Za-z0-9_-])(?:
        (?:sk|rk|pk|gsk|xai|pplx|tvly|lsv2|whsec|shpat|dckr|npm|hf|r8|gh[pousr]|github_pat|glpat|pypi|dop)
            [-_](?=[\w-]{0,200}?(?:\d|[a-z][A-Z]|[A-Z]{4})|[A-Za-z]{24})[\w-]{18,}
        | (?:xox[a-z]|xapp)[-.][\w.-]{10,}
        | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | AIza[\w-]{35} | ya29\.[\w-]{20,} | SG\.[\w-]{16,}\.[\w-]{16,}
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*                  # a JSON Web Token
        | [MNO][\w-]{22,30}\.[\w-]{6}\.[\w-]{27,}          # a Discord bot's token
        | \d{8,10}:AA[\w-]{30,}                            # a Telegram bot's token
    )""",
    re.VERBOSE | re.ASCII,
)
_WEBHOOK = re.compile(r"(hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}")
_IN_URL = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)")
_BY_NAME = re.compile(
    r"""((?:(?:api|access|secret|private|auth)[ _-]?key|token|secret|password|passwd|토큰|비밀번호)
            ["'`]?(?:\s{0,3}[:=]\s{0,3}|\s(?:is|was):?\s|[은는]\s)["'`]?
        | \b(?:Bearer|Basic)\s)
        ([A-Za-z0-9!#$%&*+./=?@^_~-]{7,}[A-Za-z0-9#$%&*+/=@^_~-])""",
    re.VERBOSE | re.IGNORECASE,
)
_DIGITS = re.compile(r"(?<![\dA-Za-z/=_])(?<!\d[.,])\d++(?:[ \u00a0-]{1,2}\d++)*+", re.ASCII)
_GROUP = re.compile(r"\d+")
_STRETCH = re.compile(r"(?<!\d)(?=[2-69]\d{3}(?:\D{0,2}\d){9})(?:(?:\d{6}|\d{4})\D{1,2}){0,4}\d+")
_ISSUERS = re.compile(r"(?:4\d{12}|4\d{18}|(?:4\d|5[0-8]|2[2-7]|35|6\d|94)\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{15,17})")


def mask(text: str) -> str:
    text = _BY_PREFIX.sub(MASK, _PRIVATE_KEY.sub(MASK, text))
    text = _IN_URL.sub(rf"\1{MASK}", _WEBHOOK.sub(rf"\1{MASK}", text))
    text = _BY_NAME.sub(lambda found: found[1] + MASK if _looks_random(found[2]) else found[0], text)
    return _DIGITS.sub(lambda found: _without_cards(found[0]), text)


def _looks_random(value: str) -> bool:
    """Not the word in "my secret is chocolate", nor the date in "the token was 2024-03-01"."""
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value)) or len(re.findall("[a-z][A-Z]", value)) > 2


def _without_cards(run: str) -> str:
    """A card's number may be followed by its expiry date, so each stretch of the run's groups is tried."""
    kept, done, at = [], 0, 0
    while stretch := _STRETCH.search(run, at):
        groups = list(_GROUP.finditer(run, *stretch.span()))
        at = groups[0].end()
        while groups and not _is_card("".join(group[0] for group in groups)):
            groups.pop()
        if groups:
            kept += [run[done : stretch.start()], MASK]
            done = at = groups[-1].end()
    return "".join([*kept, run[done:]])


def _is_card(digits: str) -> bool:
    if not _ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
