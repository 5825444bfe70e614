# Node and Python tools for the tests and the benchmark.
# shellcheck shell=bash

MIN_NODE=20
VENV=$CODUMENTOR_CACHE/venv

# Puts a recent Node on PATH, and installs the root's packages.
set_up_node() {
  local stamp=$CODUMENTOR_ROOT/node_modules/.installed-lock lock=$CODUMENTOR_ROOT/package-lock.json
  node_is_recent || provide node npm || true
  if ! node_is_recent; then
    [ -x "$CODUMENTOR_CACHE/node/bin/node" ] || conda_install node nodejs=22 || true
    PATH=$CODUMENTOR_CACHE/node/bin:$PATH
    node_is_recent || die "Install Node.js $MIN_NODE or later with npm, or micromamba, then run this again."
  fi
  if cmp -s "$lock" "$stamp"; then return; fi
  say "Installing npm packages"
  (cd "$CODUMENTOR_ROOT" && npm ci --ignore-scripts >&2)
  cp "$lock" "$stamp"
}

set_up_venv() { make_venv "$VENV" "$CODUMENTOR_ROOT/scripts/lib/requirements.txt"; }

# make_venv FOLDER REQUIREMENTS: does nothing if the folder was made from the same file.
make_venv() {
  local venv=$1 requirements=$2 stamp=$1/requirements.txt
  if cmp -s "$requirements" "$stamp" && works "$venv/bin/python" --version; then return; fi
  require python3 venv
  say "Installing Python tools into $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements" >&2
  cp "$requirements" "$stamp"
}

# Debian keeps nginx and ip where only root's PATH looks.
add_sbin_to_path() { PATH=$PATH:/usr/sbin:/sbin; }

node_is_recent() {
  have npm && works node -e "process.exit(parseInt(process.versions.node) >= $MIN_NODE ? 0 : 1)"
}
