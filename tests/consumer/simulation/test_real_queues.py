"""`plan` against the real workers and the real service that `make queues` recorded."""

import pytest

from tests.consumer.queue_cases import SERVICES, WORKERS, recordings, side_by_side

pytestmark = [pytest.mark.all_seeds, pytest.mark.slow]
RECORDINGS = {each["name"]: each for each in recordings()}


@pytest.mark.parametrize("name", WORKERS)
def test_workers_drain_the_queue_as_predicted(name):
    assert RECORDINGS[name]["scenario"] == WORKERS[name]
    figures = side_by_side(RECORDINGS[name])
    for key, pods in (("drained", 0), ("replica_hours", 0), ("peak", 1)):
        real, predicted = figures[key]
        assert predicted == pytest.approx(real, rel=0.1, abs=pods), key
    assert len({*map(bool, figures["interrupted"])}) == 1


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_slow_for_as_long_as_predicted_or_up_to_twice_that(name):
    """Each real pod has a line of its own, so the old ones stay slow after new ones have come."""
    real, predicted = side_by_side(RECORDINGS[name])["slow_seconds"]
    assert 0.9 * predicted < real < 2 * predicted
