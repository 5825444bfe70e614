//! Judging where a running command, or Fetch, may connect.

use super::suggest::Suggestions;
use super::{Finding, Judgement, Policy, RuleSet, ShellAccess};
use protocol::Verdict;
use rules::{HostPattern, REGISTRIES, RuleKind, is_registry};

#[derive(Clone, Debug)]
pub struct HostAccess {
    pub client: Client,

    pub host: String,
    pub port: u16,
    pub kind: HostKind,
}

#[derive(Clone, Debug)]
pub enum Client {
    Command(String),
    /// With the address that it was given.
    Fetch(String),
}

impl Client {
    pub fn words(&self) -> String {
        match self {
            Self::Command(command) => command.clone(),
            Self::Fetch(url) => format!("Fetch {url}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum HostKind {
    Public,
    /// The owner's package mirror, which counts among the registries.
    Mirror,
    /// An address of this machine or its own networks, with the name that led there if one did.
    Local(Option<String>),
    /// A public address that an allowed name leads to.
    Resolved,
}

impl HostAccess {
    /// What the user is asked about. On the internet a host is allowed with all of its ports.
    pub fn target(&self) -> String {
        let Self { host, port, kind, .. } = self;
        if matches!(kind, HostKind::Local(_)) { format!("{host}:{port}") } else { host.clone() }
    }
}

impl RuleSet {
    /// A bare `Host` is `Host(*)`.
    fn hosts(&self) -> impl Iterator<Item = (HostPattern, &String)> {
        let rules = self.of_kind(RuleKind::Host);
        rules.filter_map(|(rule, words)| Some((HostPattern::parse(rule.specifier().unwrap_or("*")).ok()?, words)))
    }
}

impl Policy {
    pub fn judge_host(&self, access: &HostAccess) -> Judgement {
        Judgement { findings: vec![self.host(access)], ..Judgement::default() }
    }

    fn host(&self, access: &HostAccess) -> Finding {
        let HostAccess { client, host, port, kind } = access;
        let target = access.target();
        let is_in_the_set = |pattern: &HostPattern| *kind == HostKind::Mirror && pattern.host == REGISTRIES;
        let matches = |(pattern, _): &(HostPattern, &String)| pattern.matches(host, *port) || is_in_the_set(pattern);
        if let Some((_, rule)) = self.deny.hosts().find(matches) {
            return Finding::new(Verdict::Deny, format!("{target} is denied by {rule}"));
        }
        let with_network = self.judge_whole_network(client);
        if with_network.verdict() == Verdict::Deny {
            return Finding::new(Verdict::Deny, with_network.why());
        }
        let exact = format!("Host({target})");
        let mut suggestions = Suggestions { similar: Some(exact.clone()), patterns: vec![exact] };
        // An address can carry data out, so the user sees all of it.
        let purpose =
            if let Client::Fetch(url) = client { format!(". The agent wants `{url}`") } else { String::new() };
        if let HostKind::Local(name) = kind {
            let way = name.as_ref().map(|name| format!(", where {name} leads,")).unwrap_or_default();
            let reason = format!("{target}{way} is on the server's own machine or network");
            let is_shared = self.owners_hosts.iter().any(|pattern| pattern.names(host, *port));
            if let Some(denial) = self.owner_only(&reason).filter(|_| !is_shared) {
                return denial;
            }
            if let Some((_, rule)) = self.allow.hosts().find(|(pattern, _)| pattern.names(host, *port)) {
                return Finding::allowed_by(rule);
            }
            return Finding::new(Verdict::Ask, reason + &purpose).suggesting(suggestions);
        }
        if *kind == HostKind::Resolved || with_network.verdict() == Verdict::Allow {
            return Finding::new(Verdict::Allow, "The command may have the network");
        }
        if let Some((_, rule)) = self.allow.hosts().find(matches) {
            return Finding::allowed_by(rule);
        }
        if *kind == HostKind::Mirror || is_registry(host) {
            suggestions.similar = Some(format!("Host({REGISTRIES})"));
            suggestions.patterns.extend(suggestions.similar.clone());
        } else if let Some((_, above)) = host.split_once('.').filter(|(_, above)| above.contains('.'))
            && host.contains(char::is_alphabetic)
        {
            suggestions.patterns.push(format!("Host(*.{above})"));
        }
        let reason = format!("No rule allows {host}{purpose}");
        let is_checkable = matches!(client, Client::Fetch(_)) || self.deny.of_kind(RuleKind::Network).next().is_none();
        let finding = if is_checkable { self.undecided(reason) } else { Finding::new(Verdict::Ask, reason) };
        finding.suggesting(suggestions)
    }

    /// A rule that lets commands have the network does not reach Fetch. One that denies it to all of them does.
    fn judge_whole_network(&self, client: &Client) -> Judgement {
        if let Client::Command(command) = client {
            return self.judge_shell(&ShellAccess { command: command.clone(), network: true, unsandboxed: false });
        }
        let mut judgement = Judgement::default();
        match self.deny.of_kind(RuleKind::Network).find(|(rule, _)| rule.command().is_none()) {
            Some((_, rule)) => judgement.add(Verdict::Deny, &format!("The network is denied by {rule}")),
            None => judgement.add(Verdict::Ask, "Fetch goes by the rules on hosts"),
        }
        judgement
    }

    /// What the allow rules on hosts name.
    pub fn allowed_hosts(&self) -> Vec<&str> {
        self.allow.of_kind(RuleKind::Host).map(|(rule, _)| rule.specifier().unwrap_or("*")).collect()
    }

    /// The hosts that a previewed page may load from. A browser's policy has no exceptions, so a pattern that takes in
    /// a denied host is left out whole. So are addresses, since the browser is on another machine or network.
    pub fn hosts_for_pages(&self) -> Vec<HostPattern> {
        let overlap = |own: &HostPattern, other: &HostPattern| own.matches(&other.host, own.port.unwrap_or(0));
        let is_denied = |allowed: &HostPattern| {
            self.deny.hosts().any(|(denied, _)| overlap(&denied, allowed) || overlap(allowed, &denied))
        };
        let is_name =
            |own: &HostPattern| !own.is_address() && !own.host.ends_with("localhost") && own.host != REGISTRIES;
        self.allow
            .hosts()
            .map(|(pattern, _)| pattern)
            .filter(|pattern| is_name(pattern) && !is_denied(pattern))
            .collect()
    }
}
