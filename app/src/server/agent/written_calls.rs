//! Noticing a call that a model has written into its answer, which happens where its server does not parse calls.

use crate::server::tools;
use models::ToolSpec;
use serde_json::Value;

pub const REMINDER: &str = "Your last reply has a tool call written as text, so nothing ran. Make it as a real call, \
    through the tool-calling interface. If it is only an example, answer again and call it that.";
pub const EXPLANATION: &str = "The model keeps writing its tool calls as text, so none of them ran. Its server has to \
    parse them: start llama-server with --jinja, or vLLM with --enable-auto-tool-choice and a --tool-call-parser. Or \
    choose a model that can use tools.";

/// What chat templates put before a call.
const MARKS: [&str; 8] = [
    "<tool_call>",
    "<function=",
    "<function_calls>",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
];
/// After more words than this, a block of JSON is an example.
const MAX_PREAMBLE_BYTES: usize = 200;

pub fn is_written_call(text: &str, offered: &[ToolSpec]) -> bool {
    let mut prose = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2));
    if prose.any(|part| MARKS.iter().any(|mark| part.split(mark).skip(1).any(opens_a_call))) {
        return true;
    }
    let Some(start) = text.find(['{', '[']).filter(|start| *start <= MAX_PREAMBLE_BYTES) else { return false };
    if text[..start].to_lowercase().contains("example") {
        return false;
    }
    let json = text[start..].trim_end().trim_end_matches('`');
    let Ok(value) = serde_json::from_str::<Value>(json) else { return false };
    let first = value.get("tool_calls").unwrap_or(&value);
    let first = first.get(0).unwrap_or(first);
    let call = first.get("function").filter(|inner| inner.is_object()).unwrap_or(first);
    let name = ["name", "tool"].iter().find_map(|key| call[key].as_str());
    let has_arguments = ["arguments", "parameters", "args", "input"].iter().any(|key| call.get(key).is_some());
    has_arguments && name.is_some_and(|name| tools::meant_name(name, offered).is_some())
}

/// After a mark come the call's name and arguments, and no sentence.
fn opens_a_call(after_mark: &str) -> bool {
    after_mark.split_whitespace().take(2).any(|word| word.contains(['{', '[', '<', '>', '(']))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[track_caller]
    fn check(text: &str, expected: bool) {
        assert_eq!(is_written_call(text, &[]), expected);
    }

    #[test]
    fn a_call_is_told_from_words_about_one() {
        check(r#"{"name": "Read", "arguments": {"path": "a"}}"#, true);
        check("I will look.\n```json\n[{\"name\": \"bash\", \"parameters\": {}}]\n```\n", true);
        check("<tool_call>\n<function=Read>", true);
        check("Qwen wraps a call in `<tool_call>`, as in\n```\n<tool_call>\n```", false);
        check(r#"{"name": "left-pad", "arguments": []}"#, false);
        check(r#"{"name": "Read"}"#, false);
        check("Qwen emits <tool_call> before each call.", false);
        check(r#"Example: {"name": "Read", "arguments": {}}"#, false);
        check(r#"It sends {"name": "Read", "arguments": {}} to the server."#, false);
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_call_counts_in_prose_and_never_in_an_example(
            words in "[a-d .é日\n]{0,40}",
            inside in seeded::text(&["<tool_call>", "[TOOL_CALLS]", "{", "}", "\"", "\\", " ", "\n"], 8),
            mark in prop::sample::select(MARKS.to_vec()),
        ) {
            let inside = inside.replace('`', "");
            let call = serde_json::json!({ "name": "Read", "arguments": { "path": inside } });
            for (text, expected) in [
                (format!("{words}{call}"), true),
                (format!("{words}\n```json\n[{call}]\n```"), true),
                (format!("{words}{mark}{call}"), true),
                (format!("Example: {words}`{mark}{call}`"), false),
                (format!("Example: {words}\n```\n{inside}\n```"), false),
            ] {
                prop_assert_eq!(is_written_call(&text, &[]), expected, "{}", text);
            }
        }
    }
}
