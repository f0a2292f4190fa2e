"""`helm resource-consumer`: the command line, given back the flags that Helm takes out for itself.

Without them, `--kube-context staging` would be dropped in silence, and a run would go to the current cluster.
"""

import os
import sys

import psutil
import typer.main

from .._errors import ConfigError
from .main import app, fail, main

# Each changes which cluster Helm reaches, or as whom. We read that from the kubeconfig alone.
_UNSUPPORTED_FLAGS = {
    "HELM_KUBEAPISERVER": "--kube-apiserver",
    "HELM_KUBEASGROUPS": "--kube-as-group",
    "HELM_KUBEASUSER": "--kube-as-user",
    "HELM_KUBETOKEN": "--kube-token",
}


def _flags_taken_by_helm(command: str) -> list[str]:
    flags = []
    if _takes(command, "--kube-context"):
        for variable, flag in _UNSUPPORTED_FLAGS.items():
            if os.environ.get(variable):
                raise ConfigError(f"Helm's {flag} ({variable}) is not supported: put it in a kubeconfig's context")
        if context := os.environ.get("HELM_KUBECONTEXT"):
            flags.append(f"--kube-context={context}")
    if _takes(command, "--namespace") and _is_namespace_given():
        flags.append(f"--namespace={os.environ['HELM_NAMESPACE']}")
    return flags


def _takes(command: str, flag: str) -> bool:
    found = typer.main.get_group(app).commands.get(command)
    return found is not None and any(flag in parameter.opts for parameter in found.params)


def _is_namespace_given() -> bool:
    """Helm sets HELM_NAMESPACE even without `-n`, so only its own command line tells."""
    for parent in psutil.Process().parents():  # on Windows, a launcher stands between
        try:
            arguments = parent.cmdline()
        except psutil.Error:
            break
        if arguments[:1] == [os.environ.get("HELM_BIN")]:
            return any(each.partition("=")[0] in ("-n", "--namespace") for each in arguments)
    raise ConfigError("cannot read Helm's command line, to see whether it has -n: run resource-consumer without Helm")


if __name__ == "__main__":  # a worker process imports this too
    if len(sys.argv) > 1:
        try:
            sys.argv[2:2] = _flags_taken_by_helm(sys.argv[1])
        except ConfigError as error:
            fail(str(error), error.exit_status)
    main()
