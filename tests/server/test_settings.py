import tomllib
from pathlib import Path

import pytest

from resource_consumer_server._settings import parse_settings

ROOT = Path(__file__).parents[2]


def test_the_defaults_are_loopback_and_a_day_or_more():
    settings = parse_settings([], {})
    assert (settings.host, settings.port, settings.measure, settings.token) == ("127.0.0.1", 8080, "process", None)
    assert settings.caps.duration >= 24 * 3600


@pytest.mark.parametrize("flag", ["-port=8081", "-port 8081", "--port=8081", "--port 8081"])
def test_every_spelling_of_upstreams_flag(flag):
    assert parse_settings(flag.split(), {}).port == 8081


def test_variables_give_defaults_and_flags_win():
    values = {"HOST": "::", "MEASURE": "container", "TOKEN": "secret\n", "MAX_CPU": "5", "MAX_LEASES": "6"}
    settings = parse_settings(["--max-cpu=7"], {f"RESOURCE_CONSUMER_{name}": text for name, text in values.items()})
    assert (settings.host, settings.measure, settings.token) == ("::", "container", "secret")
    assert (settings.caps.cpu, settings.caps.leases) == (7, 6)


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--port=70000"], {}, "'70000'; give a port as a plain whole number, from 0 to 65535"),
        (["--memory-limit=1Gi"], {}, "'1Gi'; give bytes"),
        (["--cpu-limit=0"], {}, "at least 1"),
        (["--max-body=10"], {}, "at least 1024"),
        (["--host="], {}, "it is empty"),
        (["--token="], {}, "printable ASCII"),
        ([], {"RESOURCE_CONSUMER_MEASURE": "pod"}, "RESOURCE_CONSUMER_MEASURE: got 'pod'; give process or container"),
    ],
)
def test_bad_input_gets_one_line(flags, variables, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_settings(flags, variables)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_version_is_the_distributions(capsys):
    with pytest.raises(SystemExit, match="0"):
        parse_settings(["--version"], {})
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert capsys.readouterr().out == f"resource-consumer-server {project['version']}\n"
