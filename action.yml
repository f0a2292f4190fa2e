name: resource-consumer gate
description: Fail a pull request that makes an autoscaler worse in service or in cost, and say why in the job summary.
inputs:
  scenario:
    description: The scenario file with the load.
    required: true
  manifests:
    description: A Helm chart's folder, or a file or folder of manifests.
    required: true
  values:
    description: Values files for the chart, one to a line. Each side of the change uses its own.
    default: ""
  workload:
    description: Which workload, if there are several with an autoscaler.
    default: ""
  base:
    description: The commit or branch to compare with. By default, what the pull request would be merged into.
    default: ""
runs:
  using: composite
  steps:
    - name: Install resource-consumer
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/resource-consumer"
        "$RUNNER_TEMP/resource-consumer/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Compare the change with its base
      shell: bash
      env:
        SCENARIO: ${{ inputs.scenario }}
        MANIFESTS: ${{ inputs.manifests }}
        VALUES: ${{ inputs.values }}
        WORKLOAD: ${{ inputs.workload }}
        BASE: ${{ inputs.base }}
        BASE_OF_EVENT: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
      run: PATH="$RUNNER_TEMP/resource-consumer/bin:$PATH" bash "$GITHUB_ACTION_PATH/action/gate.sh"
