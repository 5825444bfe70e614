//! Reading each provider's replies, however they are cut into pieces.

use super::stream::Decoder;
use super::*;
use proptest::prelude::*;

const CHAT: &Provider = &Provider::OPENAI_COMPATIBLE;
const OPENAI: &Provider = &Provider::OPENAI;
const ANTHROPIC: &Provider = &Provider::ANTHROPIC;

fn decode(provider: &Provider, body: &[u8], step: usize) -> (Pieces, Result<Reply, ModelError>) {
    let mut decoder = Decoder::new(wires::find(provider).unwrap().parser());
    let mut pieces = Pieces::default();
    let mut chunks = body.chunks(step).map(Some).chain([None]);
    let reply = chunks.find_map(|chunk| decoder.push(chunk, &mut pieces).transpose()).unwrap();
    (pieces, reply)
}

/// The same result, however the bytes are split.
#[track_caller]
fn check(provider: &Provider, body: &str, expected: Value) {
    for step in [1, 2, 3, 7, body.len()] {
        let outcome = match decode(provider, body.as_bytes(), step) {
            (_, Err(error)) => json!(format!("{:?}", error.kind)),
            (pieces, Ok(reply)) => {
                let calls: Vec<Value> =
                    reply.calls.iter().map(|call| json!([call.id, call.name, call.parsed_arguments()])).collect();
                let usage = reply.usage.map(|usage| [usage.input_tokens, usage.cached_tokens, usage.output_tokens]);
                let stop = (reply.stop != Stop::Finished).then(|| format!("{:?}", reply.stop));
                let mut all = json!({
                    "text": pieces.text,
                    "reasoning": pieces.reasoning,
                    "calls": calls,
                    "usage": usage,
                    "stop": stop,
                    "replay": reply.replay,
                });
                all.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != "" && *value != json!([]));
                all
            }
        };
        assert_eq!(outcome, expected, "in steps of {step}");
    }
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn deltas(deltas: &[Value], finish: &str) -> String {
    let chunks: Vec<Value> = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    events(&chunks)
        + &if finish.starts_with("data") || finish.is_empty() {
            finish.to_owned()
        } else {
            events(&[json!({"choices": [{"finish_reason": finish}]})])
        }
}

fn call(piece: Value) -> Value {
    json!({"tool_calls": [piece]})
}

#[test]
fn chat_takes_every_framing() {
    let body = ": PROCESSING\r\n\r\n\
        data:{\"choices\":[{\"delta\":{\"content\":\"é日😀\",\"tool_calls\":null},\"new\":1}],\"usage\":null}\r\n\r\n\
        data: {\"choices\":[]}\n\n\
        data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":1}}\n\n\
        data: {\"choices\":[],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":2,\"prompt_cache_hit_tokens\":4}}";
    check(CHAT, body, json!({"text": "é日😀", "usage": [9, 4, 2]}));
    let plain = json!({"choices": [{"message": {"content": "hi", "tool_calls": [
        {"id": "a", "function": {"name": "Read", "arguments": {"path": "x"}}},
        {"id": "b", "function": {"name": "Glob", "arguments": ""}},
    ]}}]});
    check(
        CHAT,
        &format!("{plain:#}"),
        json!({"text": "hi", "calls": [["a", "Read", {"path": "x"}], ["b", "Glob", {}]]}),
    );
}

#[test]
fn chat_tells_calls_apart() {
    let piece = |index: Value, id: &str, name: &str, arguments: &str| {
        call(json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}}))
    };
    let two = |first: &str, second: &str| json!({"calls": [[first, "A", {"n": 1}], [second, "B", {"n": 2}]]});
    let interleaved = [
        piece(0.into(), "a", "A", "{\"n\""),
        piece(1.into(), "b", "B", "{\"n\""),
        piece(0.into(), "", "", ":1}"),
        piece(1.into(), "", "", ":2}"),
    ];
    check(CHAT, &deltas(&interleaved, "tool_calls"), two("a", "b"));
    for index in [Value::Null, 0.into()] {
        for (first, second) in [("a", "b"), ("a", "a"), ("", "")] {
            let pieces = [
                piece(index.clone(), first, "A", "{\"n\""),
                piece(index.clone(), "", "", ":1}"),
                piece(index.clone(), second, "B", "{\"n\":2}"),
            ];
            check(CHAT, &deltas(&pieces, "stop"), two(first, second));
        }
    }
    let signed =
        [piece(Value::Null, "a", "A", "{oops"), call(json!({"extra_content": {"google": {"thought_signature": "s"}}}))];
    let replay = json!({"field": null, "details": [], "extras": [{"google": {"thought_signature": "s"}}]});
    check(CHAT, &deltas(&signed, "stop"), json!({"calls": [["a", "A", null]], "replay": replay}));
}

#[test]
fn chat_separates_reasoning() {
    let content =
        |pieces: &[&str]| deltas(&pieces.iter().map(|piece| json!({"content": piece})).collect::<Vec<_>>(), "stop");
    check(
        CHAT,
        &content(&["\n<th", "ink>a <b", "</thi", "nk>\n", "\nx <think>"]),
        json!({"text": "x <think>", "reasoning": "a <b"}),
    );
    check(CHAT, &content(&["<t", "able>"]), json!({"text": "<table>"}));
    let detail = |text: &str, signature: Value| {
        let details = json!([{"type": "reasoning.text", "text": text, "signature": signature}]);
        json!({"reasoning": text, "reasoning_details": details})
    };
    let replay = json!({
        "field": "reasoning",
        "details": [{"type": "reasoning.text", "text": "ab", "signature": "s"}],
        "extras": [],
    });
    check(
        CHAT,
        &deltas(&[detail("a", Value::Null), detail("b", "s".into())], "length"),
        json!({"reasoning": "ab", "stop": "Length", "replay": replay}),
    );
}

#[test]
fn chat_knows_an_end_from_a_cut() {
    let text = [json!({"content": "a"})];
    let half = [call(json!({"id": "a", "function": {"name": "A", "arguments": "{\"n"}}))];
    check(CHAT, &deltas(&text, ""), json!("CutOff"));
    check(CHAT, &deltas(&text, "data: {\"choi"), json!("CutOff"));
    check(CHAT, &deltas(&text, "data: [DONE]\n\n"), json!({"text": "a"}));
    check(CHAT, &deltas(&half, "data: [DONE]\n\n"), json!("CutOff"));
    check(CHAT, &deltas(&text, "data: {\"error\":{\"code\":502,\"message\":\"x\"}}\n\n"), json!("Unavailable"));
    check(CHAT, "<html>Welcome</html>", json!("UnknownModel"));
}

#[test]
fn responses_keeps_reasoning_to_replay() {
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "e"});
    let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2});
    let stream = [
        json!({"type": "response.reasoning_summary_text.delta", "delta": "hm"}),
        json!({"type": "response.output_item.done", "item": reasoning}),
        json!({"type": "response.output_text.delta", "delta": "a"}),
        json!({
            "type": "response.output_item.done",
            "item": {"type": "function_call", "id": "fc", "call_id": "c", "name": "A", "arguments": "{}"},
        }),
        json!({"type": "response.completed", "response": {"usage": usage}}),
    ];
    let replay =
        json!([reasoning, {"type": "function_call", "id": "fc", "call_id": null, "name": null, "arguments": null}]);
    check(
        OPENAI,
        &events(&stream),
        json!({"text": "a", "reasoning": "hm", "calls": [["c", "A", {}]], "usage": [9, 4, 2], "replay": replay}),
    );
    check(OPENAI, &events(&stream[..4]), json!("CutOff"));
    check(
        OPENAI,
        &events(&[json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}})]),
        json!("Overflow(None)"),
    );
}

#[test]
fn anthropic_keeps_thinking_to_replay() {
    let start =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let first_usage = json!({
        "input_tokens": 2,
        "cache_read_input_tokens": 4,
        "cache_creation_input_tokens": 3,
        "output_tokens": 1,
    });
    let stream = [
        json!({"type": "message_start", "message": {"usage": first_usage}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, json!({"thinking": "hm"})),
        delta(0, json!({"signature": "s"})),
        json!({"type": "ping"}),
        start(1, json!({"type": "tool_use", "id": "c", "name": "A", "input": {}})),
        delta(1, json!({"partial_json": "{\"n\":"})),
        delta(1, json!({"partial_json": "1}"})),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"input_tokens": null, "output_tokens": 7},
        }),
        json!({"type": "message_stop"}),
    ];
    let replay = json!([{"type": "thinking", "thinking": "hm", "signature": "s"}, {"type": "tool_use"}]);
    check(
        ANTHROPIC,
        &events(&stream),
        json!({"reasoning": "hm", "calls": [["c", "A", {"n": 1}]], "usage": [9, 4, 7], "replay": replay}),
    );
    check(ANTHROPIC, &events(&stream[..9]), json!("CutOff"));
    check(ANTHROPIC, &events(&[json!({"type": "error", "error": {"type": "overloaded_error"}})]), json!("Overloaded"));
}

#[test]
fn errors_are_sorted_by_remedy() {
    use ErrorKind::*;
    for (status, body, kind) in [
        (400, r#"{"error":{"type":"exceed_context_size_error","n_ctx":512}}"#, Overflow(Some(512))),
        (
            400,
            r#"{"object":"error","message":"This model's maximum context length is 8,192 tokens."}"#,
            Overflow(Some(8192)),
        ),
        (400, r#"{"error":{"message":"prompt is too long: 9 tokens > 7 maximum"}}"#, Overflow(Some(7))),
        (
            400,
            r#"[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (7)."}}]"#,
            Overflow(Some(7)),
        ),
        (429, r#"{"error":{"type":"insufficient_quota"}}"#, NoCredit),
        (429, r#"[{"error":{"message":"Quota exceeded for requests per minute"}}]"#, RateLimited),
        (402, "", NoCredit),
        (401, r#"{"error":"no"}"#, WrongKey),
        (404, r#"{"error":{"message":"model 'x' not found"}}"#, UnknownModel),
        (400, r#"{"error":{"message":"The block is bound to a different conversation"}}"#, StaleReasoning),
        (400, r#"{"error":{"param":"reasoning.summary"}}"#, Rejected),
        (500, r#"{"error":{"message":"image input is not supported"}}"#, Images),
        (502, "<html>Bad gateway</html>", Unavailable),
        (400, r#"{"error":{"message":"no","code":null}}"#, Rejected),
    ] {
        assert_eq!(ModelError::of_response(status, &Default::default(), body.as_bytes()).kind, kind, "{body}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let words = "choices delta message content tool_calls function index id name arguments type text usage item \
        response content_block reasoning_details reasoning.text content_block_start content_block_delta message_stop \
        response.output_item.done response.completed function_call tool_use <think> partial_json object output";
    let word = prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
    let leaf = prop_oneof![Just(Value::Null), any::<u64>().prop_map(Value::from), word.clone().prop_map(Value::from)];
    leaf.prop_recursive(5, 40, 4, move |inner| {
        let object = prop::collection::vec((word.clone(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::from), 3 => object]
    })
}

proptest! {
    #![proptest_config(seeded::config(1000))]

    #[test]
    fn any_stream_reads_the_same_however_it_is_split(
        stream in prop::collection::vec(any_json(), 1..5),
        step in 1usize..30,
    ) {
        let body = events(&stream);
        for provider in [CHAT, OPENAI, ANTHROPIC] {
            let whole = format!("{:?}", decode(provider, body.as_bytes(), body.len()));
            let split = format!("{:?}", decode(provider, body.as_bytes(), step));
            prop_assert_eq!(whole, split);
        }
    }
}
