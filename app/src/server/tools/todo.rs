//! Todo: the agent's list of steps, which the user sees.

use super::mending::{self, Dialects, Fields};
use super::{Call, Context, Effect, Outcome, Places, Tool};
use approvals::Access;
use protocol::{EventBody, Heading, TodoItem, TodoStatus, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_ITEMS: usize = 100;
const MAX_TEXT_BYTES: usize = 1000;

pub struct Todo;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The whole list
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    text: String,
    status: Status,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    Active,
    Done,
}

impl Tool for Todo {
    const NAME: &str = "Todo";
    const DESCRIPTION: &str = "Keep a list of steps that the user sees, for work of many. Call it beside other tools.";
    const EFFECT: Effect = Effect::Changes;
    const RESUMES: bool = true;
    const DIALECTS: Dialects = Dialects {
        names: "todo_write write_todos update_plan update_todo_list",
        arguments: &[
            ("items", "todos plan tasks steps"),
            ("text", "content step title task description"),
            ("pending", "todo not_started"),
            ("active", "in_progress doing"),
            ("done", "completed complete"),
        ],
        reshape: fill_in_items,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        let active = arguments["items"].as_array().into_iter().flatten().find(|item| item["status"] == "active");
        Heading::new(ToolIcon::Todo, "To do", active.and_then(|item| item["text"].as_str()).unwrap_or_default())
    }

    fn call(arguments: Arguments, _places: &Places) -> Result<Call, String> {
        if arguments.items.len() > MAX_ITEMS || arguments.items.iter().any(|item| item.text.len() > MAX_TEXT_BYTES) {
            return Err("The list has at most 100 items of 1000 bytes. Give fewer and shorter ones.".to_owned());
        }
        let of_item = |Item { text, status }| {
            let status = match status {
                Status::Pending => TodoStatus::Pending,
                Status::Active => TodoStatus::Active,
                Status::Done => TodoStatus::Done,
            };
            TodoItem { text, status }
        };
        let items = arguments.items.into_iter().map(of_item).collect();
        Ok(Call::running(Access::Nothing, |context| store(items, context)))
    }
}

/// An item that is only its text, or has no status, is still to do. One that was given up leaves the list.
fn fill_in_items(fields: &mut Fields) -> Result<(), String> {
    let Some(items) = fields.get_mut("items") else { return Ok(()) };
    let filled = |item: Value| match item {
        Value::String(text) => json!({ "text": text, "status": "pending" }),
        Value::Object(mut own) => {
            let status = mending::take(&mut own, "status state").unwrap_or("pending".into());
            own.insert("status".to_owned(), status);
            own.into()
        }
        other => other,
    };
    let is_kept = |item: &Value| !mending::is_among("cancelled canceled", item["status"].as_str().unwrap_or_default());
    *items = mending::list(items.take()).into_iter().map(filled).filter(is_kept).collect();
    Ok(())
}

pub fn as_text(items: &[TodoItem]) -> String {
    let line = |item: &TodoItem| match item.status {
        TodoStatus::Pending => format!("\n- pending: {}", item.text),
        TodoStatus::Active => format!("\n- active: {}", item.text),
        TodoStatus::Done => format!("\n- done: {}", item.text),
    };
    items.iter().map(line).collect()
}

async fn store(items: Vec<TodoItem>, context: Context) -> Outcome {
    let done = items.iter().filter(|item| item.status == TodoStatus::Done).count();
    let summary = format!("{done} of {} done", items.len());
    context.bench.turn.append([EventBody::TodoSet { items }]).await.map_err(|error| error.to_string())?;
    Ok(context.success(format!("Noted: {summary}."), summary))
}
