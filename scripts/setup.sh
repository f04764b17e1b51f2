#!/bin/sh
# Finds a Python that can run Whilom and a uv to install with, then hands over to install.py.
# The one argument is the goal, which install.py explains.
set -eu
cd "$(dirname "$0")/.."
# uv's own 30 s is too short for the largest packages on a slow line.
export UV_HTTP_TIMEOUT="${UV_HTTP_TIMEOUT:-300}"

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Running it is the only test: pyenv has shims for versions that are not active,
# and a Python built without SQLite's or OpenSSL's headers lacks those modules.
suitable() {
    [ -x "$1" ] && "$1" -c '
import sys
if sys.version_info < (3, 12): sys.exit(1)
import _sqlite3, _ssl, sysconfig
sys.exit(bool(sysconfig.get_config_var("Py_GIL_DISABLED")))' >/dev/null 2>&1
}

# Prints each place where a program of these names may be: all of PATH, then pyenv's versions.
places() {
    pyenv_root=${PYENV_ROOT:-$(pyenv root 2>/dev/null || echo "${HOME:-}/.pyenv")}
    for name; do
        (IFS=:; for folder in $PATH; do echo "$folder/$name"; done)
        printf '%s\n' "$pyenv_root"/versions/*/bin/"$name"
    done
}

# Prints the first line of its input that passes the test named by its argument.
first() {
    while IFS= read -r candidate; do
        if "$1" "$candidate" </dev/null; then echo "$candidate"; return; fi
    done
}

# pip fills a folder of its own, so that an interrupted download leaves nothing that looks finished.
fetches_uv() {
    [ -x "$1" ] && "$1" -c 'import sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null || return 1
    scratch=$(mktemp -d)
    pip=$1
    # Making an environment takes seconds, so it is only for a Python that has no pip of its own.
    if ! "$1" -c 'import pip' 2>/dev/null && "$1" -m venv "$scratch/venv" >/dev/null 2>&1; then
        pip=$scratch/venv/bin/python
    fi
    if "$pip" -m pip --version >/dev/null 2>&1; then
        echo "Fetching the installer uv..." >&2
        PIP_ROOT_USER_ACTION=ignore PIP_REQUIRE_VIRTUALENV=false "$pip" -m pip install --quiet \
            --disable-pip-version-check --target "$scratch/uv" "$(grep '^uv==' constraints.txt)" >&2 &&
            mkdir -p .cache && mv "$scratch/uv/bin/uv" ".cache/uv.$$" && mv ".cache/uv.$$" .cache/uv
        rm -rf "$scratch"
        return 0
    fi
    rm -rf "$scratch"
    return 1
}

if suitable .venv/bin/python && .venv/bin/python scripts/install.py --is-current "$@"; then exit 0; fi

# The named versions come first because falkordblite has wheels for them.
python=$({ echo .venv/bin/python; places python3.13 python3.12 python3.14 python3 python; } 2>/dev/null | first suitable)

if uv --version >/dev/null 2>&1; then
    uv=uv
else
    uv=$PWD/.cache/uv
    [ -x "$uv" ] || { echo "$python"; places python3; } 2>/dev/null | first fetches_uv >/dev/null
    # uv reads none of pip's settings, and someone without uv has named their mirror only there.
    mirror=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2>/dev/null || true)}
    if [ -n "$mirror" ]; then export UV_INDEX_URL="${UV_INDEX_URL:-$mirror}"; fi
fi

if [ -z "$python" ] && "$uv" --version >/dev/null 2>&1; then
    echo "No Python 3.12 or later is on PATH or in pyenv: asking uv for one..." >&2
    python=$("$uv" python find --system 3.13 2>/dev/null) ||
        python=$("$uv" python install --no-bin 3.13 >&2 && "$uv" python find --system 3.13) || true
fi
suitable "$python" || fail \
    "Whilom needs Python 3.12 or later, and none was found or could be fetched." \
    "Install one, then run this again: from https://www.python.org/downloads/, with \`brew install python@3.13\`," \
    "with \`pyenv install 3.13\`, or from your system's packages."
"$uv" --version >/dev/null 2>&1 || fail \
    "Whilom installs itself with uv, which pip could not fetch." \
    "Check the network and that Python has pip (Debian, Ubuntu: \`apt install python3-venv\`)," \
    "or install uv yourself (https://docs.astral.sh/uv/), then run this again."

exec "$python" -u scripts/install.py --uv "$uv" "$@"
