//! Question: asking the user. The question and its answer are in the log, so the call can wait through a restart.

use super::arguments::target;
use super::mending::{self, Dialects, Fields};
use super::{Call, Context, Effect, Outcome, Places, Tool};
use approvals::Access;
use protocol::{EventBody, Heading, ToolCompletion, ToolIcon, ToolStatus};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::new_id;

const MAX_QUESTION_BYTES: usize = 8000;
const MAX_OPTIONS: usize = 12;
const MAX_OPTION_BYTES: usize = 1000;
const SUMMARY_CHARS: usize = 40;

pub struct Question;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    question: String,
    /// The best first. The user can also write an answer
    #[serde(default)]
    options: Vec<String>,
}

impl Tool for Question {
    const NAME: &str = "Question";
    const DESCRIPTION: &str = "Ask the user what only they can decide, and wait for the answer.";
    const EFFECT: Effect = Effect::Attends;
    const RESUMES: bool = true;
    const DIALECTS: Dialects = Dialects {
        names: "ask_user ask_user_question ask_followup_question request_user_input",
        arguments: &[("question", "text prompt message"), ("options", "choices follow_up")],
        reshape: flatten,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Question, "Ask", target(arguments, &["question"]))
    }

    fn call(mut arguments: Arguments, _places: &Places) -> Result<Call, String> {
        arguments.options.retain(|option| !option.trim().is_empty());
        let Arguments { question, options } = &arguments;
        let are_options_short = options.iter().all(|option| option.len() <= MAX_OPTION_BYTES);
        if question.trim().is_empty()
            || question.len() > MAX_QUESTION_BYTES
            || options.len() > MAX_OPTIONS
            || !are_options_short
        {
            return Err("A question has from 1 to 8000 bytes, and at most 12 options of 1000 bytes.".to_owned());
        }
        Ok(Call::running(Access::Nothing, |context| ask(arguments, context)))
    }
}

/// Other agents' tools take a list of questions, and options with a label and a description.
fn flatten(fields: &mut Fields) -> Result<(), String> {
    if let Some(questions) = mending::take(fields, "questions") {
        let [Value::Object(only)] = &mending::list(questions)[..] else {
            return Err("A call asks one question. Make a call for each".to_owned());
        };
        fields.extend(only.clone().into_iter().filter(|(name, _)| name == "question" || name == "options"));
    }
    for option in fields.get_mut("options").and_then(Value::as_array_mut).into_iter().flatten() {
        let parts: Vec<&str> = ["label", "text", "description"].iter().filter_map(|key| option[key].as_str()).collect();
        if !parts.is_empty() {
            *option = parts.join(": ").into();
        }
    }
    Ok(())
}

pub fn answered(call_id: &protocol::CallId, answer: &str) -> ToolCompletion {
    let mut summary: String = answer.chars().take(SUMMARY_CHARS).collect();
    summary.extend((summary.len() < answer.len()).then_some('…'));
    ToolCompletion {
        summary,
        ..ToolCompletion::new(call_id, ToolStatus::Success, format!("The user answers: {answer}"))
    }
}

async fn ask(Arguments { question, options }: Arguments, context: Context) -> Outcome {
    let turn = &context.bench.turn;
    let call_id = &context.call_id;
    let mut unasked = Some(protocol::Question { question_id: new_id(), call_id: call_id.clone(), question, options });
    loop {
        let (status, seq) = turn.log.status_with_seq().await.map_err(|error| error.to_string())?;
        let open = status.open_calls.iter().find(|open| open.call_id == *call_id);
        if let Some(answer) = open.and_then(|open| open.reply.as_ref()) {
            return Ok(answered(call_id, answer));
        }
        if !status.questions {
            return Err("Nobody is here to answer. Decide for yourself, and say what you assumed.".to_owned());
        }
        if context.cancel().is_cancelled() {
            return Ok(ToolCompletion::new(call_id, ToolStatus::Cancelled, "[Stopped by the user.]"));
        }
        if status.queue.iter().any(|queued| queued.joins_turn()) {
            return Ok(context.success("The user sent a message instead, which follows.".to_owned(), "see below"));
        }
        let is_asked = status.pending_questions.iter().any(|pending| pending.call_id == *call_id);
        if let Some(question) = unasked.take().filter(|_| !is_asked) {
            turn.append([EventBody::QuestionAsked(question)]).await.map_err(|error| error.to_string())?;
        }
        let mut events = turn.log.subscribe(seq);
        context.cancel().run_until_cancelled(events.next()).await.transpose().map_err(|error| error.to_string())?;
    }
}
