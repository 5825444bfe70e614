//! A conversation's review, checks and landing.

use super::conversation::Conversation;
use crate::browser::http::{Method, Patience, Request};
use crate::error::Result;
use protocol::*;
use serde_json::json;

impl Conversation {
    /// Each of these may have to wait for git.
    fn slow(&self, method: Method, rest: &str) -> Request {
        Request::new(method, &self.path(rest)).patience(Patience::Long)
    }

    pub async fn review(&self, only_new: bool) -> Result<Review> {
        self.slow(Method::GET, &format!("/review?only_new={only_new}")).send().await
    }

    pub async fn review_diff(&self, file: &FileQuery) -> Result<ReviewDiff> {
        self.slow(Method::GET, "/review/diff").query(&json!(file)).send().await
    }

    pub async fn mark_seen(&self, tree: String) -> Result<()> {
        self.slow(Method::POST, "/review/seen").json(&SeenParams { tree }).run().await
    }

    pub async fn prepare_for_editor(&self) -> Result<()> {
        self.slow(Method::POST, "/review/editor").run().await
    }

    pub async fn revert(&self, params: &RevertParams) -> Result<Reverted> {
        self.slow(Method::POST, "/review/revert").json(params).send().await
    }

    pub async fn take_back(&self, reverted: &Reverted) -> Result<()> {
        self.slow(Method::POST, "/review/restore").json(reverted).run().await
    }

    pub async fn comment(&self, params: &CommentParams) -> Result<()> {
        self.slow(Method::POST, "/review/comments").json(params).run().await
    }

    pub async fn remove_comment(&self, id: CommentId) -> Result<()> {
        self.slow(Method::DELETE, &format!("/review/comments/{id}")).run().await
    }

    pub async fn send_comments(&self) -> Result<()> {
        self.slow(Method::POST, "/review/send").run().await
    }

    pub async fn start_checks(&self) -> Result<()> {
        self.slow(Method::POST, "/checks").run().await
    }

    pub async fn land(&self, params: &LandParams) -> Result<Landed> {
        self.slow(Method::POST, "/land").json(params).send().await
    }

    pub async fn open_pull_request(&self, params: &LandParams) -> Result<PullRequest> {
        self.slow(Method::POST, "/pull-request").json(params).send().await
    }
}
