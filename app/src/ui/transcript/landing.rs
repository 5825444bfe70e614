//! Where in a conversation a link, a search hit or Back leads.

use crate::browser;
use crate::error::Result;
use crate::transcript::Window;
use crate::ui::state::{Chat, Found, Place};
use leptos::prelude::*;
use leptos::task::tick;
use protocol::TurnId;
use web_sys::{Element, HtmlElement, ScrollIntoViewOptions, ScrollLogicalPosition};

pub enum Landing {
    Turn(TurnId),
    Words(Found),
    Earlier(Place),
}

impl Landing {
    /// `None` for the end.
    pub fn of(chat: Chat, turn: Option<TurnId>) -> Option<Self> {
        let address = chat.address;
        let found = address.found.get().filter(|found| found.route == address.route.get());
        address.place_to_return_to().map(Self::Earlier).or(found.map(Self::Words)).or(turn.map(Self::Turn))
    }

    /// False if the conversation has no such place.
    pub async fn go(self, chat: Chat) -> Result<bool> {
        let (selector, windows) = match &self {
            Self::Turn(turn) => (".marked".to_owned(), vec![Window::Turn(turn.clone())]),
            // The words of a long turn may be beyond the items that it starts with.
            Self::Words(found) => {
                let turn = chat.address.turn.get_untracked().map_or(Window::Newest, Window::Turn);
                (format!("[data-seq='{}']", found.seq), vec![turn, Window::After(found.seq - 1)])
            }
            Self::Earlier(place) => (format!("[data-turn='{}']", place.turn), vec![Window::Turn(place.turn.clone())]),
        };
        tick().await;
        for window in windows {
            let has_more = [chat.has_older, chat.has_newer].iter().any(|has| has.try_get_untracked() == Some(true));
            if has_more && browser::select(&selector).is_none() {
                chat.reload(window).await?;
                tick().await;
            }
        }
        // A long message opens up for the words that were found in it.
        tick().await;
        let Some(row) = browser::select(&selector) else { return Ok(false) };
        match self {
            Self::Turn(_) => {
                give_focus(&row);
                row.scroll_into_view();
            }
            Self::Words(found) => {
                give_focus(&row);
                let text = row.query_selector(".markdown, .bubble").ok().flatten();
                let mark = text.and_then(|text| browser::words::mark(&text, &found.words));
                let options = ScrollIntoViewOptions::new();
                options.set_block(ScrollLogicalPosition::Center);
                mark.as_ref().unwrap_or(&row).scroll_into_view_with_scroll_into_view_options(&options);
            }
            Self::Earlier(place) => {
                if let Ok(Some(view)) = row.closest(".transcript") {
                    view.set_scroll_top(view.scroll_top() + offset_in(&view, &row) - place.offset);
                }
            }
        }
        Ok(true)
    }
}

fn give_focus(row: &HtmlElement) {
    row.set_tab_index(-1);
    let _ = row.focus();
}

fn offset_in(view: &Element, row: &Element) -> i32 {
    (row.get_bounding_client_rect().top() - view.get_bounding_client_rect().top()).round() as i32
}

/// By the turn that the top of the view is in.
pub fn place_in(view: &Element) -> Option<Place> {
    let messages = browser::select_all(view, "[data-turn]");
    let above = messages.partition_point(|message| offset_in(view, message) <= 0);
    let message = messages.get(above.saturating_sub(1))?;
    Some(Place { turn: message.get_attribute("data-turn")?.into(), offset: offset_in(view, message) })
}
