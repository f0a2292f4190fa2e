"""The flags of the commands that prepare a cluster for a run, or clean up after one.

Each imports its work only when it runs, so that `--help` is quick.
"""

from typing import Annotated

import typer

from .shared_flags import (
    Image,
    Inject,
    InstallMetricsApi,
    KubeContext,
    Manifests,
    Namespace,
    OptionalScenario,
    ScenarioFile,
    Values,
    WorkloadName,
)


def image(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="Its name and tag, with a registry if it is to be pushed.")
    ] = "resource-consumer:local",
) -> None:
    """Build the image that --image takes, with your docker. It needs no clone."""
    from .image import build_image

    build_image(name)


def doctor(
    scenario: OptionalScenario = None,
    target: Annotated[str, typer.Option(metavar="T", help="k8s or k8s://NAMESPACE/KIND/NAME.")] = "k8s",
    files: Manifests = None,
    values: Values = None,
    workload: WorkloadName = None,
    kube_context: KubeContext = None,
    namespace: Namespace = None,
    inject: Inject = False,
    image: Image = None,
    install_metrics_api: InstallMetricsApi = False,
) -> None:
    """Check that a cluster is fit for a run, and change nothing. Every Kubernetes run starts with these checks."""
    from .._helm.chart import with_charts_rendered
    from .._platforms.options import TargetOptions
    from .cluster import diagnose

    image = image or "unnamed"  # it is never pulled here
    diagnose(
        scenario,
        with_charts_rendered(files, values),
        workload,
        TargetOptions(
            target=target,
            kube_context=kube_context,
            namespace=namespace,
            inject=inject,
            image=image,
            install_metrics_api=install_metrics_api,
        ),
    )


def manifests(
    scenario: ScenarioFile,
    image: Image = None,
    install_metrics_api: InstallMetricsApi = False,
    files: Manifests = None,
    values: Values = None,
    workload: WorkloadName = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NS", help="One that exists. Only the default one is created.")
    ] = "resource-consumer",
    service_account: Annotated[
        str | None, typer.Option(metavar="NAME", help="An existing one for the Job, in place of a new one and a Role.")
    ] = None,
    inject: Inject = False,
    target: Annotated[str | None, typer.Option(metavar="T", help="An existing k8s:// workload for the Job.")] = None,
    job: Annotated[bool, typer.Option(help="Include a Job that runs the scenario inside the cluster.")] = True,
) -> None:
    """Print a scenario's Kubernetes objects, for kubectl apply."""
    from .._helm.chart import with_charts_rendered
    from .._platforms.options import TargetOptions
    from .cluster import print_manifests

    options = TargetOptions(target=target, inject=inject, image=image, install_metrics_api=install_metrics_api)
    given = with_charts_rendered(files, values)
    print_manifests(scenario, given, workload, options, namespace, job=job, account=service_account)


def cleanup(kube_context: KubeContext = None, namespace: Namespace = None) -> None:
    """Remove what killed runs left in a cluster. Runs that are still going are left alone."""
    from .cluster import clean_up

    clean_up(kube_context, namespace)
