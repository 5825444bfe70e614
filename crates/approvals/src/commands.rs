//! Judging a shell command: every part of it, and every file that it names.

use super::script::{self, Command, Redirect, Span, Word};
use super::unwrap::Unwrapped;
use super::{Containment, Finding, Judgement, Policy, ShellAccess, input, suggest};
use protocol::Verdict;
use rules::RuleKind;
use std::path::{Path, PathBuf};
use support::clip;
use support::expand_home;
use workspace::WorkspacePath;

const MAX_FOLDERS: usize = 16;

impl Policy {
    pub(super) fn judge_shell(&self, shell: &ShellAccess) -> Judgement {
        let extras = [(RuleKind::Network, shell.network), (RuleKind::Unsandboxed, shell.unsandboxed)];
        let extras = extras.into_iter().filter(|(_, wanted)| *wanted).map(|(kind, _)| kind);
        let mut judge = ShellJudge {
            policy: self,
            source: &shell.command,
            kinds: std::iter::once(RuleKind::Shell).chain(extras).collect(),
            folders: vec![self.workspace.root().to_owned()],
            folder_is_unknown: false,
            is_confined: !shell.unsandboxed && self.containment > Containment::None,
            judgement: Judgement::default(),
        };
        judge.script();
        if (shell.network || shell.unsandboxed) && self.deny.of_kind(RuleKind::Host).next().is_some() {
            let reason = "It would not go through the proxy, so the deny rules on hosts cannot be checked";
            judge.judgement.findings.push(Finding::new(Verdict::Ask, reason));
        }
        if self.is_planning() && !judge.is_confined {
            let reason = "In Plan mode a command runs only in the sandbox, which keeps the checkout read-only";
            judge.judgement.findings.push(Finding::new(Verdict::Deny, reason));
        }
        let leaves_sandbox = shell.unsandboxed || self.no_sandbox.is_some();
        judge.judgement.findings.extend(self.owner_only("It would run outside the sandbox").filter(|_| leaves_sandbox));
        judge.judgement
    }
}

struct ShellJudge<'a> {
    policy: &'a Policy,
    source: &'a str,
    kinds: Vec<RuleKind>,
    /// Everywhere the command may be by now: a `cd` can fail, or end with its subshell.
    folders: Vec<PathBuf>,
    folder_is_unknown: bool,
    is_confined: bool,
    judgement: Judgement,
}

fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

impl ShellJudge<'_> {
    fn script(&mut self) {
        let script = script::parse(self.source);
        let whole = (0, self.source.len());
        if script.is_opaque {
            self.unknowable(whole, "This cannot be parsed with certainty");
            self.permission(&self.kinds.clone(), None, whole);
        }
        if script::joins_a_word(self.source) {
            self.look_inside(Unwrapped::of_source(&self.source.replace("\\\n", "")), whole);
        }
        // A bare deny rule refuses even what needs no rule.
        self.denials(&[], whole);
        let mut redirects = script.redirects.iter().peekable();
        for command in &script.commands {
            while let Some(redirect) = redirects.next_if(|redirect| redirect.span.0 < command.span.0) {
                self.redirect(redirect, redirect.span);
            }
            self.command(command);
        }
        for redirect in redirects {
            self.redirect(redirect, redirect.span);
        }
        for &span in &script.others {
            self.permission(&self.kinds.clone(), None, span);
        }
        // The extras are wanted for the call as a whole, even if no part of it needs a rule.
        if script
            .commands
            .iter()
            .all(|command| is_filter(command) || command.words.first().is_some_and(|word| word.text == "cd"))
        {
            self.permission(&self.kinds.clone()[1..], None, whole);
        }
    }

    fn command(&mut self, command: &Command) {
        let span = command.span;
        let mut words = texts(&command.words);
        let unwrapped = Unwrapped::of_words(&command.words[command.assignments..]);
        let is_opaque = unwrapped.is_opaque;
        let is_fed = command.has_input && unwrapped.commands.iter().any(|words| input::runs_its_input(&texts(words)));
        let arrival = match &command.words[..] {
            [cd, target] if command.gates_the_rest && cd.text == "cd" && target.is_literal => self.places(&target.text),
            _ => Vec::new(),
        };
        let stays_inside = self.look_inside(unwrapped, span);
        // After a link, bash's `cd ..` goes back by name.
        if stays_inside && !arrival.is_empty() && arrival.iter().all(|place| place.named() == place.real()) {
            self.folders = arrival.iter().map(|place| place.real().to_owned()).collect();
        }
        for assignment in &command.words[..command.assignments] {
            self.argument(assignment, span);
        }
        if is_opaque {
            self.unknowable(span, "What this runs is known only when it runs");
        }
        let is_cd = words.first() == Some(&"cd");
        if (is_cd && stays_inside) || is_filter(command) {
            return;
        }
        let has_program = command.words.get(command.assignments).is_some_and(|program| program.is_literal);
        if is_fed {
            words.push(input::INPUT);
        }
        let words = has_program.then_some(words.as_slice());
        let is_allowed = self.allowing(RuleKind::Shell, words).is_some();
        if is_cd && command.words.iter().all(|word| word.is_literal) && !is_allowed {
            let reason = format!("{} leaves the workspace", self.quote(span));
            let asking = || match self.undecided(reason.clone()) {
                contained if contained.is_contained => contained,
                _ => Finding::new(Verdict::Ask, reason.clone()),
            };
            let finding = self.policy.owner_only(&reason).unwrap_or_else(asking);
            return self.add(finding.suggesting(suggest::for_command(RuleKind::Shell, words)), span);
        }
        self.permission(&self.kinds.clone(), words, span);
    }

    /// Holds all that would run against the deny rules. Says whether every `cd` stays in the workspace.
    fn look_inside(&mut self, unwrapped: Unwrapped, span: Span) -> bool {
        let mut stays_inside = true;
        for words in &unwrapped.commands {
            self.denials(&texts(words), span);
            // A bare program name is looked up on PATH, so it names no file here.
            let program = usize::from(!words[0].text.contains('/'));
            for word in &words[program..] {
                self.argument(word, span);
            }
            if matches!(words[0].text.as_str(), "cd" | "pushd") {
                stays_inside &= self.change_folder(&words[1..]);
            }
        }
        for redirect in &unwrapped.redirects {
            self.redirect(redirect, span);
        }
        stays_inside
    }

    fn denials(&mut self, words: &[&str], span: Span) {
        let rules = self.kinds.iter().flat_map(|&kind| self.policy.deny.of_kind(kind));
        let mut denying =
            rules.filter(|(rule, _)| rule.command().map_or(words.is_empty(), |pattern| pattern.denies(words)));
        if let Some(reason) = denying.next().map(|(_, rule)| format!("{} is denied by {rule}", self.quote(span))) {
            self.add(Finding::new(Verdict::Deny, reason), span);
        }
    }

    fn allowing(&self, kind: RuleKind, words: Option<&[&str]>) -> Option<&str> {
        let mut rules = self.policy.allow.of_kind(kind);
        let found = rules
            .find(|(rule, _)| rule.command().is_none_or(|pattern| words.is_some_and(|words| pattern.allows(words))));
        found.map(|(_, rule)| rule.as_str())
    }

    /// Without `words`, the part matches no specifier.
    fn permission(&mut self, kinds: &[RuleKind], words: Option<&[&str]>, span: Span) {
        for &kind in kinds {
            let is_fed = words.is_some_and(|words| words.last() == Some(&input::INPUT));
            let part = self.quote(span) + if is_fed { " with this input" } else { "" };
            let finding = match (self.allowing(kind, words), kind) {
                (Some(rule), _) => Finding::allowed_by(rule),
                (None, RuleKind::Unsandboxed) => {
                    Finding::new(Verdict::Ask, format!("{part} wants to run outside the sandbox"))
                }
                (None, RuleKind::Network) => self.policy.undecided(format!("{part} wants the network")),
                (None, _) if self.policy.no_sandbox.is_some() => {
                    Finding::new(Verdict::Ask, format!("No rule allows {part}"))
                }
                (None, _) => self.undecided(format!("No rule allows {part}")),
            };
            self.add(finding.suggesting(suggest::for_command(kind, words)), span);
        }
    }

    fn undecided(&self, reason: String) -> Finding {
        if self.is_confined { self.policy.undecided_within(reason) } else { self.policy.undecided(reason) }
    }

    /// In the sandbox, all else under /tmp is the conversation's own, read-only, or not there.
    fn is_own_tmp(&self, place: &WorkspacePath) -> bool {
        let is_beside_the_workspace = self
            .policy
            .workspace
            .root()
            .ancestors()
            .any(|above| above.parent() == Some(Path::new("/tmp")) && place.named().starts_with(above));
        self.is_confined && cfg!(target_os = "linux") && place.named().starts_with("/tmp") && !is_beside_the_workspace
    }

    fn unknowable(&mut self, span: Span, reason: &str) {
        if self.kinds.iter().any(|&kind| self.policy.deny.of_kind(kind).next().is_some()) {
            self.add(Finding::new(Verdict::Ask, format!("{reason}, so the deny rules cannot be checked")), span);
        }
    }

    fn change_folder(&mut self, arguments: &[Word]) -> bool {
        let target = match arguments {
            [target] if target.is_literal && !target.text.starts_with('-') => self.places(&target.text),
            _ => Vec::new(),
        };
        let mut folders: Vec<PathBuf> = target.iter().map(|place| place.real().to_owned()).collect();
        self.folder_is_unknown |= folders.is_empty() || self.folders.len() + folders.len() > MAX_FOLDERS;
        let stays_inside = !self.folder_is_unknown
            && target.iter().all(|place| !self.policy.is_outside(place) || self.is_own_tmp(place));
        folders.retain(|folder| !self.folders.contains(folder));
        self.folders.extend(folders);
        self.folders.truncate(MAX_FOLDERS);
        stays_inside
    }

    fn places(&self, path: &str) -> Vec<WorkspacePath> {
        let path = expand_home(Path::new(path));
        let from = if path.is_absolute() { &self.folders[..1] } else { &self.folders[..] };
        from.iter().filter_map(|folder| self.policy.workspace.resolve_from(folder, &path).ok()).collect()
    }

    fn redirect(&mut self, redirect: &Redirect, span: Span) {
        let Redirect { file, writes, .. } = redirect;
        if ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains(&file.text.as_str()) {
            return;
        }
        let places = self.places(&file.text);
        let kind = if *writes { RuleKind::Write } else { RuleKind::Read };
        if places.is_empty() || !file.is_literal || (self.folder_is_unknown && !file.text.starts_with('/')) {
            let reason = format!("The file of {} is known only when it runs", self.quote(span));
            let has_denials = self.policy.deny.of_kind(kind).next().is_some();
            // The sandbox sees to the deny rules on files by itself.
            let finding = self.undecided(reason.clone());
            self.add(
                if has_denials && !finding.is_contained { Finding::new(Verdict::Ask, reason) } else { finding },
                span,
            );
            for place in &places {
                if let Some(denial) = self.policy.denial(kind, place) {
                    self.add(denial, span);
                }
            }
            return;
        }
        for place in places {
            if self.is_own_tmp(&place) {
                continue;
            }
            if *writes && self.policy.is_planning() {
                self.add(super::planning(), span);
            }
            if !*writes && self.policy.is_outside(&place) && place.real().is_file() {
                self.judgement.named_secrets.push(place.real().to_owned());
            }
            self.add(if *writes { self.policy.write(&place) } else { self.policy.read(&place) }, span);
            self.note_secret(&place);
        }
    }

    fn argument(&mut self, word: &Word, span: Span) {
        // As in `--file=.env`, `HEAD:.env` and `@.env`.
        let tails = ['=', ':', '@'].into_iter().filter_map(|mark| Some(word.text.rsplit_once(mark)?.1));
        let names = std::iter::once(word.text.as_str()).chain(tails).filter(|name| !name.is_empty());
        for (name, place) in
            names.flat_map(|name| self.places(name).into_iter().map(move |place| (name, place))).collect::<Vec<_>>()
        {
            // A sentence that ends in a file's name, as a commit message may, names no file.
            if name.contains(char::is_whitespace) && !place.real().exists() {
                continue;
            }
            if let Some(denial) = self.policy.denial(RuleKind::Read, &place) {
                self.add(denial, span);
            } else if self.note_secret(&place) {
                self.add(self.policy.read(&place), span);
            }
        }
    }

    fn note_secret(&mut self, place: &WorkspacePath) -> bool {
        let is_secret = self.policy.workspace.is_secret(place.real()) && place.real().is_file();
        if is_secret {
            self.judgement.named_secrets.push(place.real().to_owned());
        }
        is_secret
    }

    fn add(&mut self, finding: Finding, span: Span) {
        self.judgement.findings.push(finding.at(span));
    }

    fn quote(&self, (start, end): Span) -> String {
        let part = self.source.get(start..end).unwrap_or(self.source);
        format!("`{}`", clip(part, 120).replace('\n', " "))
    }
}

/// `head`, `tail` or `wc` with nothing to read but a pipe, or `cat` of its input.
fn is_filter(command: &Command) -> bool {
    let Some((program, options)) = command.words.split_first() else { return false };
    let is_count = |word: &Word| word.text.trim_start_matches(['+', '-']).parse::<u64>().is_ok();
    let takes_count =
        |at: usize| program.text != "wc" && at > 0 && matches!(options[at - 1].text.as_str(), "-n" | "-c");
    let is_harmless = |(at, word): (usize, &Word)| {
        let is_flag = word
            .text
            .strip_prefix('-')
            .is_some_and(|letters| letters.chars().all(|c| "nclwmLq+".contains(c) || c.is_ascii_digit()));
        word.is_literal && (is_flag || (takes_count(at) && is_count(word)))
    };
    match program.text.as_str() {
        "cat" => command.has_input && options.is_empty(),
        "head" | "tail" | "wc" => command.reads_pipe && options.iter().enumerate().all(is_harmless),
        _ => false,
    }
}
