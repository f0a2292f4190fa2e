"""The arguments and flags that several commands take."""

from typing import Annotated, TypeAlias

import typer

ScenarioFile: TypeAlias = Annotated[str, typer.Argument(metavar="SCENARIO", help="A YAML or JSON file.")]
OptionalScenario: TypeAlias = Annotated[str | None, typer.Argument(metavar="[SCENARIO]", help="A YAML or JSON file.")]
KubeContext: TypeAlias = Annotated[str | None, typer.Option(metavar="C", help="Default: the current context.")]
Image: TypeAlias = Annotated[str | None, typer.Option(metavar="I", help="resource-consumer's image, to deploy.")]
InstallMetricsApi: TypeAlias = Annotated[
    bool, typer.Option("--install-metrics-api", help="Serve the custom and external metrics APIs, cluster-wide.")
]
Manifests: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--manifests",
        "-f",
        metavar="PATH",
        help="The workload and its autoscaler: a file, a folder, a chart or -. Repeatable.",
    ),
]
Values: TypeAlias = Annotated[
    list[str] | None, typer.Option("--values", metavar="F", help="Helm values for the chart. Repeatable.")
]
WorkloadName: TypeAlias = Annotated[
    str | None, typer.Option("--workload", metavar="NAME", help="Which one, if the manifests hold several.")
]
Namespace: TypeAlias = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NS", help="Work in this namespace, which exists already.")
]
Inject: TypeAlias = Annotated[
    bool, typer.Option("--inject", help="Add a server to a k8s:// workload's own pods, as an ephemeral container.")
]
Record: TypeAlias = Annotated[str | None, typer.Option(metavar="F", help="Write every event as JSON Lines.")]
Report: TypeAlias = Annotated[str | None, typer.Option(metavar="F", help="Write an HTML report.")]
Markdown: TypeAlias = Annotated[str | None, typer.Option(metavar="F", help="Write a summary for a pull request.")]
Junit: TypeAlias = Annotated[str | None, typer.Option(metavar="F", help="Write JUnit XML, a case per step.")]
Json: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object, and nothing else.")]
Headers: TypeAlias = Annotated[
    list[str] | None, typer.Option("--header", metavar="'NAME: VALUE'", help="For a server. Repeatable.")
]
