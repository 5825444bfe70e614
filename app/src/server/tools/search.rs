//! Search: the passages that best answer a question, or define a name.

use super::arguments::{resolve, target};
use super::listing::{Excerpt, Listing};
use super::mending::{Dialects, FOLDER_PATH};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use crate::server::checkout::{Query, SearchError};
use crate::server::guides;
use approvals::Access;
use protocol::{Heading, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use search::Hit;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath};

const PASSAGES: usize = 10;
/// The best few are shown at length. Of the others, a few lines say whether they are worth reading.
const LONG_PASSAGES: usize = 4;
const LONG_LINES: usize = 40;
const SHORT_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 300;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Search {
    query: String,
    path: WorkspacePath,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A question, or a name
    query: String,
    /// A file or folder; omit it for all
    path: Option<String>,
}

impl Tool for Search {
    const NAME: &str = "Search";
    const DESCRIPTION: &str = "Find the code and guides that best answer a question, ranked. Start here unless you \
        know an exact text to Grep.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects {
        names: "codebase_search code_search search_code semantic_search",
        arguments: &[FOLDER_PATH, ("query", "question q pattern name")],
        ..Dialects::NONE
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Search, "Look for", target(arguments, &["query", "path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        if !arguments.query.contains(char::is_alphanumeric) {
            return Err("The query has no word. To find punctuation, use Grep.".to_owned());
        }
        let search = Self { query: arguments.query, path: resolve(places, &arguments.path.unwrap_or_default())? };
        Ok(Call::running(Access::Read(search.path.clone()), |context| search.run(context)))
    }
}

impl Search {
    async fn run(self, context: Context) -> Outcome {
        let workspace = context.workspace();
        if *self.path.origin() != Origin::Disk || !self.path.real().starts_with(workspace.root()) {
            return Err(format!("Search covers the workspace alone. Use Grep on {}.", self.path.shown()));
        }
        if !self.path.real().exists() {
            return Err(hints::no_such_path(&context, &self.path).await);
        }
        let query = Query { text: self.query, within: self.path, most: PASSAGES, patience: PATIENCE };
        let search = context.checkout().search(query, context.policy.clone());
        match context.cancel().run_until_cancelled(search).await {
            Some(Ok(hits)) => Ok(blocking(move || report(&context, &hits)).await),
            Some(Err(error @ SearchError::Building { .. })) => Err(format!("{error}. Use Grep meanwhile.")),
            Some(Err(error)) => Err(format!("{error}.")),
            None => Err("The search was stopped.".to_owned()),
        }
    }
}

fn report(context: &Context, hits: &[Hit]) -> ToolCompletion {
    let mut listing = Listing::new(context.max_bytes());

    let mut count = 0;
    for (rank, hit) in hits.iter().enumerate() {
        let mut heading = format!("{}:{}-{}\n", hit.path, hit.start_line, hit.end_line());
        if hit.is_guide {
            let lines = hit.start_line..=hit.end_line();
            heading += &guides::note_for_agent(context.workspace(), &context.policy, &hit.path, lines);
        }
        if !listing.add_row(&heading) {
            break;
        }
        count += 1;
        if !list(&mut listing, hit, if rank < LONG_PASSAGES { LONG_LINES } else { SHORT_LINES }) {
            break;
        }
    }
    if hits.is_empty() {
        listing.add_note(
            "No passage has these words. Try others, or Grep, which also reaches documents, ignored folders and files \
             over 4 MB.",
        );
    } else if count < hits.len() {
        listing.add_note("[Clipped: there are more passages.]");
    }
    listing.finish(context, counted(count, "passage"))
}

/// Those of its lines around the best. False if not all of them fit.
fn list(listing: &mut Listing, hit: &Hit, most: usize) -> bool {
    let skipped = hit.best_line.saturating_sub(most / 3).min(hit.lines.len().saturating_sub(most));
    for (number, line) in (hit.start_line..).zip(&hit.lines).skip(skipped).take(most) {
        if !listing.add_line(&format!("{number}\t"), &hit.path, number, Excerpt::of(line, MAX_LINE_BYTES)) {
            return false;
        }
    }
    listing.add_row("\n")
}
