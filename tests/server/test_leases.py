import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resource_consumer_server._leases import LeaseTable, Level
from resource_consumer_server._refusal import RefusalError
from resource_consumer_server._settings import Caps

RELEASE = Level()


def table(**caps):
    return LeaseTable(Caps(**caps), now=0)


def test_an_owner_replaces_its_level_and_everyone_else_adds():
    leases = table()
    leases.replace("a", 1, Level(100, 10, {"q": 1}), 10, now=0)
    leases.replace("a", 2, Level(250, 20, {"q": 2}), 10, now=0)
    leases.replace("b", 1, Level(50, 5, {"q": -7}, allow_oom=True), 10, now=0)
    leases.add_anonymous(Level(7), 10, now=0)
    leases.add_anonymous(Level(7), 10, now=0)
    assert (leases.cpu_millicores, leases.memory_bytes, leases.oom_bytes, leases.metrics()) == (314, 25, 5, {"q": -5})


def test_a_retry_is_applied_once_and_an_older_update_not_at_all():
    leases = table()
    applied = [leases.replace("a", n, Level(cpu), 10, now=0) for n, cpu in ((5, 100), (5, 100), (4, 900))]
    assert (applied, leases.cpu_millicores) == ([True, True, False], 100)


def test_a_release_keeps_out_older_updates_until_its_ttl_ends():
    leases = table()
    leases.replace("a", 5, RELEASE, 10, now=0)
    assert not leases.replace("a", 4, Level(100), 10, now=9.9)
    assert leases.replace("a", 4, Level(100), 10, now=10)


def test_expiries_enter_the_integral_at_their_own_times():
    leases = table()
    leases.replace("a", 1, Level(1000), 2, now=1)
    leases.add_anonymous(Level(500), 5, now=2)
    leases.advance(100)
    assert (leases.cpu_level_seconds, leases.cpu_millicores, leases.next_expiry) == (4.5, 0, math.inf)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3000), st.integers(0, 6), st.integers(0, 4))))
def test_the_integral_matches_a_count_made_second_by_second(updates):
    leases, now, levels = table(), 0, {}
    for sequence, (owner, millicores, ttl, pause) in enumerate(updates):
        now += pause
        leases.replace(owner, sequence, Level(millicores), ttl, now)
        levels |= {(owner, now + second): millicores * (second < ttl) for second in range(6)}
    leases.advance(now + 6)
    assert leases.cpu_level_seconds == pytest.approx(sum(levels.values()) / 1000)


def test_a_leased_metric_shows_at_zero_and_goes_with_its_lease():
    leases = table()
    leases.replace("a", 1, Level(metrics={"q": 0}), 1, now=0)
    assert leases.metrics() == {"q": 0}
    leases.advance(1)
    assert leases.metrics() == {}


def test_a_bumped_metric_returns_to_exactly_zero():
    leases = table()
    for ttl, delta in enumerate((0.1, 0.2, -0.7), start=1):
        leases.add_anonymous(Level(metrics={"q": delta}), ttl, now=0)
    leases.advance(3)
    assert repr(leases.metrics()) == "{'q': 0.0}"


def test_idle_bumped_names_make_room_for_new_ones():
    leases = table(metrics=2)
    for now, name in enumerate("abc"):
        leases.add_anonymous(Level(metrics={name: 1}), 1, now)
    assert leases.metrics() == {"b": 0, "c": 1}


@pytest.mark.parametrize(
    ("cap", "level", "ttl"),
    [
        ({"cpu": 150}, Level(51), 1),
        ({"memory": 150}, Level(0, 51), 1),
        ({"duration": 10}, Level(1), 11),
        ({"leases": 1}, Level(1), 1),
        ({"metrics": 1}, Level(metrics={"other": 1}), 1),
    ],
)
def test_a_cap_refuses_more_but_never_a_renewal_or_a_release(cap, level, ttl):
    leases, held = table(**cap), Level(100, 100, {"q": 1})
    leases.replace("a", 1, held, 10, now=0)
    with pytest.raises(RefusalError, match=f"raise --max-{next(iter(cap))}"):
        leases.replace("b", 1, level, ttl, now=0)
    with pytest.raises(RefusalError):
        leases.add_anonymous(level, ttl, now=0)
    assert (leases.cpu_millicores, leases.memory_bytes, leases.metrics()) == (100, 100, {"q": 1})
    assert leases.replace("a", 2, held, 10, now=0)
    assert all(leases.replace(owner, 3, RELEASE, 1e9, now=0) for owner in "bca")
    assert leases.leases == {}


def test_only_so_many_releases_are_remembered():
    leases = table(leases=2)
    for owner in "abc":
        leases.replace(owner, 5, RELEASE, 10, now=0)
    assert [leases.replace(owner, 1, Level(1), 10, now=0) for owner in "abc"] == [True, False, False]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(-1e18, 1e18), st.integers(1, 4)), max_size=60))
def test_a_gauge_is_the_exactly_rounded_sum_of_the_leases_that_are_left(updates):
    leases, held = table(), {}
    for now, (owner, value, ttl) in enumerate(updates):
        leases.replace(owner, now, Level(metrics={"q": value}), ttl, now)
        held = {key: each for key, each in (held | {owner: (value, now + ttl)}).items() if each[1] > now}
        others = [each[0] for key, each in held.items() if key != owner]
        assert leases.metrics() == {"q": math.fsum([value, *others])}
        assert leases.metrics(ignoring=owner) == ({"q": math.fsum(others)} if others else {})


def test_renewals_of_a_long_lease_do_not_pile_up():
    leases = table()
    leases.replace("first to end", 0, Level(1), 500, now=0)
    for now in range(400):
        leases.replace("a", now, Level(1), 1000, now)
    assert (len(leases._expiries) < 30, leases.next_expiry) == (True, 500)
