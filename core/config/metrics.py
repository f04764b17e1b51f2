"""This process's Prometheus metrics. No label names a person, a room or a workspace."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)


def _histogram(name: str, description: str, *buckets: float) -> Histogram:
    return Histogram(f"whilom_{name}_seconds", description, buckets=buckets, registry=REGISTRY)


def _counter(name: str, description: str, label: str, *values: str) -> Counter:
    counter = Counter(f"whilom_{name}", description, [label], registry=REGISTRY)
    for value in values:  # Prometheus sees no increase in a series that first appears at 1.
        counter.labels(value)
    return counter


def _gauge(name: str, description: str, *labels: str) -> Gauge:
    return Gauge(f"whilom_{name}", description, labels, registry=REGISTRY)


REPLY_SECONDS = _histogram(
    "reply", "Time from starting on a message until its reply is sent.", 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120
)
RECALL_SECONDS = _histogram(
    "recall", "Time to recall memories for an answer.", 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
)
LEARNING_SECONDS = _histogram(
    "learning", "Time to extract facts from one exchange or batch.", 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320
)
TOKENS = _counter("tokens", "Tokens used by the chat models.", "purpose", "answers", "learning")
ERRORS = _counter("errors", "Failed attempts.", "kind", "model", "turn", "command", "send", "learning")
REFUSALS = _counter(
    "refusals",
    "Messages that got no answer from the model, on purpose.",
    "reason",
    *("not_allowed", "person_rate", "total_rate", "person_budget", "total_budget"),
)
OUTLETS = _gauge("outlets", "Workspaces or bots that this process is signed in to and answers for.", "platform")
TASKS = _gauge("tasks", "Tasks in this process's event loop.")

# These gauges are read from the journal at each scrape, so every process reports the same values.
JOURNAL_UP = _gauge("journal_up", "Whether the journal answered this scrape.")
BACKLOG = _gauge("backlog_jobs", "Jobs waiting in the queue.", "queue")
BACKLOG_AGE = _gauge("backlog_age_seconds", "The age of the oldest waiting job.", "queue")
SET_ASIDE = _gauge("set_aside_jobs", "Exchanges that were set aside after learning from them failed.")
TOKENS_TODAY = _gauge("tokens_today", "Tokens that the installation has spent since midnight UTC.", "purpose")


@contextmanager
def track_outlet(outlet: str) -> Iterator[None]:
    """Count a workspace or bot as connected while the block runs."""
    with OUTLETS.labels(outlet.partition(":")[0]).track_inprogress():
        yield


def is_platform_connected(platform: str) -> bool:
    samples = [sample for family in OUTLETS.collect() for sample in family.samples]
    return any(sample.value for sample in samples if sample.labels["platform"] == platform)
