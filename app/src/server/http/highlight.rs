//! Colouring the code blocks that a page has in view.

use super::extract::Body;
use crate::api::ApiError;
use crate::server::{Result, highlight};
use axum::Json;
use protocol::{CodeBlock, HighlightParams, HighlightResponse, limits};
use support::blocking;

/// Highlight blocks of code
#[utoipa::path(
    post, path = "/ui/highlight",
    request_body = HighlightParams, responses((status = OK, body = HighlightResponse))
)]
pub async fn highlight(Body(params): Body<HighlightParams>) -> Result<Json<HighlightResponse>> {
    if params.blocks.len() > limits::HIGHLIGHT_BLOCKS {
        return Err(ApiError::too_large(format!("Send at most {} blocks at a time.", limits::HIGHLIGHT_BLOCKS)));
    }
    let html = |block: &CodeBlock| {
        let is_small = block.code.len() <= limits::HIGHLIGHT_BLOCK_BYTES;
        Some(highlight::lines(&block.language, &block.code).filter(|_| is_small)?.collect())
    };
    Ok(Json(HighlightResponse { blocks: blocking(move || params.blocks.iter().map(html).collect()).await }))
}
