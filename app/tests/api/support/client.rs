//! A program's view of the server: requests with a bearer token, straight into the router.

use super::{Value, assert_like, json, matching};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request, Response};
use parking_lot::Mutex;
use std::sync::Arc;
use tower::ServiceExt;

#[derive(Clone)]
pub struct Client {
    /// Shared by all clients of one app, so that they outlast a restart.
    router: Arc<Mutex<Router>>,
    token: Option<String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string, if the body is not JSON.
    pub body: Value,
}

impl Answer {
    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str) {
        self.assert_refused_with(status, code, r"\w");
    }

    /// `message` is a regular expression.
    #[track_caller]
    pub fn assert_refused_with(&self, status: u16, code: &str, message: &str) {
        let expected = json!({ "status": status, "body": { "error": { "code": code, "message": matching(message) } } });
        assert_like(&json!({ "status": self.status, "body": self.body }), expected);
    }
}

impl Client {
    pub(super) fn new(token: &str) -> Self {
        Self { router: Arc::default(), token: Some(token.to_owned()) }
    }

    pub(super) fn connect(&self, router: Router) {
        *self.router.lock() = router;
    }

    /// Without a token, the client is anonymous.
    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { router: self.router.clone(), token: token.map(str::to_owned) }
    }

    /// The bare response, whose body may be a stream.
    pub async fn fetch(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Response<Body> {
        let mut request = Request::builder().method(method).uri(path);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let router = self.router.lock().clone();
        router.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap()
    }

    /// Whatever the status. A null body is left out, and a string is sent as it is.
    pub async fn request(&self, method: &str, path: &str, body: Value) -> Answer {
        self.request_with(method, path, &[], body).await
    }

    pub async fn request_with(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Value) -> Answer {
        let body = match body {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        };
        let (parts, body) = self.fetch(method, path, headers, body.into_bytes()).await.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        let body = match parts.headers.get("content-type") {
            Some(kind) if kind == "application/json" && !bytes.is_empty() => serde_json::from_slice(&bytes).unwrap(),
            _ => String::from_utf8_lossy(&bytes).into(),
        };
        Answer { status: parts.status.as_u16(), headers: parts.headers, body }
    }

    async fn succeed(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.request(method, path, body).await;
        assert_eq!(answer.status, 200, "{method} {path}: {}", answer.body);
        answer.body
    }

    /// This and the next four give the body, and fail the test unless the request succeeds.
    pub async fn get(&self, path: &str) -> Value {
        self.succeed("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.succeed("POST", path, body).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Value {
        self.succeed("PUT", path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Value {
        self.succeed("PATCH", path, body).await
    }

    pub async fn delete(&self, path: &str, body: Value) -> Value {
        self.succeed("DELETE", path, body).await
    }

    /// Changes some of `auto_approve`, `allow` and `deny`.
    pub async fn set_rules(&self, changes: Value) -> Value {
        let rules = super::merged(self.get("/ui/permissions").await, changes);
        self.put("/ui/permissions", rules).await
    }
}
