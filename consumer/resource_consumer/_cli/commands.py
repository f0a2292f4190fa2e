"""The flags of the commands that send, predict or read a load.

Each imports its work only when it runs, so that `--help` is quick.
"""

import sys
from typing import Annotated

import typer

from .._errors import ConfigError
from .shared_flags import (
    Headers,
    Image,
    Inject,
    InstallMetricsApi,
    Json,
    Junit,
    KubeContext,
    Manifests,
    Markdown,
    Namespace,
    OptionalScenario,
    Record,
    Report,
    ScenarioFile,
    Values,
    WorkloadName,
)


def run(
    scenario: OptionalScenario = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            metavar="T",
            help="http://HOST:PORT (repeatable), dns://NAME:PORT, compose://SERVICE, k8s://NAMESPACE/KIND/NAME, "
            "or k8s to deploy the scenario's workload. Default: local servers.",
        ),
    ] = None,
    cpu: Annotated[str | None, typer.Option(metavar="Q", help="Total CPU, such as 250m or 1.5.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="Q", help="Total memory, such as 200Mi.")] = None,
    metric: Annotated[list[str] | None, typer.Option(metavar="NAME=V", help="A gauge's total. Repeatable.")] = None,
    duration: Annotated[str | None, typer.Option("--for", metavar="D", help="How long. Default: 30s.")] = None,
    period: Annotated[str | None, typer.Option(metavar="D", help="Time between ticks. Default: 5s.")] = None,
    replicas: Annotated[str | None, typer.Option(metavar="N", help="Servers to start. Default: 1.")] = None,
    protocol: Annotated[str, typer.Option(metavar="P", help="auto, lease or upstream.")] = "auto",
    tolerance: Annotated[str, typer.Option(metavar="X", help="How far the measured load may be off.")] = "5%",
    allow_unverified: Annotated[
        bool, typer.Option("--allow-unverified", help="Pass on load that cannot be measured (upstream's image).")
    ] = False,
    files: Manifests = None,
    values: Values = None,
    workload: WorkloadName = None,
    kube_context: KubeContext = None,
    namespace: Namespace = None,
    inject: Inject = False,
    image: Image = None,
    install_metrics_api: InstallMetricsApi = False,
    record: Record = None,
    report: Report = None,
    markdown: Markdown = None,
    junit: Junit = None,
    metrics_port: Annotated[
        str | None, typer.Option(metavar="P", help="Serve the driver's Prometheus metrics.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(metavar="H", help="The address to serve them on.")] = "127.0.0.1",
    metrics_per_replica: Annotated[bool, typer.Option("--metrics-per-replica", help="Add series per replica.")] = False,
    metrics_fine_buckets: Annotated[bool, typer.Option("--metrics-fine-buckets", help="Finer histograms.")] = False,
    as_json: Json = False,
) -> None:
    """Put a load on replicas and check that it arrives. The load comes from SCENARIO or from flags."""
    from .._helm.chart import with_charts_rendered
    from .._run.options import RunOptions
    from .._run.session import Session
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .load_flags import metrics_endpoint, read_load
    from .run import run_live

    options = RunOptions(
        target=target or None,
        replicas=replicas,
        kube_context=kube_context,
        namespace=namespace,
        inject=inject,
        image=image,
        install_metrics_api=install_metrics_api,
        period=period,
        protocol=protocol,
        tolerance=tolerance,
        allow_unverified=allow_unverified,
        outputs=Outputs(record, report, junit, markdown),
    )
    with json_on_stdout(as_json) as results, never_stale(markdown):
        options.outputs.withdraw_verdict()
        if sys.platform == "win32":
            raise ConfigError("`run` needs Linux or macOS: use WSL, or have `manifests` print a Job for the cluster")
        given = with_charts_rendered(files, values)
        session = Session(read_load(scenario, cpu, memory, metric or [], duration, given, workload), options)
        endpoint = metrics_endpoint(metrics_host, metrics_port, metrics_per_replica, metrics_fine_buckets)
        status = run_live(session, endpoint, results)
    raise typer.Exit(status)


def plan(
    scenario: ScenarioFile,
    files: Manifests = None,
    values: Values = None,
    workload: WorkloadName = None,
    record: Record = None,
    report: Report = None,
    markdown: Markdown = None,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """Predict a scenario's run with a model of its autoscalers, in virtual time, and say how safe each outcome is."""
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .plan import predict

    with json_on_stdout(as_json) as results, never_stale(markdown):
        status = predict(scenario, Outputs(record, report, junit, markdown), results, files, workload, values)
    raise typer.Exit(status)


def compare(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="SCENARIO MANIFESTS MANIFESTS...",
            help="Each MANIFESTS is a file, a folder, a chart, values for it, - or a run's record.",
        ),
    ],
    files: Annotated[
        list[str] | None, typer.Option("--manifests", "-f", metavar="PATH", help="What all share. Repeatable.")
    ] = None,
    values: Values = None,
    workload: WorkloadName = None,
    report: Report = None,
    markdown: Markdown = None,
    gate: Annotated[
        bool, typer.Option("--gate", help="Fail if one is worse than the first in service or cost.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Predict one scenario under several sets of manifests, side by side."""
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .compare import Comparing

    comparing = Comparing(files or (), values or (), workload, Outputs(report=report, markdown=markdown), gate)
    with json_on_stdout(as_json) as results, never_stale(markdown):
        result = comparing.run(arguments)
        results.append(result)
    raise typer.Exit(result.get("exit_status", 0))


def tune(
    scenario: ScenarioFile,
    files: Manifests = None,
    values: Values = None,
    workload: WorkloadName = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="F", help="Write your autoscaler with the new settings.")
    ] = None,
    write_values: Annotated[
        str | None, typer.Option(metavar="F", help="Write the new settings as values for the chart.")
    ] = None,
    pin: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=V]", help="Keep a setting, or hold it to a value or to LOW..HIGH. Repeatable."),
    ] = None,
    proof: Annotated[
        str | None, typer.Option(metavar="F", help="Write a 15-minute scenario that proves them on a cluster.")
    ] = None,
    proof_cpu: Annotated[str, typer.Option(metavar="Q", help="The most CPU that the proof may need.")] = "1000m",
    report: Report = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest settings of an HPA or a ScaledObject that keep the scenario's budget."""
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .proposal_files import ProposalFiles
    from .tune import Tuning

    proposal = ProposalFiles(output, write_values, proof, proof_cpu)
    tuning = Tuning(pin or (), proposal, Outputs(report=report, markdown=markdown))
    with json_on_stdout(as_json) as results, never_stale(markdown):
        result = tuning.run(scenario, files or (), values or (), workload)
        results.append(result)
    raise typer.Exit(result["exit_status"])


def scan(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="A Prometheus server, or a scan's record. Default: the cluster's."),
    ] = None,
    files: Manifests = None,
    values: Values = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", metavar="NS", help="Only this one.")] = None,
    since: Annotated[str | None, typer.Option(metavar="D", help="How far back to look. Default: 7d.")] = None,
    headers: Headers = None,
    kube_context: KubeContext = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="DIR", help="Write a scenario for each workload.")
    ] = None,
    record: Annotated[str | None, typer.Option(metavar="F", help="Save the histories, to scan them again.")] = None,
    report: Report = None,
    markdown: Markdown = None,
    as_json: Json = False,
) -> None:
    """Check every autoscaler in some manifests or in a Prometheus server's history, and propose better settings."""
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .scan import Scanning

    scanning = Scanning(
        source=source,
        manifests=files or (),
        values=values or (),
        context=kube_context,
        namespace=namespace,
        since=since,
        headers=headers or (),
        folder=output,
        outputs=Outputs(record, report, markdown=markdown),
    )
    with json_on_stdout(as_json) as results, never_stale(markdown):
        if context.args:  # typer would print them, and they may be the rest of a header
            raise ConfigError("scan takes one URL: put quotes around a header, and -f before manifests")
        result = scanning.run()
        results.append(result)
    raise typer.Exit(result["exit_status"])


def rebuild_report(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A file that --record wrote.")],
    report: Report = None,
    markdown: Markdown = None,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """Print a recorded run's summary, and rebuild its HTML report, JUnit file or Markdown."""
    from .._views.outputs import Outputs, never_stale
    from .closing import json_on_stdout
    from .report import replay

    with json_on_stdout(as_json) as results, never_stale(markdown):
        results.append(replay(record, Outputs(report=report, junit=junit, markdown=markdown)))


def trace(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A CSV or JSON file, or a Prometheus server's URL.")],
    series: Annotated[str | None, typer.Option(metavar="GLOB", help="Which series to add up.")] = None,
    unit: Annotated[str | None, typer.Option(metavar="U", help="What 1 is worth: cores, bytes or a quantity.")] = None,
    scale: Annotated[str | None, typer.Option(metavar="X", help="A factor for every sample.")] = None,
    peak: Annotated[str | None, typer.Option(metavar="Q", help="What the highest sample becomes.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="T", help="A time, or an offset such as 36h.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="T", help="Likewise.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="Z", help="Of times that name none.")] = None,
    step: Annotated[
        str | None, typer.Option(metavar="D", help="Time between rows with no times, or a server's samples (1m).")
    ] = None,
    speed: Annotated[str | None, typer.Option(metavar="X", help="How many times as fast to play it.")] = None,
    metric_type: Annotated[
        str | None, typer.Option("--type", metavar="T", help="counter or gauge, where the data does not tell.")
    ] = None,
    query: Annotated[str | None, typer.Option(metavar="Q", help="PromQL, for a server.")] = None,
    since: Annotated[str | None, typer.Option(metavar="D", help="How far back to ask, such as 7d.")] = None,
    headers: Headers = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="F", help="Save the server's range.")] = None,
    as_json: Json = False,
) -> None:
    """Show what a trace holds, as a scenario would read it. Or save one from a Prometheus server."""
    from .trace import ServerFlags, show_trace

    if context.args:  # typer would print them, and they may be the rest of a header
        raise ConfigError("trace takes one SOURCE: put quotes around a header, a query or a glob")
    keys = {"series": series, "unit": unit, "scale": scale, "peak": peak, "start": start, "end": end}
    keys |= {"timezone": timezone, "step": step, "speed": speed, "type": metric_type}
    show_trace(source, keys, ServerFlags(query, since, output, headers or []), as_json)


def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from .._scenario.reader import scenario_schema

    print(scenario_schema(), end="")
