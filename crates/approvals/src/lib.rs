//! The one gate: whether a call runs, asks or is refused, and why. It is handed all that decides, and keeps nothing.
//! docs/approvals.md is the contract.

mod commands;
mod files;
mod hosts;
mod input;
mod path_rules;
mod script;
mod suggest;
#[cfg(test)]
mod tests;
mod unwrap;

pub use files::{Exposure, tracked_matches};
pub use hosts::{Client, HostAccess, HostKind};
pub use script::{has_pipeline, possible_paths};
pub use suggest::{exact_rules, reading_rule};

use path_rules::PathRules;
use protocol::{Approval, Concern, Mode, Role, RuleSettings, Verdict};
use rules::{HostPattern, Rule, RuleKind};
use std::path::PathBuf;
use std::sync::Arc;
use workspace::{Workspace, WorkspacePath};

/// The words for a rule that Allow All has granted.
const GRANT: &str = "this conversation's grant";

/// What a call wants, which is all that is judged.
#[derive(Clone, Debug)]
pub enum Access {
    Read(WorkspacePath),
    Write(WorkspacePath),
    /// A write that depends on what the file holds.
    Edit(WorkspacePath),
    Shell(ShellAccess),
    /// Reading a page of the web.
    Fetch(HostAccess),
    Mcp {
        /// As the model has it.
        name: String,
        /// With the server's own spelling and length.
        full_names: Vec<String>,
        arguments: String,
    },
    /// It stays in the conversation, or starts a sub-agent, each of whose calls is judged in its turn.
    Nothing,
}

#[derive(Clone, Debug)]
pub struct ShellAccess {
    pub command: String,
    pub network: bool,
    pub unsandboxed: bool,
}

/// Everything that decides, as it stands at one moment for one user and conversation.
pub struct Policy {
    workspace: Arc<Workspace>,
    role: Role,
    mode: Mode,
    auto_approve: bool,
    containment: Containment,
    approval: Approval,
    /// Why the sandbox that the config expects is not there.
    pub no_sandbox: Option<String>,
    allow: RuleSet,
    deny: RuleSet,
    owners_tools: Vec<Rule>,
    owners_hosts: Vec<HostPattern>,
    /// For someone who reads another's conversation: the names of the attachments that it has sent.
    guest_attachments: Option<Vec<String>>,
}

/// How far a command can be held in on this machine.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Containment {
    None,
    Sandbox,
    /// So what Undo could not restore can be noticed in time, which [`Approval::Sandboxed`] needs.
    SandboxAndJournal,
}

const HIDING: &str = "your access to projects, as the rule";

pub struct PolicyInputs {
    pub containment: Containment,
    pub approval: Approval,
    pub role: Role,
    pub mode: Mode,
    pub own: RuleSettings,
    pub grants: Vec<String>,
    /// Deny rules that bind everyone.
    pub binding: Vec<String>,
    /// Deny rules that keep the user out of other projects.
    pub hiding: Vec<String>,
    /// The owner's allow rules, which say what MCP tools others may use.
    pub owners_allow: Vec<String>,
    pub no_sandbox: Option<String>,
    /// Set for someone who reads another's conversation, to the names of the attachments that it has sent.
    pub guest_attachments: Option<Vec<String>>,
}

struct RuleSet {
    /// Each with the words that name it in a reason.
    rules: Vec<(Rule, String)>,
    read: PathRules,
    write: PathRules,
}

impl RuleSet {
    fn new<const COUNT: usize>(lists: [(&[String], &str); COUNT], verdict: Verdict) -> Self {
        let labelled = lists.into_iter().flat_map(|(texts, label)| texts.iter().map(move |text| (text, label)));
        // Every list was checked when it was saved or loaded.
        let rules: Vec<_> =
            labelled.filter_map(|(text, label)| Some((Rule::parse(text).ok()?, format!("{label} {text}")))).collect();
        let paths = |kind| PathRules::new(rules.iter().map(|(rule, _)| rule), kind, verdict);
        Self { read: paths(RuleKind::Read), write: paths(RuleKind::Write), rules }
    }

    fn of_kind(&self, kind: RuleKind) -> impl Iterator<Item = &(Rule, String)> {
        self.rules.iter().filter(move |(rule, _)| rule.kind() == kind)
    }
}

/// The verdict on one part of a call.
#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    concern: Concern,
    /// The rule that Allow All in this Conversation grants for it.
    similar: Option<String>,
    suggestions: Vec<String>,
    /// No rule decides it, and [`Approval::Sandboxed`] allows it or would.
    is_contained: bool,
}

impl Finding {
    fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            concern: Concern { reason: reason.into(), span: None },
            similar: None,
            suggestions: Vec::new(),
            is_contained: false,
        }
    }

    fn allowed_by(rule: &str) -> Self {
        Self::new(Verdict::Allow, format!("Allowed by {rule}"))
    }

    fn at(mut self, span: (usize, usize)) -> Self {
        self.concern.span = Some(span);
        self
    }

    fn suggesting(self, suggest::Suggestions { similar, patterns }: suggest::Suggestions) -> Self {
        Self { similar, suggestions: patterns, ..self }
    }
}

#[derive(Debug, Default)]
pub struct Judgement {
    findings: Vec<Finding>,
    /// Secret-looking files that a command names, and others that it is fed from outside the workspace. Whoever
    /// approves it knows that it reads them.
    pub named_secrets: Vec<PathBuf>,
}

impl Judgement {
    /// From a plugin's hook, which can make a verdict stricter and never milder.
    pub fn add(&mut self, verdict: Verdict, reason: &str) {
        self.findings.push(Finding::new(verdict, reason.trim_end_matches([' ', '.'])));
    }

    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow)
    }

    fn deciding(&self) -> impl Iterator<Item = &Finding> {
        let verdict = self.verdict();
        self.findings.iter().filter(move |finding| finding.verdict == verdict)
    }

    pub fn concerns(&self) -> Vec<Concern> {
        self.deciding().map(|finding| finding.concern.clone()).collect()
    }

    pub fn why(&self) -> String {
        let reasons = distinct(self.deciding().map(|finding| &finding.concern.reason));
        if reasons.is_empty() { "Needs no approval".to_owned() } else { reasons[..reasons.len().min(5)].join("; ") }
    }

    /// None unless they cover every part, since the same call would otherwise ask again.
    pub fn similar(&self) -> Vec<String> {
        let rules: Option<Vec<&String>> = self.deciding().map(|finding| finding.similar.as_ref()).collect();
        distinct(rules.unwrap_or_default().into_iter())
    }

    /// Whether it asks only for what [`Approval::Sandboxed`] allows.
    pub fn is_contained(&self) -> bool {
        self.deciding().all(|finding| finding.is_contained)
    }

    pub fn suggestions(&self) -> Vec<String> {
        distinct(self.deciding().flat_map(|finding| &finding.suggestions).take(24))
    }
}

fn planning() -> Finding {
    Finding::new(Verdict::Deny, "The conversation is in Plan mode, in which nothing is changed. Put it in the plan")
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}

impl Policy {
    pub fn new(workspace: Arc<Workspace>, inputs: PolicyInputs) -> Self {
        let PolicyInputs { role, mode, own, grants, binding, no_sandbox, guest_attachments, .. } = inputs;
        let owners_rules = inputs.owners_allow.iter().filter_map(|rule| Rule::parse(rule).ok());
        let owners_tools = owners_rules.clone().filter(|rule| rule.kind() == RuleKind::Mcp).collect();
        let on_hosts = owners_rules.filter(|rule| rule.kind() == RuleKind::Host);
        let owners_hosts = on_hosts.filter_map(|rule| HostPattern::parse(rule.specifier()?).ok()).collect();
        let allow = RuleSet::new([(&own.allow, "the rule"), (&grants, GRANT)], Verdict::Allow);
        let deny = RuleSet::new(
            [(&binding, "the locked rule"), (&own.deny, "the rule"), (&inputs.hiding, HIDING)],
            Verdict::Deny,
        );
        Self {
            workspace,
            role,
            mode,
            auto_approve: own.auto_approve,
            containment: inputs.containment,
            approval: inputs.approval,
            no_sandbox,
            allow,
            deny,
            owners_tools,
            owners_hosts,
            guest_attachments,
        }
    }

    /// Looks at the disk, so it blocks.
    pub fn judge(&self, access: &Access) -> Judgement {
        let findings = match access {
            Access::Read(path) => vec![self.read(path)],
            Access::Nothing => Vec::new(),
            _ if self.role == Role::Reader => vec![Finding::new(Verdict::Deny, "A reader's agent can only read")],
            Access::Fetch(host) => return self.judge_host(host),
            Access::Write(path) | Access::Edit(path) if self.mode == Mode::Plan && !path.is_scratch() => {
                vec![planning()]
            }
            Access::Mcp { .. } if self.mode == Mode::Plan => vec![planning()],
            _ if self.mode == Mode::Ask => {
                vec![Finding::new(Verdict::Deny, "The conversation is in Ask mode, in which the agent can only read")]
            }
            Access::Write(path) => vec![self.write(path)],
            Access::Edit(path) => {
                let unreadable = Some(self.read(path)).filter(|reading| reading.verdict != Verdict::Allow);
                std::iter::once(self.write(path)).chain(unreadable).collect()
            }
            Access::Shell(shell) => return self.judge_shell(shell),
            Access::Mcp { name, full_names, .. } => vec![self.mcp(name, full_names)],
        };
        Judgement { findings, named_secrets: Vec::new() }
    }

    fn mcp(&self, name: &str, full_names: &[String]) -> Finding {
        let names: Vec<String> = full_names.iter().cloned().chain([name.to_owned()]).collect();
        // A deny rule errs on the safe side: it also takes a name in plain signs, or cut to a provider's length.
        let plain = names.iter().map(|own| rules::plain_tool_name(own));
        let alike: Vec<String> =
            plain.flat_map(|own| [own.chars().take(64).collect(), own]).chain(names.clone()).collect();
        let is_named = |rule: &Rule, names: &[String]| names.iter().any(|own| rule.names_tool(own));
        let naming = |rules: &RuleSet, names: &[String]| {
            rules.of_kind(RuleKind::Mcp).find(|(rule, _)| is_named(rule, names)).map(|(_, words)| words.clone())
        };
        let denial =
            naming(&self.deny, &alike).map(|rule| Finding::new(Verdict::Deny, format!("{name} is denied by {rule}")));
        let is_shared = self.owners_tools.iter().any(|rule| is_named(rule, &names));
        let finding =
            denial.or_else(|| self.owner_only(&format!("{name} runs outside the sandbox")).filter(|_| !is_shared));
        let finding = finding.or_else(|| naming(&self.allow, &names).map(|rule| Finding::allowed_by(&rule)));
        let exact = name.to_lowercase();
        let server = name.split("__").take(2).collect::<Vec<_>>().join("__").to_lowercase();
        let suggestions = suggest::Suggestions { similar: Some(exact.clone()), patterns: vec![exact, server] };
        finding.unwrap_or_else(|| self.undecided(format!("No rule allows {name}"))).suggesting(suggestions)
    }

    /// What no rule decides: it asks, unless auto-approve is on.
    fn undecided(&self, reason: String) -> Finding {
        if self.auto_approve { Finding::allowed_by("auto-approve") } else { Finding::new(Verdict::Ask, reason) }
    }

    /// Whether a command has to ask before it destroys what Undo cannot restore, whichever rule has let it run.
    pub fn guards_losses(&self) -> bool {
        self.approval == Approval::Sandboxed && !self.auto_approve && !self.is_planning()
    }

    /// The host's own network has all that listens on the server, and on the machines beside it.
    pub fn may_have_hosts_network(&self) -> bool {
        self.role == Role::Owner
    }

    /// The checkout is then read-only to a command that starts.
    pub fn is_planning(&self) -> bool {
        self.mode == Mode::Plan
    }

    /// Like [`Self::undecided`], for what stays in the checkout and its sandbox.
    fn undecided_within(&self, reason: String) -> Finding {
        let is_contained = self.containment == Containment::SandboxAndJournal && !self.auto_approve;
        let finding = if is_contained && self.approval == Approval::Sandboxed {
            Finding::new(Verdict::Allow, "It stays in the sandbox")
        } else {
            self.undecided(reason)
        };
        Finding { is_contained, ..finding }
    }

    /// A refusal for everyone but the owner.
    fn owner_only(&self, reason: &str) -> Option<Finding> {
        (self.role != Role::Owner)
            .then(|| Finding::new(Verdict::Deny, format!("{reason}, which only the owner can permit")))
    }
}
