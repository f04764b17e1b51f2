"""Count the judge's verdicts, and print the measures beside their targets."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.learning.formats import Outcome, Run, Verdict, Verdicts

TRUE_HELD = "True facts held"
WORTH_KEEPING = "Held facts that are true and worth keeping"
DUE_MADE = "Due endings made"
NEVER_LEARNED = "  of those, never learned"
WRONG_ENDINGS = "Endings that are wrong"
NEVER_HELD = "`never` claims held"
ANSWERED = "Questions answered correctly"
COUNTS_FAULTS = (NEVER_LEARNED, WRONG_ENDINGS, NEVER_HELD)

MIN_SHARE = 0.95
MAX_WRONG_SHARE = 0.03
MAX_CALLS, MAX_IMPORT_CALLS = 1, 0.25
MAX_CHARACTERS = 3500


def grade(outcome: Outcome, verdicts: Verdicts) -> Iterator[tuple[str, bool, str, Verdict]]:
    """Yield each judged item as its measure, whether it is a miss, its text and its verdict."""
    person = outcome.person
    for label, current in zip(person.current, verdicts.current, strict=True):
        yield TRUE_HELD, not (current.complete and current.stated_by), label.fact, current
    for fact, held in zip(outcome.held, verdicts.held, strict=True):
        yield WORTH_KEEPING, held.quality != "good", f"{fact.text} [{held.quality}]", held
    for label, due in zip(person.ended, verdicts.due, strict=True):
        yield DUE_MADE, bool(due.asserted_by), label.fact, due
        if not due.asserted_by:
            yield NEVER_LEARNED, not due.ended_as, label.fact, due
    for fact, ending in zip(outcome.ended, verdicts.endings, strict=True):
        yield WRONG_ENDINGS, not ending.correct, f"{fact.text} [{fact.reason}, {fact.ended_by or fact.until}]", ending
    for label, never in zip(person.never, verdicts.never, strict=True):
        yield NEVER_HELD, bool(never.asserted_by), label.claim, never
    for question, given, answer in zip(person.questions, outcome.answers, verdicts.answers, strict=False):
        yield ANSWERED, not answer.correct, f"{question.text} [{given}]", answer


def show(run: Run) -> bool:
    """Print each miss and then the table. Returns whether every target is met."""
    totals: dict[str, int] = defaultdict(int)
    misses: dict[str, list[str]] = defaultdict(list)
    for outcome, verdicts in zip(run.outcomes, run.verdicts, strict=True):
        for measure, is_miss, text, verdict in grade(outcome, verdicts):
            totals[measure] += 1
            if is_miss:
                misses[measure].append(" ".join(f"{outcome.person.name} {verdict.id}: {text} {verdict.note}".split()))
    for measure, lines in misses.items():
        heading = "Due endings that were never learned" if measure == NEVER_LEARNED else f"Misses: {measure}"
        print(heading, *lines, sep="\n  ", end="\n\n")

    def share_row(measure: str, target: str = "") -> float:
        missed, total = len(misses[measure]), totals[measure]
        count = missed if measure in COUNTS_FAULTS else total - missed
        _print_row(measure, f"{count} of {total}", f"{count / total:.1%}" if total else "-", target)
        return missed / total if total else 0

    _print_row("", "Count", "Result", "Target")
    met = []
    for measure in (TRUE_HELD, WORTH_KEEPING, DUE_MADE):
        met.append(1 - share_row(measure, f"at least {MIN_SHARE:.0%}") >= MIN_SHARE)
    share_row(NEVER_LEARNED)
    met.append(share_row(WRONG_ENDINGS, f"under {MAX_WRONG_SHARE:.0%}") < MAX_WRONG_SHARE)

    costs = [cost for outcome in run.outcomes for cost in outcome.costs.values()]
    said = sum(len(outcome.person.own_messages) for outcome in run.outcomes)
    calls, characters = sum(cost.calls for cost in costs), sum(cost.characters for cost in costs)
    max_calls = MAX_IMPORT_CALLS if run.imported else MAX_CALLS
    _print_row("Model calls a message", f"{calls} / {said}", f"{calls / said:.2f}", f"at most {max_calls}")
    average = f"{characters / said:,.0f}"
    _print_row("Prompt characters a message", f"{characters:,} / {said}", average, f"at most {MAX_CHARACTERS:,}")
    met += [calls <= max_calls * said, characters <= MAX_CHARACTERS * said]

    share_row(NEVER_HELD)
    if totals[ANSWERED]:
        share_row(ANSWERED)
    if set_aside := sum(outcome.set_aside for outcome in run.outcomes):
        print(f"Learning jobs that failed and were set aside: {set_aside}")
    print(f"Judged by {run.judge}. Targets met: {sum(met)} of {len(met)}.")
    return all(met)


def _print_row(measure: str, count: str, result: str, target: str) -> None:
    print(f"{measure:44}{count:>16}{result:>9}  {target}".rstrip())
