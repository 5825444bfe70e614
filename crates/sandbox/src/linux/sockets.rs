//! Letting a command use the Unix sockets that its conversation makes, and no other. A read-only mount leaves a
//! socket usable, and Docker's is as good as root.

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use starter::linux::wall::{can_wall_abstract_names, can_wall_files};
use std::io;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum UnixSockets {
    /// Landlock refuses those that were made outside, from Linux 7.1 on.
    Walled,
    /// Those that exist are mounted over, and the journal's listener refuses later ones.
    Masked,
    Banned,
}

impl UnixSockets {
    /// An abstract socket belongs to its network namespace, so the host's matter only `with_network`.
    pub fn for_command(with_network: bool, is_heard: bool) -> Self {
        if can_wall_files() {
            Self::Walled
        } else if is_heard && (!with_network || can_wall_abstract_names()) {
            Self::Masked
        } else {
            Self::Banned
        }
    }

    pub fn filter_name(self) -> &'static str {
        if self == Self::Banned { "seccomp" } else { "seccomp-with-sockets" }
    }
}

pub fn write_filters(folder: &Path) -> io::Result<()> {
    for kind in [UnixSockets::Walled, UnixSockets::Banned] {
        let filter = filter(kind).map_err(io::Error::other)?;
        let file = folder.join(kind.filter_name());
        // Rewritten only when it differs, so that a full disk does not cost the sandbox.
        if std::fs::read(&file).ok().as_ref() != Some(&filter) {
            std::fs::write(file, filter)?;
        }
    }
    Ok(())
}

/// Connected pairs are never banned. io_uring always is, as it would connect unseen.
fn filter(kind: UnixSockets) -> Result<Vec<u8>, seccompiler::BackendError> {
    let argument = |index, operator, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)?])
    };
    let unix = || argument(0, SeccompCmpOp::Eq, libc::AF_UNIX);
    // A datagram pair can be pointed at any other socket. For Unix sockets raw means datagram.
    let datagram = || [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| argument(1, SeccompCmpOp::MaskedEq(0xf), kind));
    let mut rules = std::collections::BTreeMap::new();
    // x86-64 kernels may take the same calls under a second, x32 number.
    for offset in [0, 0x4000_0000] {
        if kind == UnixSockets::Banned {
            rules.insert(libc::SYS_socket + offset, vec![unix()?]);
            rules.insert(libc::SYS_socketpair + offset, datagram().into_iter().collect::<Result<_, _>>()?);
        }
        rules.insert(libc::SYS_io_uring_setup + offset, Vec::new());
    }
    let refusal = SeccompAction::Errno(libc::EAFNOSUPPORT as u32);
    let program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()?;
    Ok(program
        .iter()
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat())
        .collect())
}
