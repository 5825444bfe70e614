//! The tokens and the cost of a conversation, and of each of its turns.

use crate::ui::state::Chat;
use crate::ui::widgets::{compact, cost, icon};
use leptos::prelude::*;
use leptos::task::spawn_local;

/// Fetches the turns' figures whenever a turn, or a side job after it, has ended, and when older turns come into view.
pub fn follow(chat: Chat) {
    let spent = Memo::new(move |before: Option<&u64>| {
        let status = chat.status.read();
        before.copied().filter(|_| status.active_turn_id.is_some()).unwrap_or(status.total_usage.tokens())
    });
    let first_seq = Memo::new(move |_| chat.items.read().cells().first().map(|cell| cell.0.read_untracked().seq));
    Effect::new(move || {
        let asked = (spent.get(), first_seq.get());
        let (1.., Some(from_seq)) = asked else { return };
        spawn_local(async move {
            // Figures that cannot be fetched stay as they were.
            if let Ok(usage) = chat.api().usage(from_seq).await
                && spent.try_get_untracked().zip(first_seq.try_get_untracked()) == Some(asked)
            {
                chat.turn_usage.set(usage.turns);
            }
        });
    });
}

#[component]
pub fn UsageMeter() -> impl IntoView {
    let chat = Chat::get();
    let usage = Memo::new(move |_| chat.status.with(|status| Some((status.usage?, status.total_usage))));
    move || {
        let (last, total) = usage.get()?;
        let used = last.tokens();
        let context = last.context_window.map_or_else(
            || format!("{} tokens", compact(used)),
            |window| format!("{} of {} tokens", compact(used), compact(window)),
        );
        let rows = [
            ("Context used", context.clone()),
            ("Tokens sent", compact(total.input_tokens)),
            ("Of those, cached", compact(total.cached_tokens)),
            ("Tokens received", compact(total.output_tokens)),
            ("Cost", cost(&total)),
        ];
        let share = last
            .context_window
            .map(|window| format!("--used: {}%", (used.saturating_mul(100) / window.max(1)).min(100)));
        let gauge = match share {
            Some(share) => view! { <span class="ring" style=share></span> }.into_any(),
            None => icon(icondata_lu::LuGauge).into_any(),
        };
        let figures = rows.map(|(name, value)| {
            view! {
                <div>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                </div>
            }
        });
        Some(view! {
            <details class="usage menu">
                <summary title="Tokens and cost">
                    {gauge}
                    <span class="figure">{context}{total.cost.map(|_| format!(" · {}", cost(&total)))}</span>
                </summary>
                <dl class="popup">
                    {figures}
                </dl>
            </details>
        })
    }
}
