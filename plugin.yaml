# The Helm plugin: `helm resource-consumer`. Helm 3 and Helm 4 both read this form, which has no `apiVersion`.
name: resource-consumer
version: 0.2.0
usage: predict, tune and test a chart's autoscaler
description: Predict, tune and test a chart's autoscaler. `helm resource-consumer --help` lists the commands.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/.venv-helm/bin/python
    args: [-P, -m, resource_consumer._cli.helm_plugin]
  - os: windows
    command: ${HELM_PLUGIN_DIR}\.venv-helm\Scripts\python.exe
    args: [-P, -m, resource_consumer._cli.helm_plugin]
platformHooks:
  install: &install
    - command: python3
      args: ["${HELM_PLUGIN_DIR}/helm-plugin/install.py"]
    - os: windows
      command: python
      args: ['${HELM_PLUGIN_DIR}\helm-plugin\install.py']
  update: *install
