//! What becomes of a job as time passes. The other tests of jobs are in end2end/api.

use crate::support::*;
use std::time::Duration;

#[tokio::test]
async fn a_job_ends_after_two_hours_without_use_and_the_user_is_told() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    chat.run_call(call("Shell", json!({ "command": "echo up; sleep 600", "background": true }))).await;
    for _ in 0..3 {
        app.clock.advance(Duration::from_secs(3600));
        app.api.get(&chat.path("/jobs/1/output")).await;
    }
    assert_eq!(app.api.get(&chat.path("/jobs")).await["jobs"][0]["running"], true);
    app.clock.advance(Duration::from_secs(2 * 3600));
    chat.event("job.exited", |_| true).await;
    let notice = list(&chat.snapshot().await["items"]).last().cloned();
    assert_like(&notice, json!({ "text": "Job 1 was stopped after two hours without output or use." }));
}
