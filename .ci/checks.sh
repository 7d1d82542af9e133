# SPDX-License-Identifier: Apache-2.0
# Sourced after lib.sh by the scripts that run a list of named checks:
#
#   SCRIPT [--full] [CHECK...]
#
# They define check_NAME for each and end with `run_checks "NAME..." "$@"`. A check runs in $work, a
# scratch folder outside the checkout, and reads $full to learn whether to run its long form.
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0
full=false

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() { echo "SKIPPED: $*"; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$*"$'\n'"$output"
}

run_checks() {
  local known=$1 name chosen=()
  for name in "${@:2}"; do
    if [[ $name == --full ]]; then
      full=true
    elif [[ " $known " == *" $name "* ]]; then
      chosen+=("$name")
    else
      echo "Usage: $0 [--full] [CHECK...], where a check is one of: $known" >&2
      exit 2
    fi
  done
  ((${#chosen[@]})) || read -ra chosen <<<"$known"
  cd "$work"
  for name in "${chosen[@]}"; do
    TIMEFORMAT="$name: %0U+%0S CPU seconds"
    time "check_$name"
  done
}
