"""`scan URL`, against a real Prometheus that has been given a made-up cluster with the troubles of real ones."""

import json
import time
from dataclasses import replace

import pytest

from tests.consumer.processes import cli, closed_port
from tests.consumer.scanning.synthetic import HPA, Run, Service, daily

from .backfill import backfill, lines_of, serving

SECONDS = 8 * 3600
WEB = Service(load=daily(3000, 1, spikes=12), target=30, sidecar=(100, 0.1))


def plain(job, name, labels, samples):
    """As an operator scrapes: its own labels stay where the series has none of that name."""
    own = {"pod": "exporter-1", "container": "kube-state-metrics"} if job == "state" else {}
    yield name, own | labels | {"job": job}, samples
    if name == "container_cpu_usage_seconds_total" and labels["container"] == "app":
        yield from ((name, labels | {"job": job, "container": each}, samples) for each in ("", "POD"))


def doubled(*series):
    """An HA pair, whose second scrapes a little later."""
    for name, labels, samples in plain(*series):
        yield name, labels | {"prometheus_replica": "a"}, samples
        yield name, labels | {"prometheus_replica": "b"}, [(when + 7, value) for when, value in samples]


def exported(job, name, labels, samples):
    if job == "state":
        labels = {
            f"exported_{key}" if key in ("namespace", "pod", "container") else key: each for key, each in labels.items()
        }
        labels |= {"namespace": "monitoring", "pod": "exporter-1", "container": "kube-state-metrics"}
    yield name, labels, samples


def with_gap(job, name, labels, samples):
    """The exporter is away for a while, and comes back as another instance."""
    away = START + 3 * 3600
    yield name, labels | {"instance": "old"}, [each for each in samples if each[0] < away]
    yield name, labels | {"instance": "new"}, [each for each in samples if each[0] > away + 900]


def labelled(**more):
    return lambda *series: ((name, labels | more, samples) for name, labels, samples in plain(*series))


def without(*words):
    return lambda *series: (each for each in plain(*series) if not any(word in each[0] for word in words))


def until(seconds):
    return lambda job, name, labels, samples: plain(
        job, name, labels, [each for each in samples if each[0] < START + seconds]
    )


def with_a_node_away(job, name, labels, samples):
    """For two hours, a third of the pods are not scraped."""
    if job == "cadvisor" and int(labels["pod"][-1], 16) % 3 == 0:
        samples = [each for each in samples if not START + 5 * 3600 < each[0] < START + 7 * 3600]
    return plain(job, name, labels, samples)


def with_a_budget(job, name, labels, samples):
    yield from plain(job, name, labels, samples)
    if name == f"{HPA}status_desired_replicas":
        own = {"namespace": labels["namespace"], "poddisruptionbudget": "any"}
        yield "kube_poddisruptionbudget_status_expected_pods", own, samples
        yield "kube_poddisruptionbudget_status_desired_healthy", own, [(when, 20) for when, _ in samples]


def as_keda(job, name, labels, samples):
    """Its metric is the app's CPU in millicores, as requests a second might be."""
    if "horizontalpodautoscaler" in labels:
        labels = labels | {"horizontalpodautoscaler": "keda-hpa-web"}
    if "metric_name" in labels:
        labels |= {"metric_name": "s0-prometheus", "metric_target_type": "average"}
    return plain(job, name, labels, samples)


def blind_for_good(job, name, labels, samples):
    if name == f"{HPA}status_condition":
        samples = [(when, 1) for when, _ in samples]
    return without("init_container")(job, name, labels, samples)


START = int(time.time()) // 3600 * 3600 - SECONDS
CASES = [
    ("plain", WEB, plain),
    ("plain", replace(WEB, name="web-api", load=daily(900, 2), sidecar=()), plain),
    ("pair", WEB, doubled),
    ("exported", WEB, exported),
    ("gap", WEB, with_gap),
    ("node-away", WEB, with_a_node_away),
    ("budget", replace(WEB, least=30), with_a_budget),
    ("churn", replace(WEB, rollout_every=1200), plain),
    ("stateful", replace(WEB, kind="StatefulSet", name="db.v1"), plain),
    ("starts", replace(WEB, target=60, startup=(900, 120), ready_after=45, node_wait=90, sidecar=()), plain),
    ("changed", replace(WEB, target=lambda time: 30 if time < 7 * 3600 else 35), plain),
    ("throttled", replace(WEB, target=70, limit=500, most=3), plain),
    ("keda", WEB, as_keda),
    ("no-cadvisor", WEB, without("container_cpu", "container_memory")),
    ("few-series", WEB, without("_time", "replicaset_owner", "status_condition", "memory")),
    ("no-readings", WEB, without("status_target")),
    ("no-init", WEB, without("init_container")),
    ("no-requests", WEB, blind_for_good),
    ("deleted", WEB, until(3600)),
    ("two-clusters", WEB, labelled(cluster="east")),
    ("two-clusters", replace(WEB, target=50, load=daily(5000, 3)), labelled(cluster="west")),
    ("two-sites", WEB, labelled(site="east")),
    ("two-sites", replace(WEB, load=daily(5000, 3)), labelled(site="west")),
]


def texts():
    for namespace, service, scrape in CASES:
        for job, name, labels, samples in Run(service, SECONDS).series(START, interval=30, slow=60):
            yield from (lines_of(*each) for each in scrape(job, name, labels | {"namespace": namespace}, samples))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(folder, texts())
    with serving(folder) as served:
        yield served


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scan")


@pytest.fixture(scope="module")
def found(url, folder):
    done = cli(
        "scan", url, "--json", "-o", folder / "found", "--record", folder / "h.jsonl", "--report", folder / "r.html"
    )
    assert (done.returncode, "scanning: 50%" in done.stderr) == (1, True), done.stderr
    result = json.loads(done.stdout)
    assert "lengthen its retention" in result["warnings"][0]
    return {
        "/".join(filter(None, (each["cluster"], each["namespace"], each["name"]))): each for each in result["workloads"]
    }


def codes(workload):
    return [each["code"] for each in workload["findings"]]


@pytest.mark.parametrize(
    "name",
    [
        "plain/web",
        "pair/web",
        "exported/web",
        "gap/web",
        "node-away/web",
        "churn/web",
        "stateful/db.v1",
        "few-series/web",
        "east/two-clusters/web",
    ],
)
def test_however_it_is_scraped_a_workload_reads_the_same(found, name):
    ticks, workload = Run(WEB, SECONDS).ticks, found[name]
    mean = {each: sum(tick[3][each] for tick in ticks) / len(ticks) for each in ("app", "istio-proxy")}
    assert workload["measured"]["mean_cpu"] == pytest.approx(mean, rel=0.05)
    assert (workload["fit"]["is_trusted"], codes(workload)) == (True, [])
    assert workload["today"]["core_hours"] == pytest.approx(sum(tick[0] for tick in ticks) * 0.6 / 240, rel=0.05)
    assert workload["proposal"]["scores"]["core_hours"] < workload["today"]["core_hours"]


def test_workloads_with_like_names_or_in_other_clusters_stay_apart(found):
    assert found["plain/web-api"]["measured"]["mean_cpu"]["app"] < 900
    assert (found["west/two-clusters/web"]["fit"]["is_trusted"], "deleted/web" in found) == (True, False)
    assert "two clusters" in found["two-sites/web"]["findings"][-1]["message"]


def test_without_the_hpas_own_readings_there_is_no_proposal_and_the_metric_is_named(found):
    workload = found["no-readings/web"]
    assert (workload["fit"]["is_trusted"], workload["proposal"]) == (False, None)
    assert "kube_horizontalpodautoscaler_status_target_metric" in workload["findings"][-1]["message"]


def test_no_minimum_is_proposed_that_would_block_a_drain(found):
    assert found["budget/web"]["proposal"]["settings"]["minReplicas"] == "25"


def test_how_pods_start_is_measured(found):
    measured = found["starts/web"]["measured"]
    assert (measured["ready_after_seconds"], measured["node_wait_seconds"]) == (45, 90)
    assert measured["startup_cpu"] * measured["startup_seconds"] == pytest.approx(900 * 120, rel=0.25)
    assert found["plain/web"]["measured"]["startup_cpu"] == 0


def test_after_a_change_the_fit_is_of_the_old_settings_and_the_advice_for_todays(found):
    changed = found["changed/web"]
    assert (changed["fit"]["is_trusted"], changed["end"] >= START + SECONDS - 300) == (True, True)
    assert changed["today"]["core_hours"] < 0.9 * found["plain/web"]["today"]["core_hours"]
    assert any("its settings changed after 6h5" in each for each in changed["notes"])


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("no-cadvisor/web", "missing", "/metrics/cadvisor"),
        ("no-init/web", "missing", "kube_pod_init_container_resource_requests"),
        ("no-requests/web", "no_requests", "container istio-proxy has none"),
        ("throttled/web", "throttled", "container app"),
    ],
)
def test_what_is_missing_or_wrong_is_named_and_gets_no_proposal(found, name, code, words):
    messages = {each["code"]: each["message"] for each in found[name]["findings"]}
    assert (words in messages[code], found[name]["proposal"]) == (True, None)
    assert next(iter(found)) == "no-requests/web"


def test_kedas_hpa_is_replayed_by_its_own_metric(found):
    keda = found["keda/web"]
    assert (keda["fit"]["within_one"] > 0.8, keda["proposal"]) == (True, None)
    assert any("ScaledObject" in each for each in keda["notes"])


def test_plan_and_tune_take_the_scenarios_and_a_record_scans_the_same(found, folder):
    for name in ("plain/web", "starts/web", "keda/web", "stateful/db.v1"):
        assert cli("plan", folder / f"found/_/{name}.yaml").returncode == 0
    assert cli("tune", folder / "found/east/two-clusters/web.yaml").returncode == 0
    again = json.loads(cli("scan", folder / "h.jsonl", "-n", "starts", "--json").stdout)["workloads"]
    assert [(each["fit"], each["today"]) for each in again] == [
        (found["starts/web"]["fit"], found["starts/web"]["today"])
    ]


@pytest.mark.parametrize("namespace", ["exported", "pair"])
def test_one_namespace(url, namespace):
    done = cli("scan", url, "-n", namespace, "--since", "1d", "--json")
    assert (done.returncode, [each["namespace"] for each in json.loads(done.stdout)["workloads"]]) == (0, [namespace])


def test_a_server_with_nothing_to_scan_says_what_it_lacks(url, tmp_path):
    assert "no HPA in namespace none" in cli("scan", url, "-n", "none").stderr
    with serving(tmp_path) as empty:
        done = cli("scan", empty)
    assert (done.returncode, "install and scrape kube-state-metrics" in done.stderr) == (2, True)
    with closed_port() as port:
        done = cli("scan", f"http://me:secret@127.0.0.1:{port}")
    assert (done.returncode, "secret" in done.stderr) == (2, False)
