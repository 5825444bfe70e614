//! Deciding where a request may go, and connecting there.

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use tokio::net::{TcpStream, lookup_host};
use url::{Host, Url};

const CONNECT_WITHIN: Duration = Duration::from_secs(15);
const MIRROR_VARIABLES: [&str; 7] = [
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
    "GOPROXY",
];

/// The server's own proxy, from the usual variables.
static UPSTREAM: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// That of the server's database. It is closed on every host, since a host has many names.
static CLOSED_PORT: OnceLock<u16> = OnceLock::new();

/// For the rest of this process's life, whatever any rule allows.
pub fn close_port(port: u16) {
    CLOSED_PORT.get_or_init(|| port);
}

/// What is known of a host when it is judged.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// A name, or an address on the internet.
    Public,
    /// The server's environment names it as a package mirror.
    Mirror,
    /// An address of this machine or its own networks, with the name that led there if one did.
    Local(Option<String>),
    /// A public address that an allowed name leads to.
    Resolved,
}

pub trait Gatekeeper: Send + Sync + 'static {
    /// It may wait for a person. The error is for the command.
    fn admit(&self, host: &str, port: u16, reach: Reach) -> impl Future<Output = Result<(), String>> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unreachable(String),
}

pub enum Route {
    Direct(TcpStream),
    /// To the server's own proxy, with the login for it.
    Upstream(TcpStream, Option<HeaderValue>),
}

fn is_local(address: IpAddr) -> bool {
    let is_reserved = match address {
        IpAddr::V4(own) => {
            let is_carriers = matches!(own.octets(), [100, 64..=127, ..]);
            own.is_private() || own.is_link_local() || own.is_broadcast() || own.octets()[0] == 0 || is_carriers
        }
        IpAddr::V6(own) => own.is_unique_local() || own.is_unicast_link_local(),
    };
    // A public address is this machine's own if a socket can be bound to it.
    is_reserved || address.is_loopback() || address.is_multicast() || UdpSocket::bind((address, 0)).is_ok()
}

fn is_mirror(host: &Host, port: u16) -> bool {
    let values: Vec<String> = MIRROR_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).collect();
    let mut urls = values.iter().flat_map(|value| value.split([' ', ',', '|'])).filter_map(|url| Url::parse(url).ok());
    urls.any(|url| url.host().is_some_and(|own| own.to_owned() == *host) && url.port_or_known_default() == Some(port))
}

fn written(address: IpAddr) -> String {
    if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }
}

/// A host as far as it is known without looking it up.
pub struct Destination {
    pub name: String,
    pub reach: Reach,
    /// Empty for a name.
    known: Vec<IpAddr>,
}

pub fn destination(named: &str, port: u16) -> Result<Destination, Failure> {
    if CLOSED_PORT.get() == Some(&port) {
        return Err(Failure::Refused(format!("Port {port} is closed, as Codumentor's own database has that.")));
    }
    let not_a_host = |_| Failure::Refused(format!("{named} is no host."));
    // This also reads such forms as 0x7f.1 as the addresses that they are.
    let host = Host::parse(named.trim_end_matches('.')).map_err(not_a_host)?;
    let is_mirror = is_mirror(&host, port);
    let (name, known): (String, Vec<IpAddr>) = match host {
        Host::Ipv4(address) => (address.to_string(), vec![address.into()]),
        Host::Ipv6(address) => (written(address.to_canonical()), vec![address.to_canonical()]),
        Host::Domain(name) if name == "localhost" => {
            (name, vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()])
        }
        Host::Domain(name) => (name, Vec::new()),
    };
    let reach = match known.first() {
        _ if is_mirror => Reach::Mirror,
        Some(address) if is_local(*address) => Reach::Local(None),
        _ => Reach::Public,
    };
    Ok(Destination { name, reach, known })
}

/// A name is looked up only once it is allowed, as the lookup itself would carry it out.
pub async fn open(keeper: &impl Gatekeeper, named: &str, port: u16, scheme: &str) -> Result<Route, Failure> {
    let Destination { name, reach, known } = destination(named, port)?;
    let is_mirror = reach == Reach::Mirror;
    keeper.admit(&name, port, reach).await.map_err(Failure::Refused)?;
    let uri: Uri =
        format!("{scheme}://{name}:{port}").parse().map_err(|_| Failure::Refused(format!("{name} is no host.")))?;
    if let Some(proxy) = UPSTREAM.intercept(&uri).filter(|_| !known.iter().any(IpAddr::is_loopback)) {
        return Ok(Route::Upstream(connect_to_proxy(proxy.uri()).await?, proxy.basic_auth().cloned()));
    }
    let mut failure = Failure::Unreachable(format!("{name} has no address."));
    let addresses = if known.is_empty() { resolve(&name).await? } else { known.clone() };
    for address in addresses {
        if known.is_empty() {
            let reach =
                if is_local(address) && !is_mirror { Reach::Local(Some(name.clone())) } else { Reach::Resolved };
            keeper.admit(&written(address), port, reach).await.map_err(Failure::Refused)?;
        }
        match connect((address, port).into()).await {
            Ok(stream) => return Ok(Route::Direct(stream)),
            Err(error) => failure = Failure::Unreachable(format!("{name}:{port} cannot be reached: {error}.")),
        }
    }
    Err(failure)
}

/// Those that need no further question come first, and IPv4 before IPv6, which more often leads nowhere.
async fn resolve(name: &str) -> Result<Vec<IpAddr>, Failure> {
    let found = lookup_host((name, 0)).await;
    let found = found.map_err(|error| Failure::Unreachable(format!("{name} cannot be looked up: {error}.")))?;
    let mut addresses: Vec<IpAddr> = found.map(|address| address.ip().to_canonical()).collect();
    addresses.sort_by_cached_key(|address| (is_local(*address), address.is_ipv6()));
    Ok(addresses)
}

async fn connect(address: SocketAddr) -> std::io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_WITHIN, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn connect_to_proxy(proxy: &Uri) -> Result<TcpStream, Failure> {
    if proxy.scheme_str() != Some("http") {
        return Err(Failure::Unreachable("The server's own proxy is not plain HTTP. Use network: true.".to_owned()));
    }
    let address = format!("{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(80));
    let connected = tokio::time::timeout(CONNECT_WITHIN, TcpStream::connect(address)).await;
    let stream = connected.unwrap_or_else(|late| Err(late.into()));
    stream.map_err(|error| Failure::Unreachable(format!("The server's own proxy cannot be reached: {error}.")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_machines_own_networks_are_local() {
        let is = |address: &str| is_local(address.parse::<IpAddr>().unwrap().to_canonical());
        for local in
            "127.8.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.0.9 100.64.0.1 :: ::1 fd00::1 fe80::1".split(' ')
        {
            assert!(is(local), "{local}");
        }
        assert!(is("::ffff:10.0.0.1"));
        assert!(!is("198.51.100.7") && !is("2001:db8::1"));
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn each_spelling_of_an_address_is_judged_as_that_address(low in 0..0x100_0000_u32) {
            let number = 0x7f00_0000 + low;
            let address = Ipv4Addr::from(number);
            for named in [
                format!("{address}."),
                number.to_string(),
                format!("{number:#x}"),
                format!("0177.{low}"),
                format!("[::FFFF:{address}]"),
            ] {
                let found = destination(&named, 9).unwrap();
                prop_assert_eq!((found.name, found.reach), (address.to_string(), Reach::Local(None)));
            }
        }

        #[test]
        fn a_fetched_host_has_one_name(
            named in seeded::text(&["a", "É", "ß", ".example", ".", "。", "%2e", "%41", "-", "LocalHost", ":9", "@"], 6),
        ) {
            if let Ok((_, found, port)) = crate::page::check(&format!("http://{named}/")) {
                prop_assert!(!found.name.ends_with('.') && !found.name.contains(char::is_uppercase), "{}", found.name);
                prop_assert_eq!(destination(&found.name, port).unwrap().name, found.name);
            }
        }
    }
}
