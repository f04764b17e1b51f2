"""Write what is sent when a reminder is due: its text, a question about it, or a digest's catch-up."""

from dataclasses import replace
from datetime import timedelta

from core.chat.adapter import Outlet
from core.chat.agent.state import Services
from core.chat.catchup import catch_up
from core.chat.reminders import cancel_button, describe_reminder, describe_time
from core.chat.results import Action, Result
from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.clock import now
from core.domain.jobs import ReplyJob
from core.domain.memories import Origin, Scope
from core.domain.reminders import Reminder
from core.memory.reminder_questions import EDITED

LATE_AFTER = timedelta(seconds=30)
_SNOOZE_BUTTONS = {"button_snooze_minutes": "10 minutes", "button_snooze_hour": "1 hour", "button_snooze_day": "1 day"}
_MAX_ATTEMPTS_WITH_MODEL = 3
"""A catch-up is not stored, so each attempt to send it would pay for it again."""


async def due_result(services: Services, outlet: Outlet, job: ReplyJob) -> Result | None:
    """Returns None if there is nothing to send."""
    due, locale = job.payload.reminder, job.payload.locale
    assert due
    if due.question == EDITED:
        return Result(EDITED, private=True)
    if (loaded := await services.memory.reminders.load_due(due, outlet.find_readable)) is None:
        return None
    reminder, is_for_room = loaded
    details, is_private = describe_reminder(reminder, locale), due.is_private or not is_for_room
    if due.question:
        return Result(due.question, details, private=is_private, actions=(cancel_button(reminder),))
    late = []
    if now() - due.due > LATE_AFTER:
        late.append(Result("reminder_late", {"time": describe_time(due.due, reminder.details.schedule.zone, locale)}))
    repeats = reminder.is_pending and reminder.details.schedule.recurrence
    if due.since:
        if job.attempts >= _MAX_ATTEMPTS_WITH_MODEL:
            services = replace(services, model=None)
        scope = await _digest_scope(services, outlet, job, reminder)
        if (digest := await catch_up(services, scope, due.since)) is None:
            return None
        how_to_stop = [Result("digest_more", details)] if repeats else []
        return replace(digest, private=True, notices=(*digest.notices, *late, *how_to_stop))
    command = f"/memory reminders snooze {reminder.id}"
    actions = [Action(Result(label), f"{command} {length}") for label, length in _SNOOZE_BUTTONS.items()]
    if repeats:
        actions.append(cancel_button(reminder))
    notices = (*late, Result("reminder_due_more", details))
    return Result("reminder_due", details, private=is_private, notices=notices, actions=tuple(actions))


async def _digest_scope(services: Services, outlet: Outlet, job: ReplyJob, digest: Reminder) -> Scope:
    """Read as from a DM, so that the platform is asked whether the person can still read the digest's channels."""
    channels, room = services.memory.channels, digest.message.audience
    scope = Scope(
        account_id=digest.message.account_id,
        room=room if room.is_private else replace(PRIVATE_AUDIENCE, space=room.space),
        time=now(),
        zone=digest.details.schedule.zone,
        locale=job.payload.locale,
        origin=Origin(conversation=digest.message.conversation, job=job),
        find_readable=outlet.find_readable,
    )
    scope = await channels.resolve(scope)
    if room.is_private:
        return scope
    channel = await channels.find(replace(scope, room=room))
    readable = (scope.channels or {}).items()
    return replace(
        scope, channels={key: audiences for key, audiences in readable if channel and key == channel.account_id}
    )
