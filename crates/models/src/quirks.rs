//! Learning from refusals. Nothing says beforehand which options a server takes, so a request starts with what suits
//! current models, and steps down when a refusal names a part of it.

use crate::{ModelError, ToolSpec};
use protocol::Effort;
use serde_json::{Value, json};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

const LEAST_OUTPUT_TOKENS: u64 = 4096;
const MAX_DESCRIBED_SCHEMA_BYTES: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quirk {
    NoEncryptedReasoning,
    NoReasoningSummary,
    NoAdaptiveThinking,
    AlwaysThinks,
    NoEffort,
    /// It refused a side job without saying why.
    NoLeastEffort,
    NoLastingCache,
    NoCacheMarks,
    NoCacheKey,
    NoStreamOptions,
    MaxCompletionTokens,
    NineLetterIds,
    NoTextBesideCalls,
    NoReasoningBack,
    NeedsReasoningBack,
    NeedsSignatures,
    BearerAlone,
}

const REFUSING: &str = "unsupported|not supported|extra|unknown|unrecognized|not permitted|not allowed";

/// A refusal suggests the quirk if it has one of the words of each group. The narrower ones come first.
const SIGNS: [(Quirk, &[&str]); 18] = [
    (Quirk::NoReasoningBack, &["not persisted|not found|type 'reasoning'"]),
    (Quirk::NoReasoningBack, &["input", "reasoning|content is not an array"]),
    (Quirk::NoEncryptedReasoning, &["encrypted"]),
    (Quirk::NeedsReasoningBack, &["reasoning_content", "missing|must be|required"]),
    (Quirk::NoReasoningBack, &["reasoning", "messages", REFUSING]),
    (Quirk::NoReasoningSummary, &["reasoning.summary|reasoning summar"]),
    (Quirk::NoEffort, &["effort|output_config|reasoning|thinking_level|thinking budget|support thinking"]),
    (Quirk::NoReasoningSummary, &["reasoning"]),
    (Quirk::NoAdaptiveThinking, &["thinking|adaptive"]),
    (Quirk::AlwaysThinks, &["thinking"]),
    (Quirk::NoLastingCache, &["ttl"]),
    (Quirk::NoCacheMarks, &["cache_control|cachepoint|prompt caching"]),
    (Quirk::NoCacheKey, &["prompt_cache_key"]),
    (Quirk::NoStreamOptions, &["stream_options"]),
    (Quirk::MaxCompletionTokens, &["max_completion_tokens"]),
    (Quirk::NineLetterIds, &["tool call id", "length of 9|length 9"]),
    (Quirk::NoTextBesideCalls, &["tool_calls, but not both"]),
    (Quirk::NeedsSignatures, &["thought_signature|thought signature"]),
];

/// All that a model's refusals have taught.
#[derive(Clone, Default)]
pub struct Lessons {
    quirks: HashSet<Quirk>,
    refused_efforts: Vec<&'static str>,
    pub max_output_tokens: Option<u64>,
    max_tools: Option<usize>,
    /// By name: the schema that was refused, and whether a plain one was too.
    refused_tools: BTreeMap<String, (Value, bool)>,
}

/// What a request had in it, as far as a refusal can be about that.
pub struct Sent<'a> {
    pub effort: Option<&'static str>,
    pub max_tokens: Option<u64>,
    pub tools: &'a [ToolSpec],
    pub is_side_job: bool,
}

impl Lessons {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// The nearest of the `known` words that has not been refused.
    pub fn effort(&self, effort: Effort, known: &[&str]) -> Option<&'static str> {
        let words: &[&'static str] = match effort {
            _ if self.has(Quirk::NoEffort) => &[],
            Effort::Default => &[],
            Effort::None => &["none", "minimal", "low"],
            Effort::Low => &["low", "medium"],
            Effort::Medium => &["medium", "high"],
            Effort::High => &["high"],
            Effort::Max => &["max", "xhigh", "high"],
        };
        words.iter().copied().find(|word| known.contains(word) && !self.refused_efforts.contains(word))
    }

    /// Each is these lessons and one more that the refusal may be teaching, the likeliest first.
    pub fn candidates(&self, error: &ModelError, sent: &Sent) -> Vec<Self> {
        let words = error.words();
        let says = |any: &str| any.split('|').any(|sign| words.contains(sign));
        let with = |change: &dyn Fn(&mut Self)| {
            let mut next = self.clone();
            change(&mut next);
            next
        };
        let mut candidates = Vec::new();
        if says("tool|function|schema") {
            candidates.extend(self.without_a_tool(&words, sent.tools));
        }
        if let Some(cap) = sent.max_tokens.filter(|cap| *cap > LEAST_OUTPUT_TOKENS && says("max_tokens|maximum tokens"))
        {
            let named = numbers(&words).filter(|number| (LEAST_OUTPUT_TOKENS..cap).contains(number)).max();
            candidates.push(with(&|next| next.max_output_tokens = named.or(Some((cap / 2).max(LEAST_OUTPUT_TOKENS)))));
        }
        if let Some(word) = sent.effort.filter(|word| says("effort|thinking") && (says(word) || says("high|low"))) {
            candidates.push(with(&|next| next.refused_efforts.push(word)));
        }
        let suggested = SIGNS.iter().filter(|(_, groups)| groups.iter().all(|any| says(any))).map(|(quirk, _)| *quirk);
        let of_both_keys = (says("both") && says("x-api-key")).then_some(Quirk::BearerAlone);
        for quirk in suggested.chain(of_both_keys).chain(sent.is_side_job.then_some(Quirk::NoLeastEffort)) {
            candidates.push(with(&|next| next.quirks.extend([quirk])));
        }
        candidates
    }

    /// Our own tools are known to pass, so only those of MCP servers are suspected.
    fn without_a_tool(&self, words: &str, tools: &[ToolSpec]) -> Option<Self> {
        let mut next = self.clone();
        if ["array too long", "array_above_max_length", "maximum number of items"]
            .iter()
            .any(|sign| words.contains(sign))
        {
            let own = tools.iter().filter(|tool| !tool.name.starts_with("mcp__")).count();
            next.max_tools =
                numbers(words).map(|number| number as usize).filter(|most| (own..tools.len()).contains(most)).max();
            return next.max_tools.is_some().then_some(next);
        }
        let offered = self.tools(tools);
        let at = |mark: &str| offered.get(numbers(words.split_once(mark)?.1.get(..4)?).next()? as usize);
        let by_name =
            offered.iter().filter(|tool| tool.name.starts_with("mcp__") && words.contains(&tool.name.to_lowercase()));
        let named = by_name
            .max_by_key(|tool| tool.name.len())
            .or_else(|| ["declarations[", "tools[", "tools."].into_iter().find_map(at));
        let is_suspect = |tool: &&ToolSpec| named.map_or(words.contains("schema"), |named| named.name == tool.name);
        for tool in tools.iter().filter(|tool| tool.name.starts_with("mcp__")).filter(is_suspect) {
            let was_plain = self.refused_tools.get(&tool.name).is_some_and(|(schema, _)| *schema == tool.parameters);
            let is_left_out = (was_plain && named.is_some()) || self.is_left_out(tool);
            next.refused_tools.insert(tool.name.clone(), (tool.parameters.clone(), is_left_out));
        }
        Some(next)
    }

    fn is_left_out(&self, tool: &ToolSpec) -> bool {
        self.refused_tools
            .get(&tool.name)
            .is_some_and(|(schema, is_left_out)| *is_left_out && *schema == tool.parameters)
    }

    /// One whose schema was refused gets a plain one, and its own in words.
    pub fn tools<'a>(&self, tools: &'a [ToolSpec]) -> Cow<'a, [ToolSpec]> {
        if self.refused_tools.is_empty() && self.max_tools.is_none() {
            return tools.into();
        }
        let as_taken = |tool: &ToolSpec| match self.refused_tools.get(&tool.name) {
            Some((schema, _)) if *schema == tool.parameters => {
                let described = support::clip(&schema.to_string(), MAX_DESCRIBED_SCHEMA_BYTES);
                let description = format!("{}\nIts arguments follow this schema: {described}", tool.description);
                ToolSpec {
                    name: tool.name.clone(),
                    description,
                    parameters: json!({ "type": "object", "properties": {} }),
                }
            }
            _ => tool.clone(),
        };
        tools
            .iter()
            .filter(|tool| !self.is_left_out(tool))
            .map(as_taken)
            .take(self.max_tools.unwrap_or(usize::MAX))
            .collect()
    }
}

fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split(|sign: char| !sign.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}
