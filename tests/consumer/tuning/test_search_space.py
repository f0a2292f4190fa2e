import random
from itertools import product

import pytest

from resource_consumer._tuning.search_space import SearchSpace

SIZES = 14, 10, 11


@pytest.mark.parametrize("seed", range(10))
def test_it_finds_the_cheapest_point_that_is_generous_enough_in_a_tenth_of_the_runs(seed):
    rng = random.Random(seed)
    costs, gains = ([sorted(rng.random() for _ in range(size)) for size in SIZES] for _ in range(2))

    def total(tables, point):
        return sum(table[index] for table, index in zip(tables, point, strict=True))

    space, tried, best = SearchSpace(SIZES, (0, 0, 0), range(3)), [], 9
    while points := space.most_informative(8):
        tried += points
        best = min([best, *(total(costs, point) for point in points if total(gains, point) > 1.5)])
        for point in tried:
            space.rule_out(point, leaner=total(gains, point) <= 1.5, more_generous=total(costs, point) >= best)
    every = [*product(*map(range, SIZES))]
    assert best == min(total(costs, point) for point in every if total(gains, point) > 1.5)
    assert len(tried) == len({*tried}) < len(every) / 10
