//! Playing turns that change files, and taking them back.

use super::*;
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A command that has done its first part, and waits to be let go on.
pub struct Paused<'a> {
    app: &'a TestApp,
    chat: &'a Chat,
    pub turn_id: String,
}

/// Starts a turn whose command does `first`, waits, and then does `second`.
pub async fn pause<'a>(app: &'a TestApp, chat: &'a Chat, first: &str, second: &str) -> Paused<'a> {
    // In a cache, the signal is no change to the workspace.
    fs::create_dir_all(app.path("node_modules")).unwrap();
    let signal = format!("node_modules/{}", chat.id);
    let wait = format!("echo waiting; until test -e {signal}; do sleep 0.01; done; rm {signal}");
    app.model.script([shell(&format!("{first}; {wait}; {second}"))]);
    let turn_id = chat.send("Go on.").await;
    chat.event("tool.output", |event| event["turn_id"] == turn_id && text(&event["data"]["text"]).contains("waiting"))
        .await;
    Paused { app, chat, turn_id }
}

impl Paused<'_> {
    /// Gives the turn's id, once it has ended.
    pub async fn finish(self) -> String {
        self.app.write(&format!("node_modules/{}", self.chat.id), "");
        self.chat.finished(&self.turn_id).await.id
    }
}

/// Plays the steps in a turn whose calls must all succeed, and gives its id.
pub async fn play(chat: &Chat, steps: impl IntoIterator<Item = Step>) -> String {
    let turn = chat.run(steps).await;
    for tool in &turn.tools {
        assert_eq!(tool["status"], "success", "{tool}");
    }
    turn.id
}

pub fn turn_path(chat: &Chat, turn_id: &str, action: &str) -> String {
    chat.path(&format!("/turns/{turn_id}/{action}"))
}

pub async fn undo(app: &TestApp, chat: &Chat, turn_id: &str) -> Value {
    app.api.post(&turn_path(chat, turn_id, "undo"), json!({})).await
}

pub async fn preview_undo(app: &TestApp, chat: &Chat, turn_id: &str) -> Value {
    app.api.post(&turn_path(chat, turn_id, "undo"), json!({ "preview": true })).await
}

pub async fn redo(app: &TestApp, chat: &Chat, turn_id: &str) -> Value {
    app.api.post(&turn_path(chat, turn_id, "redo"), json!({})).await
}

/// All that is under a folder, by path: each file's mode and bytes, each link's target, and the folders.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let metadata = fs::symlink_metadata(&path).unwrap();
        let mode = metadata.permissions().mode();
        let description = if metadata.is_dir() {
            found.extend(contents(&path));
            "folder".to_owned()
        } else if metadata.is_symlink() {
            format!("{mode:o} {}", fs::read_link(&path).unwrap().display())
        } else {
            format!("{mode:o} {}", fs::read(&path).unwrap().escape_ascii())
        };
        found.insert(path, description);
    }
    found
}

pub fn write_with_mode(app: &TestApp, path: &str, content: &[u8], mode: u32) {
    app.write(path, content);
    fs::set_permissions(app.path(path), Permissions::from_mode(mode)).unwrap();
}

/// Undo must give the workspace as it was, as its preview says, and redo as the turn left it.
/// Gives the paths that were reverted.
pub async fn assert_round_trip(app: &TestApp, chat: &Chat, steps: impl IntoIterator<Item = Step>) -> Vec<Value> {
    let workspace = app.path("");
    let before = contents(&workspace);
    let id = play(chat, steps).await;
    let after = contents(&workspace);
    assert_ne!(after, before);

    let preview = preview_undo(app, chat, &id).await;
    assert_eq!(contents(&workspace), after);
    let outcome = undo(app, chat, &id).await;
    assert_eq!(contents(&workspace), before);
    assert_like(&outcome, json!({ "conflicts": [], "unsaved": [] }));
    assert_eq!(preview, outcome);

    assert_eq!(redo(app, chat, &id).await, outcome);
    assert_eq!(contents(&workspace), after);
    undo(app, chat, &id).await;
    assert_eq!(contents(&workspace), before);
    list(&outcome["reverted"]).to_vec()
}
