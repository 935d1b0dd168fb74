# Sourced by the other scripts: `install EXTRAS` makes .venv if need be, and installs the checkout in it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.venv/bin

install() {
  local python=${PYTHON:-python3}
  if [ ! -x "$bin/pip" ]; then
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
      { echo "spanscore needs Python 3.11 or later. Set PYTHON to one." >&2; exit 2; }
    "$python" -m venv "$root/.venv"
  fi
  [ -x "$bin/uv" ] || "$bin/pip" install --quiet --disable-pip-version-check uv >&2
  local stamp="$root/.venv/installed$1"
  if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    echo "Installing spanscore$1 into .venv. The first time takes about a minute." >&2
    "$bin/uv" pip install --quiet --python "$bin/python" --editable "$root$1" >&2 ||
      "$bin/pip" install --quiet --disable-pip-version-check --editable "$root$1" >&2 # uv reads no pip.conf.
    cp "$root/pyproject.toml" "$stamp"
  fi
}
