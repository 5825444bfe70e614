//! Job: reading a background command's output, waiting for it, and stopping it.

use super::mending::Dialects;
use super::{Call, Context, Effect, Outcome, Places, Tool};
use approvals::Access;
use protocol::{Heading, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use support::clip;

const MAX_WAIT_SECONDS: f64 = 3600.0;

pub struct Job;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    job_id: u32,
    action: Action,
    /// How long to wait for new output or its end
    #[schemars(with = "Option<u32>")]
    wait_s: Option<f64>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Action {
    Output,
    Stop,
}

impl Tool for Job {
    const NAME: &str = "Job";
    const DESCRIPTION: &str = "Get a background job's new output, or stop it.";
    const EFFECT: Effect = Effect::Attends;
    const DIALECTS: Dialects = Dialects {
        arguments: &[
            ("job_id", "id job"),
            ("wait_s", "wait_seconds"),
            ("stop", "kill"),
            ("output", "status read wait"),
        ],
        ..Dialects::NONE
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        let verb = if arguments["action"] == "stop" { "Stop" } else { "Check" };
        Heading::new(ToolIcon::Terminal, verb, format!("job {}", arguments["job_id"].to_string().trim_matches('"')))
    }

    fn call(arguments: Arguments, _places: &Places) -> Result<Call, String> {
        Ok(Call::running(Access::Nothing, |context| run(arguments, context)))
    }
}

async fn run(Arguments { job_id, action, wait_s }: Arguments, context: Context) -> Outcome {
    let jobs = context.checkout().jobs();
    let conversation = context.bench.turn.log.id();
    match action {
        Action::Stop => drop(
            context.cancel().run_until_cancelled(jobs.stop(conversation, job_id, "was stopped by the agent")).await,
        ),
        Action::Output => wait(&context, job_id, wait_s.unwrap_or(0.0)).await,
    }
    let (text, summary) = report(&context, job_id).await?;
    Ok(context.success(text, summary))
}

pub(super) async fn wait(context: &Context, job_id: u32, seconds: f64) {
    let news = context.checkout().jobs().until_news(context.bench.turn.log.id(), job_id);
    let limit = Duration::from_secs_f64(seconds.clamp(0.0, MAX_WAIT_SECONDS));
    let _ = tokio::time::timeout(limit, context.cancel().run_until_cancelled(news)).await;
}

/// The job's new output with its state, and a word for the card.
pub(super) async fn report(context: &Context, job_id: u32) -> Result<(String, String), String> {
    let log = &context.bench.turn.log;
    let status = log.status().await.map_err(|error| error.to_string())?;
    let Some(job) = status.jobs.iter().find(|job| job.job_id == job_id) else {
        let ids: Vec<String> = status.jobs.iter().map(|job| job.job_id.to_string()).collect();
        let known =
            if ids.is_empty() { "Start one with Shell".to_owned() } else { format!("There are {}", ids.join(", ")) };
        return Err(format!("There is no job {job_id}. {known}."));
    };
    let output = context.checkout().jobs().take_unread(log.id(), job_id).await;
    let mut lines = Vec::new();
    if output.skipped > 0 {
        lines.push(format!("[{} earlier bytes are no longer kept.]", output.skipped));
    }
    lines.push(clip(output.text.trim_end_matches('\n'), context.max_bytes()));
    let ports = ports(context);
    let is_asking =
        status.pending_permissions.iter().any(|request| request.running_command.as_ref() == Some(&job.command));
    lines.push(match &job.outcome {
        Some(outcome) => format!("[Job {job_id} {outcome}.]"),
        None if is_asking => format!("[Job {job_id} is waiting for the user's approval.]"),
        None if ports.is_empty() => format!("[Job {job_id} is running.]"),
        None => {
            format!("[Job {job_id} is running. Ports on localhost, which the user can preview: {ports}.]")
        }
    });
    lines.retain(|line| !line.is_empty());
    Ok((lines.join("\n"), format!("job {job_id} {}", if job.running { "runs" } else { "ended" })))
}

/// Those that listen on the conversation's localhost, as a list in words.
pub(super) fn ports(context: &Context) -> String {
    let ports = context.checkout().ports(context.bench.turn.log.id());
    ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", ")
}
