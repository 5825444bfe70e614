# Others' programs that the `programs` stage of scripts/test starts. The MCP servers come with the npm packages.
# shellcheck shell=bash

# shellcheck source=scripts/lib/llama.sh
. "$CODUMENTOR_ROOT/scripts/lib/llama.sh"

set_up_litellm() {
  local venv=$CODUMENTOR_CACHE/litellm
  make_venv "$venv" "$CODUMENTOR_ROOT/scripts/lib/requirements-litellm.txt"
  export CODUMENTOR_LITELLM=$venv/bin/litellm
}

set_up_llama_server() {
  local cached
  cached=$(cached_llama_server)
  export CODUMENTOR_LLAMA_SERVER=${cached:-${CODUMENTOR_LLAMA_SERVER:-llama-server}}
  have "$CODUMENTOR_LLAMA_SERVER" || die "Install llama.cpp, or micromamba, then run this again."
}

set_up_small_model() {
  local venv=$CODUMENTOR_CACHE/gguf
  export CODUMENTOR_SMALL_MODEL=$CODUMENTOR_CACHE/smollm2-135m.gguf
  if [ -f "$CODUMENTOR_SMALL_MODEL" ]; then return; fi
  make_venv "$venv" "$CODUMENTOR_ROOT/scripts/lib/requirements-gguf.txt"
  say "Making $CODUMENTOR_SMALL_MODEL"
  "$venv/bin/python" "$CODUMENTOR_ROOT/scripts/smollm2/smollm2_to_gguf.py" 135M "$CODUMENTOR_SMALL_MODEL.part" >&2
  mv "$CODUMENTOR_SMALL_MODEL.part" "$CODUMENTOR_SMALL_MODEL"
}

set_up_gitea() {
  export CODUMENTOR_GITEA=${CODUMENTOR_GITEA:-$CODUMENTOR_CACHE/gitea/bin/gitea}
  have "$CODUMENTOR_GITEA" || conda_install gitea gitea ||
    die "Install micromamba, or set CODUMENTOR_GITEA to Gitea's executable, then run this again."
}

set_up_firefox() {
  [ -n "${CODUMENTOR_FIREFOX:-}" ] || provide firefox-esr || true
  CODUMENTOR_FIREFOX=$(command -v "${CODUMENTOR_FIREFOX:-firefox-esr}") ||
    die "Install firefox-esr, or set CODUMENTOR_FIREFOX to Firefox's executable, then run this again."
  export CODUMENTOR_FIREFOX
}
