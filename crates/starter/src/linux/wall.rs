//! Having Landlock refuse the Unix sockets that were made outside the sandbox.

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope,
};
use std::path::{Path, PathBuf};

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn can_wall_files() -> bool {
    strict().handle_access(AccessFs::ResolveUnix).is_ok()
}

/// From Linux 6.12 on.
pub fn can_wall_abstract_names() -> bool {
    strict().scope(Scope::AbstractUnixSocket).is_ok()
}

/// Binds this process and all that it starts, as far as the kernel can. `own` are the conversation's sockets, and
/// the folders that hold no others.
pub(super) fn raise(own: &[PathBuf], has_hosts_network: bool) -> Result<(), RulesetError> {
    if has_hosts_network && can_wall_abstract_names() {
        strict().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self()?;
    }
    if !can_wall_files() {
        return Ok(());
    }
    // A ruleset on files forbids moves between folders unless it grants them.
    let mut ruleset = strict().handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?.create()?;
    let sockets = own.iter().map(|path| (path.as_path(), AccessFs::ResolveUnix));
    for (path, access) in sockets.chain([(Path::new("/"), AccessFs::Refer)]) {
        if let Ok(opened) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, access))?;
        }
    }
    ruleset.restrict_self().map(drop)
}
