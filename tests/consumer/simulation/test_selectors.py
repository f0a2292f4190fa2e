"""Metrics that differ only by selector are separate values."""

import pytest

from resource_consumer import ConfigError, plan_scenario


def metric(kind, target, **selector):
    source = {
        "metric": {"name": "lag", "selector": selector},
        "target": {"type": "AverageValue", "averageValue": target},
    }
    return {"type": kind, kind.lower(): source}


def plan(metrics, step):
    return plan_scenario(
        {"hpa": {"maxReplicas": 30, "metrics": metrics}, "steps": [step | {"expect": {"replicas": 3}}]}
    )


@pytest.mark.parametrize(("kind", "section"), [("External", "external"), ("Pods", "metrics")])
def test_each_has_its_own_value(kind, section):
    others = [{"key": "topic", "operator": "NotIn", "values": ["orders", "mail"]}]
    metrics = [metric(kind, 100, matchLabels={"topic": "orders"}), metric(kind, 10, matchExpressions=others)]
    result = plan(metrics, {section: {"lag:topic_orders": 250, "lag:topic_notin_mail_orders": 5}})
    assert (result.exit_status, result.replicas[-1][1]) == (0, 3)
    with pytest.raises(
        ConfigError, match="reads lag:topic_notin_mail_orders and lag:topic_orders, and the load is lag"
    ):
        plan(metrics, {section: {"lag": 250}})


def test_a_metric_with_no_namesake_keeps_its_plain_name():
    metrics = [metric("External", 100, matchLabels={"topic": "orders"})]
    assert plan(metrics, {"external": {"lag": 250}}).exit_status == 0


def test_selectors_that_would_share_a_name_are_refused():
    with pytest.raises(ConfigError, match="both are lag:topic_a_b"):
        plan([metric("External", 10, matchLabels={"topic": topic}) for topic in ("a-b", "a.b")], {})
