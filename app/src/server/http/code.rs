//! Citations, and looking at the repository. The caller's own Read rules decide what is shown.

use super::extract::{Caller, Query, Readable};
use super::{Shared, Site};
use crate::api::ApiError;
use crate::markdown::escape;
use crate::server::citations::Checker;
use crate::server::files::Files;
use crate::server::store::Conversation;
use crate::server::{Result, highlight, tools};
use crate::transcript::Status;
use approvals::Policy;
use axum::Json;
use protocol::*;
use serde::Deserialize;
use std::sync::Arc;
use support::blocking;
use workspace::text::TextFile;

/// Highlighting starts this far above a page, which is enough to know what its first line is in.
const LOOK_BACK_LINES: usize = 150;
const SUGGESTIONS: usize = 30;
const MAX_FOLDER_ENTRIES: usize = 5000;

impl Site {
    /// A conversation's grants count for its own user alone.
    pub(super) async fn viewing_policy(&self, user: &User, conversation: &Conversation) -> Result<Arc<Policy>> {
        if conversation.user != user.id {
            return crate::server::policy::load_for_guest(&self.app, user.id, conversation.key).await;
        }
        crate::server::policy::load(&self.app, user.id, &self.app.store.status(conversation.key).await?.0).await
    }

    /// The citations that are `wanted`, against the files as they are now.
    pub(super) async fn citations(
        &self,
        user: &User,
        conversation: &Conversation,
        after_seq: i64,
        wanted: impl Fn(&Citation) -> bool,
    ) -> Result<Vec<CitationDetail>> {
        let policy = self.viewing_policy(user, conversation).await?;
        let (mut checker, mut details) =
            (Checker::new(Files { app: &self.app, conversation, turn_id: None }, &policy), Vec::new());
        for checked in self.app.store.citations(conversation.key, after_seq).await? {
            if wanted(&checked.citation) {
                details.push(checker.compare(&checked).await);
            }
        }
        Ok(details)
    }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CitationsQuery {
    /// Only those of answers that ended after this event.
    after_seq: Option<u32>,
}

/// List a conversation's citations, each compared with its file as it is now
#[utoipa::path(
    get, path = "/ui/conversations/{id}/citations",
    params(CitationsQuery), responses((status = OK, body = CitationList))
)]
pub async fn citations(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<CitationsQuery>,
) -> Result<Json<CitationList>> {
    let details = site.citations(&user, &conversation, query.after_seq.unwrap_or(0).into(), |_| true).await?;
    Ok(Json(CitationList { citations: details.into_iter().map(|detail| detail.citation).collect() }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CitationQuery {
    message_id: String,
    label: String,
}

/// Get one citation, with its lines then and now
#[utoipa::path(
    get, path = "/ui/conversations/{id}/citation",
    params(CitationQuery), responses((status = OK, body = CitationDetail))
)]
pub async fn citation(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<CitationQuery>,
) -> Result<Json<CitationDetail>> {
    let is_wanted = |citation: &Citation| citation.message_id == query.message_id && citation.label == query.label;
    let found = site.citations(&user, &conversation, 0, is_wanted).await?.pop();
    found.map(Json).ok_or_else(|| {
        ApiError::new(404, "citation_not_found", "That answer has no such citation. List them to see their labels.")
    })
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileQuery {
    path: String,
    /// Counted from 1. A page has 200 lines.
    from_line: Option<u32>,
}

/// Get a page of a file's lines, highlighted
#[utoipa::path(get, path = "/ui/conversations/{id}/file", params(FileQuery), responses((status = OK, body = FilePage)))]
pub async fn file(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<FileQuery>,
) -> Result<Json<FilePage>> {
    let path = site
        .app
        .workspace
        .resolve(&query.path)
        .map_err(|error| ApiError::invalid(format!("The path cannot be used: {error}.")))?;
    site.viewing_policy(&user, &conversation)
        .await?
        .may_view(&path)
        .map_err(|reason| ApiError::new(403, "not_shown", format!("{reason}. Read rules are in Settings.")))?;
    let unreadable = |reason: String| ApiError::new(422, "unreadable_file", format!("{reason}."));
    let bytes =
        Files { app: &site.app, conversation: &conversation, turn_id: None }.read(&path).await.map_err(unreadable)?;
    let bytes = bytes.ok_or_else(|| {
        ApiError::new(
            404,
            "file_not_found",
            format!("{} does not exist. It may have been moved or deleted.", path.shown()),
        )
    })?;
    let page = move || {
        let text =
            TextFile::decode(&bytes).ok_or_else(|| unreadable(format!("{} is a binary file", path.shown())))?.text();
        let first = query.from_line.unwrap_or(1).saturating_sub(1) as usize;
        let look_back = first.min(LOOK_BACK_LINES);
        let code: String = text
            .lines()
            .skip(first - look_back)
            .take(look_back + limits::FILE_PAGE_LINES)
            .map(|line| format!("{}\n", tools::shorten(line, 5000)))
            .collect();
        let language = path.shown().rsplit(['.', '/']).next().unwrap_or_default();
        let lines: Vec<String> =
            highlight::lines(language, &code).map_or_else(|| code.lines().map(escape).collect(), Iterator::collect);
        Ok(Json(FilePage {
            path: path.shown().to_owned(),
            total_lines: text.lines().count(),
            lines: lines.iter().skip(look_back).map(|line| line.replace('\n', "")).collect(),
        }))
    };
    blocking(page).await
}

/// Runs `list` off the async threads, and keeps the first `most` paths that the user may see.
async fn visible(
    site: &Site,
    user: &User,
    most: usize,
    list: impl FnOnce(&crate::server::App) -> Vec<String> + Send + 'static,
) -> Result<Json<PathList>> {
    let (app, policy) = (site.app.clone(), crate::server::policy::load(&site.app, user.id, &Status::default()).await?);
    let filter = move || {
        let may_view = |path: &String| {
            app.workspace.resolve(&format!("./{path}")).is_ok_and(|path| policy.may_view(&path).is_ok())
        };
        list(&app).into_iter().filter(may_view).take(most).collect()
    };
    Ok(Json(PathList { paths: blocking(filter).await }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FindQuery {
    #[serde(default)]
    q: String,
}

/// Find files and folders by a few letters of their paths
#[utoipa::path(get, path = "/ui/files", params(FindQuery), responses((status = OK, body = PathList)))]
pub async fn find(
    site: Shared,
    Caller(user): Caller,
    Query(FindQuery { q }): Query<FindQuery>,
) -> Result<Json<PathList>> {
    visible(&site, &user, SUGGESTIONS, move |app| {
        app.workspace.fuzzy(&q[..q.floor_char_boundary(200)], 10 * SUGGESTIONS)
    })
    .await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TreeQuery {
    #[serde(default)]
    path: String,
}

/// List one folder of the workspace, its folders first
#[utoipa::path(get, path = "/ui/tree", params(TreeQuery), responses((status = OK, body = PathList)))]
pub async fn tree(site: Shared, Caller(user): Caller, Query(query): Query<TreeQuery>) -> Result<Json<PathList>> {
    let list = move |app: &crate::server::App| {
        let workspace = &app.workspace;
        let Some(folder) = workspace
            .resolve(&format!("./{}", query.path))
            .ok()
            .filter(|folder| folder.real().starts_with(workspace.root()))
        else {
            return Vec::new();
        };
        let mut paths: Vec<String> = workspace
            .walk(folder.real())
            .max_depth(Some(1))
            .build()
            .flatten()
            .skip(1)
            .map(|entry| workspace.listed(&entry))
            .collect();
        paths.sort_by_cached_key(|path| (!path.ends_with('/'), path.to_lowercase()));
        paths
    };
    visible(&site, &user, MAX_FOLDER_ENTRIES, list).await
}
