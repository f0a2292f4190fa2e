"""Telling the formats apart, by what a file holds and not by its name."""

import re
from pathlib import Path

from .._errors import ConfigError
from .cloudwatch import is_cloudwatch, read_cloudwatch
from .datadog import is_datadog, read_datadog
from .grafana import is_grafana, read_grafana
from .json_file import json_documents
from .k6 import is_k6, read_k6
from .options import TraceOptions
from .prometheus import is_prometheus, read_prometheus
from .series import MAX_SAMPLES, Export, check_size
from .table import Table
from .text_file import TextFile


def read_export(path: Path, options: TraceOptions) -> Export:
    file = TextFile(path)
    if re.search(r"""from ["']k6\b|export (const|let) options""", file.head):
        raise ConfigError("it is a k6 script: save its stages with `k6 inspect SCRIPT > stages.json`, and give that")
    if file.head.startswith("<"):
        raise ConfigError("it is HTML or XML, perhaps a login page: give CSV or JSON")
    if re.match(r'(```|//|/\*|#|HTTP/)(.*\n){1,20}?\s*\{\s*"', file.head):
        raise ConfigError("it has other text before its JSON: remove that")
    if not re.match(r'\{\s*["}]|\[\s*[\[\]{]', file.head):
        return Table(file, options).read()
    if options.step:
        raise ConfigError("it has times of its own: drop `step`")
    if file.size > 5 * MAX_SAMPLES:  # a sample has two commas, and a comma between keys comes with a colon
        check_size(sum(chunk.count(b",") - chunk.count(b":") for chunk in file.chunks()) // 2)
    documents = json_documents(file.chunks())
    try:
        if all(map(is_cloudwatch, documents)):
            return read_cloudwatch(documents, options)
        if len(documents) == 1 and is_k6(documents[0]):
            return read_k6(documents[0])
        if all(map(is_datadog, documents)):
            return read_datadog(documents)
        if all(map(is_grafana, documents)):
            return read_grafana(documents)
        if all(map(is_prometheus, documents)):
            return read_prometheus(documents)
    except ConfigError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        raise ConfigError(f"a field is missing or of the wrong kind ({error}): give the file as it was saved") from None
    raise ConfigError(
        "this JSON is not from Prometheus, Grafana, Datadog, CloudWatch or `k6 inspect`: give one, or CSV"
    )
