import pytest

from resource_consumer._workload.nodes import Nodes, make_room


def test_pods_that_do_not_fit_wait_for_whole_nodes():
    nodes = Nodes(6, 8, 180)
    assert [make_room(nodes, *each) for each in [(0, 6), (10, 7), (100, 15), (190, 15), (280, 15)]] == [6, 6, 6, 14, 22]


@pytest.mark.parametrize(("needed_again_at", "room"), [(1599, 14), (1600, 6)])
def test_an_empty_node_goes_after_ten_minutes(needed_again_at, room):
    nodes = Nodes(6, 8, 180)
    for time, pods in [(0, 7), (1000, 6), (1300, 2)]:
        make_room(nodes, time, pods)
    assert make_room(nodes, needed_again_at, 7) == room
