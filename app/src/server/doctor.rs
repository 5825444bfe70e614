//! Checking that a set-up can work, without starting a server.

use super::agent::Setting;
use super::checkout::{Checkout, SandboxSettings};
use super::config::Config;
use super::data_dir::DataDir;
use super::store::{Store, is_outdated};
use models::Models;
use std::sync::Arc;
use workspace::Workspace;

/// Each part's name, and what is so or what is wrong. The config has been read by now.
pub async fn examine(
    config: &Config,
    data: &DataDir,
    helper: &process::Helper,
) -> Vec<(String, Result<String, String>)> {
    let file = config.file.as_ref().map_or("no file, so the defaults".to_owned(), |file| file.display().to_string());
    let mut findings = vec![
        ("config".to_owned(), Ok(file)),
        ("store".to_owned(), store(config, data).await.map_err(|error| error.to_string())),
    ];
    findings.extend(config.problems.iter().map(|problem| ("config".to_owned(), Err(problem.clone()))));
    let models = Arc::new(Models::new(config.models.clone(), data.shared(), helper.clone()));
    findings.push(("sandbox".to_owned(), sandbox(config, helper, &models).await));
    if let Some(oidc) = &config.oidc {
        findings.push(("sign-in".to_owned(), super::sso::examine(oidc).await.map_err(|error| error.to_string())));
    }
    let ids: Vec<String> = models.list().models.into_iter().map(|model| model.id).collect();
    if ids.is_empty() {
        findings.push((
            "model".to_owned(),
            Err("None is set up. Connect one in the page, or in codumentor.yaml.".to_owned()),
        ));
    }
    if let Some(side) = config.side_model.as_ref().filter(|side| !ids.contains(side)) {
        let problem = format!("agent.side_model is {side}, and no model has that id. Choose one of {ids:?}.");
        findings.push(("config".to_owned(), Err(problem)));
    }
    let setting = Setting::for_trial(Vec::new());
    for id in ids {
        let answers = async {
            let endpoint = models.open(Some(&id)).await.map_err(|failure| failure.message)?;
            match endpoint.test(&setting.system, &setting.tools).await {
                Ok((millis, _)) => Ok(format!("answered in {millis} ms, with a tool call")),
                Err(error) => Err(error.failure(&endpoint).message),
            }
        };
        findings.push((format!("model {id}"), answers.await));
    }
    findings
}

async fn store(config: &Config, data: &DataDir) -> anyhow::Result<String> {
    data.create()?;
    let database = config.database.as_ref();
    if database.is_none() && is_outdated(data.path()).await {
        return Ok(format!("{}, of an earlier release; the next start upgrades it", data.path().display()));
    }
    let store = Store::open(data.path(), database, support::Clock::default()).await?;
    if let Some(damage) = store.damage().await? {
        anyhow::bail!("It is damaged ({damage}). Restore a backup.");
    }
    let place = database.map_or_else(|| data.path().display().to_string(), ToString::to_string);
    Ok(format!("{place}, {}", support::counted(store.counts().await?.conversations as usize, "conversation")))
}

async fn sandbox(config: &Config, helper: &process::Helper, models: &Arc<Models>) -> Result<String, String> {
    // Not in the data folder, where a server may be using its own.
    let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
    let workspace = Workspace::new(config.workspace.clone(), Vec::new());
    let settings =
        SandboxSettings::new(config, models.clone(), Default::default(), Default::default(), Default::default());
    let checkout = Checkout::open(workspace, scratch.path(), settings, helper.clone());
    if let Some(reason) = checkout.missing_sandbox().await {
        return Err(reason);
    }
    let mut state = if config.sandbox_enabled { "starts" } else { "switched off in the config" }.to_owned();
    if config.sandbox_enabled
        && let Some(reason) = checkout.try_localhost().await
    {
        state += &format!("; commands get no shared localhost, proxy or preview ({reason})");
    }
    Ok(match checkout.missing_journal().await {
        None => state,
        Some(reason) => format!("{state}; Undo has no journal ({reason})"),
    })
}
