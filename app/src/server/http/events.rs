//! Following a conversation: as a stream, or by asking now and then.

use super::site::access::header_text;
use super::site::extract::{Caller, Query, Readable};
use super::site::privacy::screen_event;
use super::site::{Shared, Site};
use crate::error::{ApiError, Result};
use crate::server::store::{Log, StoredEvent};
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use protocol::{EventPage, Heartbeat, User, limits};
use serde::Deserialize;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::MissedTickBehavior;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct After {
    #[serde(default)]
    after_seq: u32,
    /// Adds the revisions to each heartbeat or page, and sends a heartbeat when they change.
    #[serde(default)]
    revisions: bool,
}

/// The newest `seq`. A client that is ahead of it followed another store, such as one since restored.
async fn check_position(log: &Log, after_seq: i64) -> Result<i64> {
    let (last_seq, _) = log.last_event().await?;
    if after_seq > last_seq {
        let message = format!("The conversation has only {last_seq} events. Fetch its snapshot again.");
        return Err(ApiError::new(409, "ahead_of_log", message));
    }
    Ok(last_seq)
}

/// The caller as they are now, unless they may no longer read the conversation.
async fn reader(site: &Site, headers: &HeaderMap, log: &Log) -> Option<User> {
    let user = site.caller(headers).await.ok()??;
    site.readable(log.id(), &user).await.is_ok().then_some(user)
}

/// Stream a conversation's events
#[utoipa::path(
    get, path = "/ui/conversations/{id}/events",
    params(After), responses((status = OK, content_type = "text/event-stream", body = String))
)]
pub async fn stream(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    headers: HeaderMap,
    Query(query): Query<After>,
) -> Result<impl IntoResponse> {
    // A browser that reconnects by itself repeats the old query, and adds this header.
    let last_event_id = header_text(&headers, "last-event-id").and_then(|id| id.parse().ok());
    let after_seq = last_event_id.unwrap_or(query.after_seq).into();
    check_position(&log, after_seq).await?;
    let place = site.streams.admit(user.id)?;
    let stream = async_stream::stream! {
        let _place = place;
        let mut events = log.subscribe(after_seq);
        let mut beats = tokio::time::interval(Duration::from_secs(limits::HEARTBEAT_SECONDS.into()));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut access = site.app.store.watch_access();
        let mut changes = site.app.store.watch_changes();
        let mut user = user;
        let mut told = None;
        loop {
            let is_beat = tokio::select! {
                biased;
                () = site.app.tasks.shutdown.cancelled() => break,
                _ = access.changed() => false,
                _ = beats.tick() => true,
                _ = changes.changed(), if query.revisions => {
                    // Most changes are other users' own.
                    if told.as_ref() == Some(&site.revisions(&user)) { continue } else { false }
                }
                event = events.next() => match event.map(|event| screen_event(&user, &log, event)) {
                    Ok(Ok(StoredEvent { seq, json })) => {
                        yield Ok::<_, Infallible>(Event::default().id(seq.to_string()).data(&*json));
                        continue;
                    }
                    _ => break,
                },
            };
            // At each beat too, as the command line can remove a user, and tells no one.
            let Some(current) = reader(&site, &headers, &log).await else { break };
            user = current;
            let revisions = query.revisions.then(|| site.revisions(&user));
            if is_beat || revisions != told {
                told.clone_from(&revisions);
                let heartbeat = Heartbeat { build: site.assets.build.to_owned(), revisions };
                let Ok(event) = Event::default().event("heartbeat").json_data(heartbeat) else { break };
                yield Ok(event);
            }
        }
    };
    Ok(([("x-accel-buffering", "no")], Sse::new(stream)))
}

/// Get the next events without waiting
#[utoipa::path(get, path = "/ui/conversations/{id}/poll", params(After), responses((status = OK, body = EventPage)))]
pub async fn poll(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<After>,
) -> Result<impl IntoResponse> {
    let mut last_seq = check_position(&log, query.after_seq.into()).await?;
    let mut events = Vec::new();
    for event in log.event_page(query.after_seq.into()).await? {
        // An event may have been stored since the position was read.
        last_seq = last_seq.max(event.seq);
        events.push(screen_event(&user, &log, event)?.json);
    }
    // An `EventPage`, joined from the stored JSON, so that each event is just what the stream sends.
    let events = events.join(",");
    let build = serde_json::Value::from(site.assets.build);
    let mut page = format!(r#"{{"events":[{events}],"last_seq":{last_seq},"build":{build}"#);
    if query.revisions {
        page += &format!(r#","revisions":{}"#, serde_json::json!(site.revisions(&user)));
    }
    page.push('}');
    Ok(([(header::CONTENT_TYPE, "application/json")], page))
}
