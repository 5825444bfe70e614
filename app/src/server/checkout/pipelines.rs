//! Noticing a failure that a pipe hides, as in `pytest | tail`. `pipefail` would change what scripts do, so bash is
//! asked to look at the stages' exit codes between commands, and to say so at the end.

use std::borrow::Cow;

/// The start of the line that then ends the output.
pub const FAILED_STAGE: &str = "[A stage before a pipe failed";

/// 141 is how a stage ends whose reader has had enough. The last argument keeps `$_`, and the redirects keep all this
/// out of `set -x` and out of the script's own files.
const WATCH: &str = r#"exec 19>&2;
    __note_stages() {
        local code codes=;
        for code in "${@:1:$#-1}"; do codes+=" $code"; done;
        [[ $codes != *" 0" || ${codes// 141/} != *[1-9]* ]] || __failed_stages=$codes;
    };
    __tell_stages() {
        [[ -z ${__failed_stages-} ]] || printf '\n%s\n' "NOTICE: the exit codes were$__failed_stages.]" >&19;
    };
    trap '{ __note_stages "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG;
    trap '{ __tell_stages; } 2>/dev/null' EXIT;"#;

/// The watch goes on the script's first line, so that its line numbers stay.
pub fn watched(script: &str) -> Cow<'_, str> {
    if !script.contains('|') || !approvals::has_pipeline(script) {
        return script.into();
    }
    format!("{} {script}", WATCH.replace('\n', "").replace("NOTICE", FAILED_STAGE)).into()
}
