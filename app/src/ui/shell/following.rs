//! Keeping what the whole page shares as the server has it.

use crate::api;
use crate::browser::{self, network};
use crate::ui::bundles;
use crate::ui::state::{Conversations, Models, News, OpenChat, Plugins, Projects, RuleBook};
use leptos::prelude::*;
use leptos::{ev, task::spawn_local};
use protocol::{CLIENT_FILESYSTEM, Topic};

const ASK_EVERY_MILLIS: u32 = 2000;

pub fn start() {
    let conversations = Conversations::get();
    let models = Models::get();
    let news = News::get();
    let open_chat = OpenChat::get();
    let plugins = Plugins::get();
    let projects = Projects::get();
    let rule_book = RuleBook::get();
    news.follow(Topic::Conversations, move || conversations.refresh());
    news.follow(Topic::Projects, move || projects.refresh());
    news.follow(Topic::Rules, move || rule_book.refresh());
    news.follow(Topic::Models, move || async move { api::models::list().await.map(|list| models.list.set(list)) });
    news.follow(Topic::Plugins, move || async move {
        let list = api::extensions::list().await?.extensions;
        let can_attach = list.iter().any(|extension| extension.plugin_id == CLIENT_FILESYSTEM && extension.enabled);
        plugins.can_attach.maybe_update(|known| std::mem::replace(known, can_attach) != can_attach);
        bundles::forget_list();
        Ok(())
    });
    Effect::new(move || {
        window_event_listener(ev::focus, move |_| spawn_local(ask(news)));
        spawn_local(async move {
            loop {
                browser::sleep(ASK_EVERY_MILLIS).await;
                // An open conversation brings the news with its events.
                if open_chat.chat.get_untracked().is_none() && !document().hidden() {
                    ask(news).await;
                }
            }
        });
    });
}

async fn ask(news: News) {
    let revisions = api::conversations::revisions().await;
    network::note_contact(revisions.is_ok());
    if let Ok(revisions) = revisions {
        news.take(revisions);
    }
}
