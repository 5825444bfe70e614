//! What models were used for, as a plot.

use crate::api;
use crate::browser;
use crate::ui::state::{Facts, Projects, report};
use crate::ui::widgets::{compact, cost, problem};
use leptos::prelude::*;
use protocol::{DayUsage, Role, Usage};

const DAY_MILLIS: i64 = 86_400_000;
const SPANS: [i64; 4] = [7, 30, 90, 365];

#[derive(Clone, Copy, PartialEq)]
enum By {
    Day,
    User,
    Model,
    Project,
}

fn first_day(span: i64) -> String {
    let moment = js_sys::Date::new(&((browser::now() - (span - 1) * DAY_MILLIS) as f64).into());
    String::from(moment.to_iso_string())[..10].to_owned()
}

/// Days keep their order, and the rest come the largest first.
fn sums(days: &[DayUsage], by: By, projects: Projects) -> Vec<(String, Usage)> {
    let mut sums: Vec<(String, Usage)> = Vec::new();
    for used in days {
        let name = match by {
            By::Day => used.day.clone(),
            By::User if used.user.is_empty() => format!("Removed user {}", used.user_id),
            By::User => used.user.clone(),
            By::Model => used.model.clone(),
            By::Project => {
                Some(projects.name_of(&used.project)).filter(|own| !own.is_empty()).unwrap_or("Other".into())
            }
        };
        match sums.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => sum.add(used.usage),
            None => sums.push((name, used.usage)),
        }
    }
    if by != By::Day {
        let is_priced = is_priced(&sums);
        sums.sort_by_key(|(_, usage)| std::cmp::Reverse(size(usage, is_priced)));
    }
    sums
}

fn is_priced(sums: &[(String, Usage)]) -> bool {
    sums.iter().all(|(_, usage)| usage.cost.is_some() && usage.unpriced_tokens == 0)
}

/// Bars show money only where all of it is known.
fn size(usage: &Usage, is_priced: bool) -> u64 {
    if is_priced { (usage.cost.unwrap_or(0.0) * 1e6) as u64 } else { usage.tokens() }
}

fn plot(sums: Vec<(String, Usage)>) -> AnyView {
    if sums.is_empty() {
        return view! { <p class="hint">"No model was used in this time."</p> }.into_any();
    }
    let is_priced = is_priced(&sums);
    let largest = sums.iter().map(|(_, usage)| size(usage, is_priced)).max().unwrap_or(0).max(1);
    let mut total = Usage::default();
    sums.iter().for_each(|(_, usage)| total.add(*usage));
    let row = |(name, usage): (String, Usage), percent: u64| {
        view! {
            <tr>
                <th scope="row">{name}</th>
                <td class="bar"><span style=format!("width:{percent}%")></span></td>
                <td>{compact(usage.tokens())}</td>
                <td>{cost(&usage)}</td>
            </tr>
        }
    };
    let bar = |sum: (String, Usage)| {
        let percent = (size(&sum.1, is_priced) * 100).div_ceil(largest);
        row(sum, percent)
    };
    view! {
        <table class="plot">
            <thead>
                <tr>
                    <td></td> <td class="bar">{if is_priced { "Bars show cost" } else { "Bars show tokens" }}</td>
                    <th scope="col">"Tokens"</th> <th scope="col">"Cost"</th>
                </tr>
            </thead>
            <tbody>{sums.into_iter().map(bar).collect_view()}</tbody>
            <tfoot>{row(("In all".to_owned(), total), 0)}</tfoot>
        </table>
    }
    .into_any()
}

#[component]
pub fn UsageSettings() -> impl IntoView {
    let facts = Facts::get();
    let projects = Projects::get();
    let error = RwSignal::new(None);
    let span = RwSignal::new(SPANS[1]);
    let by = RwSignal::new(By::Day);
    let days = RwSignal::new(None::<Vec<DayUsage>>);
    Effect::new(move || {
        let asked = span.get();
        report(error, async move {
            let fresh = api::records::usage(Some(first_day(asked))).await?;
            if span.try_get_untracked() == Some(asked) {
                days.set(Some(fresh.days));
            }
            Ok(())
        });
    });
    let groupings = [(By::Day, "Day"), (By::User, "User"), (By::Model, "Model"), (By::Project, "Project")];
    let groupings = groupings.into_iter().filter(|(own, _)| *own != By::User || facts.role == Role::Owner);
    let grouping = move |(own, label): (By, &'static str)| {
        let is_chosen = move || (by.get() == own).to_string();
        view! { <button type="button" aria-pressed=is_chosen on:click=move |_| by.set(own)>{label}</button> }
    };
    let span_option = |days: i64| view! { <option value=days selected={days == SPANS[1]}>{days} " days"</option> };
    let choose_span = move |event| span.set(event_target_value(&event).parse().unwrap_or(SPANS[1]));
    let export = move || facts.base.read_value().url(&format!("/ui/usage/export/csv?from={}", first_day(span.get())));
    view! {
        <section aria-label="Usage">
            <div class="buttons toolbar">
                <div class="segmented" role="group" aria-label="Group by">{groupings.map(grouping).collect_view()}</div>
                <select aria-label="Time" on:change=choose_span>{SPANS.map(span_option)}</select>
                <a href=export download="">"Download CSV"</a>
            </div>
            {problem(error)}
            {move || days.read().as_ref().map(|days| plot(sums(days, by.get(), projects)))}
        </section>
        <super::budgets::BudgetSettings />
    }
}
