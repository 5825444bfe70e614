//! The fold, on whole sequences of events.

use super::*;
use proptest::prelude::*;
use protocol::*;
use serde_json::json;

fn request(n: u8) -> Box<PermissionRequest> {
    Box::new(PermissionRequest {
        offers_sandboxed: false,
        running_command: None,
        request_id: format!("r{n}").into(),
        call_id: format!("c{n}").into(),
        permission_type: PermissionType::FileWrite,
        target: "a.txt".into(),
        diff: Some("+a".into()),
        base_digest: Some("digest".into()),
        network: false,
        unsandboxed: false,
        no_sandbox: None,
        concerns: vec![Concern { reason: "why".into(), span: Some((0, 1)) }],
        similar: vec!["Write(*.txt)".into()],
        suggestions: vec![],
    })
}

fn body(kind: u8, n: u8, text: String) -> EventBody {
    use EventBody::*;
    let message_id = MessageId::from(format!("m{n}"));
    let call_id = CallId::from(format!("c{n}"));
    let usage = Some(Usage {
        input_tokens: 7,
        cached_tokens: 2,
        output_tokens: 3,
        context_window: Some(100),
        ..Usage::default()
    });
    let message = UserMessage { text: text.clone(), ..UserMessage::default() };
    match kind {
        0 => TurnStarted(message),
        1 => TurnQueued { message, steer: n == 0, held: n == 1 },
        2 => TurnSteered { queued_turn_id: format!("t{n}").into(), message },
        23 => Plugin(PluginEvent {
            event_type: format!("plugin.a.{}", text.len()),
            data: serde_json::from_value(json!({ "event_group_id": n, text: 1 })).unwrap(),
        }),
        24 => TurnChanges(ChangeSummary { files: vec![], unsaved: vec![text] }),
        25 => TurnUndone { redo: text.is_empty(), outcome: UndoOutcome::default(), changes: vec![] },
        3 => TurnCompleted {},
        4 => TurnCancelled { withdrawn: n == 0 },
        5 => TurnFailed(Failure::paused("step_limit", text)),
        6 => TurnResumed { handed_over: false },
        7 => AssistantReasoning { message_id, text },
        8 => AssistantCompleted { message_id, usage, replay: None, model: None },
        9 => EventBody::broken_off(message_id),
        10 => ToolStarted {
            call_id,
            name: "Read".into(),
            arguments: json!({ "path": text }),
            heading: None,
            parent: None,
        },
        11 => ToolRunning { call_id, why: text, diff: None },
        12 => ToolOutput { call_id, text },
        13 => ToolCompleted(ToolCompletion::new(&call_id, ToolStatus::Success, text).into()),
        14 => ToolCompleted(ToolCompletion::new(&call_id, ToolStatus::Interrupted, text).into()),
        15 => PermissionRequested(request(n)),
        16 => {
            let decision = Decision::AllowConversation;
            PermissionResolved { request_id: format!("r{n}").into(), call_id, decision, why: text, note: None }
        }
        17 => GrantRevoked { rule: "Write(*.txt)".into() },
        18 => ContextCompacted(Compaction::Summary { before_seq: 1, summary: text }),
        19 => ModelWaiting(Waiting { message: text, retry_at: Some(5) }),
        20 => Titled { title: text, source: TitleSource::User },
        21 => Configured { approval: Default::default(), mode: Mode::Ask, model: Some(text), effort: Effort::High },
        22 => Notice { text },
        _ => AssistantDelta { message_id, text },
    }
}

fn events(steps: Vec<(u8, u8, String)>) -> Vec<Event> {
    let event = |(seq, (kind, n, text))| Event {
        seq,
        turn_id: Some(format!("t{n}").into()),
        at: seq,
        body: body(kind, n, text),
    };
    (1..).zip(steps).map(event).collect()
}

fn fold(mut snapshot: Snapshot, events: &[Event]) -> Snapshot {
    let mut items = Items::<Item>::new(std::mem::take(&mut snapshot.items));
    for event in events {
        let before = snapshot.status.clone();
        assert!(snapshot.status.apply(event) || snapshot.status == before, "a change went unreported");
        items.apply(event);
        snapshot.last_seq = event.seq;
    }
    Snapshot { items: items.into_cells(), ..snapshot }
}

fn over_the_wire<T: Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

proptest! {
    #![proptest_config(seeded::config(300))]

    #[test]
    fn a_snapshot_and_the_rest_live_equal_the_whole(
        steps in prop::collection::vec((0u8..30, 0u8..3, ".{0,6}"), 0..60),
        cut in any::<prop::sample::Index>(),
    ) {
        let events = events(steps);
        let (prefix, rest) = events.split_at(cut.index(events.len() + 1));
        let snapshot = over_the_wire(&fold(Snapshot::default(), prefix));
        prop_assert_eq!(fold(snapshot, &over_the_wire(&rest.to_vec())), fold(Snapshot::default(), &events));
    }
}

#[test]
fn prepended_items_still_take_their_events() {
    let all = events(vec![(10, 0, "a".into()), (10, 1, "b".into()), (12, 0, "x".into()), (12, 1, "y".into())]);
    let mut opened = fold(Snapshot::default(), &all[..2]).items;
    let mut window = Items::<Item>::new(opened.split_off(1));
    assert_eq!(window.apply(&all[2]), Effect::Missed);
    window.prepend(opened);
    assert_eq!([window.apply(&all[2]), window.apply(&all[3])], [Effect::Updated, Effect::Updated]);
    assert_eq!(window.into_cells(), fold(Snapshot::default(), &all).items);
}
