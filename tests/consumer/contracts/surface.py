"""Everything that programs and stored files may rely on, a line each. `python -m` prints it, to pin a release."""

import dataclasses
import importlib.metadata
import inspect
import json
import re
import subprocess
import sys

import typer.main

import resource_consumer
from resource_consumer._cli.main import app


def signature(name, function):
    yield f"python {name}{' async' * inspect.iscoroutinefunction(function)}"
    for index, each in enumerate(inspect.signature(function).parameters.values()):
        place = "by keyword" if each.kind is each.KEYWORD_ONLY else f"at {index}"
        yield f"python {name}({each.name}) {place}, {'required' if each.default is each.empty else repr(each.default)}"


def library():
    for name in resource_consumer.__all__:
        value = getattr(resource_consumer, name)
        if not inspect.isclass(value):
            yield from signature(name, value)
        elif issubclass(value, Exception):
            yield from (f"python {name} exits {value.exit_status}, is a {base.__name__}" for base in value.__mro__)
        else:
            for key, member in inspect.getmembers(value, inspect.isfunction):
                if not key.startswith("_") or key in ("__init__", "__aenter__"):
                    yield from signature(f"{name}.{key}", member)


def commands():
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        for each in command.params:
            for flag in (*each.opts, *each.secondary_opts):
                yield f"command {name} {flag}, {'repeatable' if each.multiple else 'once'}, {each.default!r}"
    shown = subprocess.check_output([sys.executable, "-m", "resource_consumer_server", "--help"], text=True)
    yield from (f"server {flag}" for flag in re.findall(r"--[a-z][a-z-]+[a-z]\b(?!-)", shown))
    for entry in importlib.metadata.distribution("resource-consumer").entry_points:
        assert entry.load()
        yield f"entry point {entry.group} {entry.name} {entry.value}"


def scenario_keys():
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "resource_consumer", "schema"]))

    def walk(node, path, inside):
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in inside:
            yield from walk(schema["$defs"][name], path, {*inside, name})
        yield from (f"scenario {path} = {word}" for word in node.get("enum", ()))
        for key, child in node.get("properties", {}).items():
            yield f"scenario {path}.{key}"
            yield from walk(child, f"{path}.{key}", inside)
        children = [node.get(key) for key in ("items", "additionalProperties", "propertyNames")]
        for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), *children):
            yield from walk(child, path, inside) if isinstance(child, dict) else ()

    return walk(schema, "", set())


def events():
    module = sys.modules[resource_consumer.Event.__module__]
    for kind in resource_consumer.Event.__subclasses__():
        for field in dataclasses.fields(kind):
            optional = (field.default, field.default_factory) != (dataclasses.MISSING, dataclasses.MISSING)
            yield f"event {kind.kind} {field.name}{'' if optional else ', required'}"
    yield from (f"outcome {each}" for each in module.Outcome)
    yield from (f"result {each}" for each in module.Result)


def surface():
    return sorted({*library(), *commands(), *scenario_keys(), *events()})


if __name__ == "__main__":
    print(*surface(), sep="\n")
