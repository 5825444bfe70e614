# Programs from the system's package manager, and from conda-forge.
# shellcheck shell=bash

# Installs those of the named programs that are missing, and fails if any still is.
provide() {
  local absent
  absent=$(missing "$@")
  [ -n "$absent" ] || return 0
  # shellcheck disable=SC2086 # One word per program.
  install_packages $absent || true
  [ -z "$(missing "$@")" ]
}

require() {
  provide "$@" || die "Install these, then run this again:$(missing "$@")"
}

# conda_install FOLDER SPEC...: makes an environment of that name in the cache folder.
conda_install() {
  local prefix=$CODUMENTOR_CACHE/$1
  shift
  have micromamba || return 1
  say "Installing $* from conda-forge into $prefix"
  mkdir -p "$CODUMENTOR_CACHE"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" </dev/null >&2 || {
    rm -rf "$prefix"
    return 1
  }
}

missing() {
  local program
  for program in "$@"; do
    is_installed "$program" || printf ' %s' "$program"
  done
}

is_installed() {
  case $1 in
    # Without its developer tools, macOS has stand-ins for these that only fail.
    cc | git | python3) works "$1" --version ;;
    chromium) have "${CHROMIUM:-chromium}" ;;
    venv) works python3 -c 'import ensurepip, venv' ;;
    postgres) works ls /usr/lib/postgresql/*/bin/initdb || have initdb ;;
    linux-source) works ls /usr/src/linux-source-*.tar.xz ;;
    *) have "$1" ;;
  esac
}

# package_for MANAGER PROGRAM
package_for() {
  case $1:$2 in
    apt-get:cc) echo build-essential ;;
    apk:cc) echo build-base ;;
    pacman:cc) echo base-devel ;;
    dnf:cc) echo gcc ;;
    brew:cc) warn "For a C compiler, run: xcode-select --install" ;;
    dnf:postgres) echo postgresql-server ;;
    *:postgres) echo postgresql ;;
    *:bwrap) echo bubblewrap ;;
    apt-get:nginx) echo nginx-light ;;
    dnf:shellcheck) echo ShellCheck ;;
    brew:pdftotext | pacman:pdftotext) echo poppler ;;
    *:pdftotext) echo poppler-utils ;;
    brew:node | brew:npm) echo node ;;
    *:node) echo nodejs ;;
    apt-get:venv) echo python3-venv ;;
    pacman:python3 | pacman:venv) echo python ;;
    *:venv) echo python3 ;;
    apt-get:pytest | dnf:pytest) echo python3-pytest ;;
    pacman:pytest) echo python-pytest ;;
    apk:pytest) echo py3-pytest ;;
    dnf:ip) echo iproute ;;
    *:ip) echo iproute2 ;;
    *:unshare) echo util-linux ;;
    *:rg) echo ripgrep ;;
    apt-get:xz) echo xz-utils ;;
    *) echo "$2" ;;
  esac
}

install_packages() {
  local manager program packages
  for manager in apt-get dnf pacman apk brew ''; do
    if have "$manager"; then break; fi
  done
  packages=$(for program in "$@"; do package_for "$manager" "$program"; done | sort -u)
  [ -n "$manager" ] && [ -n "$packages" ] || return 1
  # shellcheck disable=SC2086 # One word per package.
  set -- $packages
  say "Installing $* with $manager"
  case $manager in
    apt-get)
      # One unreachable source fails the update, though the others may do.
      as_root apt-get update -qq || true
      as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
      ;;
    dnf) as_root dnf install -qy "$@" ;;
    pacman) as_root pacman -S --needed --noconfirm "$@" ;;
    apk) as_root apk add -q "$@" ;;
    brew) brew install "$@" ;;
  esac >&2
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif ! have sudo; then
    return 1
  elif [ -t 0 ]; then
    sudo "$@"
  else
    sudo -n "$@"
  fi
}
