//! The routes that need credentials and are not server functions.

use super::site::Site;
use super::{
    accounts, attachments, code, conversations, events, exports, extensions, guides, history, jobs, mcp, metrics,
    openai, permissions, projects, review, usage,
};
use std::sync::Arc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

type Routes = OpenApiRouter<Arc<Site>>;

pub fn ui() -> Routes {
    Routes::new()
        .routes(routes!(conversations::configure, conversations::delete))
        .routes(routes!(conversations::restore))
        .routes(routes!(conversations::snapshot))
        .routes(routes!(events::stream))
        .routes(routes!(events::poll))
        .routes(routes!(conversations::send))
        .routes(routes!(conversations::change_queued))
        .routes(routes!(conversations::cancel))
        .routes(routes!(history::changes))
        .routes(routes!(history::diff))
        .routes(routes!(history::undo))
        .routes(routes!(history::redo))
        .routes(routes!(history::fork))
        .routes(routes!(history::export))
        .routes(routes!(history::erase))
        .routes(routes!(history::share))
        .routes(routes!(usage::by_turn))
        .routes(routes!(exports::usage))
        .routes(routes!(exports::audit))
        .routes(routes!(projects::configure, projects::remove))
        .routes(routes!(projects::discard_branch))
        .routes(routes!(guides::list, guides::save))
        .routes(routes!(guides::read))
        .routes(routes!(review::review))
        .routes(routes!(review::diff))
        .routes(routes!(review::seen))
        .routes(routes!(review::revert))
        .routes(routes!(review::restore))
        .routes(routes!(review::comment))
        .routes(routes!(review::remove_comment))
        .routes(routes!(review::send_comments))
        .routes(routes!(review::check))
        .routes(routes!(review::prepare_for_editor))
        .routes(routes!(review::land))
        .routes(routes!(review::pull_request))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::output))
        .routes(routes!(jobs::stop))
        .routes(routes!(permissions::answer))
        .routes(routes!(permissions::reply))
        .routes(routes!(permissions::permit))
        .routes(routes!(permissions::revoke))
        .routes(routes!(attachments::upload))
        .routes(routes!(attachments::view, attachments::remove))
        .routes(routes!(attachments::image))
        .routes(routes!(attachments::upload_piece))
        .routes(routes!(attachments::set_folder))
        .routes(routes!(attachments::next_job))
        .routes(routes!(attachments::finish_job))
        .routes(routes!(code::citations))
        .routes(routes!(code::citation))
        .routes(routes!(code::file))
        .routes(routes!(extensions::switch))
        .routes(routes!(extensions::file))
        .routes(routes!(mcp::sign_in, mcp::sign_out))
        .routes(routes!(mcp::signed_in))
        .routes(routes!(extensions::edit_memory, extensions::forget))
        .routes(routes!(accounts::change, accounts::remove))
        .routes(routes!(accounts::revoke_token))
}

pub fn openai() -> Routes {
    Routes::new().routes(routes!(openai::models)).routes(routes!(openai::complete))
}

pub fn operations() -> Routes {
    Routes::new().routes(routes!(metrics::metrics))
}
