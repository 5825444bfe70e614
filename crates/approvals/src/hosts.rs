//! Judging where a running command may connect.

use super::suggest::Suggestions;
use super::{Finding, Judgement, Policy, RuleSet, ShellAccess};
use protocol::Verdict;
use rules::{HostPattern, REGISTRIES, RuleKind, is_registry};

#[derive(Clone, Debug)]
pub struct HostAccess {
    pub command: String,
    pub host: String,
    pub port: u16,
    pub kind: HostKind,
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
        let HostAccess { command, host, port, kind } = access;
        let target = access.target();
        let is_in_the_set = |pattern: &HostPattern| *kind == HostKind::Mirror && pattern.host == REGISTRIES;
        let matches = |(pattern, _): &(HostPattern, &String)| pattern.matches(host, *port) || is_in_the_set(pattern);
        if let Some((_, rule)) = self.deny.hosts().find(matches) {
            return Finding::new(Verdict::Deny, format!("{target} is denied by {rule}"));
        }
        let with_network =
            self.judge_shell(&ShellAccess { command: command.clone(), network: true, unsandboxed: false });
        if with_network.verdict() == Verdict::Deny {
            return Finding::new(Verdict::Deny, with_network.why());
        }
        let exact = format!("Host({target})");
        let mut suggestions = Suggestions { similar: Some(exact.clone()), patterns: vec![exact] };
        if let HostKind::Local(name) = kind {
            if let Some((_, rule)) = self.allow.hosts().find(|(pattern, _)| pattern.names(host, *port)) {
                return Finding::allowed_by(rule);
            }
            let way = name.as_ref().map(|name| format!(", where {name} leads,")).unwrap_or_default();
            let reason = format!("{target}{way} is on the server's own machine or network");
            return Finding::new(Verdict::Ask, reason).suggesting(suggestions);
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
        let reason = format!("No rule allows {host}");
        let is_checkable = self.deny.of_kind(RuleKind::Network).next().is_none();
        let finding = if is_checkable { self.undecided(reason) } else { Finding::new(Verdict::Ask, reason) };
        finding.suggesting(suggestions)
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
