//! `codumentor run`: one turn for a script. It is always a client of the API, be that a running server's or its own.

mod client;
mod input;
mod printer;

use crate::Place;
use anyhow::{anyhow, bail, ensure};
use app::server::data_dir::Door;
use app::server::http::{self, Assets, Surfaces};
use app::server::{App, Host, set_aside_planted};
use app::transcript::Snapshot;
use axum::serve::ListenerExt;
use clap::Args;
pub use client::Client;
use printer::Printer;
pub use printer::say;
use protocol::{
    Approval, ConversationId, ConversationList, ConversationParams, ConversationSummary, Effort, Empty, Event,
    EventBody, Mode, Route, TurnParams, TurnResponse,
};
use reqwest::Method;
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// The exit status after Ctrl-C, as shells have it.
pub const INTERRUPTED: u8 = 130;
const LOCK_TRIED_EVERY: Duration = Duration::from_millis(25);
const TRIES_BEFORE_SAYING_SO: u32 = 40;

#[derive(Args)]
pub struct Options {
    /// What to ask. Piped input is added to it, or stands for it
    prompt: Option<String>,
    /// Print each event as a line of JSON, in place of the answer
    #[arg(long)]
    json: bool,
    /// ask, plan or work [default: work]
    #[arg(long, value_parser = word::<Mode>)]
    mode: Option<Mode>,
    /// ask: only what the rules allow runs. sandboxed: so does what stays in the workspace and its sandbox
    #[arg(long, visible_alias = "level", value_name = "LEVEL", value_parser = word::<Approval>)]
    approval: Option<Approval>,
    /// The id of a model that is set up
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// none, low, medium, high or max [default: the model's]
    #[arg(long, value_parser = word::<Effort>)]
    effort: Option<Effort>,
    /// Go on with the latest conversation
    #[arg(long = "continue", short = 'c', conflicts_with = "conversation")]
    continues: bool,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    #[command(flatten)]
    place: Place,
}

fn word<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().into())
}

#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Stopped.")
    }
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let text = input::message(options.prompt.as_deref()).await?;
    let (door, own_app) = connect(&options.place).await?;
    let outcome = do_turn(&options, text, door, own_app.is_some()).await;
    disconnect(own_app).await;
    outcome
}

pub async fn disconnect(own_app: Option<Arc<App>>) {
    if let Some(app) = own_app {
        app.tasks.shutdown.cancel();
        let _ = tokio::time::timeout(Duration::from_secs(5), app.stop()).await;
        set_aside_planted(app.data.path(), app.data.path());
    }
}

/// Finds the server that has the data folder, or else becomes one for this turn. Another `run` is waited for.
pub async fn connect(place: &Place) -> anyhow::Result<(Door, Option<Arc<App>>)> {
    let (mut config, mut data) = place.open()?;
    if config.database.is_some() {
        let door = data.any_door().ok_or_else(|| anyhow!("With store.url this needs a running server. Start one."))?;
        return Ok((door, None));
    }
    let mut tries = 0;
    while !data.try_lock()? {
        if let Some(door) = data.door() {
            return Ok((door, None));
        }
        tries += 1;
        if tries == TRIES_BEFORE_SAYING_SO {
            say(&format!("Waiting for the Codumentor that is using {}", data.path().display()));
        }
        tokio::time::sleep(LOCK_TRIED_EVERY).await;
    }
    process::raise_file_limit();
    if set_aside_planted(data.path(), data.path()) {
        (config, _) = place.open()?;
    }
    let app = App::start_for_one_turn(&config, data, Host::real(String::new())?).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let door = Door { url: format!("http://{}", listener.local_addr()?), key: app.door_key.clone(), has_pages: false };
    let router =
        http::router(app.clone(), Assets::new(&[], ""), &door.key, Surfaces { web_ui: false, openai_api: false });
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok((door, Some(app)))
}

async fn do_turn(options: &Options, text: String, door: Door, is_alone: bool) -> anyhow::Result<()> {
    let client = Client::new(door.clone())?;
    let (id, after_seq) = open_conversation(&client, options, is_alone).await?;
    let page =
        if door.has_pages { format!(", at {}{}", door.url, Route::conversation(&id).path()) } else { String::new() };
    say(&format!("Conversation {id}{page}"));
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let path = format!("/ui/conversations/{id}");
    let params = TurnParams { text, unattended: true, ..TurnParams::default() };
    let TurnResponse { mut turn_id } = client.send(Method::POST, &format!("{path}/turns"), &params).await?;
    let mut events = client.events(&format!("{path}/events?after_seq={after_seq}")).await?;
    let mut printer = Printer::new(options.json);
    let mut is_interrupted = false;
    loop {
        let next = tokio::select! {
            json = events.next() => Some(json?),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            _ = hang_up.recv() => None,
        };
        let Some(json) = next else {
            is_interrupted = true;
            let _: Empty = client.send(Method::POST, &format!("{path}/turns/{turn_id}/cancel"), &Empty {}).await?;
            continue;
        };
        let event: Event = serde_json::from_str(&json)?;
        // In the page, someone may have sent the queued message into the running turn.
        if let EventBody::TurnSteered { queued_turn_id, .. } = &event.body
            && *queued_turn_id == turn_id
        {
            turn_id = event.turn_id.clone().unwrap_or_default();
        }
        if event.turn_id.as_ref().is_some_and(|own| *own != turn_id) {
            continue;
        }
        printer.print(&event.body, &json);
        match event.body {
            EventBody::TurnCompleted {} => return printer.finish(),
            EventBody::TurnFailed(failure) => bail!("{}", printer::harmless(&failure.message)),
            EventBody::TurnCancelled { .. } if is_interrupted => bail!(Interrupted),
            EventBody::TurnCancelled { .. } => bail!("The turn was stopped in the page."),
            _ => {}
        }
    }
}

/// With the `seq` of its newest event.
async fn open_conversation(
    client: &Client,
    options: &Options,
    is_alone: bool,
) -> anyhow::Result<(ConversationId, i64)> {
    let params = ConversationParams {
        mode: options.mode,
        approval: options.approval,
        model: options.model.clone(),
        effort: options.effort,
        ..ConversationParams::default()
    };
    let id = match &options.conversation {
        Some(id) => protocol::encode(id).into(),
        None if options.continues => {
            let list: ConversationList = client.get("/ui/conversations").await?;
            // The page opens an empty conversation by itself.
            let latest = list.conversations.into_iter().find(|summary| !summary.title.is_empty());
            latest.ok_or_else(|| anyhow!("There is no conversation to go on with. Leave out --continue."))?.id
        }
        None => {
            let created: ConversationSummary = client.send(Method::POST, "/ui/conversations", &params).await?;
            return Ok((created.id, 0));
        }
    };
    let Snapshot { status, last_seq, .. } = client.get(&format!("/ui/conversations/{id}/snapshot")).await?;
    let is_busy = status.active_turn_id.is_some() || !status.queue.is_empty();
    // A flag would otherwise change what a turn that someone else is watching may do.
    let has_flags =
        params.mode.is_some() || params.approval.is_some() || params.model.is_some() || params.effort.is_some();
    ensure!(
        !is_busy || !(is_alone || has_flags),
        "The conversation {id} has a turn that is not finished. Finish or stop it in the page, or start a new one."
    );
    let _: Empty = client.send(Method::PATCH, &format!("/ui/conversations/{id}"), &params).await?;
    Ok((id, last_seq))
}
