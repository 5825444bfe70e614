//! Following a conversation: as a stream, or by asking now and then.

use super::access::header_text;
use super::extract::{Caller, Query, Readable};
use super::privacy::screen_event;
use super::{Shared, Site};
use crate::api::ApiError;
use crate::server::Result;
use crate::server::store::{Conversation, StoredEvent};
use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use protocol::{EventPage, Heartbeat, limits};
use serde::Deserialize;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::MissedTickBehavior;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct After {
    #[serde(default)]
    after_seq: u32,
}

/// The newest `seq`. A client that is ahead of it followed another store, such as one since restored.
async fn check_position(site: &Site, conversation: &Conversation, after_seq: i64) -> Result<i64> {
    let (last_seq, _) = site.app.store.last_event(conversation.key).await?;
    let ahead = || {
        ApiError::new(
            409,
            "ahead_of_log",
            format!("The conversation has only {last_seq} events. Fetch its snapshot again."),
        )
    };
    (after_seq <= last_seq).then_some(last_seq).ok_or_else(ahead)
}

/// Stream a conversation's events
#[utoipa::path(
    get, path = "/ui/conversations/{id}/events",
    params(After), responses((status = OK, content_type = "text/event-stream", body = String))
)]
pub async fn stream(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    headers: HeaderMap,
    Query(query): Query<After>,
) -> Result<impl IntoResponse> {
    // A browser that reconnects by itself repeats the old query, and adds this header.
    let after_seq =
        header_text(&headers, "last-event-id").and_then(|id| id.parse().ok()).unwrap_or(query.after_seq).into();
    check_position(&site, &conversation, after_seq).await?;
    let heartbeat = Event::default()
        .event("heartbeat")
        .json_data(Heartbeat { build: site.assets.build.to_owned() })
        .map_err(ApiError::internal)?;
    let stream = async_stream::stream! {
        let mut events = site.app.store.subscribe(conversation.key, after_seq);
        let mut beats = tokio::time::interval(Duration::from_secs(limits::HEARTBEAT_SECONDS.into()));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut access = site.app.store.watch_access();
        let may_read = async || match site.caller(&headers).await {
            Ok(Some(user)) => site.readable(&conversation.id, &user).await.is_ok(),
            _ => false,
        };
        loop {
            yield Ok::<_, Infallible>(tokio::select! {
                biased;
                () = site.app.shutdown.cancelled() => break,
                _ = access.changed() => if may_read().await { continue } else { break },
                // The command line can remove a user too, and tells no one.
                _ = beats.tick() => if may_read().await { heartbeat.clone() } else { break },
                event = events.next() => match event.and_then(|event| screen_event(&user, &conversation, event)) {
                    Ok(StoredEvent { seq, json }) => Event::default().id(seq.to_string()).data(&*json),
                    Err(_) => break,
                },
            });
        }
    };
    Ok(([("x-accel-buffering", "no")], Sse::new(stream)))
}

/// Get the next events without waiting
#[utoipa::path(get, path = "/ui/conversations/{id}/poll", params(After), responses((status = OK, body = EventPage)))]
pub async fn poll(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<After>,
) -> Result<Json<EventPage>> {
    let last_seq = check_position(&site, &conversation, query.after_seq.into()).await?;
    let events = site.app.store.event_page(conversation.key, query.after_seq.into()).await?;
    let events =
        events.into_iter().map(|event| screen_event(&user, &conversation, event)?.parse()).collect::<Result<_>>()?;
    Ok(Json(EventPage { events, last_seq, build: site.assets.build.to_owned() }))
}
