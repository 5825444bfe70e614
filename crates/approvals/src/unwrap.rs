//! Everything that a command would run, with its wrappers taken off. Only deny rules look this far.

use super::script::{self, Redirect, Word};

const MAX_DEPTH: usize = 16;
pub const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

/// A program that runs the rest of its arguments: its options that take a value, and how many
/// operands of its own come first.
const WRAPPERS: [(&str, &str, usize); 18] = [
    ("builtin", "", 0),
    ("busybox", "", 0),
    ("command", "", 0),
    ("coproc", "", 0),
    ("doas", "-u -C", 0),
    ("env", "-u -C -a --unset --chdir --argv0", 0),
    ("exec", "-a", 0),
    ("flock", "-w -E --timeout", 1),
    ("ionice", "-c -n", 0),
    ("nice", "-n --adjustment", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e", 0),
    ("sudo", "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir --host --prompt", 0),
    ("time", "-f -o --format --output", 0),
    ("timeout", "-k -s --kill-after --signal", 1),
    ("watch", "-n --interval", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars", 0),
];

#[derive(Default)]
pub struct Unwrapped {
    /// The command itself, then each that it wraps.
    pub commands: Vec<Vec<Word>>,
    /// Those inside `sh -c` and `eval`.
    pub redirects: Vec<Redirect>,
    /// It runs something that cannot be known before it runs.
    pub is_opaque: bool,
}

/// Whether a program's arguments say what is run, so that allowing all of them allows anything.
pub fn runs_its_arguments(program: &str) -> bool {
    SHELLS.contains(&program)
        || WRAPPERS.iter().any(|(name, ..)| *name == program)
        || ["eval", "find", "trap"].contains(&program)
}

impl Unwrapped {
    pub fn of_words(words: &[Word]) -> Self {
        let mut unwrapped = Self::default();
        unwrapped.command(words, 0);
        unwrapped
    }

    pub fn of_source(source: &str) -> Self {
        let mut unwrapped = Self::default();
        unwrapped.source(source, 0);
        unwrapped
    }

    fn source(&mut self, source: &str, depth: usize) {
        let script = script::parse(source);
        self.is_opaque |= script.is_opaque;
        self.redirects.extend(script.redirects);
        for command in script.commands {
            self.command(&command.words[command.assignments..], depth + 1);
        }
    }

    fn code(&mut self, words: &[Word], depth: usize) {
        self.is_opaque |= words.iter().any(|word| !word.is_literal);
        self.source(&words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "), depth);
    }

    fn command(&mut self, words: &[Word], depth: usize) {
        let Some((program, arguments)) = words.split_first() else { return };
        // The grammar reads `time { a; }` as a program with odd arguments.
        self.is_opaque |=
            !program.is_literal || depth >= MAX_DEPTH || ["!", "}", "do", "then"].contains(&program.text.as_str());
        if depth >= MAX_DEPTH {
            return;
        }
        self.commands.push(words.to_vec());
        let name = program.text.rsplit('/').next().unwrap_or_default();
        let is_flag = |word: &Word, letter| {
            word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(letter)
        };
        match name {
            "eval" => self.code(after_options(arguments, ""), depth),
            "trap" => self.code(after_options(arguments, "").get(..1).unwrap_or_default(), depth),
            "command" if arguments.first().is_some_and(|word| matches!(word.text.as_str(), "-v" | "-V")) => {}
            "find" => {
                for action in
                    arguments.split(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.text.as_str())).skip(1)
                {
                    self.command(
                        action.split(|word| word.text == ";" || word.text == "+").next().unwrap_or_default(),
                        depth + 1,
                    );
                }
            }
            _ if SHELLS.contains(&name) => {
                let operands = after_options(arguments, "-o +o -O +O --rcfile --init-file");
                let options = &arguments[..arguments.len() - operands.len()];
                let from_input = operands.first().is_none_or(|file| !file.is_literal || file.text.starts_with("/dev/"));
                if options.iter().any(|word| is_flag(word, 'c')) && !operands.is_empty() {
                    self.code(&operands[..1], depth);
                } else if !options.iter().any(|word| word.text == "--version") {
                    self.is_opaque |= from_input || options.iter().any(|word| is_flag(word, 's'));
                }
            }
            _ => {
                let Some((_, valued, own)) = WRAPPERS.iter().find(|(wrapper, ..)| *wrapper == name) else { return };
                let rest = after_options(arguments, valued);
                let options = &arguments[..arguments.len() - rest.len()];
                self.is_opaque |=
                    name == "env" && options.iter().any(|word| is_flag(word, 'S') || word.text.starts_with("--s"));
                let rest = rest.get(*own..).unwrap_or_default();
                let rest = &rest[rest.iter().take_while(|word| word.text.contains('=')).count()..];
                match name {
                    "watch" => self.code(rest, depth),
                    "flock" if rest.first().is_some_and(|word| word.text == "-c") => self.code(&rest[1..], depth),
                    _ => self.command(rest, depth + 1),
                }
            }
        }
    }
}

fn after_options<'a>(mut words: &'a [Word], valued: &str) -> &'a [Word] {
    while let Some(option) = words.first().map(|word| word.text.as_str()).filter(|text| text.starts_with(['-', '+'])) {
        let is_valued = |option: &str| valued.split(' ').any(|own| own == option);
        // In a bunch such as -eo, the first letter that takes a value takes the rest, or the next word.
        let bunched = option.char_indices().skip(1).find(|(_, letter)| is_valued(&format!("-{letter}")));
        let takes_next =
            is_valued(option) || (!option.starts_with("--") && bunched.is_some_and(|(at, _)| at + 1 == option.len()));
        words = words.get(1 + usize::from(takes_next)..).unwrap_or_default();
        if option == "--" {
            break;
        }
    }
    words
}
