"""Generated dates and periods: each is read as it was meant or refused, and never as another."""

from datetime import UTC, date, datetime, timedelta, timezone

from hypothesis import strategies as st

from core import InputError
from core.domain.clock import format_date
from core.domain.dates import is_time, parse_as_of, parse_times
from core.domain.periods import Period, find_periods
from tests.promises.inputs.fuzzing import holds, made_of

minutes = st.integers(0, 90 * 365 * 24 * 60).map(
    lambda count: datetime.fromisoformat("1975-01-01") + timedelta(minutes=count)
)
days = minutes.map(datetime.date)
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%H.%M", "%H시 %M분"]
IN_WORDS = ["%Y-%m-%d", "%Y/%m/%d", "%Y. %m. %d.", "%d %B %Y,", "%b %d, %Y", "%A, %B %d, %Y at", "%Y년 %m월 %d일"]
IN_NUMBERS = {"%d/%m/%Y": "dmy", "%d.%m.%y": "dmy", "%m/%d/%Y": "mdy", "%m-%d-%y": "mdy", "%y/%m/%d": "ymd"}
SCRAPS = [
    *"0129-/.:,+TZ ",
    *("00", "12", "31", "60", "0001", "1000", "2026", "9999", "2026-03-01", "9999-12-31", "0001-01-01", "09:30", "1e9"),
    *("March ", "may ", "last ", "next ", "in ", "the ", "of ", "week", "year", "days ago", "winter ", "Monday", "pm"),
    *(
        "UTC",
        "GMT+",
        "PST",
        "Asia/Seoul",
        "년",
        "월",
        "일",
        "시",
        "지난",
        "오후 ",
        "전",
        "去年",
        "٣",
        "²",
        "İ",
        "ſ",
        "nan",
    ),
]
nonsense = made_of(SCRAPS, 7)


def test_a_time_reads_back_with_its_offset_however_it_is_written(reach):
    offsets = st.none() | st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))

    def check(time, written_day, clock, zone, offset):
        time = time.replace(tzinfo=zone)
        [found] = parse_times([("Line 1", time.strftime(f"{written_day} {clock} {offset if zone else ''}"))], None)

        assert (found, found.utcoffset()) == (time, time.utcoffset())

    written_offsets = st.sampled_from(["%z", "%:z", "GMT%z", "UTC%:z"])
    holds(reach, 100, check, minutes, st.sampled_from(IN_WORDS), st.sampled_from(CLOCKS), offsets, written_offsets)


def test_dates_in_numbers_are_read_in_their_own_order_or_ask_for_it(reach):
    def check(times, form):
        written = [("Line 1", time.strftime(f"{form} %H:%M")) for time in times]

        assert parse_times(written, IN_NUMBERS[form]) == times
        try:
            assert parse_times(written, None) == times
        except InputError as refusal:
            assert f"--date-order {IN_NUMBERS[form]}" in str(refusal)  # noqa: PT017

    holds(reach, 60, check, st.lists(minutes, min_size=1, max_size=3), st.sampled_from(list(IN_NUMBERS)))


def test_anything_else_is_refused_or_is_a_moment_that_every_zone_can_show(reach):
    def check(text, zone):
        try:
            moment = parse_as_of(text, zone, "as of")
        except InputError:
            return
        assert (
            format_date(moment, "Etc/GMT+12")
            <= moment.astimezone(UTC).date().isoformat()
            <= format_date(moment, "Etc/GMT-14")
        )

    holds(reach, 200, check, nonsense, st.sampled_from(["UTC", "Etc/GMT+12", "Etc/GMT-14"]))


def test_no_value_of_json_makes_the_reader_of_times_fail(reach):
    def check(value):
        if is_time(value):
            assert all(1000 <= time.year < 9000 for time in parse_times([("Line 1", value)], "ymd"))

    holds(reach, 60, check, st.none() | st.booleans() | st.integers() | st.floats())


def test_a_named_day_is_found_in_a_sentence_and_leaves_the_rest(reach):
    def check(named, today, form):
        periods, rest = find_periods(f"tea {named.strftime(form)} with Ann", today)

        assert (periods, rest.split()) == ([Period(named, named)], ["tea", "with", "Ann"])

    forms = ["%Y-%m-%d", "%Y.%m.%d", "%d %B %Y", "%b %d, %Y", "%dth of %B, %Y", "%Y년 %m월 %d일에", "%Y年%m月%d日"]
    holds(reach, 60, check, days, days, st.sampled_from(forms))


def test_a_relative_period_lies_where_counting_days_puts_it(reach):
    def check(today, count):
        def only(phrase):
            [period] = find_periods(phrase, today)[0]
            return period

        assert only(f"{count} days ago") == only(f"{count}일 전") == Period(*[today - timedelta(count)] * 2)
        for unit in ("week", "month", "year"):
            before, present, after = (only(f"{step} {unit}") for step in ("last", "this", "next"))
            assert before.last + timedelta(1) == present.first <= today <= present.last == after.first - timedelta(1)
        weekday = f"{today + timedelta(count):%A}"
        before, after = only(f"last {weekday}").first, only(f"next {weekday}").first
        assert today - timedelta(7) <= before < today < after <= today + timedelta(7)
        assert f"{before:%A}" == f"{after:%A}" == weekday

    holds(reach, 40, check, days, st.integers(0, 999))


def test_any_text_has_only_sound_periods_and_keeps_all_but_their_words(reach):
    def check(text, today):
        periods, rest = find_periods(text, today)

        assert all(period.first <= period.last for period in periods)
        assert all(kept in (sign, " ") for sign, kept in zip(text, rest, strict=True))

    holds(reach, 150, check, nonsense, days | st.sampled_from([date.min, date.max]))
