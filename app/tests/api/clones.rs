//! A project that the server has cloned follows its remote.

use crate::support::*;
use std::path::PathBuf;
use std::time::Duration;

#[tokio::test]
async fn a_new_commit_arrives_and_uncommitted_work_stays() {
    let app = TestApp::start().await;
    app.sh("git init -q; echo one > a; echo one > b; git add .; git commit -qm Start");
    let project = app.api.post("/ui/projects", json!({ "url": format!("file://{}", app.path("").display()) })).await;
    let clone = PathBuf::from(text(&project["path"]));
    std::fs::write(clone.join("b"), "not committed\n").unwrap();
    app.sh("echo two > a; git commit -qam Second");

    let content = |name: &str| std::fs::read_to_string(clone.join(name)).unwrap_or_default();
    let followed = async {
        while content("a") != "two\n" {
            app.clock.advance(Duration::from_secs(300));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    soon("the new commit", followed).await;
    assert_eq!(content("b"), "not committed\n");
}
