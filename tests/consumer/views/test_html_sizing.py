from resource_consumer._core.calendar import Calendar
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation.simulator import Simulator
from resource_consumer._views.html.canvas import Canvas
from resource_consumer._views.html.history import History
from resource_consumer._views.html.sizing import sizing_panels


def test_a_vpa_gets_usage_request_limit_and_recommendation_for_one_pod():
    workload = {"replicas": 2, "requests": {"cpu": "400m"}, "limits": {"cpu": "800m"}}
    vpa, history = {"updatePolicy": {"updateMode": "InPlaceOrRecreate"}}, History()
    scenario = read_scenario({"workload": workload, "vpa": vpa, "steps": [{"cpu": "1", "for": "25h"}]})
    Simulator(scenario, Settings(5), 0, history).run(scenario.steps)
    cpu, _memory = sizing_panels(Canvas(history.end, Calendar()), history.sizing)
    lines = {trace["name"]: (trace["y"][0], trace["y"][-1]) for trace in cpu.traces}
    assert lines.pop("its bounds")[0] < 587
    assert lines == {"usage": (500, 500), "request": (400, 587), "limit": (800, 1174), "recommended": (587, 587)}
