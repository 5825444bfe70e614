//! Limits that the page checks first and the server enforces. docs/limits.md lists them all.

pub const MESSAGE_BYTES: usize = 4_000_000;
pub const TITLE_CHARS: usize = 200;
pub const QUEUED_MESSAGES: usize = 20;
pub const NOTE_CHARS: usize = 2_000;
pub const RULES: usize = 2_000;
pub const RULE_CHARS: usize = 1_000;
pub const HIGHLIGHT_BLOCKS: usize = 32;
pub const HIGHLIGHT_BLOCK_BYTES: usize = 50_000;
pub const HEARTBEAT_SECONDS: u32 = 5;
pub const FILE_PAGE_LINES: usize = 200;
pub const ATTACHMENTS: usize = 20;
/// The files whose text is extracted, and which may be as large as [`DOCUMENT_BYTES`].
pub const DOCUMENT_ENDINGS: [&str; 12] =
    ["pdf", "docx", "xlsx", "xlsm", "pptx", "odt", "ods", "odp", "doc", "xls", "ppt", "ipynb"];
/// 200 KB and 20 MB, whichever way a file manager counts.
pub const TEXT_FILE_BYTES: u64 = 200 << 10;
pub const DOCUMENT_BYTES: u64 = 20 << 20;

/// The refusal for a file over `limit`, if it is.
pub fn oversized_file(name: &str, bytes: u64, limit: u64) -> Option<String> {
    let size = |bytes: u64| match (bytes * 10).div_ceil(1 << 20) {
        ..=10 => format!("{} KB", bytes.div_ceil(1 << 10)),
        tenths if tenths % 10 == 0 => format!("{} MB", tenths / 10),
        tenths => format!("{}.{} MB", tenths / 10, tenths % 10),
    };
    let kind = if limit == TEXT_FILE_BYTES { "text files" } else { "documents and images" };
    (bytes > limit).then(|| {
        format!("{name} is {}, and the limit for {kind} is {}. Attach a part of it.", size(bytes), size(limit))
    })
}

/// The refusal for a message over the limit, if it is.
pub fn oversized_message(text: &str) -> Option<String> {
    (text.len() > MESSAGE_BYTES).then(|| {
        format!(
            "The message is {} KB and the limit is {} KB. Save the text in the workspace and name the file instead.",
            text.len().div_ceil(1000),
            MESSAGE_BYTES / 1000
        )
    })
}

/// For the JSON that a model or a plugin hands us. Events and snapshots wrap it further, and readers stop at 128.
pub const NESTING: usize = 64;

/// Whether arrays and objects lie within each other more than `levels` deep.
pub fn is_nested_beyond(value: &serde_json::Value, levels: usize) -> bool {
    let is_too_deep = |inner| is_nested_beyond(inner, levels - 1);
    match value {
        serde_json::Value::Array(items) => levels == 0 || items.iter().any(is_too_deep),
        serde_json::Value::Object(fields) => levels == 0 || fields.values().any(is_too_deep),
        _ => false,
    }
}
/// Of the jobs that have ended, the older ones are no longer listed.
pub const LISTED_JOBS: usize = 50;
pub const ANSWER_CHARS: usize = 20_000;
