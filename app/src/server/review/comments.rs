//! The user's comments on lines, which follow the code until they are sent to the agent together.

use super::Reviewer;
use super::files::{place, present, text_of};
use crate::server::citations::{Comparison, Extent, Place};
use crate::server::projects::{ProjectError, Result};
use crate::server::store::{Log, StoredComment};
use protocol::{Comment, CommentParams, limits};
use support::{blocking, clip};

const MAX_COMMENTS: usize = 200;
const MAX_QUOTE_BYTES: usize = 300;

impl Reviewer {
    /// Empty for a file that is gone, binary, or not the user's to read.
    async fn text_now(&self, log: &Log, path: &str) -> Result<String> {
        let checkout = self.awake(log).await?;
        let file = place(&checkout, path)?;
        let may_view = self.policy(&checkout, log).await?.may_view(&file).is_ok();
        Ok(text_of(present(&file).await.ok().flatten().filter(|_| may_view).as_ref()).unwrap_or_default())
    }

    pub async fn add_comment(&self, log: &Log, said: CommentParams) -> Result<()> {
        let text = self.text_now(log, &said.path).await?;
        let file = present(&place(&self.checkouts.of(log), &said.path)?).await?;
        if said.digest.as_ref().is_some_and(|shown| *shown != super::files::digest_of(file.as_ref())) {
            return Err(ProjectError::Conflict("The file has changed meanwhile. Choose the line again.".to_owned()));
        }
        let problem = if said.text.trim().is_empty() || said.text.chars().count() > limits::ANSWER_CHARS {
            format!("A comment has from 1 to {} characters.", limits::ANSWER_CHARS)
        } else if !(1..=text.lines().count()).contains(&said.line) {
            "The file has no such line now. Look at it again.".to_owned()
        } else if log.comments().await?.len() >= MAX_COMMENTS {
            format!("{MAX_COMMENTS} comments are waiting. Send those first.")
        } else {
            return Ok(log.add_comment(&said, &log.put_blob(text.as_bytes()).await?).await?);
        };
        Err(ProjectError::Invalid(problem))
    }

    pub async fn comments(&self, log: &Log) -> Result<Vec<Comment>> {
        let mut comments = Vec::new();
        for StoredComment { id, said, digest } in log.comments().await? {
            let then = String::from_utf8_lossy(&log.blob(&digest).await?).into_owned();
            let now = self.text_now(log, &said.path).await?;
            let quote = clip(then.lines().nth(said.line - 1).unwrap_or_default().trim(), MAX_QUOTE_BYTES);
            let follow =
                move || Comparison::new(then.into(), Extent::Whole, now.into()).follow(said.line - 1..said.line);
            let (lines, is_outdated) = match blocking(follow).await {
                Place::Intact(lines) => (lines, false),
                Place::Changed(lines) => (lines, true),
            };
            comments.push(Comment { id, path: said.path, line: lines.start + 1, quote, text: said.text, is_outdated });
        }
        Ok(comments)
    }
}

pub fn as_message(comments: &[Comment]) -> String {
    let mut message = "Please address my comments on your changes.".to_owned();
    for Comment { path, line, quote, text, is_outdated, .. } in comments {
        let since = if *is_outdated { " (the line has changed since)" } else { "" };
        message += &format!("\n\n{path}:{line}{since}\n> {quote}\n{}", text.trim());
    }
    message
}
