//! Comments on lines, which wait to go to the agent together.

use super::Reviewing;
use crate::ui::each::Each;
use crate::ui::widgets::{button, icon_button};
use leptos::prelude::*;
use protocol::{Comment, CommentParams};

pub(super) fn comments(Reviewing { chat, review, .. }: Reviewing) -> AnyView {
    let has_comments = Memo::new(move |_| !review.read().comments.is_empty());
    let send = move || chat.notices.attempt(async move { chat.api().send_comments().await });
    let row = move |Comment { id, path, line, quote, text, is_outdated }: Comment| {
        let params = CommentParams { path: path.clone(), line, text: text.clone(), digest: None };
        let remove = move || {
            let params = params.clone();
            let conversation_id = chat.id();
            chat.notices.attempt(async move {
                chat.api().remove_comment(id).await?;
                chat.notices.removed("Comment deleted.".to_owned(), move || {
                    let conversation = crate::api::conversation::Conversation(conversation_id.clone());
                    let params = params.clone();
                    async move { conversation.comment(&params).await }
                });
                Ok(())
            });
        };
        view! {
            <li>
                <div>
                    <code>{format!("{path}:{line}")}</code>
                    {is_outdated.then(|| view! { <span class="badge">"Its line has changed"</span> })}
                    <pre>{quote}</pre>
                    <p>{text}</p>
                </div>
                {icon_button(icondata_lu::LuTrash2, "Delete comment", remove)}
            </li>
        }
    };
    let section = move || {
        view! {
            <section aria-label="Comments">
                <h3>"Comments" {button("primary", "Send to the agent", send)}</h3>
                <ul class="rows">
                    <Each
                        each=move || review.read().comments.clone()
                        key=|own| (own.id, own.line, own.is_outdated)
                        children=row
                    />
                </ul>
            </section>
        }
    };
    (move || has_comments.get().then(section)).into_any()
}
