//! Judging reads and writes.

use super::path_rules::{PathRules, is_anchored};
use super::{Finding, GRANT, Policy, RuleSet, suggest};
use protocol::{LOCAL_ROOT, Role, TrackedMatch, Verdict};
use rules::{Rule, RuleKind};
use std::path::{Path, PathBuf};
use workspace::{Origin, Workspace, WorkspacePath, is_template, looks_secret};

pub(super) const OWN_TMP: &str = "It is in the conversation's own /tmp";

/// What a sandboxed command may do with a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exposure {
    Open,
    ReadOnly,
    Secret,
    Denied,
}

impl RuleSet {
    fn on_path(
        &self,
        kind: RuleKind,
        workspace: &Workspace,
        path: &Path,
    ) -> impl Iterator<Item = &(Rule, String)> + use<'_> {
        let paths: &PathRules = if kind == RuleKind::Read { &self.read } else { &self.write };
        paths.matching(workspace, path).into_iter().map(|position| &self.rules[position])
    }
}

impl Policy {
    /// Whether a file may be shown without asking, and if not, why.
    pub fn may_view(&self, path: &WorkspacePath) -> Result<(), String> {
        let finding = self.read(path);
        if finding.verdict == Verdict::Allow { Ok(()) } else { Err(finding.concern.reason) }
    }

    /// Whether a rule forbids reading it, or it is the server's own.
    pub fn denies_reading(&self, path: &WorkspacePath) -> bool {
        self.denial(RuleKind::Read, path).is_some()
    }

    /// Whether any command at all would reach a project that the user may not.
    pub fn bars_commands(&self) -> bool {
        self.deny.of_kind(RuleKind::Shell).any(|(_, words)| words.starts_with(super::HIDING))
    }

    /// Whether the user's own undo may put a file back.
    pub fn may_restore(&self, path: &WorkspacePath) -> bool {
        self.write(path).verdict != Verdict::Deny
    }

    pub fn read(&self, path: &WorkspacePath) -> Finding {
        match (path.origin(), &self.guest_attachments) {
            (Origin::Attachment(name), sent) if sent.as_ref().is_none_or(|sent| sent.contains(name)) => {
                return Finding::new(Verdict::Allow, "The user attached it");
            }
            (Origin::Attachment(_) | Origin::Local(_), Some(_)) => {
                return Finding::new(Verdict::Deny, format!("{} is another user's", path.shown()));
            }
            _ => {}
        }
        if let Some(denial) = self.denial(RuleKind::Read, path) {
            return denial;
        }
        if path.is_scratch() {
            return Finding::new(Verdict::Allow, OWN_TMP);
        }
        let is_outside = self.is_outside(path);
        let is_secret = self.workspace.is_secret(path.real());
        if !is_outside && !is_secret {
            return Finding::new(Verdict::Allow, "Reading the workspace needs no approval");
        }
        let reason =
            format!("{} {}", path.shown(), if is_outside { "is outside the workspace" } else { "looks like a secret" });
        let finding = self.owner_only(&reason).or_else(|| self.allowance(RuleKind::Read, path, None));
        let finding = finding
            .unwrap_or_else(|| if is_outside { Finding::new(Verdict::Ask, reason) } else { self.undecided(reason) });
        finding.suggesting(suggest::for_path(RuleKind::Read, path, is_secret))
    }

    pub(super) fn write(&self, path: &WorkspacePath) -> Finding {
        if matches!(path.origin(), Origin::Attachment(_)) {
            return Finding::new(Verdict::Deny, "An attachment cannot be changed");
        }
        if let Some(denial) = self.denial(RuleKind::Write, path) {
            return denial;
        }
        if path.is_scratch() {
            return Finding::new(Verdict::Allow, OWN_TMP);
        }
        let protected = self.protected_name(path);
        let special = match &protected {
            Some(_) => Some("decides what runs outside the sandbox"),
            None if self.is_outside(path) => Some("is outside the workspace"),
            None => None,
        };
        let special = special.map(|what| format!("{} {what}", path.shown()));
        let secret = self.workspace.is_secret(path.real()).then(|| format!("{} looks like a secret", path.shown()));
        let refusal = special.as_ref().or(secret.as_ref()).and_then(|reason| self.owner_only(reason));
        let finding =
            refusal.or_else(|| self.allowance(RuleKind::Write, path, protected.as_deref())).unwrap_or_else(|| {
                let plain = || format!("No rule allows writing {}", path.shown());
                match (special, &secret) {
                    (Some(reason), _) => Finding::new(Verdict::Ask, reason),
                    (None, Some(reason)) => self.undecided(reason.clone()),
                    (None, None) if *path.origin() == Origin::Disk => self.undecided_within(plain()),
                    (None, None) => self.undecided(plain()),
                }
            });
        finding.suggesting(suggest::for_path(RuleKind::Write, path, protected.is_some() || secret.is_some()))
    }

    /// Whether a search that was allowed to start at `from` may look into a file that it finds.
    pub fn may_search(&self, from: &WorkspacePath, found: &WorkspacePath) -> bool {
        let is_covered = || found.real() == from.real() || !self.workspace.is_secret(found.real());
        (self.denial(RuleKind::Read, found).is_none() && is_covered()) || self.read(found).verdict == Verdict::Allow
    }

    /// For a file in the workspace, by the name that it has in its folder.
    pub fn exposure(&self, path: &Path, is_folder: bool) -> Exposure {
        let root = self.workspace.root();
        // `secrets/**` matches no folder, only what is in it.
        let is_denied = |kind| {
            self.deny.on_path(kind, &self.workspace, path).next().is_some()
                || (is_folder && self.deny.on_path(kind, &self.workspace, &path.join("\u{1}")).next().is_some())
        };
        if is_denied(RuleKind::Read) && !(is_template(path) && self.workspace.tracks(path)) {
            return Exposure::Denied;
        }
        let is_allowed = || {
            let is_covered = self.auto_approve && path.starts_with(root);
            is_covered || self.allowance(RuleKind::Read, &self.workspace.found(path.to_owned()), None).is_some()
        };
        if !is_folder && self.workspace.is_secret(path) && !(self.role == Role::Owner && is_allowed()) {
            return Exposure::Secret;
        }
        if is_denied(RuleKind::Write) { Exposure::ReadOnly } else { Exposure::Open }
    }

    /// What the owner's rules let a command read outside the workspace, where they name a whole file or folder.
    pub fn readable_paths(&self) -> Vec<PathBuf> {
        let whole = |(rule, _): &(Rule, String)| {
            let pattern = rule.specifier().filter(|pattern| pattern.starts_with('/') || pattern.starts_with("~/"))?;
            let plain =
                suggest::unescaped(pattern.strip_suffix("**").filter(|rest| rest.ends_with('/')).unwrap_or(pattern))?;
            Some(support::expand_home(Path::new(&plain)))
        };
        self.allow.of_kind(RuleKind::Read).filter(|_| self.role == Role::Owner).filter_map(whole).collect()
    }

    /// The words for the deny rule that keeps a command from writing a file, if one does.
    pub fn write_denial(&self, real: &Path) -> Option<&str> {
        self.deny.on_path(RuleKind::Write, &self.workspace, real).next().map(|(_, rule)| rule.as_str())
    }

    /// Whether [`Self::exposure`] could be anything but open, whatever git and the allow rules say.
    pub fn may_restrict(&self, path: &Path) -> bool {
        let is_denied = |kind| self.deny.on_path(kind, &self.workspace, path).next().is_some();
        looks_secret(path) || is_denied(RuleKind::Read) || is_denied(RuleKind::Write)
    }

    /// Whether renaming a folder above the file would take it out of a deny rule's reach.
    pub fn is_denied_by_place(&self, path: &Path) -> bool {
        let within = path.join("\u{1}");
        let mut rules = [RuleKind::Read, RuleKind::Write]
            .into_iter()
            .flat_map(|kind| self.deny.on_path(kind, &self.workspace, &within));
        rules.any(|(rule, _)| rule.specifier().is_some_and(is_anchored))
    }

    /// The deny rules on paths, which is all that [`Self::may_restrict`] depends on.
    pub fn path_denials(&self) -> Vec<Rule> {
        self.deny.rules.iter().map(|(rule, _)| rule).filter(|rule| rule.kind().judges_paths()).cloned().collect()
    }

    pub(super) fn denial(&self, kind: RuleKind, path: &WorkspacePath) -> Option<Finding> {
        if self.workspace.is_private(path.real()) && !path.is_scratch() {
            return Some(Finding::new(Verdict::Deny, format!("{} is Codumentor's own data or config", path.shown())));
        }
        let by_name = || {
            (path.named() != path.real())
                .then(|| self.deny.on_path(kind, &self.workspace, path.named()).next())
                .flatten()
        };
        let (_, rule) = self.deny.on_path(kind, &self.workspace, path.real()).next().or_else(by_name)?;
        // What is outside is refused or hidden anyway, and these words would tell that a project is there.
        if rule.starts_with(super::HIDING) && self.is_outside(path) {
            return None;
        }
        Some(Finding::new(Verdict::Deny, format!("{} is denied by {rule}", path.shown())))
    }

    /// With `must_name`, only a rule that holds those words counts.
    fn allowance(&self, kind: RuleKind, path: &WorkspacePath, must_name: Option<&str>) -> Option<Finding> {
        let names_it =
            |rule: &Rule| must_name.is_none_or(|name| rule.specifier().is_some_and(|own| own.contains(name)));
        let mut rules = self.allow.on_path(kind, &self.workspace, path.real());
        rules
            .find(|(rule, words)| names_it(rule) && (!words.starts_with(GRANT) || self.grant_reaches(rule, path)))
            .map(|(_, rule)| Finding::allowed_by(rule))
    }

    /// Allow All is pressed with the file at hand in mind. It reaches neither a secret nor the user's own computer
    /// unless it was pressed for that.
    fn grant_reaches(&self, grant: &Rule, path: &WorkspacePath) -> bool {
        let specifier = grant.specifier().unwrap_or_default();
        let is_in_place = !matches!(path.origin(), Origin::Local(_)) || specifier.starts_with(LOCAL_ROOT);
        is_in_place && !(specifier.ends_with('*') && self.workspace.is_secret(path.real()) && !is_template(path.real()))
    }

    pub(super) fn is_outside(&self, path: &WorkspacePath) -> bool {
        !path.real().starts_with(self.workspace.root())
    }

    /// What a rule must name to allow a write to a file that decides what runs outside the sandbox.
    fn protected_name(&self, path: &WorkspacePath) -> Option<String> {
        if let Some(folder) = self.workspace.protected().iter().find(|folder| path.real().starts_with(folder)) {
            return Some(folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
        }
        [path.real(), path.named()].into_iter().find_map(|path| {
            let path = path.strip_prefix(self.workspace.root()).unwrap_or(path).to_string_lossy();
            let mut names = path.split('/');
            let is_protected = |name: &&str| {
                name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(workspace::CONFIG_FILE_NAME)
            };
            let first = names.find(is_protected)?;
            Some(names.next().map_or_else(|| first.to_owned(), |second| format!("{first}/{second}")))
        })
    }
}

/// For each Read rule that denies a tracked file, one such file.
pub fn tracked_matches(policy: &Policy) -> Vec<TrackedMatch> {
    let mut matches: Vec<TrackedMatch> = Vec::new();
    if policy.deny.of_kind(RuleKind::Read).next().is_none() {
        return matches;
    }
    let root = policy.workspace.root();
    for (path, _) in policy.workspace.tracked_files() {
        let rules = policy.deny.on_path(RuleKind::Read, &policy.workspace, &root.join(&path));
        for (rule, _) in rules.filter(|(_, words)| !words.starts_with(super::HIDING)) {
            let rule = rule.to_string();
            if matches.iter().all(|found| found.rule != rule) {
                matches.push(TrackedMatch { rule, path: path.to_string_lossy().into_owned() });
            }
        }
    }
    matches
}
