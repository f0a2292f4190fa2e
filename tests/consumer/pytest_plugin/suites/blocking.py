import pytest

from resource_consumer import BlockingResourceConsumer

pytestmark = pytest.mark.resource_consumer(period="50ms", metrics={"QPS": 1})


def test_breaks_during_a_wait(local_consumer, faults):
    faults(local_consumer).break_the_background()
    local_consumer.run_scenario({"steps": [{"for": "1h"}]})


def test_breaks_unnoticed(local_consumer, faults):
    faults(local_consumer).break_the_background().sleep_until_broken()


def test_load_is_refused(local_consumer, faults):
    faults(local_consumer).refuse_the_load()
    next(event for event in local_consumer.events() if event.kind == "load_judged" and event.outcome == "refused")


@pytest.mark.resource_consumer(metrics={"QPS": 2})
def test_the_next_one_is_fine(local_consumer):
    assert type(local_consumer) is BlockingResourceConsumer
    assert next(event for event in local_consumer.events() if event.kind == "tick_sent").levels == {"metric:QPS": 2}


@pytest.fixture
def loaded(local_consumer):
    local_consumer.wait_for_delivery()
    yield local_consumer
    local_consumer.pause()  # it still runs


def test_through_a_fixture(loaded): ...


def test_needs_a_context(throwaway_consumer): ...


@pytest.mark.resource_consumer("k8s://default/deploy/web")
def test_needs_a_context_too(workload_consumer): ...


@pytest.fixture
def own():
    with BlockingResourceConsumer(period="50ms", metrics={"QPS": 1}) as rc:
        yield rc


def test_own_fixture_breaks(own, faults):
    faults(own).break_the_background().sleep_until_broken()
