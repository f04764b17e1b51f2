"""`/memory catchup` and `/memory who`, and the plain words that ask for a catch-up."""

import re
from contextlib import suppress
from dataclasses import replace

from core.chat import items
from core.chat.commands.context import CommandContext, CommandError
from core.chat.results import Item, Result
from core.domain.clock import format_date, format_time, now
from core.domain.dates import parse_since
from core.domain.errors import InputError

_MAX_PEOPLE, _MESSAGES_PER_PERSON = 5, 2
_MAX_REQUEST_CHARS = 120
_CHANNEL_NAME = re.compile(r"(?:\bin )?#([^\s,?]+),?")
_WORDS_BEFORE_TOPIC = re.compile(r"^(?:knows|answered|can help)(?: (?:about|with|on))? ", re.IGNORECASE)
_ASKS_TO_CATCH_UP = re.compile(
    r"(?:(?:hi|hey|hello|morning|good morning|ok|okay|so|i'?m back|back|please|can you|could you)\W+){0,3}"
    r"(?:what(?: did|'d| have|'ve)? i miss(?:ed)?|(?:did|have) i miss(?:ed)? (?:anything|much|something)(?: important)?"
    r"|anything i missed|catch me up|fill me in|bring me up to speed|what happened(?= while i))(?P<rest>\b.*)"
    r"|(?P<korean>.*?)(?:(?:내가|제가) )?"
    r"(?:(?:뭐|뭘) 놓쳤|놓친 (?:거|게|것|내용)|(?:없는|비운) (?:동안|사이)에? 무슨 일)"
    r"(?:\S{0,4}(?: (?:있|없|뭐|알려|요약|정리)\S{0,6}(?: ?줘| ?주세요)?)?)"
)
_FILLER = re.compile(
    r"\b(?:(?:in )?here|in this channel|please|on what i missed|그동안|여기서"
    r"|while i was (?:away|out|gone|off|offline|asleep|on (?:vacation|holiday|leave)))\b|[,?!]"
)


def catch_up_command(text: str) -> str:
    """Return the command for a message such as "what did I miss since Monday?", and "" for any other message."""
    plain = " ".join(text.lower().replace("’", "'").split()).rstrip("?!. ") if len(text) <= _MAX_REQUEST_CHARS else ""
    if match := _ASKS_TO_CATCH_UP.fullmatch(plain):
        arguments = " ".join(_FILLER.sub(" ", match["rest"] or match["korean"] or "").split())
        with suppress(InputError):  # As in "what did I miss in this proof?".
            if since := _CHANNEL_NAME.sub("", arguments).strip():
                parse_since(since, "UTC", now())
            return f"/memory catchup {arguments}".strip()
    return ""


async def catch_up(context: CommandContext, arguments: str) -> Result:
    activity, names = context.memory.activity, _CHANNEL_NAME.findall(arguments)
    scope = await activity.narrow(context.scope, names)
    if not scope.channels:
        raise CommandError("catchup_unknown_channel" if names else "catchup_no_memory")
    written = _CHANNEL_NAME.sub("", arguments).strip()
    try:
        since = parse_since(written, scope.zone, scope.time) if written else await activity.absent_since(scope)
    except InputError:
        raise CommandError("catchup_bad_time") from None
    if result := await context.catch_up(scope, since):
        return result
    last = await activity.last_message_time(scope)
    notices = (Result("catchup_last_message", {"date": format_date(last, scope.zone)}),) if last else ()
    return Result("catchup_nothing", {"since": format_time(since, scope.zone)}, private=True, notices=notices)


async def who(context: CommandContext, arguments: str) -> Result:
    if not (topic := _WORDS_BEFORE_TOPIC.sub("", arguments).strip("? ")):
        raise CommandError("who_usage")
    scope = await context.memory.channels.resolve(context.scope)
    if not scope.channels:
        raise CommandError("catchup_no_memory")
    found = await context.memory.activity.who_answered(scope, topic)
    people = found or await context.memory.activity.who_answered(scope, topic, loosely=True)
    names = await context.memory.activity.channel_names(scope)
    shown: list[Item] = []
    for person in people[:_MAX_PEOPLE]:
        best = [*person.answers, *person.statements][:_MESSAGES_PER_PERSON]
        counts = {"name": best[0].speaker, "answers": str(len(person.answers)), "others": str(len(person.statements))}
        posts = (items.post_item(message, names[message.account_id], scope.zone) for message in best)
        shown += (replace(post, heading=Result("who_person", counts)) for post in posts)
    return Result("who" if found else "who_closest" if shown else "who_nobody", items=tuple(shown), private=True)
