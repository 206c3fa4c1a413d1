# Sourced by the other scripts. Moves to the checkout and defines `uv`, installing it there if need be.
set -eu
cd "$(dirname "$0")/.."

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$name" -c 'import sys; print(sys.executable)'
            return
        fi
    done
    echo "error: Tackroom needs Python 3.11 or newer on the PATH." >&2
    return 2
}

python=$(find_python)
UV=$(command -v uv || echo "$PWD/.tools/bin/uv")
if [ ! -x "$UV" ]; then
    echo "Installing uv into .tools/" >&2
    if "$python" -m venv .tools >/dev/null 2>&1; then
        .tools/bin/python -m pip install --quiet uv
    else  # Debian ships venv's installer as a separate package.
        rm -rf .tools
        "$python" -m pip install --quiet --target .tools uv
    fi
fi
unset VIRTUAL_ENV
[ -d .venv ] || "$UV" venv --quiet --python "$python"

uv() { "$UV" "$@"; }

install_for_tests() {
    # The tests import few of the libraries' modules, so compiling each on first use is quicker.
    uv sync --quiet --frozen --all-extras --no-compile-bytecode
    # Many container images set this. Every process that a test starts would then compile the source again.
    unset PYTHONDONTWRITEBYTECODE
}
