"""`compare` and `tune` on work that waits."""

import json
from pathlib import Path

import pytest

from resource_consumer import ConfigError
from resource_consumer._cli.compare import Comparing
from resource_consumer._cli.tune import Tuning
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.choices import choices_for
from resource_consumer._views.outputs import Outputs
from tests.consumer.autoscaling.test_hpa_controller import named
from tests.consumer.manifests.charts import hpa, scaled_object, workload, write

SQS = {"type": "aws-sqs-queue", "metadata": {"queueLength": "500"}}
STREAM = {"workload": {"queue": {"rate": 20}}, "steps": [{"arrivals": {"points": {"0s": 20, "5m": 190, "20m": 190}}}]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, few_checks):
    monkeypatch.chdir(tmp_path)


def save(scenario, **autoscalers):
    Path("s.json").write_text(json.dumps(scenario))
    for name, autoscaler in autoscalers.items():
        write(Path(f"{name}.yaml"), workload(replicas=1), autoscaler)
    return ["s.json", *(f"{name}.yaml" for name in autoscalers)]


def up_to(most, trigger=SQS):
    return scaled_object(maxReplicaCount=most, triggers=[trigger])


def tuned(scenario, autoscaler, *pins):
    return Tuning(pins, outputs=Outputs(report="r.html")).run(save(scenario, a=autoscaler)[0], ["a.yaml"])


@pytest.mark.parametrize(
    ("autoscaler", "name"),
    [(up_to(9), "aws-sqs-queue"), (hpa(metrics=[named("External", "AverageValue", 9)]), "kafka_lag")],
)
def test_a_recorded_backlog_is_refused_with_the_lines_to_write(autoscaler, name):
    autoscaler = json.loads(json.dumps(autoscaler).replace('"q"', f'"{name}"'))
    scenario = {
        "workload": {"capacity": {"external": {name: 20}}},
        "steps": [{"external": {name: 50000}, "for": "15m"}],
    }
    words = r"(?s)is a backlog.*queue: \{rate: N\}.*enqueue: 50000"
    with pytest.raises(ConfigError, match=words):
        Comparing().run(save(scenario, a=autoscaler, b=autoscaler))
    with pytest.raises(ConfigError, match=words):
        tuned(scenario, autoscaler)


def test_a_recorded_rate_is_no_backlog():
    rate = {"type": "rabbitmq", "name": "queue", "metadata": {"mode": "MessageRate", "value": "9", "protocol": "http"}}
    arguments = save({"steps": [{"external": {"queue": 50}, "for": "5m"}]}, a=up_to(9, rate), b=up_to(3, rate))
    assert "fewer core-hours" in Comparing().run(arguments)["message"]


def test_a_maximum_that_never_catches_up_is_not_just_cheaper(capsys):
    result = Comparing(outputs=Outputs(report="r.html"), is_gate=True).run(save(STREAM, a=up_to(30), b=up_to(3)))
    assert (result["exit_status"], "has a longest wait of 11m" in result["message"]) == (1, True)
    assert "peak backlog" in capsys.readouterr().out
    assert "Backlog" in Path("r.html").read_text()


@pytest.mark.slow
def test_tune_keeps_the_bound_on_the_wait_and_otherwise_makes_no_wait_longer():
    strict = tuned(STREAM | {"budget": {"longest_wait": "20s"}}, up_to(30), "scaleUp", "scaleDown")
    assert strict["before"]["scores"]["longest_wait_seconds"] > 20 >= strict["best"]["scores"]["longest_wait_seconds"]
    free = tuned(STREAM, up_to(30), "scaleUp", "scaleDown")
    assert free["best"]["scores"]["mean_wait_seconds"] <= 1.02 * free["before"]["scores"]["mean_wait_seconds"]


@pytest.mark.slow
def test_tune_saves_nothing_by_dropping_work():
    scenario = STREAM | {"workload": {"queue": {"rate": 20, "timeout": "50s"}}, "budget": {"longest_wait": "1m"}}
    assert tuned(scenario, up_to(30), "scaleUp", "scaleDown")["best"]["scores"]["dropped"] == 0


@pytest.mark.slow
def test_tune_saves_nothing_by_leaving_work_undone():
    scenario = STREAM | {"steps": [{"enqueue": 60_000, "for": "9m"}], "budget": {"longest_wait": "10m"}}
    assert tuned(scenario, up_to(30), "scaleDown", "minReplicas")["best"]["scores"]["final_backlog"] <= 3000


def test_tune_offers_a_service_no_target_above_its_request():
    read = read_scenario(Path(__file__).parents[3] / "examples/spike.yaml")
    assert max(choices_for(read, [])[0].values) == 100


def test_tune_names_a_maximum_that_is_too_low():
    result = tuned(STREAM | {"budget": {"longest_wait": "1m"}}, up_to(6), "scaleUp", "scaleDown", "target")
    assert (result["cause"], "--pin maxReplicas=12" in result["message"]) == ("max_replicas", True)
