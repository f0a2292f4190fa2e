#!/usr/bin/env bash
# The Action's work. It takes the variables that action.yml sets, and exits as `compare --gate` does.
set -euo pipefail

work=$(mktemp -d)
finish() {
  if [[ -s $work/summary.md ]]; then
    cat "$work/summary.md"
  else
    echo "### No verdict: see the job's log"
  fi >>"$GITHUB_STEP_SUMMARY"
  git worktree remove --force "$work/base" 2>/dev/null || true
  rm -rf "$work"
}
trap finish EXIT

refuse() {
  echo "error: $1" >&2
  exit 2
}

find_base() {
  local parents
  mapfile -t parents < <(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
  if [[ -n ${BASE:-} ]]; then
    echo "$BASE"
  elif [[ ${GITHUB_REF:-} == refs/pull/*/merge && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]]; then
    # The event's base can be older than what GitHub has merged into.
    echo "${parents[0]}"
  else
    echo "${BASE_OF_EVENT:-}"
  fi
}

# Leaves the manifests of the checkout at $1 under the name $2.
render() {
  local path=$1/$MANIFESTS values=() file
  if [[ ! -f $path/Chart.yaml ]]; then
    [[ -z ${VALUES:-} ]] || refuse "the input 'values' needs a chart, and $MANIFESTS is none"
    ln -s "$path" "$work/$2"
    return
  fi
  while read -r file; do
    # A values file may be new in the change. Helm splits a name at its commas, unless it is in quotes.
    if [[ -n $file && ($2 == after || -e $1/$file) ]]; then values+=(--values "\"$1/$file\""); fi
  done <<<"${VALUES:-}"
  if [[ $(helm dependency list "$path") =~ [[:space:]]missing ]]; then helm dependency build "$path" || exit 2; fi
  helm template "$path" "${values[@]}" >"$work/$2" || refuse "helm cannot render $MANIFESTS $2 the change"
}

[[ $MANIFESTS != /* ]] || refuse "give 'manifests' as a path within the repository"
base=$(find_base)
[[ -n $base ]] || refuse "this event has no base to compare with: give the input 'base'"
if ! commit=$(git rev-parse --quiet --verify --end-of-options "$base^{commit}"); then
  git fetch --quiet --depth=1 --end-of-options origin "$base" || refuse "cannot fetch the base $base"
  commit=$(git rev-parse FETCH_HEAD)
fi
git worktree add --quiet --detach "$work/base" "$commit"

before=$work/base/$(git rev-parse --show-prefix)
render "$PWD" after
if [[ -e $before/$MANIFESTS ]]; then render "$before" before; fi

scenario=$(realpath -- "${SCENARIO:?}")
flags=()
if [[ -n ${WORKLOAD:-} ]]; then flags+=("--workload=$WORKLOAD"); fi
(
  cd "$work"
  status=0
  resource-consumer plan "$scenario" -f before "${flags[@]}" >before.log 2>&1 || status=$?
  if [[ $status != 2 ]]; then
    resource-consumer compare "$scenario" before after "${flags[@]}" --gate --markdown summary.md
  else
    echo "The base has no autoscaler that works:" && cat before.log
    status=0
    resource-consumer plan "$scenario" -f after "${flags[@]}" --markdown summary.md || status=$?
    printf '\n%s\n' "The base has no autoscaler that works, so the change is judged by the scenario alone." >>summary.md
    exit "$status"
  fi
)
