//! A shell command line taken apart into the simple commands and redirects that it holds.

use std::collections::HashMap;
use tree_sitter::{Node, Parser};

pub type Span = (usize, usize);

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub redirects: Vec<Redirect>,
    /// Assignments, definitions and arithmetic: parts that no specifier matches.
    pub others: Vec<Span>,
    /// Some of it did not parse, or bash would read it otherwise than the grammar did.
    pub is_opaque: bool,
}

#[derive(Debug)]
pub struct Command {
    pub span: Span,
    /// With the environment prefix, which is the first `assignments` of them.
    pub words: Vec<Word>,
    pub assignments: usize,
    pub reads_pipe: bool,
    /// From a pipe or a redirect, be that of a group or a loop around it.
    pub has_input: bool,
    /// Nothing after it runs unless it has succeeded, in this very shell.
    pub gates_the_rest: bool,
}

#[derive(Clone, Debug)]
pub struct Word {
    /// Without quotes and backslashes; an expansion stays as written.
    pub text: String,
    /// The text is what the program gets: no variable, substitution, glob or braces.
    pub is_literal: bool,
}

#[derive(Debug)]
pub struct Redirect {
    pub span: Span,
    pub file: Word,
    pub writes: bool,
}

/// Kinds of node that only arrange others, or are only text.
const PLAIN: &str = "program list pipeline subshell do_group if_statement elif_clause else_clause while_statement \
    case_statement case_item negated_command redirected_statement command_substitution process_substitution \
    command_name concatenation string string_content raw_string ansi_c_string translated_string number comment \
    simple_expansion variable_name special_variable_name variable_assignments array brace_expression file_descriptor \
    herestring_redirect heredoc_redirect heredoc_start heredoc_content heredoc_end test_operator \
    binary_expression unary_expression ternary_expression postfix_expression parenthesized_expression subscript";

/// The grammar's scanner hands what follows `{` or `{1..` to C's `isdigit`, which reads outside its table for a
/// character beyond Latin-1. Such a character becomes plain signs of the same length, so that every span stays right.
fn safe_for_scanner(source: &str) -> String {
    let mut safe = String::with_capacity(source.len());
    let mut is_in_range = false;
    for character in source.chars() {
        if is_in_range && !character.is_ascii() {
            safe.extend(std::iter::repeat_n('%', character.len_utf8()));
        } else {
            safe.push(character);
        }
        is_in_range = character == '{' || (is_in_range && matches!(character, '0'..='9' | '.'));
    }
    safe
}

pub fn parse(source: &str) -> Script {
    let mut parser = Parser::new();
    let safe = safe_for_scanner(source);
    let tree = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().and_then(|()| parser.parse(&safe, None));
    let Some(tree) = tree else { return Script { is_opaque: true, ..Script::default() } };
    // The grammar takes these for spaces, and bash for letters.
    let has_odd_space = source.contains(|c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{feff}');
    let is_opaque = tree.root_node().has_error() || has_odd_space || joins_a_word(source);
    let mut reader = Reader { source, script: Script { is_opaque, ..Script::default() }, ends: HashMap::new() };
    // Not recursive: a long chain of && is as deep as it is long.
    let is_one_chain = tree.root_node().named_child_count() == 1 && !source.contains("||");
    let mut stack = vec![(tree.root_node(), false, false, is_one_chain)];
    while let Some((node, reads_pipe, has_input, in_chain)) = stack.pop() {
        reader.visit(node, reads_pipe);
        let has_input = has_input || node.children(&mut node.walk()).any(gives_input);
        if let Some(command) = reader.script.commands.last_mut().filter(|_| node.kind() == "command") {
            command.has_input = has_input;
        }
        if let Some(command) = reader.script.commands.last_mut().filter(|_| in_chain && node.kind() == "command") {
            let before = source[..node.start_byte()].trim_end();
            let after = source[node.end_byte()..].trim_start();
            command.gates_the_rest = (before.is_empty() || before.ends_with("&&")) && after.starts_with("&&");
        }
        // The grammar puts a whole list inside its last command's redirect or pipe.
        let in_chain = in_chain && matches!(node.kind(), "program" | "list" | "redirected_statement" | "pipeline");
        let mut children = Vec::new();
        for child in node.children(&mut node.walk()).filter(Node::is_named) {
            let after_bar = child.prev_sibling().is_some_and(|before| matches!(before.kind(), "|" | "|&"));
            let reads_pipe = after_bar || (reads_pipe && matches!(node.kind(), "redirected_statement" | "pipeline"));
            children.push((child, reads_pipe, has_input || after_bar, in_chain));
        }
        stack.extend(children.into_iter().rev());
    }
    reader.script
}

/// The folders that a script enters, and its words with a slash, each after the folder that it is in by then.
pub fn possible_paths(source: &str, cwd: &str) -> Vec<String> {
    let mut folder = std::path::PathBuf::from(cwd);
    let mut paths = Vec::new();
    if !source.contains('/') && !source.contains("cd") {
        return paths;
    }
    for command in parse(source).commands {
        let enters = command.words.first().is_some_and(|program| program.text == "cd");
        for word in command.words.iter().skip(1).filter(|word| word.is_literal && (enters || word.text.contains('/'))) {
            let path = folder.join(&word.text);
            paths.push(path.to_string_lossy().into_owned());
            if enters {
                folder = path;
            }
        }
    }
    paths
}

/// False also where that cannot be told.
pub fn has_pipeline(source: &str) -> bool {
    let script = parse(source);
    !script.is_opaque && script.commands.iter().any(|command| command.reads_pipe || command.has_input)
}

fn gives_input(node: Node<'_>) -> bool {
    node.kind().ends_with("_redirect") && node.children(&mut node.walk()).any(|part| part.kind().starts_with('<'))
}

/// Whether a backslash and a line break stand inside a word, which bash joins and the grammar splits.
pub fn joins_a_word(source: &str) -> bool {
    source.match_indices("\\\n").any(|(at, _)| {
        let touches = |c: Option<char>| c.is_some_and(|c| !c.is_whitespace());
        touches(source[..at].chars().next_back()) && touches(source[at + 2..].chars().next())
    })
}

struct Reader<'a> {
    source: &'a str,
    script: Script,
    /// Each command's position by where it ends, to hand it the words that follow a redirect.
    ends: HashMap<usize, usize>,
}

impl Reader<'_> {
    fn text(&self, node: Node<'_>) -> &str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node<'_>, reads_pipe: bool) {
        let span = (node.start_byte(), node.end_byte());
        let text = self.source.get(node.byte_range()).unwrap_or_default().trim_start();
        let named = || node.named_children(&mut node.walk()).collect::<Vec<_>>();
        match node.kind() {
            "command" => self.command(node, reads_pipe),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => {
                self.add_arguments(node, node.children_by_field_name("argument", &mut node.walk()).collect())
            }
            "heredoc_body" => {
                let start = node
                    .parent()
                    .and_then(|parent| parent.named_children(&mut parent.walk()).find(|n| n.kind() == "heredoc_start"));
                let is_quoted = start.is_some_and(|start| self.text(start).contains(['\'', '"', '\\']));
                let parsed = named().into_iter().filter(|child| child.kind() != "heredoc_content");
                let found: usize = parsed.map(|child| substitutions(self.text(child))).sum();
                self.script.is_opaque |= !is_quoted && substitutions(text) > found;
            }
            "test_command" if !text.starts_with("[[") && !text.contains(['<', '>']) => {
                let words =
                    text.split_whitespace().map(|word| Word { text: word.to_owned(), is_literal: !word.contains('$') });
                self.script.commands.push(Command {
                    span,
                    words: words.collect(),
                    assignments: 0,
                    reads_pipe,
                    has_input: false,
                    gates_the_rest: false,
                });
            }
            "variable_assignment"
                if node.parent().is_some_and(|parent| matches!(parent.kind(), "command" | "declaration_command")) => {}
            // A loop over PATH or IFS changes what the commands in it are.
            "for_statement" => {
                let variable =
                    node.child_by_field_name("variable").filter(|name| self.text(*name).contains(char::is_uppercase));
                self.script.others.extend(variable.map(|name| (name.start_byte(), name.end_byte())));
            }
            "compound_statement" if text.starts_with('{') => {}
            "expansion" if is_plain_expansion(text) => {}
            // `${a:=b}` assigns, and `${a@P}` and arithmetic run what a variable holds.
            "expansion"
            | "arithmetic_expansion"
            | "compound_statement"
            | "c_style_for_statement"
            | "test_command"
            | "variable_assignment"
            | "declaration_command"
            | "unset_command"
            | "function_definition" => self.script.others.push(span),
            "word" | "regex" | "extglob_pattern" => self.script.is_opaque |= substitutions(text) > 0,
            "command_substitution" if text.starts_with('`') => self.script.is_opaque |= text.contains('\\'),
            // A comment starts a word; anywhere else bash runs what follows the #.
            "comment" => {
                self.script.is_opaque |=
                    self.source[..span.0].ends_with(|c: char| !c.is_whitespace() && !";&|(".contains(c))
            }
            kind => self.script.is_opaque |= !PLAIN.split_whitespace().any(|plain| plain == kind),
        }
    }

    fn command(&mut self, node: Node<'_>, reads_pipe: bool) {
        let is_word =
            |child: &Node<'_>| !child.kind().ends_with("_redirect") && !matches!(child.kind(), "subshell" | "comment");
        let nodes: Vec<Node<'_>> = node.children(&mut node.walk()).filter(is_word).collect();
        let assignments = nodes.iter().take_while(|child| child.kind() == "variable_assignment").count();
        // The grammar lets a command run on over a line break, or split a word, where bash would not.
        let is_misread = |pair: &[Node<'_>]| {
            let gap = &self.source[pair[0].end_byte()..pair[1].start_byte()];
            gap.is_empty() || gap.replace("\\\n", "").contains('\n') || self.text(pair[1]).starts_with('\n')
        };
        self.script.is_opaque |= nodes.windows(2).any(is_misread);
        self.ends.insert(node.end_byte(), self.script.commands.len());
        let words = nodes.into_iter().map(|child| self.word(child)).collect();
        self.script.commands.push(Command {
            span: (node.start_byte(), node.end_byte()),
            words,
            assignments,
            reads_pipe,
            has_input: false,
            gates_the_rest: false,
        });
    }

    fn redirect(&mut self, node: Node<'_>) {
        let mut targets: Vec<Node<'_>> = node.children_by_field_name("destination", &mut node.walk()).collect();
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |child| child.kind());
        if !operator.ends_with('-') && !targets.is_empty() {
            let target = targets.remove(0);
            let file = self.word(target);
            let is_descriptor = operator.ends_with('&') && file.text.chars().all(|c| c.is_ascii_digit() || c == '-');
            if !is_descriptor && target.kind() != "process_substitution" {
                self.script.redirects.push(Redirect {
                    span: (node.start_byte(), target.end_byte()),
                    file,
                    writes: operator.contains('>'),
                });
            }
        }
        self.add_arguments(node, targets);
    }

    /// In `rm >log -rf x` the grammar gives the last words to the redirect, and bash to the command.
    fn add_arguments(&mut self, redirect: Node<'_>, arguments: Vec<Node<'_>>) {
        if arguments.is_empty() {
            return;
        }
        let mut statements = std::iter::successors(redirect.parent(), Node::parent);
        let body = statements
            .find(|parent| parent.kind() == "redirected_statement")
            .and_then(|parent| parent.child_by_field_name("body"));
        let words: Vec<Word> = arguments.into_iter().map(|argument| self.word(argument)).collect();
        match body.and_then(|body| self.ends.get(&body.end_byte())) {
            Some(&position) => self.script.commands[position].words.extend(words),
            None => self.script.is_opaque = true,
        }
    }

    fn word(&self, node: Node<'_>) -> Word {
        let text = self.text(node);
        let literal = |text: String| Word { text, is_literal: true };
        let inner = |open: usize| text.get(open..text.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "word" | "number" | "variable_name" => {
                Word { text: unescape(text, |_| true), is_literal: !text.contains(['*', '?', '[', '{']) }
            }
            "raw_string" => literal(inner(1).to_owned()),
            "ansi_c_string" if !text.contains('\\') => literal(inner(2).to_owned()),
            "string" => {
                let is_literal = node.named_children(&mut node.walk()).all(|child| child.kind() == "string_content");
                Word { text: unescape(inner(1), |c| "$`\"\\\n".contains(c)), is_literal }
            }
            "command_name" | "concatenation" | "variable_assignment" => {
                let parts: Vec<Word> = node.children(&mut node.walk()).map(|child| self.word(child)).collect();
                Word {
                    is_literal: parts.iter().all(|part| part.is_literal),
                    text: parts.into_iter().map(|part| part.text).collect(),
                }
            }
            _ => Word { text: text.to_owned(), is_literal: !node.is_named() && text != "$" },
        }
    }
}

/// Whether an expansion only names a variable, as `${name}` does.
fn is_plain_expansion(text: &str) -> bool {
    let inside = text.trim_start_matches("${").trim_end_matches('}');
    inside.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// How many unescaped backticks and `$(` a text holds.
fn substitutions(text: &str) -> usize {
    let live = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    live.matches('`').count() + live.matches("$(").count()
}

fn unescape(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '\\' && is_escapable(next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn script(most: usize) -> impl Strategy<Value = String> {
        const TOKENS: &[&str] = &[
            "ls ", "cd ", "a/é", " ", "\n", ";", "&&", "|", ">", "2>&1", "<<E\n", "\nE\n", "'", "\"", "\\", "$(", "(",
            ")", "`", "${", "{ ", "}", "$a", "A=", "#", "[ ", " ]", "*",
        ];
        seeded::text(TOKENS, most)
    }

    #[test]
    fn any_character_can_follow_a_brace() {
        for character in ('\u{100}'..=char::MAX).step_by(4099) {
            let script = parse(&format!("echo {{{character}}} {{1{character} {{1..{character}}}"));
            assert_eq!(script.commands.len(), 1, "{character:?}");
        }
        assert_eq!(safe_for_scanner("é {1..日本} {é"), "é {1..%%%本} {%%");
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn quoted_words_come_back_or_the_script_is_opaque(
            commands in prop::collection::vec(prop::collection::vec(script(4), 0..3), 1..4),
            joint in prop::sample::select(vec![" && ", " || ", "; ", " | ", "\n"]),
        ) {
            let mut written = Vec::new();
            let mut expected = Vec::new();
            for arguments in &commands {
                let arguments: Vec<String> = arguments.iter().map(|word| word.replace('\'', "")).collect();
                let quoted: Vec<String> = arguments.iter().map(|word| format!(" '{word}'")).collect();
                written.push(format!("echo{}", quoted.concat()));
                expected.push([vec!["echo".to_owned()], arguments].concat());
            }
            let read = parse(&written.join(joint));
            if !read.is_opaque {
                let words = |command: &Command| command.words.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
                prop_assert_eq!(read.commands.iter().map(words).collect::<Vec<_>>(), expected);
            }
        }

        #[test]
        fn each_part_of_any_script_lies_within_it(source in script(16)) {
            let read = parse(&source);
            let commands = read.commands.iter().map(|command| command.span);
            let redirects = read.redirects.iter().map(|redirect| redirect.span);
            for (start, end) in commands.chain(redirects).chain(read.others.iter().copied()) {
                prop_assert!(source.get(start..end).is_some());
            }
            prop_assert!(read.commands.iter().all(|command| command.assignments <= command.words.len()));
        }
    }
}
