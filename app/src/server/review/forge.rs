//! Pushing a branch, and opening a pull request for it. The token goes only to the forge that the owner has stored.

use super::Reviewer;
use crate::server::projects::{ProjectError, Result};
use crate::server::store::Log;
use base64::{Engine, engine::general_purpose::STANDARD};
use protocol::{Forge, ForgeKind, LandParams};
use reqwest::Url;
use serde_json::{Value, json};
use std::time::Duration;
use support::{blocking, clip, without_secrets};

const PATIENCE: Duration = Duration::from_secs(60);

/// Where the forge takes new pull requests.
fn address(forge: &Forge) -> Option<String> {
    let url = Url::parse(&forge.url).ok()?;
    let (rest, name) = url.as_str().rsplit_once('/')?;
    let (site, owner) = rest.rsplit_once('/')?;
    Some(match forge.kind {
        ForgeKind::Github if site == "https://github.com" => {
            format!("https://api.github.com/repos/{owner}/{name}/pulls")
        }
        ForgeKind::Github => format!("{site}/api/v3/repos/{owner}/{name}/pulls"),
        ForgeKind::Gitea => format!("{site}/api/v1/repos/{owner}/{name}/pulls"),
        ForgeKind::Gitlab => {
            let project = url.path().trim_start_matches('/').replace('/', "%2F");
            format!("{}/api/v4/projects/{project}/merge_requests", url.origin().ascii_serialization())
        }
    })
}

impl Reviewer {
    /// Gives the request's page. A second call pushes what is new, and gives the page that lists all requests.
    pub async fn open_pull_request(&self, log: &Log, params: LandParams) -> Result<String> {
        let project = self.checkouts.project_of(log);
        let _in_turn = project.landing.lock().await;
        let missing = "This project has no forge with a token. The owner sets them in Settings.";
        let (forge, token) = project.forge().ok_or_else(|| ProjectError::Invalid(missing.to_owned()))?;
        let work = self.commit(log, params).await?;
        let record = work.branch.record();
        // First, so that a later push follows on from this commit.
        self.catch_up(log, &work).await?;
        let user = if forge.kind == ForgeKind::Github { "x-access-token" } else { "oauth2" };
        let login = STANDARD.encode(format!("{user}:{token}"));
        let secrets = [token.clone(), login.clone()];
        let failed = |cause: String| {
            let cause = clip(&without_secrets(&cause, &secrets), 1000);
            ProjectError::Remote(format!(
                "The forge did not take it. Check its address and the token's rights. {cause}"
            ))
        };
        let url = format!("{}.git", forge.url);
        let detail = format!("Push {} to {} for a pull request", work.commit, forge.url);
        log.audit(protocol::AuditKind::Landing, &detail, "").await?;
        let name = record.name.clone();
        let message = work.message.clone();
        let push = move || work.branch.worktree.mirror.push(&url, &format!("Basic {login}"), &work.commit, &name);
        blocking(push).await.map_err(|error| failed(error.to_string()))?;

        let (title, text) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
        let (body, all) = match forge.kind {
            ForgeKind::Gitlab => (
                json!({
                    "source_branch": record.name,
                    "target_branch": record.target,
                    "title": title,
                    "description": text.trim(),
                }),
                "-/merge_requests",
            ),
            _ => (json!({ "head": record.name, "base": record.target, "title": title, "body": text.trim() }), "pulls"),
        };
        let address = address(&forge).unwrap_or_default();
        let ask = async {
            let request = models::client_builder(&address).timeout(PATIENCE).build()?.post(&address);
            let response = request.bearer_auth(&token).json(&body).send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.text().await?))
        };
        let (status, answer) = ask.await.map_err(|error| failed(error.to_string()))?;
        if !status.is_success() && !answer.contains("already exists") {
            return Err(failed(format!("It was pushed, but the request got {status}: {answer}")));
        }
        let opened: Value = serde_json::from_str(&answer).unwrap_or_default();
        let page = opened["html_url"].as_str().or(opened["web_url"].as_str()).filter(|page| page.starts_with("http"));
        Ok(page.map_or_else(|| format!("{}/{all}", forge.url), str::to_owned))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_forge_has_its_address() {
        for (kind, url, expected) in [
            (ForgeKind::Github, "https://github.com/a/b", "https://api.github.com/repos/a/b/pulls"),
            (ForgeKind::Github, "https://git.example/a/b", "https://git.example/api/v3/repos/a/b/pulls"),
            (ForgeKind::Gitea, "https://example.org/git/a/b", "https://example.org/git/api/v1/repos/a/b/pulls"),
            (
                ForgeKind::Gitlab,
                "https://git.example/a/b/c",
                "https://git.example/api/v4/projects/a%2Fb%2Fc/merge_requests",
            ),
        ] {
            assert_eq!(address(&Forge { kind, url: url.to_owned() }).as_deref(), Some(expected));
        }
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn the_token_goes_to_the_forges_own_site(
            kind in prop::sample::select(vec![ForgeKind::Github, ForgeKind::Gitlab, ForgeKind::Gitea]),
            site in "https?://(git|GIT)\\.example(:8443)?",
            path in seeded::text(&["/a", "/b.c", "/", "\\d", "/..", "%2F", "@", ":"], 5),
        ) {
            let url = format!("{site}/{path}");
            let page = Url::parse(&url).unwrap();
            // The settings take no other.
            if page.path().matches('/').count() >= 2 && page.query().is_none() && page.fragment().is_none() {
                let asked = address(&Forge { kind, url }).unwrap();
                prop_assert_eq!(Url::parse(&asked).unwrap().origin(), page.origin());
            }
        }
    }
}
