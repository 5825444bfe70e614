//! Which of the server's environment variables a command gets. Whatever a command prints goes to the model, so
//! it gets what toolchains need and what the owner names, and nothing else.

use std::ffi::OsString;

/// Places and settings. None of these holds a secret, except inside an address. A final `*` stands for any ending.
const TOOLCHAIN_VARIABLES: &str = "\
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR CI MANPATH \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_CONFIG_DIRS XDG_DATA_HOME XDG_DATA_DIRS XDG_STATE_HOME XDG_RUNTIME_DIR \
    SSH_AUTH_SOCK GNUPGHOME GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM GIT_EXEC_PATH GIT_SSL_CAINFO \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE \
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH \
    LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH LIBCLANG_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET \
    CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_* CARGO_INCREMENTAL CARGO_NET_OFFLINE CARGO_HTTP_CAINFO \
    RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTC RUSTC_WRAPPER RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE \
    VIRTUAL_ENV PYTHONPATH PYTHONHOME PYENV_ROOT PYENV_VERSION CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE \
    MAMBA_ROOT_PREFIX PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_CERT PIP_CONFIG_FILE PIP_CACHE_DIR \
    UV_INDEX_URL UV_DEFAULT_INDEX UV_CACHE_DIR UV_PYTHON UV_NATIVE_TLS \
    NODE_PATH NODE_OPTIONS NODE_EXTRA_CA_CERTS NVM_DIR NVM_BIN FNM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME \
    BUN_INSTALL DENO_DIR NPM_CONFIG_PREFIX NPM_CONFIG_CACHE NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE \
    PLAYWRIGHT_BROWSERS_PATH \
    GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOFLAGS GOPROXY GOPRIVATE GOSUMDB GOTOOLCHAIN CGO_ENABLED \
    JAVA_HOME CLASSPATH MAVEN_HOME M2_HOME GRADLE_HOME GRADLE_USER_HOME SDKMAN_DIR ANDROID_HOME ANDROID_SDK_ROOT \
    DOTNET_ROOT NUGET_PACKAGES GEM_HOME GEM_PATH BUNDLE_PATH RBENV_ROOT RBENV_VERSION COMPOSER_HOME PERL5LIB \
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR HOMEBREW_PREFIX NIX_PATH NIX_PROFILES NIX_SSL_CERT_FILE NIX_CC \
    NIX_CFLAGS_COMPILE NIX_LDFLAGS LOCALE_ARCHIVE";

/// The variables of `inherited` that a command gets. `passed` is `sandbox.pass_env`.
pub fn for_command(
    inherited: impl Iterator<Item = (OsString, OsString)>,
    passed: &[String],
) -> Vec<(OsString, OsString)> {
    let mut kept = Vec::new();
    for (name, value) in inherited {
        let text = name.to_string_lossy();
        let is_passed = passed.iter().any(|pattern| matches(pattern, &text));
        if is_passed || (is_for_toolchains(&text) && !has_login(&value.to_string_lossy(), &text)) {
            kept.push((name, value));
        }
    }
    kept
}

/// Whether this can stand in `sandbox.pass_env`.
pub fn is_pattern(pattern: &str) -> bool {
    let name = pattern.strip_suffix('*').unwrap_or(pattern);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Case is ignored, because programs read `https_proxy` and `npm_config_registry` in either.
fn is_for_toolchains(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    TOOLCHAIN_VARIABLES.split_whitespace().any(|pattern| matches(pattern, &name))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    }
}

/// The address of a proxy or a mirror may carry a password, and a proxy's is often written without its scheme.
fn has_login(value: &str, name: &str) -> bool {
    let is_address = value.contains("://") || name.to_ascii_uppercase().ends_with("_PROXY");
    is_address && value.contains('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(variable: &str, passed: &[&str], expected: bool) {
        let (name, value) = variable.split_once('=').unwrap();
        let passed: Vec<String> = passed.iter().map(|pattern| pattern.to_string()).collect();
        let kept = for_command([(name.into(), value.into())].into_iter(), &passed);
        assert_eq!(!kept.is_empty(), expected);
    }

    #[test]
    fn a_command_gets_toolchain_settings_and_what_is_named() {
        check("PATH=/opt/node@22/bin:/bin", &[], true);
        check("LC_ALL=C", &[], true);
        check("GIT_AUTHOR_EMAIL=a@example.org", &[], true);
        check("https_proxy=http://proxy:3128", &[], true);
        check("https_proxy=me:secret@proxy:3128", &[], false);
        check("PIP_INDEX_URL=https://me:secret@mirror/simple", &[], false);
        check("PIP_INDEX_URL=https://me:secret@mirror/simple", &["PIP_INDEX_URL"], true);
        check("CARGO_REGISTRY_TOKEN=secret", &[], false);
        check("NPM_TOKEN=secret", &["NPM"], false);
        check("NPM_TOKEN=secret", &["NPM_*"], true);
    }
}
