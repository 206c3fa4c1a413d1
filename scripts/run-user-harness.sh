#!/bin/sh
# Runs packs: `tackroom run`, for pipelines that call a script. Relative paths start at the working directory.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

usage() {
    echo "error: $1" >&2
    echo "usage: run-user-harness.sh [--example NAME] [--harness-dir PATH]" \
        "(--harness-agent ID | --user-harness-run-all) [--harness-json] [--harness-fail-fast]" >&2
    exit 2
}

agent="" all="" left=$#
while [ "$left" -gt 0 ]; do
    flag=$1
    shift
    left=$((left - 1))
    case $flag in
        --example | --harness-dir | --harness-agent)
            [ "$left" -gt 0 ] || usage "$flag needs a value"
            if [ "$flag" = --harness-agent ]; then agent=$1; else set -- "$@" "$flag=$1"; fi
            shift
            left=$((left - 1))
            ;;
        --user-harness-run-all) all=$flag ;;
        --harness-json | --harness-fail-fast) set -- "$@" "$flag" ;;
        *) usage "unknown argument $flag" ;;
    esac
done
[ -n "$agent$all" ] || usage "name an agent, or ask for all packs"

python=python3
[ ! -x "$root/.venv/bin/python" ] || python=$root/.venv/bin/python
if [ -n "$agent" ]; then selector="--harness-agent=$agent"; else selector=$all; fi
exec "${AGENTIC_PYTHON:-$python}" "$root/manage.py" run "$@" "$selector"
