"""Bringing a reminder's time forward."""

import re
from dataclasses import replace
from datetime import timedelta

from core.domain.clock import now
from core.storage.journal import reminders


def id_in(confirmation):
    return re.search(r"\bm\d+\b", confirmation)[0]


def make_due(db, confirmation, late=timedelta()):
    [reminder] = reminders.by_ids(db, [int(id_in(confirmation)[1:])])
    schedule = replace(reminder.details.schedule, at=now() - late)
    reminders.save(db, replace(reminder, details=replace(reminder.details, schedule=schedule)))
