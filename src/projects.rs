//! `codumentor project`: the projects of a server, which may be running.

use crate::Place;
use crate::run::{Client, connect, disconnect, say};
use clap::{Args, Subcommand};
use protocol::{NewProject, Project, ProjectList};
use reqwest::Method;
use std::io::Write;
use std::time::Duration;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a project, and print its id
    Add {
        /// A folder, or a git address to clone
        source: String,
        /// Also copy the conversations and memories from when that folder was a workspace
        #[arg(long)]
        import: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Print each project's id, name and folder
    List(Place),
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (Action::Add { place, .. } | Action::List(place)) = &options.action;
    let (door, own_app) = connect(place).await?;
    let client = Client::new(door)?;
    let outcome = match &options.action {
        Action::Add { source, import, .. } => add(&client, source, *import).await,
        Action::List(_) => list(&client).await,
    };
    disconnect(own_app).await;
    outcome
}

async fn add(client: &Client, source: &str, import: bool) -> anyhow::Result<()> {
    let mut new = NewProject { import, ..NewProject::at(source) };
    // The server may have been started in another folder.
    if let Some(path) = &mut new.path {
        *path = std::path::absolute(&path)?.to_string_lossy().into_owned();
    }
    let mut adding = std::pin::pin!(client.send::<Project>(Method::POST, "/ui/projects", &new));
    loop {
        if let Ok(added) = tokio::time::timeout(PROGRESS_EVERY, &mut adding).await {
            return Ok(writeln!(std::io::stdout(), "{}", added?.id)?);
        }
        for line in client.get::<ProjectList>("/ui/projects").await?.cloning {
            say(&line);
        }
    }
}

async fn list(client: &Client) -> anyhow::Result<()> {
    for Project { id, name, path, .. } in client.get::<ProjectList>("/ui/projects").await?.projects {
        writeln!(std::io::stdout(), "{id}\t{name}\t{path}")?;
    }
    Ok(())
}
