"""`-o`: the user's own object, with only the tuned fields changed."""

import json
from decimal import Decimal

import pytest
import yaml

from resource_consumer._manifests.rewriting import lost_comments, rewrite
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.applying import spec_with, with_values
from resource_consumer._tuning.settings import parse_policies, settings_of
from tests.consumer.manifests.charts import STEPS, hpa, workload

HPA = """\
# Source: shop/hpa.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: "shop"
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  maxReplicas: 9   # the database's limit
  metrics:
  - type: Resource
    resource:
      name: cpu
      target:
        type: Utilization
        averageUtilization: 70  # since May
"""
KEDA = """\
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: shop}
spec:
  scaleTargetRef: {name: shop}
  triggers:
    - type: redis
      metadata:
        address: theirs:6379  # stays
        listLength: "5"
      authenticationRef: {name: secret}
    - type: kafka
"""
VALUES = {"target.cpu": Decimal(85), "minReplicas": 2, "scaleDown.policies": parse_policies("10%/60s")}


def rewritten(tmp_path, content, values):
    """Whatever is written must read back as those settings."""
    (tmp_path / "pods.yaml").write_text(json.dumps(workload()))
    (tmp_path / "given.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    scenario = read_scenario(STEPS, [tmp_path / "pods.yaml", tmp_path / "given.yaml"])
    before, after = rewrite(scenario.written, scenario.autoscalers.specs[0], spec_with(scenario, values), "consumer")
    (tmp_path / "best.yaml").write_text(after)
    again = read_scenario(STEPS, [tmp_path / name for name in ("pods.yaml", "given.yaml", "best.yaml")])
    assert again.hpa == with_values(scenario, values).hpa
    assert values.items() <= {each.name: each.value for each in settings_of(again.autoscalers)}.items()
    return before, after


@pytest.mark.parametrize("saved_as", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_comments_quotes_and_indentation_stay(tmp_path, saved_as):
    text = f"kind: Secret\n---\n{HPA}---\nkind: Service\n".replace("\n", saved_as[1])
    before, after = rewritten(tmp_path, text.encode(saved_as[0]), VALUES)
    assert before == HPA
    assert after.startswith(HPA.replace("70", "85"))


def test_a_scaled_objects_thresholds_stay_text_and_its_other_keys_stay(tmp_path):
    values = {"target.redis": Decimal(12), "target.kafka": Decimal(40), "cooldownPeriod": 60, "scaleDown.window": 30}
    _, after = rewritten(tmp_path, KEDA, values)
    assert after.startswith(KEDA.replace('"5"', '"12"'))
    assert yaml.safe_load(after)["spec"]["triggers"][1]["metadata"] == {"lagThreshold": "40"}


@pytest.mark.parametrize(
    "given",
    [hpa(), hpa(version="v1", targetCPUUtilizationPercentage=60), {"kind": "List", "items": [workload(), hpa()]}],
    ids=["default metrics", "v1", "a list"],
)
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_other_forms_give_one_object_of_autoscaling_v2(tmp_path, given, dump):
    written = yaml.safe_load(rewritten(tmp_path, dump(given), VALUES)[1])
    assert (written["apiVersion"], written["metadata"]["name"]) == ("autoscaling/v2", "shop-hpa")
    assert "targetCPUUtilizationPercentage" not in written["spec"]


BEHAVIOR = """\
  behavior:
    scaleUp: &rules
      stabilizationWindowSeconds: 120
      policies:
      # gently
      - {type: Pods, value: 1, periodSeconds: 60}
      - type: Percent
        value: 20
        periodSeconds: 60
    # why it is the same
    scaleDown: SAME
  # never fewer
  minReplicas: 2
"""


@pytest.mark.parametrize("same", ["*rules", "{<<: *rules}"])
@pytest.mark.parametrize("side", ["scaleUp", "scaleDown"])
@pytest.mark.parametrize("policies", ["50%/60s", "4/15s,100%/15s,9/60s"])
def test_an_alias_does_not_spread_a_change_and_no_comment_is_lost(tmp_path, same, side, policies):
    values = {f"{side}.window": 30, f"{side}.policies": parse_policies(policies)}
    _, after = rewritten(tmp_path, HPA + BEHAVIOR.replace("SAME", same), values)
    assert [each for each in ("# gently", "# why it is the same", "# never fewer") if each not in after] == []


def test_a_comment_that_goes_with_its_policy_is_named(tmp_path):
    text = HPA + BEHAVIOR.replace("SAME", "{}").replace("periodSeconds: 60}", "periodSeconds: 60}  # one at a time")
    assert lost_comments(*rewritten(tmp_path, text, {"scaleUp.policies": parse_policies("50%/60s")})) == [
        "# one at a time"
    ]
