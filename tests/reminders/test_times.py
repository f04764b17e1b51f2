"""Reading a time from a person's words, and repeating it."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from core import MemoryRefusal, Reason, local
from core.domain.when_parser import parse_when, split_when

THURSDAY = datetime(2026, 12, 31, 10, 6, tzinfo=UTC)


def times(schedule, count):
    found = []
    while schedule and len(found) < count:
        found.append(f"{local(schedule.at, schedule.zone):%m-%d %H:%M}")
        schedule = schedule.following(schedule.at)
    return ", ".join(found)


@pytest.mark.parametrize(
    ("said", "due", "text"),
    [
        ("on Friday to send the invoice", "01-01 09:00", "send the invoice"),
        ("to call mum at 5", "12-31 17:00", "call mum"),
        ("tomorrow to call mum at 5", "01-01 17:00", "call mum"),
        ("at 9 pills", "12-31 21:00", "pills"),
        ("9:00 pills", "01-01 09:00", "pills"),
        ("10m 2 eggs", "12-31 10:16", "2 eggs"),
        ("in an hour and a half to leave", "12-31 11:36", "leave"),
        ("in 2 days bins", "01-02 10:06", "bins"),
        ("next Thursday bins", "01-07 09:00", "bins"),
        ("Friday next week bins", "01-08 09:00", "bins"),
        ("March 5th at 6pm party", "03-05 18:00", "party"),
        ("25/12 presents", "12-25 09:00", "presents"),
        ("2027-03-01T09:00:00+09:00 call", "03-01 00:00", "call"),
        ("tonight at midnight lock up", "01-01 00:00", "lock up"),
        ("tomorrow at 9 daily standup", "01-01 09:00", "daily standup"),
        ("tomorrow to book a table for Friday at 7", "01-01 09:00", "book a table for Friday at 7"),
        ("tomorrow to say good night", "01-01 09:00", "say good night"),
        ("내일 오후 3시 반에 회의", "01-01 15:30", "회의"),
        ("두 시간 후 빨래", "12-31 12:06", "빨래"),
        ("tomorrow at half past five to leave", "01-01 17:30", "leave"),
        ("to leave tomorrow at quarter to 1", "01-01 12:45", "leave"),
        ("at five thirty to leave", "12-31 17:30", "leave"),
        ("tomorrow 930am call", "01-01 09:30", "call"),
        ("at 11 tonight lock up", "12-31 23:00", "lock up"),
        ("at 12 midnight lock up", "01-01 00:00", "lock up"),
        ("tomorrow around noon eat", "01-01 12:00", "eat"),
        ("Friday EOD report", "01-01 17:00", "report"),
        ("to call Bob tomorrow at 5 about the lease", "01-01 17:00", "call Bob about the lease"),
        ("내일 모레 3시까지 보고서", "01-02 15:00", "보고서"),
        ("이틀 뒤 세시 삼십분 회의", "01-02 15:30", "회의"),
        ("내일 9시 저녁 약속 확인", "01-01 09:00", "저녁 약속 확인"),
        ("1월 5일(화) 3시 회의", "01-05 15:00", "회의"),
        ("매주 월수금 7시 운동", "01-01 07:00, 01-04 07:00, 01-06 07:00", "운동"),
        ("매월 첫째 주 월요일 회의", "01-04 09:00, 02-01 09:00, 03-01 09:00", "회의"),
        ("every weekday at 9 stand-up", "01-01 09:00, 01-04 09:00, 01-05 09:00", "stand-up"),
        ("Mon-Fri 8:30 bus", "01-01 08:30, 01-04 08:30, 01-05 08:30", "bus"),
        ("every other Tuesday at 7pm bins", "01-05 19:00, 01-19 19:00, 02-02 19:00", "bins"),
        ("every month on the 31st rent", "01-31 09:00, 02-28 09:00, 03-31 09:00", "rent"),
        ("the last Friday of every month report", "01-29 09:00, 02-26 09:00, 03-26 09:00", "report"),
        ("every day until 2 January water all the big plants", "01-01 09:00, 01-02 09:00", "water all the big plants"),
        ("every day at 8 until Saturday — 2 pills", "01-01 08:00, 01-02 08:00", "2 pills"),
        ("every day until 2 January at 8 pills", "01-01 08:00, 01-02 08:00", "pills"),
        ("to stretch every 30 minutes", "12-31 10:36, 12-31 11:06, 12-31 11:36", "stretch"),
        ("Friday at midnight submit", "01-02 00:00", "submit"),
        ("by midnight today to submit", "01-01 00:00", "submit"),
        ("Thursday night at 1 submit", "01-01 01:00", "submit"),
        ("금요일 밤 12시에 제출", "01-02 00:00", "제출"),
        ("금요일 24시까지 제출", "01-02 00:00", "제출"),
        ("every Sunday at midnight submit", "01-04 00:00, 01-11 00:00, 01-18 00:00", "submit"),
        ("the last Friday of every month at midnight pay", "01-29 23:59, 02-26 23:59, 03-26 23:59", "pay"),
        ("at 7:30 dinner", "12-31 19:30", "dinner"),
        ("at 5 tomorow call", "01-01 17:00", "call"),
        ("first thing Monday call", "01-04 09:00", "call"),
        ("Friday of next week call", "01-08 09:00", "call"),
        ("next weekend clean", "01-09 09:00", "clean"),
        ("to report by the end of next week", "01-08 09:00", "report"),
        ("다음 달 말에 월세", "01-31 09:00", "월세"),
        ("at 5 end of month report", "12-31 17:00", "end of month report"),
        ("at 5 to plan the end of the week", "12-31 17:00", "plan the end of the week"),
        ("tomorrow to call Bob at 5 on Zoom", "01-01 17:00", "call Bob on Zoom"),
        ("tomorrow to wait until Monday", "01-01 09:00", "wait until Monday"),
        ("이따 5시 정각에 전화", "12-31 17:00", "전화"),
        ("주말에 청소", "01-02 09:00", "청소"),
        ("금욜 점심때 전화", "01-01 12:00", "전화"),
        ("every day starting Monday pills", "01-04 09:00, 01-05 09:00, 01-06 09:00", "pills"),
        ("every day to take pills until Saturday", "01-01 09:00, 01-02 09:00", "take pills"),
        ("every day until Sat 2 January pills", "01-01 09:00, 01-02 09:00", "pills"),
        ("토요일까지 매일 9시 약", "01-01 09:00, 01-02 09:00", "약"),
        ("매주 토요일까지 보고", "01-02 09:00, 01-09 09:00, 01-16 09:00", "보고"),
        ("every Mon Wed Fri at 7a gym", "01-01 07:00, 01-04 07:00, 01-06 07:00", "gym"),
        ("매주 화요일 목요일 7시 운동", "01-05 07:00, 01-07 07:00, 01-12 07:00", "운동"),
        ("tomorrow that the meeting is at 3pm", "01-01 09:00", "the meeting is at 3pm"),
        ("that the rent is due on Friday", "01-01 09:00", "the rent is due on Friday"),
        ("at 5 to move the meeting to Friday", "12-31 17:00", "move the meeting to Friday"),
        ("at 5 to pay for lunch last Friday", "12-31 17:00", "pay for lunch last Friday"),
        ("at 5 to buy the Sunday paper for tomorrow's trip", "12-31 17:00", "buy the Sunday paper for tomorrow's trip"),
        ("at 5 to get money for a birthday in Marsh Lane", "12-31 17:00", "get money for a birthday in Marsh Lane"),
        ("at 9am to take pills 30 minutes before lunch", "01-01 09:00", "take pills 30 minutes before lunch"),
        ("5pm — ask Bob to come tomorrow", "12-31 17:00", "ask Bob to come tomorrow"),
        ("5pm: send Friday invoices", "12-31 17:00", "send Friday invoices"),
        ("tomorrow: dentist at 8am", "01-01 08:00", "dentist at 8am"),
        ("tomorrow: read John 3:16", "01-01 09:00", "read John 3:16"),
        ("tomorrow 7am: dentist at 8am", "01-01 07:00", "dentist at 8am"),
        ("tomorrow: book a table for 7pm", "01-01 09:00", "book a table for 7pm"),
        ("tomorrow: confirm lunch on Monday at 1pm", "01-01 09:00", "confirm lunch on Monday at 1pm"),
        ("tomorrow to call Bob at 3pm 🙏", "01-01 15:00", "call Bob"),
        ("every Sunday to cook for the week", "01-03 09:00, 01-10 09:00, 01-17 09:00", "cook for the week"),
        ("on 25.12.2027 presents", "12-25 09:00", "presents"),
        ("to find someone to talk to on Friday", "01-01 09:00", "find someone to talk to"),
        ("to check on Ash tomorrow", "01-01 09:00", "check on Ash"),
        ("tomorrow to sell at 10%", "01-01 09:00", "sell at 10%"),
        ("every Sunday to plan for next week", "01-03 09:00, 01-10 09:00, 01-17 09:00", "plan for next week"),
        *(
            (f"at 5 to {task}", "12-31 17:00", task)
            for task in (
                "send Friday invoices",
                "check monday.com",
                "ask if Friday works",
                "book a room for Monday and Tuesday",
                "pay March 2027 rent",
                "work on Christmas cards",
                "work on the 2nd draft",
                "put on sun cream",
                "call Frida",
                "thank Ann and Sundar",
                "leave 10 minutes early",
                "ask Ann to remind me of her address",
            )
        ),
        ("every 15th rent", "01-15 09:00, 02-15 09:00, 03-15 09:00", "rent"),
        ("매주 월요일 오전 10시에 보고", "01-04 10:00, 01-11 10:00, 01-18 10:00", "보고"),
    ],
)
def test_the_time_is_told_from_the_text(said, due, text):
    when, rest = split_when(said)

    assert (times(when.schedule(THURSDAY, "UTC"), 3), rest) == (due, text)


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        *((said, Reason.TIME_IS_UNREADABLE) for said in ("soon", "3/4", "31 February", "tomorrow at 25:00", "9am CST")),
        *((said, Reason.TIME_IS_UNREADABLE) for said in ("every Friday except holidays", "every day at 9 and 17")),
        *((said, Reason.TIME_IS_UNREADABLE) for said in ("tomorrow the 3rd", "IN 5 MİNUTES")),
        ("2020-01-01", Reason.TIME_HAS_PASSED),
        ("31 December at 8am", Reason.TIME_HAS_PASSED),
        ("today at 8am", Reason.TIME_HAS_PASSED),
        ("in 50 years", Reason.TIME_IS_TOO_FAR_AHEAD),
        ("every 20 seconds", Reason.REPEATS_TOO_OFTEN),
    ],
)
def test_a_time_that_is_unclear_or_impossible_is_refused_and_not_guessed(said, reason):
    with pytest.raises(MemoryRefusal) as refused:
        split_when(f"{said} tea")[0].schedule(THURSDAY, "UTC")

    assert refused.value.reason is reason


@pytest.mark.parametrize(
    "said",
    [
        "at ten to six leave",
        "in 1 hour 30 tea",
        "every day but Sunday stretch",
        "tomorrow at 9am Lagoon time call",
        "at 9am Eastern Europe call",
        "at 5 on wensday call",
        "at 9 on Christmas to call",
        "on the 15th in March to file",
        "tomorrow at half 5 call",
        "내일 퇴근 후 장보기",
        "매일 9시, 18시 약",
        "tomorrow at 9am UTC+5:30 call",
        "March 3 next year tax",
        "tomorrow dentist 3pm bring the card",
        "to call Bob a week from Friday",
        "to call Bob on Monday or Tuesday",
        "to stretch every day except Sunday",
        "to stretch every day at 9am and 5pm",
        "to stretch twice a day at 9",
        "to call Bob on wensday at 3pm",
        "3pm firday call Bob",
        "at 3pm to call Bob Firday",
        "at 3pm to call Bob on Frida",
        "at 5 to call mum Fri",
        "3시에 김 과장에게 금요일에 전화",
        "to call Bob on 3 Janurary at 3pm",
        "to call Bob on 3/4 at 3pm",
        "to call Bob on Friday regarding the lease at 3pm",
        "tomorrow to call Bob at 3pm her time",
        "to call Bob on Easter Sunday",
        "to call Bob on Good Friday",
        "at 5 to call Bob on New Year's Eve",
        "at 5 to call Bob on the 2nd regarding the lease",
        "at 5 to call Friday regarding the lease",
        "to leave Friday night for Paris at 5",
        "tomorrow at 3 about the dentist 15 minutes early",
        "on Jan 5 '28 to call",
        "last Friday to call",
        "on the first Friday of March to file",
        "an hour before the dentist tomorrow at 3pm",
        "at 3pm to call mum and at 5pm to call dad",
        "to stretch evry day at 3pm",
        "to stretch every hour on weekdays",
        "every day at 9 to walk except Sundays",
        "every day at 8am to take pills for 10 days",
        "내일 3시 10분 전에 회의",
        "내일 아침 회의 3시에 준비",
    ],
)
def test_a_time_of_which_only_a_part_is_understood_is_refused(said):
    with pytest.raises(MemoryRefusal):
        split_when(said)


@pytest.mark.parametrize(
    ("said", "zone", "text"),
    [
        ("9am Pacific call", "America/Los_Angeles", "call"),
        ("to call at 9am Pacific Standard Time", "America/Los_Angeles", "call"),
        ("9am et call", "America/New_York", "call"),
        ("9am CET call", "Europe/Berlin", "call"),
        ("9am new york time call", "America/New_York", "call"),
        ("9am UTC+9 call", "Etc/GMT-9", "call"),
        ("한국 시간 오전 9시 회의", "Asia/Seoul", "회의"),
        ("9am CST call", "Asia/Shanghai", "call"),
        ("9am my time call", "Asia/Shanghai", "call"),
        ("9am central heating", "Asia/Shanghai", "central heating"),
        ("9am Central Park run", "Asia/Shanghai", "Central Park run"),
        ("9am story time", "Asia/Shanghai", "story time"),
    ],
)
def test_a_time_is_in_the_zone_that_it_names_or_else_in_the_persons_own(said, zone, text):
    when, rest = split_when(said)
    schedule = when.schedule(THURSDAY, "Asia/Shanghai")

    assert (schedule.zone, local(schedule.at, zone).hour, rest) == (zone, 9, text)


def test_tomorrow_is_the_next_day_where_the_person_is():
    after_midnight_in_seoul = datetime(2026, 12, 31, 15, 30, tzinfo=UTC)

    assert times(parse_when("tomorrow").schedule(after_midnight_in_seoul, "Asia/Seoul"), 1) == "01-02 09:00"


def test_tomorrow_in_another_zone_is_still_the_persons_own_tomorrow():
    new_year_in_tokyo = datetime(2026, 12, 31, 16, tzinfo=UTC)

    for said, own_zone in [("3pm Tokyo time", "America/New_York"), ("3pm Pacific", "Asia/Tokyo")]:
        assert times(parse_when(f"tomorrow {said}").schedule(new_year_in_tokyo, own_zone), 1) == "01-01 15:00"


@pytest.mark.parametrize(
    ("day", "said", "due"),
    [
        ("2027-03-13", "every day at 9", "03-13 09:00, 03-14 09:00, 03-15 09:00"),
        ("2027-03-13", "every day at 2:30am", "03-13 02:30, 03-14 03:30, 03-15 02:30"),
        ("2027-11-06", "every day at 1:30am", "11-06 01:30, 11-07 01:30, 11-08 01:30"),
        ("2027-03-14", "every 2 hours", "03-14 03:00, 03-14 05:00, 03-14 07:00"),
    ],
)
def test_a_repeating_reminder_comes_once_a_day_through_daylight_saving(day, said, due):
    night = datetime.fromisoformat(f"{day}T05:00Z")

    assert times(parse_when(said).schedule(night, "America/New_York"), 3) == due


@pytest.mark.parametrize(
    ("old", "new", "due"),
    [
        ("Monday 3pm", "Tuesday", "01-05 15:00"),
        ("Monday 3pm", "10am", "01-04 10:00"),
        ("Monday 9am PST", "Tuesday", "01-05 09:00"),
        ("every Monday at 9", "10am", "01-04 10:00, 01-11 10:00"),
        ("every Monday at 9", "next Tuesday", "01-05 09:00, 01-11 09:00"),
    ],
)
def test_a_move_keeps_what_it_does_not_mention(old, new, due):
    before = parse_when(old).schedule(THURSDAY, "UTC")
    after = parse_when(new).schedule(THURSDAY, "UTC", before)

    assert (times(after, 2), after.zone) == (due, before.zone)


_WORDS = """every other next last first day week month year hours 0 2 31 9999 at in on the of until for Friday weekday
February 30th 29 tomorrow tonight 9:00 5pm midnight night UTC+99 2027-02-30 매달 말일 3시 and to"""


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(_WORDS.split()), min_size=1, max_size=6))
def test_any_mix_of_time_words_is_refused_or_gives_times_that_lie_ahead(words):
    try:
        schedule = split_when(" ".join(words))[0].schedule(THURSDAY, "Europe/London")
    except MemoryRefusal:
        return
    following = schedule.following(schedule.at)
    assert schedule.at > THURSDAY
    assert following is None or following.at > schedule.at
