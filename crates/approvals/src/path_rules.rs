//! Path specifiers, which follow gitignore, compiled into sets.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use protocol::Verdict;
use rules::{Rule, RuleKind};
use std::path::Path;
use support::expand_home;
use workspace::{Workspace, real_path};

pub struct PathRules {
    /// Matched against the path within the workspace.
    relative: Globs,
    /// Matched against the absolute path.
    absolute: Globs,
    /// Deny rules that name a file at any depth hold outside the workspace too.
    outside: Globs,
}

/// A set, and for each of its globs the position of the rule that it came from.
struct Globs(GlobSet, Vec<usize>);

impl Globs {
    fn new(patterns: Vec<(usize, String)>, verdict: Verdict) -> Self {
        let mut set = GlobSetBuilder::new();
        let mut rules = Vec::new();
        for (rule, pattern) in patterns {
            // A folder stands for all that is in it; to allow, only one that is named outright.
            let is_named = !pattern.rsplit('/').next().unwrap_or_default().contains('*');
            let folder = pattern.trim_end_matches('/');
            let inside = (verdict == Verdict::Deny || is_named).then(|| format!("{folder}/**"));
            for pattern in inside.into_iter().chain((folder == pattern).then(|| pattern.clone())) {
                let mut glob = GlobBuilder::new(&pattern);
                glob.literal_separator(true).case_insensitive(verdict == Verdict::Deny && cfg!(target_os = "macos"));
                if let Ok(glob) = glob.build() {
                    set.add(glob);
                    rules.push(rule);
                }
            }
        }
        // A set too large to compile must fail closed: it denies everything, or allows nothing.
        let set = set.build().unwrap_or_else(|_| {
            let everything = globset::Glob::new("**").ok().filter(|_| verdict == Verdict::Deny);
            GlobSet::new(everything).unwrap_or_default()
        });
        Self(set, rules)
    }

    fn matching(&self, path: &Path) -> impl Iterator<Item = usize> {
        let found = if self.0.is_match(path) { self.0.matches(path) } else { Vec::new() };
        found.into_iter().map(|glob| self.1[glob])
    }
}

impl PathRules {
    pub fn new<'a>(rules: impl Iterator<Item = &'a Rule>, kind: RuleKind, verdict: Verdict) -> Self {
        let mut relative = Vec::new();
        let mut absolute = Vec::new();
        let mut outside = Vec::new();
        for (position, rule) in rules.enumerate().filter(|(_, rule)| rule.kind() == kind) {
            let pattern = rule.specifier().unwrap_or("**");
            if let Some(rest) = pattern.strip_prefix("~/") {
                let home = expand_home(Path::new("~"));
                let home = real_path(&home).unwrap_or(home);
                absolute.push((position, format!("{}/{rest}", globset::escape(&home.to_string_lossy()))));
            } else if let Some(rest) = pattern.strip_prefix('/') {
                // To gitignore a leading slash means the workspace, and to everyone else the root.
                absolute.push((position, pattern.to_owned()));
                relative.push((position, rest.to_owned()));
            } else if is_anchored(pattern) {
                relative.push((position, pattern.trim_start_matches("./").to_owned()));
            } else {
                let anywhere = format!("**/{}", pattern.trim_start_matches("**/"));
                if verdict == Verdict::Deny {
                    outside.push((position, anywhere.clone()));
                }
                relative.push((position, anywhere));
            }
        }
        Self {
            relative: Globs::new(relative, verdict),
            absolute: Globs::new(absolute, verdict),
            outside: Globs::new(outside, verdict),
        }
    }

    /// The positions of the rules that match an absolute path.
    pub fn matching(&self, workspace: &Workspace, path: &Path) -> Vec<usize> {
        if self.relative.1.is_empty() && self.absolute.1.is_empty() {
            return Vec::new();
        }
        let (globs, seen_as) =
            path.strip_prefix(workspace.root()).map_or((&self.outside, path), |within| (&self.relative, within));
        let mut found: Vec<usize> =
            globs.matching(seen_as).chain(self.absolute.matching(&workspace.as_seen(path))).collect();
        found.sort_unstable();
        found
    }
}

/// Whether a pattern depends on the folders above a file, and not on its name alone.
pub fn is_anchored(pattern: &str) -> bool {
    pattern.trim_start_matches("**/").trim_end_matches('/').contains('/')
}
