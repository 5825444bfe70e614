//! A conversation's own loopback. A socket stays in the namespace that it was made in, so with sockets from there the
//! server can both listen and connect on it.

use super::namespaces::{self, Request};
use crate::surroundings::Cache;
use parking_lot::Mutex;
use process::Helper;
use protocol::ConversationId;
use rustix::net::{AddressFamily, sockopt};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Weak};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// For the commands' proxies. The kernel hands out none of these by itself.
const OWN_PORTS: RangeInclusive<u16> = 61_000..=61_999;
const LISTENING: &str = "0A";

/// The namespaces that all of a checkout's conversations share, in the order in which they are joined.
struct Project(Vec<OwnedFd>);

#[derive(Default)]
pub struct Localhosts {
    project: tokio::sync::Mutex<Weak<Project>>,
    conversations: Mutex<HashMap<ConversationId, Weak<Localhost>>>,
}

pub struct Localhost {
    helper: Helper,
    project: Arc<Project>,
    network: OwnedFd,
    tables: Mutex<[File; 2]>,
    spare_sockets: tokio::sync::Mutex<Vec<OwnedFd>>,
}

impl Localhosts {
    pub fn get(&self, conversation: &ConversationId) -> Option<Arc<Localhost>> {
        self.conversations.lock().get(conversation)?.upgrade()
    }

    /// It lasts for as long as someone holds it. `work` is a folder for the caches' layers to use.
    pub async fn open(
        &self,
        helper: &Helper,
        conversation: &ConversationId,
        caches: &[Cache],
        work: &Path,
    ) -> io::Result<Arc<Localhost>> {
        if let Some(localhost) = self.get(conversation) {
            return Ok(localhost);
        }
        let project = self.project(helper, caches, work).await?;
        let mut made = namespaces::ask(helper, namespaces::listed(&project.0), &Request::Network).await?;
        let spare_sockets = made.split_off(3.min(made.len())).into();
        let [network, ipv4, ipv6] = made.try_into().map_err(|_| io::Error::other("the namespace did not arrive"))?;
        let tables = Mutex::new([ipv4.into(), ipv6.into()]);
        let localhost = Arc::new(Localhost { helper: helper.clone(), project, network, tables, spare_sockets });
        let mut conversations = self.conversations.lock();
        conversations.retain(|_, own| own.strong_count() > 0);
        conversations.insert(conversation.clone(), Arc::downgrade(&localhost));
        Ok(localhost)
    }

    async fn project(&self, helper: &Helper, caches: &[Cache], work: &Path) -> io::Result<Arc<Project>> {
        let mut known = self.project.lock().await;
        if let Some(project) = known.upgrade() {
            return Ok(project);
        }
        let _ = tokio::fs::remove_dir_all(work).await;
        let caches = caches.iter().filter(|cache| cache.is_layered).cloned().collect();
        let request = Request::Project { caches, work: work.join(support::random_text(8)) };
        let project = Arc::new(Project(namespaces::ask(helper, String::new(), &request).await?));
        *known = Arc::downgrade(&project);
        Ok(project)
    }
}

impl Localhost {
    pub(super) fn namespaces(&self, with_loopback: bool) -> String {
        namespaces::listed(self.project.0.iter().chain(with_loopback.then_some(&self.network)))
    }

    /// The ports that the conversation's processes listen on, each with an address that reaches it.
    pub fn ports(&self) -> BTreeMap<u16, IpAddr> {
        let mut text = String::new();
        for table in &mut *self.tables.lock() {
            let _ = table.rewind().and_then(|()| table.read_to_string(&mut text));
        }
        text.lines().filter_map(listener_in).filter(|(port, _)| !OWN_PORTS.contains(port)).collect()
    }

    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let address = *self.ports().get(&port).ok_or(io::ErrorKind::ConnectionRefused)?;
        let socket = self.socket().await?;
        let address = as_seen_by(&socket, address, port);
        socket.connect(address).await
    }

    /// On a port of 127.0.0.1 that is none of [`Self::ports`].
    pub async fn listen(&self) -> io::Result<TcpListener> {
        let socket = self.socket().await?;
        socket.set_reuseaddr(true)?;
        let mut ports = OWN_PORTS;
        ports
            .find(|port| socket.bind(as_seen_by(&socket, Ipv4Addr::LOCALHOST.into(), *port)).is_ok())
            .ok_or(io::ErrorKind::AddrInUse)?;
        socket.listen(1024)
    }

    async fn socket(&self) -> io::Result<TcpSocket> {
        let mut spare = self.spare_sockets.lock().await;
        if spare.is_empty() {
            *spare = namespaces::ask(&self.helper, self.namespaces(true), &Request::Sockets).await?;
        }
        let socket = std::net::TcpStream::from(spare.pop().ok_or(io::ErrorKind::NotFound)?);
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }
}

fn as_seen_by(socket: &TcpSocket, address: IpAddr, port: u16) -> SocketAddr {
    match address {
        IpAddr::V4(address) if sockopt::socket_domain(socket) == Ok(AddressFamily::INET6) => {
            (address.to_ipv6_mapped(), port).into()
        }
        _ => (address, port).into(),
    }
}

/// From a line of /proc/net/tcp or tcp6, where an address is 32-bit words in the machine's own order.
fn listener_in(line: &str) -> Option<(u16, IpAddr)> {
    let [_, local, _, LISTENING] = line.split_whitespace().take(4).collect::<Vec<_>>()[..] else { return None };
    let (digits, port) = local.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..digits.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(digits.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok([0, 0, 0, 0]) => Ipv4Addr::LOCALHOST.into(),
        Ok(octets) => IpAddr::from(octets),
        Err(_) if bytes == [0; 16] => Ipv6Addr::LOCALHOST.into(),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some((u16::from_str_radix(port, 16).ok()?, address))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_listener_comes_back_from_its_line(
            words in prop_oneof![prop::collection::vec(1..=u32::MAX, 1), prop::collection::vec(1..=u32::MAX, 4)],
            port in any::<u16>(),
            state in "0[1A6]",
        ) {
            let digits: Vec<String> = words.iter().map(|word| format!("{word:08X}")).collect();
            let found = listener_in(&format!("  0: {}:{port:04X} 00000000:0000 {state} 0:0", digits.concat()));
            let octets = |address: IpAddr| match address {
                IpAddr::V4(own) => own.octets().to_vec(),
                IpAddr::V6(own) => own.octets().to_vec(),
            };
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
            let expected = (state == LISTENING).then_some((port, bytes));
            prop_assert_eq!(found.map(|(port, address)| (port, octets(address))), expected);
        }

        #[test]
        fn no_line_gives_an_address_that_cannot_be_connected_to(
            local in seeded::text(&["00000000", "0100007F", "0", "é", ":", "+"], 5),
        ) {
            let found = listener_in(&format!("0: {local}:0050 00000000:0000 0A"));
            prop_assert!(found.is_none_or(|(_, address)| !address.is_unspecified()));
        }
    }
}
