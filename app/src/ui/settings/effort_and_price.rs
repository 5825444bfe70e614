//! The part of a model's form that most people leave as it is.

use super::model_form::Form;
use crate::ui::widgets::effort_select;
use leptos::prelude::*;
use protocol::Price;

const PARTS: [&str; 3] = ["Input", "Cached input", "Output"];

#[component]
pub fn EffortAndPrice(form: Form) -> impl IntoView {
    let effort = Memo::new(move |_| form.params.read().effort);
    let choose = Callback::new(move |effort| form.params.update(|params| params.effort = effort));
    let saved = form.params.read_untracked().price;
    let amounts = RwSignal::new(saved.map_or([None; 3], |own| [Some(own.input), own.cached_input, Some(own.output)]));
    let field = move |(position, label): (usize, &'static str)| {
        let typed = move |event| {
            amounts.write()[position] = event_target_value(&event).parse().ok();
            let [input, cached_input, output] = amounts.get_untracked();
            let cache_write = saved.and_then(|own| own.cache_write);
            let price = input.zip(output).map(|(input, output)| Price { input, cached_input, cache_write, output });
            form.params.update(|params| params.price = price);
            form.is_price_partial.set(price.is_none() && input.or(cached_input).or(output).is_some());
        };
        view! {
            <label class="field">
                <span>{label}</span>
                <input type="number" min="0" step="any" prop:value=amounts.get_untracked()[position] on:input=typed />
            </label>
        }
    };
    form.is_price_partial.set(false);
    view! {
        <details class="more-settings" open=saved.is_some() || !effort.get_untracked().is_default()>
            <summary>"Effort and price"</summary>
            <label class="field">
                <span>"Effort"</span>
                {effort_select("", effort, choose)}
            </label>
            <div class="buttons fields">{PARTS.into_iter().enumerate().map(field).collect_view()}</div>
            <p class="hint">
                "In dollars for a million tokens. A cost in the service's own answer comes first. "
                {move || form.is_price_partial.get().then_some("Give both input and output, or neither.")}
            </p>
        </details>
    }
}
