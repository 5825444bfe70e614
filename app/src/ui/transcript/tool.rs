//! A tool call: one muted line that opens to its detail.

use super::answer::GrowingText;
use crate::transcript::{Item, ToolCall};
use crate::ui::each::Each;
use crate::ui::state::{Cell, Chat};
use crate::ui::widgets::{Diff, button, icon, revealed, tenths};
use icondata_core::Icon;
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{CallId, Heading, Route, SandboxBlock, ToolIcon, ToolStatus};

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Queued,
    Asking,
    Questioning,
    Running,
    Ended(ToolStatus),
}

impl Phase {
    fn of(call: &ToolCall) -> Self {
        match call.status {
            Some(status) => Self::Ended(status),
            None if call.awaits_approval || call.open_questions > 0 => Self::Asking,
            None if call.running_since.is_some() && call.name == "Question" => Self::Questioning,
            None if call.running_since.is_some() => Self::Running,
            None => Self::Queued,
        }
    }

    /// Its name for styles, and its words.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Queued => ("queued", "queued"),
            Self::Asking => ("asking", "waiting for approval"),
            Self::Questioning => ("asking", "waiting for you"),
            Self::Running => ("running", "running"),
            Self::Ended(ToolStatus::Success) => ("success", ""),
            Self::Ended(ToolStatus::Error) => ("error", "failed"),
            Self::Ended(ToolStatus::Denied) => ("denied", "denied"),
            Self::Ended(ToolStatus::Cancelled) => ("cancelled", "stopped"),
            Self::Ended(ToolStatus::Interrupted) => ("interrupted", "interrupted"),
        }
    }

    fn went_wrong(self) -> bool {
        matches!(self, Self::Ended(ToolStatus::Error | ToolStatus::Denied | ToolStatus::Interrupted))
    }
}

fn with_call<T: Default>(item: RwSignal<Item>, read: impl FnOnce(&ToolCall) -> T) -> T {
    item.with(|item| item.tool().map(read).unwrap_or_default())
}

fn glyph(icon: ToolIcon) -> Icon {
    match icon {
        ToolIcon::File => icons::LuFileText,
        ToolIcon::Search => icons::LuSearch,
        ToolIcon::Folder => icons::LuFolderSearch,
        ToolIcon::NewFile => icons::LuFilePlus,
        ToolIcon::Edit => icons::LuFilePen,
        ToolIcon::Terminal => icons::LuSquareTerminal,
        ToolIcon::Outline => icons::LuListTree,
        ToolIcon::Explore => icons::LuTelescope,
        ToolIcon::History => icons::LuHistory,
        ToolIcon::Web => icons::LuGlobe,
        ToolIcon::Question => icons::LuMessageCircleQuestion,
        ToolIcon::Todo => icons::LuListChecks,
        ToolIcon::Plug => icons::LuPlug,
        ToolIcon::Other => icons::LuWrench,
    }
}

#[component]
pub fn ToolCard(cell: Cell) -> impl IntoView {
    let item = RwSignal::from(cell.0);
    let Heading { icon: tool_icon, verb, target } = untrack(|| with_call(item, |call| call.heading.clone()));
    let phase = Memo::new(move |_| with_call(item, Phase::of));
    // What the reader chose wins over what would be open by itself.
    let chosen = RwSignal::new(None::<bool>);
    let is_open = Memo::new(move |was_open: Option<&bool>| {
        let by_itself = |call: &ToolCall| match phase.get() {
            Phase::Running => !call.output.is_empty() || call.name == "Explore",
            Phase::Ended(ToolStatus::Success) => {
                call.diff.is_some() || call.blocked.is_some() || was_open == Some(&true)
            }
            other => other.went_wrong() || was_open == Some(&true),
        };
        chosen.get().unwrap_or_else(|| with_call(item, by_itself))
    });
    let outcome = move || {
        let words = phase.get().names().1;
        let phase = phase.get();
        let time = |millis: i64| {
            if millis < 1000 { format!("{millis} ms") } else { format!("{} s", tenths(millis as u64 / 100)) }
        };
        let (summary, time) = untrack(|| with_call(item, |call| (call.summary.clone(), call.millis.map(time))));
        view! {
            <span class="outcome">
                {if summary.is_empty() || phase == Phase::Ended(ToolStatus::Cancelled) {
                    words.to_owned()
                } else {
                    summary
                }}
            </span>
            <span class="time">{time}</span>
        }
    };
    let line = revealed(&target[..target.floor_char_boundary(200)]);
    view! {
        <div class="tool" data-state=move || phase.get().names().0>
            <button
                type="button"
                class="tool-line"
                aria-expanded=move || is_open.get().to_string()
                on:click=move |_| chosen.set(Some(!is_open.get()))
            >
                {icon(glyph(tool_icon))}
                <span class="verb">{verb}</span>
                <code class="target" inner_html=line></code>
                {outcome}
            </button>
            {move || is_open.get().then(|| phase.with(|&phase| untrack(|| detail(item, phase, &target))))}
        </div>
    }
    .into_any()
}

fn detail(item: RwSignal<Item>, phase: Phase, target: &str) -> AnyView {
    let call = with_call(item, ToolCall::clone);
    let has_succeeded = phase == Phase::Ended(ToolStatus::Success);
    let output = match phase {
        Phase::Running if call.name != "Explore" => Some(
            view! { <GrowingText class="output" item pick=|item| item.tool().map_or("", |call| &call.output) /> }
                .into_any(),
        ),
        Phase::Ended(_) if !(has_succeeded && call.diff.is_some()) => Some(
            view! { <pre class="output" tabindex="0" inner_html=crate::markdown::escape(&call.output)></pre> }
                .into_any(),
        ),
        _ => None,
    };
    let shows_diff = has_succeeded || !matches!(phase, Phase::Ended(_));
    let diff = call.diff.filter(|_| shows_diff).map(|diff| view! { <Diff diff /> });
    let whole_target = (target.len() > 60 || target.contains('\n'))
        .then(|| view! { <pre class="command" inner_html=revealed(target)></pre> });
    view! {
        <div class="tool-detail">
            {whole_target}
            {(call.name == "Explore").then(|| nested(call.call_id.clone()))}
            {(call.name == "Explore").then(|| child_link(item))}
            {diff}
            {output}
            {call.blocked.map(|block| blocked(block, call.hidden_path, &call.call_id))}
            {(!call.why.is_empty()).then(|| view! { <p class="why">{icon(icons::LuShield)}{call.why}</p> })}
        </div>
    }
    .into_any()
}

fn child_link(item: RwSignal<Item>) -> AnyView {
    let chat = Chat::get();
    let child = Memo::new(move |_| with_call(item, |call| call.child.clone()));
    let link = move |id| {
        button("quiet", "Open the sub-agent's conversation", move || chat.address.go(Route::conversation(&id)))
    };
    (move || child.get().map(link)).into_any()
}

/// A sub-agent's calls.
fn nested(parent: CallId) -> AnyView {
    let chat = Chat::get();
    let is_nested =
        move |cell: &&Cell| cell.0.read_untracked().tool().is_some_and(|call| call.parent.as_ref() == Some(&parent));
    let cells = move || chat.items.with(|items| items.cells().iter().filter(&is_nested).cloned().collect::<Vec<_>>());
    view! {
        <div class="nested">
            <Each each=cells key=Cell::seq children=|cell| view! { <ToolCard cell /> }.into_any() />
        </div>
    }
    .into_any()
}

fn blocked(block: SandboxBlock, hidden_path: Option<String>, call_id: &CallId) -> AnyView {
    let chat = Chat::get();
    let (cause, remedy) = match block {
        SandboxBlock::Files if hidden_path.is_some() => ("The sandbox hides ", Some("Allow reading it and retry")),
        SandboxBlock::Network => ("The sandbox has no direct network.", Some("Allow the network and retry")),
        SandboxBlock::Files => ("The sandbox kept this command from a file.", Some("Retry outside the sandbox")),
        SandboxBlock::UnixSocket => ("The sandbox blocks the host's Unix sockets.", Some("Retry outside the sandbox")),
        SandboxBlock::DeniedFile => ("A deny rule hides a file from this command. Rules are in Settings.", None),
        SandboxBlock::Planning => ("In Plan mode, commands cannot change the files.", None),
    };
    let call_id = StoredValue::new(call_id.clone());
    let permit = move || {
        let call_id = call_id.get_value();
        chat.notices.attempt(async move {
            chat.api().permit(&call_id).await?;
            chat.show_end().await
        });
    };
    view! {
        <div class="blocked">
            <span>{cause}{hidden_path.map(|path| view! { <code inner_html=revealed(&path)></code> })}</span>
            {remedy.filter(|_| !chat.read_only).map(|label| button("", label, permit))}
        </div>
    }
    .into_any()
}

/// Consecutive reads, as one line.
#[component]
pub fn Reads(cells: Vec<Cell>) -> impl IntoView {
    let target = |cell: &Cell| Some(cell.0.read_untracked().tool()?.arguments["path"].to_string());
    let mut different = cells.clone();
    let mut known = std::collections::BTreeSet::new();
    different.retain(|cell| known.insert(target(cell)));
    let what =
        if different.len() == 1 { format!("{} parts of", cells.len()) } else { format!("{} files", different.len()) };
    let cells = StoredValue::new(cells);
    let chosen = RwSignal::new(None::<bool>);
    let needs_a_look = move || {
        let stands_out = |call: &ToolCall| call.awaits_approval || Phase::of(call).went_wrong();
        cells.read_value().iter().any(|cell| cell.0.read().tool().is_some_and(stands_out))
    };
    let is_open = Memo::new(move |_| chosen.get().unwrap_or_else(needs_a_look));
    let name = |cell: &Cell| {
        let item = cell.0.read_untracked();
        Some(item.tool()?.heading.target.rsplit('/').next()?.to_owned())
    };
    let names = different.iter().take(6).filter_map(name).collect::<Vec<_>>().join(", ");
    let cards = move || {
        let cards = cells.get_value().into_iter().map(|cell| view! { <ToolCard cell /> }).collect_view();
        view! { <div class="nested">{cards}</div> }
    };
    view! {
        <div class="tool reads">
            <button
                type="button"
                class="tool-line"
                aria-expanded=move || is_open.get().to_string()
                on:click=move |_| chosen.set(Some(!is_open.get()))
            >
                {icon(icons::LuFiles)}
                <span class="verb">{format!("Read {what}")}</span>
                <code class="target" inner_html=revealed(&names)></code>
            </button>
            {move || is_open.get().then(cards)}
        </div>
    }
}
