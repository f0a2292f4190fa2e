"""Small seeded scenarios for a stock cluster."""

import random

STEPS = 4
_COUNTS = (1, 1, 1, 2, 2, 3, 3, 4, 5)


def random_case(seed):
    """Its steps have fixed lengths, so that a wrong turn ends none.

    `goals` are the counts that their loads call for, clear of the HPA's tolerance.
    """
    rng = random.Random(seed)
    request, utilization = rng.choice([(20, 80), (25, 60), (25, 80), (30, 50), (30, 70), (40, 50), (50, 40)])
    window, counts, steps = rng.choice([15, 15, 30, 30, 45, 60]), [rng.choice(_COUNTS)], []
    for _ in range(STEPS):
        counts.append(goal := rng.choice([count for count in _COUNTS if count != counts[-1]]))
        pods = rng.uniform(max(0.4, 1.1 * (goal - 1) + 0.1), 0.93 * goal)
        seconds = window + rng.choice([75, 80, 85])
        steps.append({"cpu": f"{round(pods * request * utilization / 100)}m", "for": f"{seconds}s"})
    target = {"type": "Utilization", "averageUtilization": utilization}
    scenario = {
        "workload": {"replicas": counts[0], "requests": {"cpu": f"{request}m"}},
        "hpa": {
            "maxReplicas": 8,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": window}},
        },
        "steps": steps,
    }
    return {"seed": seed, "scenario": scenario, "goals": counts[1:]}


def random_gate(seed):
    """A test as users write one: a hold at 1 pod, and then a step to 3 or 4 with a deadline."""
    rng = random.Random(seed)
    request, utilization, goal = rng.choice([30, 40]), rng.choice([50, 60, 70]), rng.choice([3, 4])
    each = request * utilization / 100
    rest = {"replicas": 1, "hold": f"{rng.choice([20, 30, 35, 40, 45])}s"}
    rise = {"replicas": goal, "within": f"{rng.choice([40, 45, 50, 55, 60, 65, 70, 75, 90, 120, 150])}s"}
    if rng.random() < 0.4:
        rise["never_above"] = goal
    target = {"type": "Utilization", "averageUtilization": utilization}
    scenario = {
        "workload": {"replicas": 1, "requests": {"cpu": f"{request}m"}},
        "hpa": {"maxReplicas": 8, "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]},
        "steps": [
            {"cpu": f"{round(each * rng.uniform(0.5, 0.85))}m", "expect": rest},
            {"cpu": f"{round(each * rng.uniform(1.1 * (goal - 1) + 0.1, 0.93 * goal))}m", "expect": rise},
        ],
    }
    return {"seed": seed, "scenario": scenario}
