//! Ranked search of the code, for a person.

use super::Site;
use crate::error::{ApiError, Result};
use crate::server::checkout::{Checkout, Query, SearchError};
use crate::transcript::Status;
use protocol::{CodeHit, CodeHits, CodeSearchParams, ProjectId, User};
use search::Hit;
use std::sync::Arc;
use std::time::Duration;

const HITS: usize = 20;
const MAX_LINE_BYTES: usize = 200;
const PATIENCE: Duration = Duration::from_secs(120);
const QUICK_PATIENCE: Duration = Duration::from_millis(400);

impl Site {
    pub async fn search_code(&self, user: &User, params: CodeSearchParams) -> Result<CodeHits> {
        let mut found = CodeHits::default();
        if params.q.trim().is_empty() {
            return Ok(found);
        }
        let places = self.places_to_search(user, &params).await?;
        let searches = places.iter().map(|(_, checkout)| self.search_in(user, checkout, &params));
        let mut hits: Vec<(&ProjectId, Hit)> = Vec::new();
        for ((project, _), outcome) in places.iter().zip(futures::future::join_all(searches).await) {
            match outcome? {
                Ok(own) => hits.extend(own.into_iter().map(|hit| (project, hit))),
                Err(error @ SearchError::Building { .. }) if params.quick => found.indexing = Some(format!("{error}.")),
                Err(error) => return Err(error.into()),
            }
        }
        hits.sort_by(|(_, own), (_, other)| other.score.total_cmp(&own.score));
        found.hits = hits.into_iter().take(HITS).map(|(project, hit)| described(project, hit)).collect();
        Ok(found)
    }

    /// A conversation's own checkout stands for its project.
    async fn places_to_search(
        &self,
        user: &User,
        params: &CodeSearchParams,
    ) -> Result<Vec<(ProjectId, Arc<Checkout>)>> {
        let checkouts = &self.app.checkouts;
        let mut places = match &params.conversation {
            Some(id) => {
                let project = checkouts.project_of(&self.readable(id, user).await?);
                vec![(project.id.clone(), self.checkout(user, Some(id)).await?)]
            }
            None => {
                let project = checkouts.project_for(user, params.project.as_ref()).await?;
                vec![(project.id.clone(), project.in_place.clone())]
            }
        };
        let own = places[0].0.clone();
        let others = checkouts.known_to(user).into_iter().filter(|project| params.all && project.id != own);
        places.extend(others.map(|project| (project.id.clone(), project.in_place.clone())));
        Ok(places)
    }

    async fn search_in(
        &self,
        user: &User,
        checkout: &Checkout,
        params: &CodeSearchParams,
    ) -> Result<Result<Vec<Hit>, SearchError>> {
        let policy = self.app.policies.load(checkout, user.id, &Status::default()).await?;
        let workspace = checkout.workspace();
        let query = Query {
            text: params.q.clone(),
            within: workspace.found(workspace.root().to_owned()),
            most: HITS,
            patience: if params.quick { QUICK_PATIENCE } else { PATIENCE },
        };
        Ok(checkout.search(query, policy).await)
    }
}

fn described(project: &ProjectId, hit: Hit) -> CodeHit {
    let line = hit.lines.get(hit.best_line).map_or("", |line| line.trim());
    CodeHit {
        project: project.clone(),
        line: line[..line.floor_char_boundary(MAX_LINE_BYTES)].to_owned(),
        start_line: hit.start_line,
        end_line: hit.end_line(),
        is_guide: hit.is_guide,
        path: hit.path,
    }
}

impl From<SearchError> for ApiError {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::TooLong => Self::invalid(format!("{error}.")),
            SearchError::Building { .. } => Self::new(503, "index_not_ready", format!("{error}. Ask again soon.")),
            SearchError::Failed(_) => Self::new(500, "internal", format!("{error}.")),
        }
    }
}
