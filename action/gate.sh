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
  git worktree remove --force "$work/checkout" 2>/dev/null || true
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

# Says what a file or a folder is called in the base, or nothing if it is new.
name_before() {
  local path status old new has_moves=""
  path=$(realpath --canonicalize-missing --no-symlinks --relative-to=. -- "$1")
  if [[ -e $before/$path ]]; then echo "$path" && return; fi
  while IFS=$'\t' read -r status old new; do
    if [[ $status == R* && $new == "$path" ]]; then echo "$old" && return; fi
    if [[ $status == R* && $new == "$path"/* && $old == *"${new#"$path"}" ]]; then echo "${old%"${new#"$path"}"}" && return; fi
    if [[ $status == D ]]; then has_moves=yes; fi
  done < <(git -c core.quotePath=false diff --relative --name-status --find-renames=30% "$commit" -- '*.yaml' '*.yml' '*.json')
  [[ -z $has_moves ]] || refuse "$1 is new, or is a file that was moved and changed: move it in a change of its own"
}

# render NAME MANIFESTS [VALUES...] leaves the manifests under that name.
render() {
  local name=$1 path=$2 values=() file
  shift 2
  if [[ ! -f $path/Chart.yaml ]]; then
    [[ $# == 0 ]] || refuse "the input 'values' needs a chart, and $MANIFESTS is none"
    ln -s "$path" "$work/$name"
    return
  fi
  # Helm splits a name at its commas, unless it is in quotes.
  for file in "$@"; do values+=(--values "\"$file\""); done
  if [[ $(helm dependency list "$path") =~ [[:space:]]missing ]]; then helm dependency build "$path" || exit 2; fi
  helm template "$path" "${values[@]}" >"$work/$name" || refuse "helm cannot render $MANIFESTS in the $name"
}

[[ $MANIFESTS != /* ]] || refuse "give 'manifests' as a path within the repository"
base=$(find_base)
[[ -n $base ]] || refuse "this event has no base to compare with: give the input 'base'"
if ! commit=$(git rev-parse --quiet --verify --end-of-options "$base^{commit}"); then
  git fetch --quiet --depth=1 --end-of-options origin "$base" || refuse "cannot fetch the base $base"
  commit=$(git rev-parse FETCH_HEAD)
fi
git worktree add --quiet --detach "$work/checkout" "$commit"

before=$work/checkout/$(git rev-parse --show-prefix)
values_before=() values_after=()
while read -r file; do
  [[ -n $file ]] || continue
  values_after+=("$PWD/$file")
  file=$(name_before "$file")
  if [[ -n $file ]]; then values_before+=("$before/$file"); fi
done <<<"${VALUES:-}"
render change "$PWD/$MANIFESTS" "${values_after[@]}"
manifests_before=$(name_before "$MANIFESTS")
if [[ -n $manifests_before ]]; then render base "$before/$manifests_before" "${values_before[@]}"; fi

scenario=$(realpath -- "${SCENARIO:?}")
flags=()
if [[ -n ${WORKLOAD:-} ]]; then flags+=("--workload=$WORKLOAD"); fi
(
  cd "$work"
  status=0
  resource-consumer plan "$scenario" -f base "${flags[@]}" >before.log 2>&1 || status=$?
  if [[ $status != 2 ]]; then
    resource-consumer compare "$scenario" base change "${flags[@]}" --gate --markdown summary.md
  else
    echo "The base has no autoscaler that works:" && cat before.log
    status=0
    resource-consumer plan "$scenario" -f change "${flags[@]}" --markdown summary.md || status=$?
    printf '\n%s\n' "The base has no autoscaler that works, so the change is judged by the scenario alone." >>summary.md
    exit "$status"
  fi
)
