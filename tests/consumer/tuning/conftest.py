import pytest

from resource_consumer._tuning.problem import Problem


@pytest.fixture
def few_checks(request, monkeypatch):
    """Most tests are about a rule, which a few runs show."""
    if "all_checks" not in request.keywords:
        monkeypatch.setattr(Problem, "_affordable_runs", lambda _self, least, _most: max(least // 2, 2))
