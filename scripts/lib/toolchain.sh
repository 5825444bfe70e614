# A Rust toolchain that can build the page: the user's own, or else conda-forge's.
# shellcheck shell=bash

MIN_RUST_MINOR=95
CONDA_RUST=1.96.0
WASM_TARGET=wasm32-unknown-unknown
CONDA_TOOLCHAIN=$CODUMENTOR_CACHE/toolchain

# Everything that a build needs. Call it before run_cargo.
set_up_build() {
  require cc git
  toolchain=own
  if toolchain_is_complete; then return; fi
  # Once the fallback exists rustup has failed here, and asking it again would slow every start.
  if [ ! -x "$CONDA_TOOLCHAIN/bin/cargo" ] && complete_with_rustup; then return; fi
  toolchain=conda
  if toolchain_is_complete; then return; fi
  conda_install toolchain "rust=$CONDA_RUST" "rust-std-$WASM_TARGET=$CONDA_RUST" && toolchain_is_complete && return
  die "Codumentor needs Rust 1.$MIN_RUST_MINOR or later with the WASM target, clippy and rustfmt. Install rustup and run
    rustup update stable && rustup target add $WASM_TARGET && rustup component add clippy rustfmt
or install micromamba, with which this script fetches a toolchain of its own."
}

set_up_sandbox() {
  if on_linux; then
    provide bwrap || warn "Without bubblewrap there is no sandbox, so each of the agent's commands will ask first."
  fi
}

run_cargo() (
  cd "$CODUMENTOR_ROOT" || exit
  with_toolchain cargo "$@"
)

build_release() { run_cargo build --release --locked --bin codumentor; }

target_dir() {
  case ${CARGO_TARGET_DIR:-} in
    /*) echo "$CARGO_TARGET_DIR" ;;
    *) echo "$CODUMENTOR_ROOT/${CARGO_TARGET_DIR:-target}" ;;
  esac
}

release_executable() { echo "$(target_dir)/release/codumentor"; }

host_triple() { with_toolchain rustc -vV | sed -n 's/^host: //p'; }

# Runs one command with the chosen toolchain, leaving the caller's environment alone.
with_toolchain() (
  # Unless its own bin folder is on PATH, cargo looks there first for clippy and rustfmt.
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  if [ "$toolchain" = conda ]; then
    [ -x "$CONDA_TOOLCHAIN/bin/rustc" ] || exit 1
    PATH=$CONDA_TOOLCHAIN/bin:$PATH
    # conda's rustc would link with conda's compiler, against another libc than the C code is built for.
    host=$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z.-' 'A-Z__')
    export "CARGO_TARGET_${host}_LINKER=cc"
  fi
  "$@"
)

rust_is_recent() {
  local minor
  minor=$(with_toolchain rustc --version 2>/dev/null | sed -n 's/^rustc 1\.\([0-9]*\).*/\1/p')
  [ "${minor:-0}" -ge "$MIN_RUST_MINOR" ]
}

toolchain_is_complete() {
  rust_is_recent &&
    [ -d "$(with_toolchain rustc --print target-libdir --target "$WASM_TARGET" 2>/dev/null)" ] &&
    works with_toolchain cargo clippy --version &&
    works with_toolchain cargo fmt --version
}

complete_with_rustup() {
  rust_is_recent &&
    quick_rustup target add "$WASM_TARGET" &&
    quick_rustup component add clippy rustfmt &&
    toolchain_is_complete
}

quick_rustup() { works with_toolchain env RUSTUP_MAX_RETRIES=0 RUSTUP_DOWNLOAD_TIMEOUT=30 rustup "$@" </dev/null; }
