//! Small parts that several features use.

use crate::browser;
use crate::markdown::escape;
use icondata_core::Icon;
use leptos::prelude::*;
use protocol::Route;
use web_sys::MouseEvent;

/// The lines of a diff that are drawn before the reader asks for the rest.
const DIFF_LINES: usize = 1000;

pub fn icon(icon: Icon) -> AnyView {
    view! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true" inner_html=icon.data></svg> }.into_any()
}

pub fn logo() -> AnyView {
    view! { <span class="logo">{icon(icondata_lu::LuCode)}</span> }.into_any()
}

pub fn icon_button(glyph: Icon, label: impl Into<String>, on_click: impl Fn() + 'static) -> AnyView {
    fn build(glyph: Icon, label: String, on_click: Box<dyn Fn()>) -> AnyView {
        let title = label.clone();
        view! { <button type="button" class="icon-button" aria-label=label title=title on:click=move |_| on_click()>{icon(glyph)}</button> }.into_any()
    }
    build(glyph, label.into(), Box::new(on_click))
}

pub fn button(class: &'static str, label: impl Into<String>, on_click: impl Fn() + 'static) -> AnyView {
    fn build(class: &'static str, label: String, on_click: Box<dyn Fn()>) -> AnyView {
        view! { <button type="button" class=class on:click=move |_| on_click()>{label}</button> }.into_any()
    }
    build(class, label.into(), Box::new(on_click))
}

/// A button for what cannot be undone: it says what will happen, and must be pressed again.
pub fn confirmed(
    label: &'static str,
    warning: &'static str,
    on_click: impl Fn() + Copy + Send + Sync + 'static,
) -> AnyView {
    let is_asking = RwSignal::new(false);
    // A double click is no confirmation.
    let press = move |event: MouseEvent| {
        if is_asking.get_untracked() && event.detail() <= 1 { on_click() } else { is_asking.set(true) }
    };
    view! {
        {move || is_asking.get().then(|| view! { <span class="caution" role="alert">{warning}</span>{button("quiet", "Cancel", move || is_asking.set(false))} })}
        <button type="button" class=move || if is_asking.get() { "danger" } else { "quiet" } on:click=press>{label}</button>
    }
    .into_any()
}

/// Buttons or links behind an icon. The shell closes it on a click elsewhere, and on Esc.
pub fn menu(glyph: Icon, label: &'static str, items: AnyView) -> AnyView {
    view! {
        <details class="menu">
            <summary class="icon-button" aria-label=label title=label>{icon(glyph)}</summary>
            <div class="popup" on:click=|_| close_menu(true)>{items}</div>
        </details>
    }
    .into_any()
}

/// Closing, unlike removing, gives the focus back.
pub fn close_dialog() {
    use wasm_bindgen::JsCast;
    let open = document().body().and_then(|body| browser::select_all(&body, "dialog[open]").pop());
    open.inspect(|dialog| dialog.unchecked_ref::<web_sys::HtmlDialogElement>().close());
}

pub fn close_menu(takes_focus: bool) {
    if takes_focus {
        browser::focus("details.menu[open] > summary");
    }
    browser::select("details.menu[open]").map(|menu| menu.remove_attribute("open"));
}

/// `1 file`, `2 files`.
pub fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

/// An error that stays beside what caused it.
pub fn problem(text: RwSignal<Option<String>>) -> AnyView {
    (move || text.get().map(|text| view! { <p class="problem" role="alert">{text}</p> })).into_any()
}

/// A click handler for a link within the app, which leaves modified clicks to the browser.
pub fn follow(route: Route) -> impl Fn(MouseEvent) + use<> {
    let session = super::session::Session::get();
    move |event| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            session.settings.set(None);
            session.go(route.clone());
        }
    }
}

#[component]
pub fn Modal(
    #[prop(into)] title: String,
    #[prop(optional)] class: &'static str,
    #[prop(into)] on_close: Callback<()>,
    children: Children,
) -> impl IntoView {
    let (dialog, label) = (NodeRef::<leptos::html::Dialog>::new(), title.clone());
    Effect::new(move |_| {
        if dialog.get().is_some_and(|dialog| dialog.show_modal().is_ok()) {
            // At once, or the first keys would be lost.
            crate::browser::focus("dialog[open] input[role=combobox]");
        }
    });
    let close = move || dialog.get_untracked().into_iter().for_each(|dialog| dialog.close());
    // The event comes late, and by then the element may be open again as the next dialog.
    let closed = move |_: web_sys::Event| {
        if dialog.get_untracked().is_none_or(|dialog| !dialog.open()) {
            on_close.run(());
        }
    };
    let on_backdrop = move |event: MouseEvent| {
        if event.target() == event.current_target() {
            event.prevent_default();
            close();
        }
    };
    view! {
        <dialog class=format!("modal {class}") aria-label=label node_ref=dialog on:close=closed on:mousedown=on_backdrop>
            <div class="modal-frame">
                <div class="modal-bar">
                    <h2>{title}</h2>
                    {icon_button(icondata_lu::LuX, "Close", close)}
                </div>
                {children()}
            </div>
        </dialog>
    }
}

/// Text as HTML, with the characters that hide or reorder other text spelt out.
pub fn revealed(text: &str) -> String {
    let is_deceptive = |c: char| {
        ((c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\n' | '\t'))
            || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
                | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
                | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
    };
    let mut html = String::with_capacity(text.len());
    for part in text.split_inclusive(is_deceptive) {
        match part.chars().next_back().filter(|&c| is_deceptive(c)) {
            Some(c) => {
                html += &format!(
                    "{}<span class=\"invisible\">U+{:04X}</span>",
                    escape(&part[..part.len() - c.len_utf8()]),
                    c as u32
                )
            }
            None => html += &escape(part),
        }
    }
    html
}

fn diff_html(diff: &str, most: usize) -> String {
    let (mut html, mut number) = (String::new(), 0);
    for line in diff.split_terminator('\n').take(most) {
        let class = match line.as_bytes().first() {
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b' ') => "same",
            _ => "hunk",
        };
        if line.starts_with("@@") {
            number =
                line.split_once('+').and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok()).unwrap_or(0);
        }
        let is_numbered = matches!(class, "added" | "same");
        let shown = if is_numbered { number.to_string() } else { String::new() };
        number += u32::from(is_numbered);
        html += &format!("<span class=\"{class}\" data-line=\"{shown}\">{}\n</span>", revealed(line));
    }
    html
}

#[component]
pub fn Diff(diff: String) -> impl IntoView {
    let (lines, most) = (diff.lines().count(), RwSignal::new(DIFF_LINES));
    let html = move || {
        if diff.is_empty() {
            "<span class=\"hunk\">No line changes.</span>".to_owned()
        } else {
            diff_html(&diff, most.get())
        }
    };
    view! {
        <pre class="diff" tabindex="0" inner_html=html></pre>
        {move || (lines > most.get()).then(|| button("quiet", format!("Show all {lines} lines"), move || most.set(lines)))}
    }
}

/// A line of text that is edited in place: Enter or leaving saves, Esc does not.
#[component]
pub fn InlineEdit(
    label: &'static str,
    value: String,
    #[prop(into)] on_done: Callback<Option<String>>,
) -> impl IntoView {
    let (input, is_done) = (NodeRef::<leptos::html::Input>::new(), StoredValue::new(false));
    Effect::new(move |_| input.get().map(|input| input.focus().map(|()| input.select()).is_ok()));
    let finish = move |saves: bool| {
        if is_done.try_update_value(|done| std::mem::replace(done, true)) == Some(false) {
            on_done.run(
                input.get_untracked().map(|input| input.value()).filter(|value| saves && !value.trim().is_empty()),
            );
        }
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::is_enter(&event) || (event.key() == "Escape" && !browser::is_composing(&event)) {
            event.prevent_default();
            finish(event.key() == "Enter");
        }
    };
    view! { <input class="inline-edit" aria-label=label value=value node_ref=input on:keydown=on_key on:blur=move |_| finish(true) /> }
}

/// `950`, `12.3k`, `1.2M`. Without floats, whose printing is large in WASM.
pub fn compact(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{}k", tenths(count / 100)),
        _ => format!("{}M", tenths(count / 100_000)),
    }
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} KB", tenths(bytes.div_ceil(100))),
        1_000_000..1_000_000_000 => format!("{} MB", tenths(bytes.div_ceil(100_000))),
        _ => format!("{} GB", tenths(bytes / 100_000_000)),
    }
}

pub fn tenths(value: u64) -> String {
    if value.is_multiple_of(10) { (value / 10).to_string() } else { format!("{}.{}", value / 10, value % 10) }
}

/// Several lines that are edited in place. `on_done` gets `None` for Cancel.
#[component]
pub fn TextEditor(
    label: &'static str,
    action: &'static str,
    value: String,
    #[prop(into)] on_done: Callback<Option<String>>,
) -> impl IntoView {
    let field = NodeRef::<leptos::html::Textarea>::new();
    Effect::new(move || {
        if let Some(field) = field.get() {
            field.set_value(&value);
            let _ = field.focus();
        }
    });
    let save = move || on_done.run(field.get_untracked().map(|field| field.value()));
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::is_enter(&event) {
            event.prevent_default();
            save();
        } else if event.key() == "Escape" && !browser::is_composing(&event) {
            event.prevent_default();
            on_done.run(None);
        }
    };
    view! {
        <div class="text-editor">
            <textarea aria-label=label node_ref=field on:keydown=on_key></textarea>
            <div class="buttons">{button("", "Cancel", move || on_done.run(None))}{button("primary", action, save)}</div>
        </div>
    }
}
