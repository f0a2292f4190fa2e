"""The manual says what is so: its scenarios, links, flags and table of events."""

import json
import re
from dataclasses import fields
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
import typer.main
import yaml

import resource_consumer
from resource_consumer._cli.main import app
from resource_consumer._core import events as _events
from resource_consumer._core.scores import Scores
from resource_consumer._scenario.budget import Budget
from resource_consumer._scenario.reader import read_scenario, scenario_schema
from resource_consumer_server._settings import parse_settings

from .manual import PAGES, ROOT, code_blocks, inline_tokens, is_block, saved_files, tokens

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
# The program itself, and not an image, a namespace, a repository or a path of that name.
INVOCATION = re.compile(
    r"(?:^|[\s/])(?<!OWNER/)resource-consumer(-server| [a-z]+|(?= --))(?=\s|$)([^|&;#\n]*)", re.MULTILINE
)
# Named in the text by themselves, and not the command line's or the server's.
OTHER_PROGRAMS_FLAGS = {"--consumer-image", "--full-trace", "--kubeconfig", "--kubelet-insecure-tls"}


SCENARIOS = [each for each in code_blocks("yaml", containing="steps:") if "runs-on:" not in each.values[0]]


@pytest.mark.parametrize("text", SCENARIOS)
def test_every_scenario_is_valid(text, tmp_path):
    for example in (ROOT / "examples").iterdir():  # a scenario may name a manifest, as the examples do
        (tmp_path / example.name).symlink_to(example)
    (tmp_path / "from-the-manual.yaml").write_text(text)
    assert read_scenario(tmp_path / "from-the-manual.yaml").steps


def anchors(page):
    """As GitHub makes them."""
    headings = [text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open"]
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{seen}" if (seen := names[:index].count(name)) else name for index, name in enumerate(names)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    def resolves(link):
        target = page.parent / unquote(link.path) if link.path else page
        return target.exists() and (not link.fragment or target.suffix != ".md" or link.fragment in anchors(target))

    links = [urlsplit(token.attrs.get("href") or token.attrs.get("src", "")) for token in inline_tokens(page)]
    assert [link.geturl() for link in links if not link.scheme and not resolves(link)] == []


def test_the_table_of_events_has_exactly_their_kinds_and_fields():
    table = (ROOT / "docs/record.md").read_text("utf-8").partition("| `kind` | Fields |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|", table, re.MULTILINE)
    kinds = {kind.kind: kind for kind in _events.Event.__subclasses__()}
    actual = {name: {field.name for field in fields(kind)} - {"t"} for name, kind in kinds.items()}
    actual["run_started"].add("format")  # the record's own
    assert {kind: set(re.findall(r"`(\w+)`", names)) for kind, names in rows} == actual


@pytest.fixture
def flags_by_command(capsys):
    def flags(command):
        return {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}

    with pytest.raises(SystemExit):
        parse_settings(["--help"], {})
    root = typer.main.get_command(app)
    commands = {name: flags(command) for name, command in root.commands.items()}
    return {"": flags(root), "-server": set(FLAG.findall(capsys.readouterr().out)), **commands}


@each_page
def test_every_command_and_flag_exists(page, flags_by_command):
    spans = [token.content for token in inline_tokens(page) if token.type == "code_inline"]
    blocks = [token.content for token in tokens(page) if is_block(token, "sh", "console")]
    unknown = []
    for command, arguments in INVOCATION.findall("\n".join(spans + blocks).replace("\\\n", " ")):
        if (known := flags_by_command.get(command.strip())) is None:
            unknown.append(command)
        else:
            unknown += [f"{command} {flag}" for flag in FLAG.findall(arguments) if flag not in known]
    every_flag = OTHER_PROGRAMS_FLAGS.union(*flags_by_command.values())
    bare = [span for span in spans if span.startswith("--") or span.partition(" ")[0] in flags_by_command]
    assert unknown + [flag for span in bare for flag in FLAG.findall(span) if flag not in every_flag] == []


def test_the_reference_has_every_command_and_help_explains_every_flag():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    commands = typer.main.get_command(app).commands
    assert set(re.findall(r"^\| `([a-z]+)` \|", page.partition("## Exit status")[0], re.MULTILINE)) == {*commands}
    options = [(name, option) for name, command in commands.items() for option in command.params]
    assert [(name, option.opts) for name, option in options if not option.help or option.hidden] == []


def test_the_manual_has_every_public_name_score_and_bound():
    library, scores = ((ROOT / "docs" / name).read_text("utf-8") for name in ("library.md", "scores.md"))
    members = [name for name in vars(resource_consumer.ResourceConsumer) if not name.startswith("_")]
    words = set(re.findall(r"\w+", library))
    assert [name for name in [*resource_consumer.__all__, *members] if name not in words] == []
    keys = [*(field.name for field in fields(Scores)), *Budget.model_fields]
    assert [key for key in keys if f"`{key}`" not in scores] == []


def test_the_reference_has_every_key_of_a_scenario():
    keys = (ROOT / "docs/scenarios.md").read_text("utf-8")
    schema = json.loads(scenario_schema())
    parts = [
        schema,
        *(each for each in schema["$defs"].values() if {"expect", "within", "sidecar"} & {*each.get("properties", ())}),
    ]
    assert len(parts) == 4
    assert [key for part in parts for key in part["properties"] if f"`{key}" not in keys] == []


@each_page
def test_a_file_of_the_project_is_shown_as_it_is(page):
    for name, text in saved_files(page).items():
        assert "/" not in name or yaml.safe_load(text) == yaml.safe_load((ROOT / name).read_text("utf-8"))


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in readme.read_text("utf-8")] == []


def test_the_manual_stays_short():
    """Words are counted as by `wc -w`, the README's included. The pages are those under docs/."""
    _readme, *others = PAGES
    assert len(others) <= 31
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 32_600


def test_troubleshooting_quotes_messages_that_exist_and_has_every_way_for_load_to_fail():
    page = (ROOT / "docs/troubleshooting.md").read_text("utf-8")
    quoted = {words for cell in re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) for words in cell.split("`")[1::2]}
    source = "".join(path.read_text("utf-8") for path in (ROOT / "consumer").rglob("*.py"))
    assert [words for words in quoted if words not in source] == []
    assert {outcome for outcome in _events.Outcome if outcome.failed} <= quoted
