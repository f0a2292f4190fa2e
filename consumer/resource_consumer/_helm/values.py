"""Which settings a chart can express, and a values file that gives exactly a proposal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path as FilePath
from typing import Any

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from .._core.load import CPU
from .._errors import ConfigError
from .._manifests.objects import AUTOSCALERS, KubeObject, objects_in
from .._manifests.rewriting import as_yaml
from .._manifests.sources import Rendered, Sources
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._tuning import settings as names
from .._tuning.applying import cpu_with, with_values
from .._tuning.choices import Choice
from .._tuning.differences import WRITTEN_COUNT, shown_settings
from .._tuning.settings import Path, Setting, cpu_setting
from .chart import Chart, RenderError, ValuesFile
from .holders import Holder, Tree, likely_holders, overlay, value_at

_MOST_RENDERS = 60  # for one setting
_BOOLEANS = ("y", "n", "yes", "no", "on", "off")


class ChartValues:
    """`workload` picks one of those that the chart has."""

    def __init__(self, chart: Chart, rendered: Rendered, workload: str | None) -> None:
        self._chart = chart
        self._workload = workload
        self._computed = chart.computed_values()
        # Much of a chart may be CRDs, which take long to parse.
        relevant = {
            each.document.source for each in _objects_of(rendered) if each.get("spec") or each.kind == "Namespace"
        }
        self._irrelevant = {item for item in rendered.templates.items() if item[0] not in relevant}
        rendered = self._relevant_part(rendered)
        self.today = self._read(rendered)
        self._others = self._sizes_of_others(rendered)
        self._found: dict[str, tuple[Setting[Any], Holder]] = {}
        self._renders = 0

    def expressible(self, choices: Sequence[Choice]) -> dict[str, Sequence[Any]]:
        """Give, for each setting, those of its values that the chart can be told. Today's needs no telling."""
        # The counts are the easiest to find, and show where to look for the rest.
        ordered = sorted(choices, key=lambda each: each.setting.name not in (names.MINIMUM, names.MAXIMUM))
        values = {each.setting.name: self._expressible(each) for each in ordered}
        if names.REQUEST in self._found and not self._can_resize():
            values[names.REQUEST] = [self._found.pop(names.REQUEST)[0].value]
        return values

    def text_for(self, changes: Mapping[str, Any]) -> str:
        """Give a values file for the changes. Raise unless a fresh render with it makes those changes, and no other."""
        text = _as_yaml(overlay(self._edits(changes), self._computed))
        if not self._is_exact(self._render(text), shown_settings(with_values(self.today, changes))):
            fix = "pin the setting that the chart treats specially, or change the chart"
            raise ConfigError(f"{self._chart.path} does not render the proposal from its values: {fix}")
        return text

    def repeated_lists(self, changes: Mapping[str, Any]) -> list[str]:
        """Name the lists that the values file has whole, though it changes only a part."""
        lists = []
        for path in self._edits(changes):
            keys = list(takewhile(lambda key: not isinstance(key, int), path))
            if len(keys) < len(path):
                lists.append(".".join(map(str, keys)))
        return list(dict.fromkeys(lists))

    def _edits(self, changes: Mapping[str, Any]) -> dict[Path, Any]:
        if limit := cpu_with(self.today, changes).get("limits"):
            changes = {**changes, names.LIMIT: limit}
        edits: dict[Path, Any] = {}
        for name, value in changes.items():
            setting, holder = self._found[name]
            edits |= holder.edits(setting, value, self._computed)
        return edits

    def _expressible(self, choice: Choice) -> Sequence[Any]:
        setting = choice.setting
        others = [each for each in choice.values if each != setting.value]
        probe = self._probe_for(choice)
        if probe is None or not self._find(setting, probe):
            return [each for each in choice.values if each == setting.value]
        # To a template's `default` and `with`, zero is nothing.
        if 0 in others and not self._gives(setting, 0, [self._found[setting.name][1]]):
            return [each for each in choice.values if each != 0]
        return choice.values

    def _probe_for(self, choice: Choice) -> Any:
        """Give a value near today's, which the chart has no cause to refuse."""
        today = choice.setting.value
        if choice.setting.name == names.MAXIMUM:
            return today + 1
        others = [each for each in choice.values if each and each != today]
        if choice.setting.name == names.REQUEST:
            return today - 1 if others else None  # a higher one might be above the limit
        return others[replace(choice, values=others).nearest(today)] if others else None

    def _can_resize(self) -> bool:
        limit = self.today.pod.default.limits.get(CPU)
        return names.MAXIMUM in self._found and (not limit or self._find(cpu_setting(names.LIMIT, limit), limit + 1))

    def _find(self, setting: Setting[Any], probe: Any) -> bool:
        likely = likely_holders(setting, self._computed, [holder for _, holder in self._found.values()])
        last_render = self._renders + _MOST_RENDERS
        # All of a group are tried in one render, and a group that has an effect is halved.
        groups = [each for each in (likely[1:], likely[:1]) if each]
        while groups and self._renders < last_render:
            group = groups.pop()
            if not self._gives(setting, probe, group):
                continue
            if len(group) == 1:
                self._found[setting.name] = setting, group[0]
                return True
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
        return False

    def _gives(self, setting: Setting[Any], value: Any, group: Sequence[Holder]) -> bool:
        """Say whether one holder gives exactly that value, or whether one of several might."""
        edits = {path: each for holder in group for path, each in holder.edits(setting, value, self._computed).items()}
        wanted = shown_settings(self.today) | {setting.name: setting.show(value)}
        try:
            rendered = self._render(_as_yaml(overlay(edits, self._computed)))
        except RenderError:
            return len(group) > 1
        if len(group) == 1:
            return self._is_exact(rendered, wanted)
        shown = self._settings_in(rendered)
        return not shown or shown.get(setting.name) != setting.show(setting.value)

    def _is_exact(self, rendered: Rendered, wanted: Mapping[str, str]) -> bool:
        shown = self._settings_in(rendered)
        differing = {key for key in {*shown, *wanted} if shown.get(key) != wanted.get(key)}
        if shown.get(WRITTEN_COUNT) == shown.get(names.MINIMUM):  # some charts have one value for both
            differing -= {WRITTEN_COUNT}
        if names.COOLDOWN not in shown.keys() & wanted.keys():  # it comes and goes with a minimum of 0
            differing -= {names.COOLDOWN}
        return not differing and self._sizes_of_others(rendered) == self._others

    def _settings_in(self, rendered: Rendered) -> dict[str, str]:
        try:
            return shown_settings(self._read(rendered))
        except ConfigError:
            return {}

    def _render(self, text: str) -> Rendered:
        self._renders += 1
        values = ValuesFile(FilePath("the new values"), text.encode())
        return self._relevant_part(self._chart.with_values(values).render())

    def _relevant_part(self, rendered: Rendered) -> Rendered:
        return replace(
            rendered, templates=dict(item for item in rendered.templates.items() if item not in self._irrelevant)
        )

    def _read(self, rendered: Rendered) -> Scenario:
        return read_scenario({"steps": [{"for": 1}]}, [rendered], self._workload)

    def _sizes_of_others(self, rendered: Rendered) -> list[Any]:
        """Give what a shared value would change in the chart's other workloads. Names may differ at each render."""
        own = self.today.workload.name
        sizes: list[Any] = []
        for each in _objects_of(rendered):
            if each.kind in AUTOSCALERS and each.target[1] != own:
                sizes.append(each.get("spec"))
            elif each.pod_template and each.name != own:
                sizes.append((each.get("spec", "replicas"), [*_resources_in(each.pod_template)]))
        return sizes


def _objects_of(rendered: Rendered) -> list[KubeObject]:
    return objects_in(Sources().documents([rendered]))


def _resources_in(template: Tree) -> Iterator[Any]:
    for key in ("containers", "initContainers"):
        yield from (value_at(each, ("resources",)) for each in value_at(template, ("spec", key)) or ())


def _as_yaml(values: Tree) -> str:
    """Write YAML with all text quoted, since Helm takes words such as `on` for booleans."""
    return as_yaml(_with_quotes(values))


def _with_quotes(node: Any) -> Any:
    if isinstance(node, dict):
        return {
            _with_quotes(key) if key.lower() in _BOOLEANS else key: _with_quotes(each) for key, each in node.items()
        }
    if isinstance(node, list):
        return [*map(_with_quotes, node)]
    return DoubleQuotedScalarString(node) if isinstance(node, str) else node
