"""Never lost, and at once: `whilom run` goes through each outage without a restart."""

import random

import pytest

from core.storage.graph import embedded
from tests.promises.faults.audit import Audit
from tests.promises.faults.crowd import Crowd
from tests.promises.faults.disks import small_disk
from tests.promises.faults.outages import OUTAGES, a_model_that_never_answers
from tests.promises.faults.rig import rigged
from tests.promises.share import share
from tests.support.servers import require

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(scope="module")
def patient_rig(tmp_path_factory):
    require("The embedded FalkorDB", None if embedded.find_embedded_binaries() else "falkordblite is not installed")
    folder = tmp_path_factory.mktemp("outages")
    with small_disk(folder / "data"), rigged(folder) as rig:
        rig.start("whilom")
        yield rig


@pytest.fixture
def hasty_rig(tmp_path, embedded_graph):
    with rigged(tmp_path, WHILOM_MODEL_TIMEOUT="1", WHILOM_EXTRACTION_TIMEOUT="3") as rig:
        rig.start("whilom")
        yield rig


@pytest.mark.parametrize("outage", share(OUTAGES, in_ci=3), ids=lambda outage: outage.__name__)
def test_each_message_gets_an_answer_or_an_honest_error_and_the_backlog_drains_after(request, reach, outage):
    rig = request.getfixturevalue("hasty_rig" if outage is a_model_that_never_answers else "patient_rig")
    chance = random.Random(f"{outage.__name__} {reach.seed}")
    for _ in range(reach.times):
        with Crowd(rig.pair(), chance) as crowd:
            try:
                outage(rig, crowd, chance)
            finally:
                rig.mend()
            audit = Audit(rig, crowd, model_failed="model" in outage.__name__)
        reach.totals.update(audit.counts)
        audit.require_no_fault()
