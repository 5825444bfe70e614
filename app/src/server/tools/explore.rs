//! Explore: a search that a sub-agent makes.

use super::arguments::target;
use super::mending::Dialects;
use super::{Call, Context, Effect, Outcome, Places, Tool};
use approvals::Access;
use protocol::{Heading, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub struct Explore;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// What to find out; the sub-agent knows nothing else
    task: String,
}

impl Tool for Explore {
    const NAME: &str = "Explore";
    const DESCRIPTION: &str = "Hand a broad search to a sub-agent that only reads, and get its report.";
    const EFFECT: Effect = Effect::Attends;
    const RESUMES: bool = true;
    const DIALECTS: Dialects =
        Dialects { names: "task agent", arguments: &[("task", "prompt query question")], ..Dialects::NONE };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Explore, "Explore", target(arguments, &["task"]))
    }

    fn call(arguments: Arguments, _places: &Places) -> Result<Call, String> {
        Ok(Call::running(Access::Nothing, |context| explore(arguments.task, context)))
    }
}

async fn explore(task: String, context: Context) -> Outcome {
    let sub_agent = context.bench.sub_agent.as_ref().ok_or("A sub-agent cannot start another.")?;
    Ok(sub_agent.explore(task, &context).await)
}
