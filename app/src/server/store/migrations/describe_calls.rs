//! Format 1 kept what a call showed only as the text for the model, and no heading. This adds both as data, so
//! that old calls keep their cards, and new answers can still cite what they showed.

use crate::server::store::rows::readable;
use serde_json::{Value, json};
use sqlx::SqliteConnection;
use std::collections::HashMap;

/// How format 1 marked a line that was cut at its end, and one that was shown from further on.
const SHORTENED: &str = "[… ";
const SKIPPED: &str = "[…] ";

#[derive(Default)]
struct OpenCall {
    name: String,
    arguments: Value,
    diff: String,
}

pub async fn run(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    let query = "SELECT conversation, seq, type, data FROM events WHERE (conversation, seq) > (?, ?)
        AND type IN ('tool.started', 'permission.requested', 'tool.running', 'tool.completed')
        ORDER BY conversation, seq LIMIT 200";
    let mut open = HashMap::<(i64, String), OpenCall>::new();
    let mut done = (0, 0);
    loop {
        let rows: Vec<(i64, i64, String, Vec<u8>)> =
            sqlx::query_as(query).bind(done.0).bind(done.1).fetch_all(&mut *connection).await?;
        if rows.is_empty() {
            return Ok(());
        }
        for (conversation, seq, event_type, data) in rows {
            done = (conversation, seq);
            let Some(mut data) = readable(&data).filter(Value::is_object) else { continue };
            let key = (conversation, text(&data["call_id"]).to_owned());
            match event_type.as_str() {
                "tool.started" => {
                    let name = text(&data["name"]).to_owned();
                    let arguments = data["arguments"].clone();
                    data["heading"] = heading(&name, &arguments);
                    open.insert(key, OpenCall { name, arguments, diff: String::new() });
                }
                "tool.completed" => {
                    let Some(call) = open.remove(&key).filter(|_| data["status"] == "success") else { continue };
                    data["shown"] = shown(&call, text(&data["file"]), text(&data["result"])).into();
                }
                _ => {
                    if let Some(call) = open.get_mut(&key)
                        && let Some(diff) = data["diff"].as_str()
                    {
                        call.diff = diff.to_owned();
                    }
                    continue;
                }
            }
            let update = sqlx::query("UPDATE events SET data = ? WHERE conversation = ? AND seq = ?");
            update.bind(data.to_string()).bind(conversation).bind(seq).execute(&mut *connection).await?;
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn heading(name: &str, arguments: &Value) -> Value {
    let (icon, verb, targets): (&str, &str, &[&str]) = match name {
        "Read" => ("file", "Read", &["path"]),
        "Grep" => ("search", "Search", &["pattern", "path"]),
        "Glob" => ("folder", "List", &["pattern"]),
        "Write" => ("new_file", "Write", &["path"]),
        "Edit" => ("edit", "Edit", &["path"]),
        "Shell" => ("terminal", "Run", &["command"]),
        "Outline" => ("outline", "Outline", &["name", "path"]),
        "Explore" => ("explore", "Explore", &["task"]),
        _ => {
            let icon = if name.starts_with("mcp__") { "plug" } else { "other" };
            return json!({ "icon": icon, "verb": name, "target": arguments.to_string() });
        }
    };
    let parts: Vec<&str> = targets.iter().map(|name| text(&arguments[name])).filter(|part| !part.is_empty()).collect();
    json!({ "icon": icon, "verb": verb, "target": parts.join(" in ") })
}

fn shown(call: &OpenCall, file: &str, result: &str) -> Vec<Value> {
    let mut shown = Vec::new();
    let mut next_line = 0;
    match call.name.as_str() {
        "Write" => shown.push(json!({ "written": { "path": file, "text": text(&call.arguments["content"]) } })),
        "Edit" => shown.push(json!({ "edited": { "path": file, "diff": call.diff } })),
        "Shell" => shown.push(json!({ "output": { "command": text(&call.arguments["command"]) } })),
        "Grep" => {
            for (path, number, line) in result.lines().filter_map(grep_match) {
                add_line(&mut shown, &mut next_line, path, number, line, result);
            }
        }
        // Outline names each file on a line of its own, and gives a range where Read gives a number.
        "Read" | "Outline" => {
            let mut path = file;
            for row in result.lines() {
                match numbered(row) {
                    Some((number, line)) => add_line(&mut shown, &mut next_line, path, number, line, result),
                    None if call.name == "Outline" => path = row,
                    None => {}
                }
            }
        }
        _ => {}
    }
    shown
}

fn numbered(row: &str) -> Option<(usize, &str)> {
    let (range, line) = row.split_once('\t')?;
    Some((range.split('-').next()?.parse().ok()?, line))
}

fn grep_match(row: &str) -> Option<(&str, usize, &str)> {
    row.match_indices(':').find_map(|(colon, _)| {
        let (number, line) = row[colon + 1..].split_once(':')?;
        Some((&row[..colon], number.parse().ok()?, line))
    })
}

/// `next_line` is the number that would go on with the last run of lines. `line` is a part of `result`.
fn add_line(shown: &mut Vec<Value>, next_line: &mut usize, path: &str, number: usize, line: &str, result: &str) {
    let start = line.as_ptr().addr() - result.as_ptr().addr();
    if line.starts_with(SKIPPED) {
        return;
    }
    if let Some((kept, _)) = line.rsplit_once(SHORTENED).filter(|_| line.ends_with(" more bytes in this line]")) {
        let end = start + kept.len();
        shown.push(json!({ "line_start": { "path": path, "line": number, "start": start, "end": end } }));
        return;
    }
    let goes_on = std::mem::replace(next_line, number.saturating_add(1)) == number;
    if let Some(run) = shown.last_mut().and_then(|last| last.get_mut("lines"))
        && run["path"] == path
        && goes_on
        && let Value::Array(starts) = &mut run["starts"]
    {
        starts.push(start.into());
        return;
    }
    shown.push(json!({ "lines": { "path": path, "first_line": number, "starts": [start] } }));
}
