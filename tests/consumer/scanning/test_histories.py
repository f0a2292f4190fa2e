"""From a history to findings, a fit and a proposal."""

from dataclasses import replace

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.scan import Scanning
from resource_consumer._cli.tune import Tuning
from resource_consumer._history.saved import as_line
from resource_consumer._scanning.assessment import assess
from resource_consumer._scanning.measures import measure
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._views.outputs import Outputs
from tests.consumer.manifests.charts import container, hpa, workload, write
from tests.consumer.manual import ROOT

from .synthetic import Run, Service, daily, example

HOURS = 12 * 3600
pytestmark = pytest.mark.usefixtures("compiled")


def history(seconds=HOURS, **service):
    return Run(Service(**{"load": daily(5000, 1, spikes=8)} | service), seconds).history()


def scanned(history):
    return assess(history).workload


def codes(workload):
    return [each.code for each in workload.findings]


def test_a_history_from_an_hpa_alone_is_trusted_and_gets_a_proposal_that_holds_in_another_model():
    service = Service(load=daily(5000, 1, spikes=8), target=25, sidecar=(100, 0.1), most=60)
    found = scanned(Run(service, HOURS).history())
    assert (found.fit.is_trusted, abs(found.fit.replica_hours_error) < 0.05, codes(found)) == (True, True, [])
    assert found.proposal.scores.core_hours < 0.9 * found.today.core_hours
    target = int(found.proposal.settings["target.cpu"].removesuffix("%"))
    ticks = Run(replace(service, target=target, load=daily(5000, 2, spikes=8)), HOURS).ticks
    assert max(totals["app"] / ready for _, ready, _, totals in ticks) <= service.request


def test_a_window_that_is_not_exported_is_fitted_and_a_wrong_one_is_not_trusted():
    recorded = history(2 * 86400, window=1800)
    fitted = scanned(recorded)
    assert (fitted.fit.is_trusted, "fitted, as a window of 30m" in fitted.notes[0]) == (True, True)
    told = scanned(recorded.model_copy(update={"behavior_source": "the manifests"}))
    assert (told.fit.is_trusted, told.proposal) == (False, None)
    assert "as with a window of 30m, and not as the manifests say" in told.findings[-1].message


@pytest.mark.parametrize("service", [{}, {"least": 20}], ids=["a count that moves", "one that stays"])
def test_a_sidecar_that_the_series_lack_is_not_trusted(service):
    whole = history(sidecar=(200, 0.02), **service)
    today = whole.today.model_copy(update={"containers": {"app": whole.today.containers["app"]}})
    found = scanned(whole.model_copy(update={"today": today, "cpu": {"app": whole.cpu["app"]}}))
    assert (found.fit.is_trusted, found.proposal, "sidecar" in found.findings[-1].message) == (False, None, True)


@pytest.mark.parametrize("start", [3600, 10 * 3600], ids=["in the fitted part", "in the scored part"])
def test_a_hand_on_the_count_is_not_trusted(start):
    found = scanned(history(hand=(start, start + 1800, 25)))
    assert (found.fit.is_trusted, found.proposal) == (False, None)
    assert "the count was 25" in found.findings[-1].message


def test_large_gaps_are_not_trusted_and_small_ones_do_no_harm():
    whole = history()

    def with_gap(minutes):
        cpu = [None if 100 <= index < 100 + minutes else each for index, each in enumerate(whole.cpu["app"])]
        return scanned(whole.model_copy(update={"cpu": {"app": cpu}}))

    assert (with_gap(10).fit.is_trusted, with_gap(300).fit.is_trusted) == (True, False)


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ({"least": 30}, ["at_minimum"]),
        ({"most": 12, "target": 50}, ["at_maximum"]),
        ({"most": 6, "limit": 500}, ["at_maximum", "throttled"]),
        ({"memory_target": 40}, ["idle_above_target", "at_maximum"]),
        ({"blind": (3600, 4500)}, ["blind"]),
        ({"window": 0, "load": daily(5000, noise=0.15)}, ["flapping"]),
        ({"node_wait": 120}, ["node_waits"]),
    ],
)
def test_the_usual_findings(service, expected):
    found = scanned(history(**service))
    assert [each for each in codes(found) if each not in ("misfit", "overloaded")] == expected
    assert "throttled" not in expected or (found.fit.is_trusted, found.proposal) == (False, None)


def quiet_and_then_busy(time):
    return 600 if time < HOURS - 2400 else 5000


def proposed_minimum(history):
    return int(scanned(history).proposal.settings["minReplicas"])


def test_a_peak_counts_though_it_came_after_a_change_or_in_a_gap():
    whole = history(least=20, load=quiet_and_then_busy)
    past = whole.today.model_copy(update={"max_replicas": 39})
    changed = whole.model_copy(update={"past": past, "past_samples": len(whole.desired) - 60})
    hidden = whole.model_copy(update={"cpu": {"app": [*whole.cpu["app"][:-45], *[None] * 45]}})
    assert proposed_minimum(history(least=20, load=lambda _: 600)) < 5 < 10 <= proposed_minimum(whole)
    assert proposed_minimum(changed) == proposed_minimum(whole)
    assert not scanned(hidden).proposal or proposed_minimum(hidden) >= proposed_minimum(whole)


def test_a_sidecars_limit_bounds_what_a_pod_can_serve():
    whole = history(least=12, target=70, load=lambda _: 1500, sidecar=(100, 0.5))
    proxy = whole.today.containers["istio-proxy"].model_copy(update={"limits": {"cpu": 120}})
    today = whole.today.model_copy(update={"containers": whole.today.containers | {"istio-proxy": proxy}})
    limited = scanned(whole.model_copy(update={"today": today}))
    assert limited.fit.is_trusted
    assert min(count for _, count in scanned(whole).proposal.counts) < 750 / 120
    assert not limited.proposal or min(count for _, count in limited.proposal.counts) > 750 / 120


def test_a_count_that_stood_still_under_a_blind_hpa_is_no_evidence():
    found = scanned(history(least=30, blind=(0, HOURS - 1800)))
    assert (found.fit.equal, found.fit.is_trusted, found.proposal) == (1, False, None)


def test_a_memory_target_that_was_not_searched_is_named():
    assert "Its memory target was left alone" in scanned(history(memory_target=40, most=20)).advice


def test_an_error_that_is_not_trusted_is_left_out_of_the_table(tmp_path, capsys):
    scan(tmp_path, history(most=6, limit=500))
    row = next(line for line in capsys.readouterr().out.splitlines() if "at_maximum, throttled" in line)
    assert ("not trusted" in row, "%" in row) == (True, False)


def test_a_backlog_gets_no_proposal():
    whole = history()
    today = whole.today.model_dump() | {"targets": [{"name": "s0-kafka-orders", "type": "average", "amount": 300}]}
    found = scanned(
        type(whole)(**whole.model_dump() | {"today": today, "totals": {"s0-kafka-orders": whole.cpu["app"]}})
    )
    assert ("backlog" in codes(found), found.fit.is_trusted, found.proposal) == (True, False, None)


@pytest.mark.parametrize("idle", [0, 80])
def test_idle_cpu_is_measured_and_never_made_up(idle):
    measured = measure(history(3 * 86400, idle=idle, load=daily(5000, noise=0.01))).idle_cpu
    assert measured == pytest.approx(idle, rel=0.25)


def test_noise_that_a_rate_has_smoothed_away_is_measured_and_put_back():
    noisy = history(2 * 86400, load=daily(5000, noise=0.005, spikes=0, jitter=0.05))
    found, unaided = scanned(noisy), scanned(noisy.model_copy(update={"readings": []}))
    assert 0.03 < found.measured["noise"] < 0.05  # the series still has some
    assert (found.fit.is_trusted, unaided.fit.replica_hours_error < -0.05) == (True, True)


def test_a_short_history_gets_a_fit_and_no_advice():
    found = scanned(history(3600, least=30))
    assert (found.fit.is_trusted, found.proposal, found.advice) == (True, None, "it has under 2h of history")


def scan(folder, /, *histories, **flags):
    (folder / "h.jsonl").write_text("".join(map(as_line, histories)))
    return Scanning(source=str(folder / "h.jsonl"), **flags).run()


def test_harm_ranks_before_saving_and_one_workloads_trouble_stops_no_other(tmp_path):
    lost = history().model_copy(update={"name": "lost", "today": None, "trouble": "no answer"})
    odd = history(name="odd", least=50, most=40)
    small, large = history(name="small", least=15), history(name="large", least=35)
    result = scan(tmp_path, lost, odd, small, large, history(name="hurt", most=6, limit=500))
    assert [each["name"] for each in result["workloads"] if each["fit"]] == ["hurt", "large", "small"]
    assert {each["name"]: each["advice"] for each in result["workloads"]}["odd"].count("maxReplicas") == 1
    assert (result["exit_status"], len(result["workloads"])) == (0, 5)


def test_not_even_a_fault_of_ours_stops_the_scan(monkeypatch):
    monkeypatch.setattr("resource_consumer._scanning.assessment.fit_model", lambda *_: 1 / 0)
    found = scanned(history(3600))
    assert (found.name, codes(found), "ZeroDivisionError" in found.findings[0].message) == ("web", ["unreadable"], True)


def test_a_written_scenario_gives_the_same_figures_and_keeps_its_sidecar_beside_a_chart(tmp_path):
    recorded = history(sidecar=(100, 0.1), window=900).model_copy(update={"least_to_drain": 6})
    (found,) = scan(tmp_path, recorded, folder=str(tmp_path / "found"))["workloads"]
    scenario = tmp_path / "found/shop/web.yaml"
    planned = plan_scenario(scenario)
    assert (planned.result, planned.scores.core_hours) == (
        "passed",
        pytest.approx(found["today"]["core_hours"], rel=0.02),
    )
    chart = write(tmp_path / "m.yaml", workload("web", pod={"containers": [container("app", "500m")]}), hpa("web"))
    beside = read_scenario(scenario, chart)
    assert (beside.pod.reserved["cpu"], beside.workload.least_to_drain) == (600, 6)
    write(chart, workload("web", pod={"containers": [container("app", "50m")]}), hpa("web"))
    smaller = read_scenario(scenario, chart)
    assert smaller.describe_pod(0, smaller.pod, "").capacity["cpu"] == pytest.approx(55, abs=1)


def test_tune_proposes_nothing_from_a_scenario_that_is_not_trusted(tmp_path):
    scan(tmp_path, history(hand=(3600, 7200, 25)), folder=str(tmp_path / "found"))
    scenario = tmp_path / "found/shop/web.yaml"
    result = Tuning().run(str(scenario))
    assert (result["exit_status"], result["best"], "the count was 25" in result["message"]) == (3, None, True)
    assert any("the count was 25" in each for each in plan_scenario(scenario).warnings)


def test_an_edited_scenario_is_kept_and_no_name_leaves_the_folder(tmp_path):
    folder, short = tmp_path / "found", history(3600)
    scan(tmp_path, short, short.model_copy(update={"namespace": "..", "name": "../up"}), folder=str(folder))
    assert sorted(str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*.yaml")) == [
        "found/_./_._up.yaml",
        "found/shop/web.yaml",
    ]
    scan(tmp_path, history(3600, target=50), folder=str(folder))
    edited = (folder / "shop/web.yaml").read_text() + "budget: {overloaded: 1m}\n"
    (folder / "shop/web.yaml").write_text(edited)
    (again,) = scan(tmp_path, short, folder=str(folder))["workloads"]
    assert ("averageUtilization: 50" in edited, (folder / "shop/web.yaml").read_text()) == (True, edited)
    assert "has been edited" in again["notes"][-1]


def test_manifests_give_the_behavior_and_the_disruption_budget(tmp_path):
    spec = {"selector": {"matchLabels": {"app": "release-name-web"}}, "minAvailable": 17}
    pdb = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    scaler = hpa("release-name-web", behavior={"scaleDown": {"stabilizationWindowSeconds": 600}})
    manifests = [str(write(tmp_path / "m.yaml", workload("release-name-web"), scaler, pdb))]
    (found,) = scan(tmp_path, history(name="prod-web", least=30, window=600), manifests=manifests)["workloads"]
    assert (found["notes"][0], found["proposal"]["settings"]["minReplicas"]) == (
        "its `behavior` is from the manifests",
        "18",
    )


def test_names_stay_text_in_the_report_and_the_summary(tmp_path):
    outputs = Outputs(report=tmp_path / "r.html", markdown=tmp_path / "s.md")
    scan(tmp_path, history(3600).model_copy(update={"name": "</script><img>|@all"}), outputs=outputs)
    assert "<img>" not in (tmp_path / "r.html").read_text()
    assert "| ` shop/</script><img>\\|@all ` |" in (tmp_path / "s.md").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [("kind: Deployment\n", "For manifests, use -f"), ('{"format": 2}', "upgrade"), ("", "has no workload")],
)
def test_what_is_no_record_is_refused(tmp_path, text, words):
    (tmp_path / "h").write_text(text)
    with pytest.raises(ConfigError, match=words):
        Scanning(source=str(tmp_path / "h")).run()


def test_the_example_is_what_its_generator_writes():
    assert (ROOT / "examples/history.jsonl").read_text() == example()
