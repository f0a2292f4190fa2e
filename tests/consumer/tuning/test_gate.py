"""`compare --gate`, and the summaries that `--markdown` writes."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from resource_consumer._core.comparison import Comparison, Table
from resource_consumer._tuning.candidates import rise
from resource_consumer._views.markdown import comparison_markdown
from tests.consumer.autoscaling.test_hpa_controller import named
from tests.consumer.manifests.charts import sized, workload, write
from tests.consumer.processes import cli
from tests.consumer.simulation.test_cost import CAPPED, recorded
from tests.consumer.tuning.test_commands import aiming_at, compared, files  # noqa: F401
from tests.consumer.tuning.test_search import STAIRS


def pods(**requests):
    return workload(replicas=4, pod={"containers": [sized("web", {"cpu": "100m"} | requests)]})


def gate(*objects, **scenario):
    Path("g.json").write_text(json.dumps({"steps": STAIRS} | scenario))
    result = compared(objects, scenario="g.json", markdown="summary.md", gate=True)
    return result["exit_status"], Path("summary.md").read_text().splitlines()[2].removeprefix("### ").partition(" (")[0]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ([aiming_at(90)], (0, "Passed: a tie")),
        ([aiming_at(90, maxReplicas=21)], (0, "Passed: a tie")),
        ([aiming_at(40)], (1, "Failed: worse in cost")),
        ([aiming_at(90, maxReplicas=5)], (1, "Failed: worse in service")),
        ([aiming_at(90, minReplicas=6, maxReplicas=6)], (1, "Failed: worse in service")),
        ([pods(memory="1Gi"), aiming_at(90)], (1, "Failed: worse in cost")),
    ],
)
def test_the_gate_fails_what_is_worse_in_service_or_in_cost(change, verdict):
    status, words = gate(*change)
    assert (status, words[: len(verdict[1])]) == verdict


def test_what_is_cheaper_and_serves_as_well_passes():
    write(Path("today.yaml"), pods(memory="2Gi"), aiming_at(90))
    assert gate(pods(memory="1Gi"), aiming_at(90)) == (0, "Passed: better in cost")
    summary = Path("summary.md").read_text()
    assert "| requests.memory | 2048Mi | 1024Mi |" in summary
    assert "The change costs 50% fewer GiB-hours, and ties on overload." in summary


def test_with_a_price_memory_is_set_against_cpu():
    write(Path("today.yaml"), pods(memory="100Mi"), aiming_at(20))
    change, steps = [pods(memory="300Mi"), aiming_at(30)], [{"cpu": "100m", "for": "1h"}]
    assert gate(*change, steps=steps)[0] == 1
    assert gate(*change, steps=steps, price={"cpu": 1, "memory": 0.001})[0] == 0


def test_a_change_that_the_scenario_hides_does_not_pass():
    assert gate(pods(cpu="900m"), aiming_at(90), workload={"requests": {"cpu": "100m"}})[0] == 3


def test_a_change_that_newly_breaks_the_budget_fails():
    write(Path("today.yaml"), pods(cpu="400m"), aiming_at(50))
    steps, budget = [{"cpu": "700m", "for": "1h"}], {"peak_replicas": 4}
    assert gate(pods(cpu="250m"), aiming_at(60), steps=steps)[0] == 0
    assert gate(pods(cpu="250m"), aiming_at(60), steps=steps, budget=budget)[0] == 1
    assert "over budget: peak_replicas is 5" in Path("summary.md").read_text()


@pytest.mark.slow
def test_what_the_load_does_not_test_is_no_pass():
    def limited(limit):
        return workload(
            replicas=4, pod={"containers": [sized("web", {"cpu": "100m", "memory": "64Mi"}, {"memory": limit})]}
        )

    def on_qps(target):
        scaler = aiming_at(90)
        scaler["spec"]["metrics"].append(named("Pods", "AverageValue", target))
        return scaler

    holding = {"baseline": {"memory": "50Mi"}}
    write(Path("today.yaml"), limited("1Gi"), on_qps(100))
    assert gate(limited("1Gi"), on_qps(1))[0] == 3
    assert gate(pods(), on_qps(100))[0] == 3
    assert (gate(limited("100Mi"), on_qps(100))[0], gate(limited("100Mi"), on_qps(100), workload=holding)[0]) == (3, 0)
    assert gate(pods(memory="16Mi"), on_qps(100), workload=holding)[0] == 1


def test_a_minimum_at_which_drains_are_blocked_fails():
    spec = {"selector": {"matchLabels": {"app": "shop"}}, "minAvailable": 3}
    pdb = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    write(Path("today.yaml"), pods(), aiming_at(90, minReplicas=5), pdb)
    steps = [{"cpu": "50m", "for": "1h"}]
    assert [gate(pods(), aiming_at(90, minReplicas=least), pdb, steps=steps)[0] for least in (4, 3)] == [0, 1]


def test_throttled_cpu_supports_no_change(tmp_path):
    def limited(request):
        return workload(pod={"containers": [sized("web", {"cpu": "500m", "memory": request}, {"cpu": "500m"})]})

    steps = recorded(tmp_path, CAPPED)["steps"]
    write(Path("today.yaml"), limited("2Gi"), aiming_at(70, maxReplicas=5))
    assert gate(limited("2Gi"), aiming_at(70, maxReplicas=5), steps=steps)[0] == 0
    assert gate(limited("1Gi"), aiming_at(70, maxReplicas=5), steps=steps)[0] == 3


def test_a_throttled_trace_gives_no_share_of_unserved_load_as_the_whole(tmp_path, capsys):
    limited = workload(pod={"containers": [sized("web", {"cpu": "500m"}, {"cpu": "500m"})]})
    write(Path("today.yaml"), limited, aiming_at(70, maxReplicas=5))
    assert gate(limited, aiming_at(70, maxReplicas=3), steps=recorded(tmp_path, CAPPED)["steps"])[0] == 1
    assert ["unserved", "unknown", "unknown"] in [line.split() for line in capsys.readouterr().out.splitlines()]
    assert "going by the trace alone" in Path("summary.md").read_text()


@pytest.mark.parametrize(("most", "is_gate", "tone"), [(21, True, "good"), (5, True, "bad"), (5, False, "neutral")])
@pytest.mark.slow
def test_only_a_gates_page_has_the_colour_of_a_result(most, is_gate, tone):
    compared([aiming_at(90, maxReplicas=most)], report="r.html", gate=is_gate)
    assert f'<div id="verdict" class="{tone}">' in Path("r.html").read_text()


def test_more_pods_on_a_throttled_trace_are_not_said_to_tie(tmp_path):
    limited = workload(pod={"containers": [sized("web", {"cpu": "500m"}, {"cpu": "500m"})]})
    write(Path("today.yaml"), limited, aiming_at(70, maxReplicas=5))
    verdict = gate(limited, aiming_at(70, maxReplicas=12), steps=recorded(tmp_path, CAPPED)["steps"])
    summary = Path("summary.md").read_text()
    assert verdict == (1, "Failed: worse in cost")
    assert ("ties on overload" in summary, "The true demand is unknown" in summary) == (False, True)


def test_a_figure_has_its_noise_unless_it_is_unknown(tmp_path, capsys):
    def unserved():
        return next(line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("  unserved"))

    gate(aiming_at(95))
    assert unserved().count("±") == 2
    limited = workload(pod={"containers": [sized("web", {"cpu": "500m"}, {"cpu": "500m"})]})
    write(Path("today.yaml"), limited, aiming_at(70, maxReplicas=5))
    gate(limited, aiming_at(70, maxReplicas=12), steps=recorded(tmp_path, CAPPED)["steps"])
    assert unserved() == ["unserved", "unknown", "unknown"]


def test_chance_alone_is_a_tie_and_a_small_steady_difference_is_not():
    rng = random.Random(1)

    def runs(mean, count):
        return [max(rng.gauss(mean, 20), 0) for _ in range(count)]

    assert not any(rise(runs(100, 100), runs(100, 100)) for _ in range(300))
    assert rise(runs(15, 100), [0.0] * 100) > 0 > rise([100.0] * 5, [102.0] * 5)


@pytest.mark.slow
def test_the_command_exits_with_the_gates_status_and_a_refusal_replaces_an_old_summary():
    write(Path("b.yaml"), aiming_at(40))
    arguments = "compare", "s.json", "today.yaml", "b.yaml", "--markdown=summary.md"
    assert (cli(*arguments).returncode, cli(*arguments, "--gate").returncode) == (0, 1)
    Path("b.yaml").unlink()
    assert cli(*arguments, "--gate").returncode == 2
    assert [each in Path("summary.md").read_text() for each in ("No verdict", "b.yaml", "worse")] == [True, True, False]
    Path("notes.md").write_text("mine")
    assert (cli(*arguments, "--markdown=notes.md").returncode, Path("notes.md").read_text()) == (2, "mine")


@pytest.mark.slow
def test_a_plan_and_its_record_have_the_same_summary():
    done = cli("plan", "s.json", "-f", "today.yaml", "--markdown=plan.md", "--record=r.jsonl")
    cli("report", "r.jsonl", "--markdown=report.md")
    summary = Path("plan.md").read_text()
    assert (done.returncode, summary) == (1, Path("report.md").read_text())
    assert all(
        each in summary for each in ("### Failed (s)", "over budget", "| cpu 600m |", "core-hours", "Nothing ran")
    )


PIECES = ["|", "`", "\\", "<b>", "</details>", "[a](b)", "![a](b)", "*", "_", "~~", "# ", "- ", "1. ", "---", "> "]
PIECES += ["@team", "#12", "http://a.b", "&amp;", "$", " ", "a", "<!--", "=", "+ "]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip))
def test_names_stay_text(name):
    tables = [Table("T", [("a", "b"), (name, "end")])]
    comparison = Comparison(verdict="V", conclusion=[name], brief_tables=tables, warnings=[name], notes=[name])
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(comparison_markdown(name, comparison, is_predicted=False))
    )
    inline = [token.children for token in tokens if token.type == "inline"]
    texts = ["".join(child.content for child in children) for children in inline]
    name = name.strip()
    assert texts == [f"V ({name})", name, "T", "a", "b", name, "end", "Warnings", name, name]
    plain = [child.content for children in inline for child in children if child.type == "text"]
    assert not any(each in text for text in plain for each in ("@", "#1", "://"))


SMALLER = pods(cpu="10m"), aiming_at(900)
LARGER = pods(cpu="200m"), aiming_at(90)


@pytest.mark.parametrize("change", [SMALLER, LARGER], ids=["smaller", "larger"])
@pytest.mark.parametrize(
    ("scenario", "figure"),
    [
        ({"workload": {"capacity": {"cpu": "110m"}}}, "workload.capacity.cpu"),
        ({"model": {"node_start": "1m", "pods_per_node": 4}}, "per_node"),
        ({"workload": {"queue": {"rate": 20, "cpu": "5ms"}}, "steps": [{"arrivals": 50, "for": "10m"}]}, "rate"),
    ],
    ids=["capacity", "nodes", "queue"],
)
@pytest.mark.slow
def test_a_figure_for_one_size_of_pod_judges_no_other(change, scenario, figure):
    assert gate(*change, **scenario)[0] == 3
    assert figure in Path("summary.md").read_text()


def test_a_capacity_that_is_an_amount_still_judges_pods_of_its_size():
    assert gate(aiming_at(90, maxReplicas=5), workload={"capacity": {"cpu": "110m"}})[0] == 1


def test_a_capacity_that_is_a_share_follows_the_size():
    written = {"workload": {"capacity": {"cpu": "110%"}}, "steps": [{"cpu": "360m", "for": "1h"}]}
    assert gate(*SMALLER, **written) == (1, "Failed: worse in service")
    assert gate(pods(cpu="200m"), aiming_at(90, maxReplicas=2), **written)[0] == 0


def test_a_pass_says_that_the_change_has_no_room_left():
    write(Path("today.yaml"), pods(), aiming_at(50))
    steps = [{"cpu": "300m", "for": "1h"}]
    assert gate(aiming_at(50, maxReplicas=4), steps=steps) == (0, "Passed: better in cost")
    assert "It reaches its maximum of 4 pods" in Path("summary.md").read_text()
    assert gate(aiming_at(70), steps=steps)[0] == 0
    assert "maximum" not in Path("summary.md").read_text()
