//! An idle branch gives its disk back, and loses nothing.

use crate::support::*;
use std::time::Duration;

#[tokio::test]
async fn an_idle_checkout_is_put_away_and_comes_back_with_all_that_was_changed() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    app.sh("git init -q; mkdir deps patched; echo dep > deps/a; echo dep > patched/a; echo same > same; echo old > own
        printf 'deps/\\npatched/\\n*.log\\n' > .gitignore; git add .; git commit -qm Start");
    let created = app.api.post("/ui/conversations", json!({ "checkout": "branch" })).await;
    let id = created["id"].as_str().unwrap();
    let chat = app.open_as(&app.api, id);
    chat.play([shell("echo new > own; echo patch >> patched/a; echo log > run.log; echo fresh > fresh")]).await;

    let root = app.data_path("branches").join(id).join("files");
    let has = |path: &str| root.join(path).exists();
    assert!(has("same") && has("deps/a"));
    let put_away = async {
        while has("same") || has("deps") {
            app.clock.advance(Duration::from_secs(25 * 3600));
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), put_away).await.expect("the checkout is put away");
    assert_eq!(app.api.get("/ui/branches").await["branches"][0]["is_shelved"], true);
    app.restart().await;

    let shown = chat.result_of("Shell", json!({ "command": "cat same own deps/a patched/a run.log fresh" })).await;
    assert!(shown.contains("same\nnew\ndep\ndep\npatch\nlog\nfresh"), "{shown}");
    assert_eq!(app.api.get("/ui/branches").await["branches"][0]["is_shelved"], false);
    assert_eq!(app.read("patched/a"), "dep\n");
}
