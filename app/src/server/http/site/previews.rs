//! The addresses of previews, and the passes that open them. Each port of each conversation is an origin of its own.

use super::access::header_text;
use crate::server::store::preview_label;
use axum::http::{HeaderMap, header};
use parking_lot::Mutex;
use protocol::ConversationId;
use std::collections::HashMap;
use support::{digest, random_text};

pub const ENTRANCE: &str = "/__codumentor/enter";
const ON_THIS_MACHINE: &str = "localhost";
const MAX_PASSES: usize = 5000;

pub struct Previews {
    /// `preview.url`, as its scheme and as what follows `*.`.
    configured: Option<(String, String)>,
    secret: String,
    passes: Mutex<HashMap<String, Pass>>,
}

#[derive(Clone)]
pub struct Pass {
    pub conversation: ConversationId,
    pub port: u16,
    pub origin: String,
    /// Those of the request that it was given to. It is good for as long as they are.
    pub credentials: HeaderMap,
    /// The host of the page that may show it in a frame.
    pub page_host: String,
}

impl Previews {
    pub fn new(configured: Option<&str>) -> Self {
        let parts = configured.and_then(|url| url.trim_end_matches('/').split_once("://*."));
        let configured = parts.map(|(scheme, rest)| (scheme.to_owned(), rest.to_owned()));
        Self { configured, secret: random_text(32), passes: Mutex::default() }
    }

    /// For the page's `frame-src`.
    pub fn sources(&self) -> String {
        match &self.configured {
            Some((scheme, rest)) => format!("{scheme}://*.{rest}"),
            None => format!("http://*.{ON_THIS_MACHINE}:*"),
        }
    }

    /// The same for the same caller, so that a frame which shows it is not loaded again.
    pub fn url(&self, conversation: &ConversationId, port: u16, headers: &HeaderMap) -> String {
        let page_host = header_text(headers, "x-forwarded-host").or(header_text(headers, "host")).unwrap_or_default();
        let label = format!("p{port}-{}", preview_label(conversation));
        let own_port = page_host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let origin = match &self.configured {
            Some((scheme, rest)) => format!("{scheme}://{label}.{rest}"),
            None => format!(
                "http://{label}.{ON_THIS_MACHINE}{}",
                own_port.map_or(String::new(), |(_, port)| format!(":{port}"))
            ),
        };
        let mut credentials = headers.clone();
        for name in headers.keys().filter(|name| ![header::AUTHORIZATION, header::COOKIE].contains(name)) {
            credentials.remove(name);
        }
        let presented: Vec<&[u8]> = credentials.values().map(|value| value.as_bytes()).collect();
        let token =
            digest([origin.as_bytes(), page_host.as_bytes(), &presented.concat(), self.secret.as_bytes()].concat());
        let url = format!("{origin}{ENTRANCE}?pass={token}");
        let mut passes = self.passes.lock();
        if passes.len() >= MAX_PASSES {
            passes.clear();
        }
        let pass =
            Pass { conversation: conversation.clone(), port, origin, credentials, page_host: page_host.to_owned() };
        passes.insert(digest(token), pass);
        url
    }

    /// Whether a request with this `Host` is for a preview, and so for none of the server's own routes.
    pub fn is_host(&self, host: &str) -> bool {
        let domain = self.configured.as_ref().map_or(ON_THIS_MACHINE, |(_, rest)| without_port(rest));
        let Some((label, rest)) = without_port(host).split_once('.') else { return false };
        let is_label = |(port, hash): (&str, &str)| port.parse::<u16>().is_ok() && hash.len() == 20;
        rest == domain && label.strip_prefix('p').and_then(|label| label.split_once('-')).is_some_and(is_label)
    }

    pub fn pass(&self, token: &str, host: &str) -> Option<Pass> {
        let pass = self.passes.lock().get(&digest(token)).cloned()?;
        (without_port(pass.origin.split_once("://")?.1) == without_port(host)).then_some(pass)
    }
}

fn without_port(host: &str) -> &str {
    host.split(':').next().unwrap_or(host)
}
