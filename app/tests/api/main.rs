//! Tests of the whole server through its router. `support::TestApp` starts one in a line.

mod support;

mod approvals;
mod citations;
mod clones;
mod code;
mod compaction;
mod conversations;
mod dialects;
mod explore;
mod export;
mod folder;
mod forks;
mod functions;
mod git_history;
mod instructions;
mod jobs;
mod kept_work;
mod model_errors;
mod outline;
mod packs;
mod planning;
mod questions;
mod reading_tools;
mod recovery;
mod roles_sharing;
mod rules;
mod search;
mod searching_files;
#[cfg(target_os = "linux")]
mod shelving;
mod situation;
mod slash_commands;
#[cfg(target_os = "linux")]
mod spare_sandbox;
mod store;
mod turns;
mod undo;
mod undo_compared;
mod undo_journal;
mod undo_property;
mod writing_tools;
