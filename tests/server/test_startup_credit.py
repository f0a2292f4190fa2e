import pytest

from resource_consumer_server._startup_credit import StartupCredit


@pytest.mark.parametrize("first_load_at", [0, 4, 30])
def test_by_the_time_it_has_run_out_the_process_has_used_no_more_than_its_level(first_load_at):
    credit, used, now = StartupCredit(0.5, 0), 0.5, first_load_at
    assert credit.level_to_burn(0, 0) == 0
    while now < 40:
        burned = credit.level_to_burn(now, 60)
        until = min(now + 2, credit.runs_out_at, 40)
        used, now = used + burned / 1000 * (until - now), until
    assert burned == 60
    assert used == pytest.approx(min(0.06 * 40, 0.5 + 0.06 * (40 - first_load_at)))
    assert used - 0.5 + credit.seconds(40) == pytest.approx(0.06 * (40 - first_load_at))


def test_with_no_credit_the_level_is_burned_from_the_start():
    assert StartupCredit(0, 0).level_to_burn(0, 60) == 60
