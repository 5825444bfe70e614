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
async fn check_position(log: &Log, after_seq: i64) -> Result<i64> {
    let (last_seq, _) = log.last_event().await?;
    if after_seq > last_seq {
        let message = format!("The conversation has only {last_seq} events. Fetch its snapshot again.");
        return Err(ApiError::new(409, "ahead_of_log", message));
    }
    Ok(last_seq)
}

async fn may_still_read(site: &Site, headers: &HeaderMap, log: &Log) -> bool {
    match site.caller(headers).await {
        Ok(Some(user)) => site.readable(log.id(), &user).await.is_ok(),
        _ => false,
    }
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
    let heartbeat = Event::default()
        .event("heartbeat")
        .json_data(Heartbeat { build: site.assets.build.to_owned() })
        .map_err(ApiError::internal)?;
    let stream = async_stream::stream! {
        let _place = place;
        let mut events = log.subscribe(after_seq);
        let mut beats = tokio::time::interval(Duration::from_secs(limits::HEARTBEAT_SECONDS.into()));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut access = site.app.store.watch_access();
        let may_read = || may_still_read(&site, &headers, &log);
        loop {
            yield Ok::<_, Infallible>(tokio::select! {
                biased;
                () = site.app.tasks.shutdown.cancelled() => break,
                _ = access.changed() => if may_read().await { continue } else { break },
                // The command line can remove a user too, and tells no one.
                _ = beats.tick() => if may_read().await { heartbeat.clone() } else { break },
                event = events.next() => match event.map(|event| screen_event(&user, &log, event)) {
                    Ok(Ok(StoredEvent { seq, json })) => Event::default().id(seq.to_string()).data(&*json),
                    _ => break,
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
    let page = format!(r#"{{"events":[{events}],"last_seq":{last_seq},"build":{build}}}"#);
    Ok(([(header::CONTENT_TYPE, "application/json")], page))
}
