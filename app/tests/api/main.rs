//! Tests of the whole server through its router. `support::TestApp` starts one in a line.

mod support;

mod approvals;
mod citations;
mod code;
mod compaction;
mod conversations;
mod explore;
mod export;
mod folder;
mod forks;
mod functions;
mod instructions;
mod jobs;
mod kept_work;
mod model_errors;
mod outline;
mod reading_tools;
mod recovery;
mod roles_sharing;
mod rules;
mod search;
mod store;
mod turns;
mod undo;
mod undo_compared;
mod undo_journal;
mod undo_property;
mod writing_tools;
