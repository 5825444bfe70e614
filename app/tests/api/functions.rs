//! Server functions behave as the rest of the API does, and not as Leptos's do by default.

use crate::support::*;

#[tokio::test]
async fn a_caller_that_accepts_html_gets_json_and_no_redirect() {
    let app = TestApp::start().await;
    let headers = [("accept", "text/html"), ("referer", "http://localhost/")];
    let created = app.api.request_with("POST", "/ui/conversations", &headers, json!({ "title": "Named" })).await;
    assert_eq!(created.status, 200);
    assert_eq!(created.body["title"], "Named");
    let refused = app.api.request_with("GET", "/ui/conversations?cursor=x", &headers, Value::Null).await;
    refused.assert_refused(400, "invalid_request");
}

#[tokio::test]
async fn head_is_answered_as_get_is() {
    let app = TestApp::start().await;
    let answer = app.api.request("HEAD", "/ui/models", Value::Null).await;
    assert_eq!(answer.status, 200);
    assert_eq!(answer.body, "");
}

#[tokio::test]
async fn the_caller_is_checked_before_the_arguments() {
    let app = TestApp::start().await;
    let member = app.add_user("mia", "member").await;
    let broken = json!("{");
    let anonymous = app.api.with_token(None);
    anonymous.request("POST", "/ui/users", broken.clone()).await.assert_refused(401, "unauthorized");
    member.request("POST", "/ui/users", broken.clone()).await.assert_refused(403, "forbidden");
    app.api.request("POST", "/ui/users", broken).await.assert_refused(400, "invalid_request");
}

#[tokio::test]
async fn bad_arguments_are_named() {
    let app = TestApp::start().await;
    let missing = app.api.request("POST", "/ui/tokens", json!({ "label": "CI" })).await;
    missing.assert_refused_with(400, "invalid_request", "missing field `user`");
    let absent = app.api.request("DELETE", "/ui/models", Value::Null).await;
    absent.assert_refused_with(400, "invalid_request", "missing field `id`");
    let unreadable = app.api.request("GET", "/ui/conversations?deleted=maybe", Value::Null).await;
    unreadable.assert_refused_with(400, "invalid_request", "deleted");
}
