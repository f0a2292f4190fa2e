"""JUnit XML, read back with the standard library's parser."""

from xml.etree import ElementTree

import pytest

from resource_consumer._core.events import Result, StepStarted
from resource_consumer._views.junit import render_junit

from .test_html import MARKUP, MARKUP_AS_SHOWN, ended, run_full_of, started, step, summarise, virtual_run


def junit(*events):
    return ElementTree.fromstring(render_junit(summarise(events)))


def verdicts(document):
    return [
        (case.get("name"), next((child.tag for child in case if child.tag != "system-out"), "passed"))
        for case in document.iter("testcase")
    ]


def test_a_run_has_a_case_for_each_step_with_its_time_figures_and_cause():
    document = junit(*virtual_run())
    assert verdicts(document) == [("warm up", "passed"), ("ramp", "passed"), ("too much", "error")]
    for element, skipped in ((document, None), (document.find("testsuite"), "0")):  # as Jenkins' schema has it
        assert [element.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["3", "0", "1", skipped]
    assert [float(case.get("time")) for case in document.iter("testcase")] == [10, 20, 10]
    assert "cpu 150m of 150m" in document.findtext(".//system-out")
    assert document.find(".//error").get("type") == "undelivered: saturated"


@pytest.mark.parametrize("result", [result for result in Result if result is not Result.PASSED])
def test_only_an_unmet_expectation_is_a_failure_and_later_steps_are_skipped(result):
    document = junit(started(steps=["a", "b"]), *step(0, "a", result, message="why\nand more"), ended(result))
    tag = "failure" if result is Result.FAILED else "error"
    assert verdicts(document) == [("a", tag), ("b", "skipped")]
    assert (document.find(f".//{tag}").get("message"), document.findtext(f".//{tag}")) == ("why", "why\nand more")


@pytest.mark.parametrize(
    ("events", "first"),
    [
        pytest.param([ended(Result.INVALID)], "skipped", id="set-up error"),
        pytest.param([], "skipped", id="killed in set-up"),
        pytest.param([StepStarted(t=0, step=0, name="a")], "error", id="killed in a step"),
        pytest.param([*step(0, "a")], "passed", id="killed after the last step"),
        pytest.param([*step(0, "a"), ended(Result.BROKEN)], "passed", id="error after the last step"),
        pytest.param([*step(0, "a", Result.FAILED), ended(Result.BROKEN)], "failure", id="error after a failure"),
    ],
)
def test_a_verdict_that_no_step_explains_gets_its_own_error(events, first):
    assert verdicts(junit(started(steps=["a"]), *events)) == [("a", first), ("the run as a whole", "error")]


def test_a_run_without_steps_is_one_case():
    assert verdicts(junit(started(), ended())) == [("the run as a whole", "passed")]
    assert verdicts(junit(started(), ended(Result.FAILED))) == [("the run as a whole", "failure")]
    assert verdicts(junit()) == [("the run as a whole", "error")]


def test_users_text_stays_text_and_steps_of_one_name_stay_apart():
    document = junit(*run_full_of(MARKUP))
    assert verdicts(document) == [
        (f"{MARKUP_AS_SHOWN} (step 1)", "failure"),
        (f"{MARKUP_AS_SHOWN} (step 2)", "skipped"),
    ]
    assert document.findtext(".//failure") == document.get("name") == MARKUP_AS_SHOWN


def test_a_prediction_says_so_in_every_case_beside_the_milestones():
    times = {"load_sent": 5, "hpa_saw": 4.75}
    document = junit(started(steps=["a"], predicted=True), *step(0, "a", milestones=times), ended())
    assert verdicts(document) == [("a", "passed")]
    assert "a model's prediction" in document.find(".//testcase").get("classname")
    assert document.findtext(".//system-out").startswith("Nothing ran")
    assert "HPA saw it -0.250s" in document.findtext(".//system-out")
    assert b"prediction" not in render_junit(summarise([started(), ended()]))
