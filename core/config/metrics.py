"""This process's Prometheus metrics. No label names a person, a room or a workspace."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _seconds(name: str, meaning: str, *buckets: float) -> Histogram:
    return Histogram(f"whilom_{name}_seconds", meaning, buckets=buckets, registry=REGISTRY)


def _counter(name: str, meaning: str, label: str, *values: str) -> Counter:
    counter = Counter(f"whilom_{name}", meaning, [label], registry=REGISTRY)
    for value in values:  # A series that starts at 1 shows no increase.
        counter.labels(value)
    return counter


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"whilom_{name}", meaning, labels, registry=REGISTRY)


REPLY_SECONDS = _seconds(
    "reply", "From taking up a message until its reply is sent.", 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120
)
RECALL_SECONDS = _seconds(
    "recall", "The recall before an answer.", 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
)
LEARNING_SECONDS = _seconds(
    "learning", "The extraction of one exchange or batch.", 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320
)
TOKENS = _counter("tokens", "Tokens of the chat models.", "purpose", "answers", "learning")
ERRORS = _counter("errors", "Failed attempts.", "kind", "model", "turn", "command", "send", "learning")
REFUSALS = _counter(
    "refusals",
    "Messages that got no answer from the model, on purpose.",
    "reason",
    *("not_allowed", "person_rate", "total_rate", "person_budget", "total_budget"),
)
OUTLETS = _gauge("outlets", "Workspaces or bots that this process has signed in and answers for.", "platform")
TASKS = _gauge("tasks", "Tasks in this process's event loop.")

# Read from the journal at each scrape, so every process reports the same.
JOURNAL_UP = _gauge("journal_up", "Whether the journal answered this scrape.")
BACKLOG = _gauge("backlog_jobs", "Jobs that wait.", "queue")
BACKLOG_AGE = _gauge("backlog_age_seconds", "The age of what has waited longest.", "queue")
SET_ASIDE = _gauge("set_aside_jobs", "Exchanges that were set aside.")
TOKENS_TODAY = _gauge("tokens_today", "Tokens that the installation has spent since midnight UTC.", "purpose")


@contextmanager
def track_outlet(outlet: str) -> Iterator[None]:
    with OUTLETS.labels(outlet.partition(":")[0]).track_inprogress():
        yield


def is_platform_connected(platform: str) -> bool:
    return any(
        each.value for family in OUTLETS.collect() for each in family.samples if platform in each.labels.values()
    )
