"""`compare` and `tune` as a user runs them."""

import json
import signal
from pathlib import Path

import pytest

from resource_consumer import ConfigError
from resource_consumer._cli.compare import Comparing
from resource_consumer._cli.proposal_files import ProposalFiles
from resource_consumer._cli.tune import Tuning
from resource_consumer._core.scores import format_total
from resource_consumer._core.units import format_elapsed
from resource_consumer._tuning.search import Search
from resource_consumer._views.outputs import Outputs
from tests.consumer.autoscaling.test_hpa_controller import resource
from tests.consumer.manifests.charts import container, hpa, marked, quota, scaled_object, workload, write
from tests.consumer.processes import cli
from tests.consumer.tuning.test_search import STAIRS

EXAMPLES = Path(__file__).parents[3] / "examples"


def aiming_at(percent, **spec):
    metric = resource()
    metric["resource"]["target"]["averageUtilization"] = percent
    return hpa(**{"maxReplicas": 20, "metrics": [metric]} | spec)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.json").write_text(json.dumps({"steps": STAIRS, "budget": {"overloaded": "50s"}}))
    write(Path("today.yaml"), workload(replicas=4), aiming_at(90))


def compared(*others, scenario="s.json", report=None, markdown=None, gate=False):
    for name, objects in zip("bcd", others, strict=False):
        write(Path(f"{name}.yaml"), *objects)
    comparing = Comparing(outputs=Outputs(report=report, markdown=markdown), is_gate=gate)
    return comparing.run([scenario, "today.yaml", *(f"{name}.yaml" for name in "bcd"[: len(others)])])


def test_compare_says_who_is_better_and_calls_the_same_a_tie(capsys):
    result = compared([aiming_at(35)], [aiming_at(90, maxReplicas=21)], report="r.html")
    a, b, c = (each["scores"] for each in result["candidates"])
    more = b["core_hours"] / a["core_hours"] - 1
    assert (a == c, b["overloaded_seconds"] < a["overloaded_seconds"]) == (True, True)
    assert result["message"].startswith(f"B costs {more:.0%} more core-hours, is overloaded for")
    assert "C and A are a tie" in result["message"]
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["target.cpu", "90%", "35%", "90%"] in lines
    assert ["maxReplicas", "20", "20", "21"] in lines
    assert "C and A are a tie" in Path("r.html").read_text()


def test_a_difference_within_the_noise_is_a_tie():
    result = compared([aiming_at(90, behavior={"scaleDown": {"stabilizationWindowSeconds": 299}})])
    assert "ties on overload" in result["message"] or "are a tie" in result["message"]


def test_larger_pods_are_not_called_cheaper_for_being_fewer():
    large = workload(replicas=3, pod={"containers": [container(cpu="400m")]})
    result = compared([large, aiming_at(90)])
    small, large = (each["scores"] for each in result["candidates"])
    assert (large["replica_hours"] < small["replica_hours"], "more core-hours" in result["message"]) == (True, True)


def test_a_run_that_ends_early_is_not_called_cheaper():
    Path("e.json").write_text(json.dumps({"steps": [{**STAIRS[1], "expect": {"never_above": 14}}, STAIRS[1]]}))
    message = compared([aiming_at(20)], scenario="e.json")["message"]
    assert (message.startswith("B fails an expectation that A meets"), "core-hours" in message) == (True, False)
    assert message.endswith("so their totals cannot be compared.")


@pytest.mark.slow
def test_plan_compare_and_tune_show_the_same_figures_for_the_same_settings():
    pins = "--pin=scaleUp", "--pin=scaleDown", "--pin=minReplicas", "--pin=target=30..60"
    tuned = cli("tune", "s.json", "-f", "today.yaml", "-o", "best.yaml", "--json", *pins)
    of_tune = [json.loads(tuned.stdout)[key] for key in ("before", "best")]
    of_compare = json.loads(cli("compare", "s.json", "today.yaml", "best.yaml", "--json").stdout)["candidates"]
    of_plan = []
    for more, result in zip(([], ["-f", "best.yaml"]), of_tune, strict=True):
        # `plan` begins with the count that it is given.
        started = json.loads(Path("s.json").read_text()) | {"workload": {"replicas": result["replicas"][0][1]}}
        Path("p.json").write_text(json.dumps(started))
        of_plan.append(json.loads(cli("plan", "p.json", "-f", "today.yaml", *more, "--json").stdout))
    rows = {line.split()[0]: line.split()[1:3] for line in reversed(tuned.stderr.splitlines()) if line.strip()}
    for mark, *results in zip(("today", "proposed"), of_plan, of_compare, of_tune, strict=True):
        planned, *others = ([result[key] for key in ("scores", "replicas", "pass_chance")] for result in results)
        assert others == [planned, planned]
        scores = results[0]["scores"]
        assert rows[mark] == [format_total(scores["core_hours"]), format_elapsed(scores["overloaded_seconds"])]
    assert of_plan[0]["scores"] != of_plan[1]["scores"]


@pytest.mark.usefixtures("few_checks")
@pytest.mark.slow
def test_ctrl_c_stops_the_search_and_gives_the_best_so_far(monkeypatch):
    assess, searches = Search._assess, []

    def assess_until_there_is_a_best(search, points):
        assess(search, points)
        if search.best and not searches:
            searches.append((search, search.best))
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Search, "_assess", assess_until_there_is_a_best)
    results = [Tuning().run("s.json", ["today.yaml"])]
    assert (results[0]["exit_status"], results[0]["result"]) == (130, "interrupted")
    assert searches[0][0].best == searches[0][1]
    assert results[0]["best"]["scores"]["overloaded_seconds"] <= 50
    assert "the search was stopped, so this is only the best so far" in results[0]["warnings"]


def test_tune_does_not_overwrite_its_input():
    done = cli("tune", "s.json", "-f", "today.yaml", "-o", "today.yaml")
    assert (done.returncode, "would overwrite the input" in done.stderr) == (2, True)


def test_no_manifest_is_made_of_the_copy_that_a_scenario_holds():
    Path("own.json").write_text(json.dumps({"manifests": [workload(), aiming_at(90)], "steps": STAIRS}))
    with pytest.raises(ConfigError, match="give the real manifests with -f"):
        Tuning(files=ProposalFiles("best.yaml")).run("own.json")
    assert not Path("best.yaml").exists()


def test_an_hpa_by_itself_goes_on_the_first_candidates_pods_and_not_the_scenarios():
    write(Path("meshed.yaml"), marked(workload(), {"sidecar.istio.io/inject": "true"}), aiming_at(90))
    Path("own.json").write_text(json.dumps({"manifests": "meshed.yaml", "steps": STAIRS}))
    assert "B and A are a tie" in compared([aiming_at(90)], scenario="own.json")["message"]


@pytest.mark.slow
def test_what_tune_writes_of_a_live_object_can_be_applied_and_proved():
    live = aiming_at(90) | {"status": {"currentReplicas": 4}}
    live["metadata"] |= {"resourceVersion": "7", "uid": "u"}
    write(Path("live.yaml"), workload(replicas=4), live, quota({"pods": "19"}))
    pins = ["--pin=scaleUp", "--pin=scaleDown", "--pin=maxReplicas=18"]
    done = cli("tune", "s.json", "-f", "live.yaml", "-o", "best.yaml", "--proof=proof.yaml", "--proof-cpu=9", *pins)
    assert done.returncode == 0, done.stdout + done.stderr
    best = json.loads(Path("best.yaml").read_text())
    assert not {"status", "resourceVersion", "uid"} & {*best, *best["metadata"]}
    assert "ResourceQuota" not in Path("proof.yaml").read_text()
    assert "the controller's default flags" in Path("proof.yaml").read_text()


@pytest.mark.slow
def test_a_triggers_target_stays_whole_where_keda_wants_that_and_no_password_is_printed():
    trigger = {"type": "redis", "metadata": {"address": "u:password@host", "listLength": "5"}}
    write(Path("keda.yaml"), workload(), scaled_object(triggers=[trigger], maxReplicaCount=20))
    own = {"replicas": 1, "queue": {"rate": "1/m"}}
    steps = [{"enqueue": 10, "for": "20m"}]
    Path("k.json").write_text(json.dumps({"workload": own, "budget": {"longest_wait": "70s"}, "steps": steps}))
    pins = "--pin=scaleUp", "--pin=scaleDown", "--pin=minReplicas"
    done = cli("tune", "k.json", "-f", "keda.yaml", "-o", "best.yaml", *pins)
    assert (done.returncode, "password" in done.stdout + done.stderr) == (0, False), done.stdout + done.stderr
    assert json.loads(Path("best.yaml").read_text())["spec"]["triggers"][0]["metadata"] == {
        "address": "u:password@host",
        "listLength": "1",
    }


def test_a_pin_that_a_webhook_would_refuse_is_refused():
    write(Path("keda.yaml"), workload(replicas=4), scaled_object())
    done = cli("tune", "s.json", "-f", "keda.yaml", "--pin=minReplicas=0")
    assert (done.returncode, "refuses a minReplicaCount of 0" in done.stderr) == (2, True), done.stderr
