//! Reading a conversation's status and items.

use super::conversations::Key;
use super::database::{Connection, patiently, query_scalar};
use super::events::turn_seq;
use super::fold::{self, Folded, from_cache};
use super::values::Raw;
use super::writer::Change;
use super::{Log, Result, StoreError, packs};
use crate::transcript::{Item, ItemBody, Items, Snapshot, Status, ToolCall, Window};
use protocol::{CallId, ItemId, TurnId};

const PAGE_ITEMS: usize = 50;
/// A page ends early once it is this large, so that a few huge answers do not slow every load.
const PAGE_BYTES: usize = 400_000;

struct Page {
    items: Vec<Item>,
    has_older: bool,
    has_newer: bool,
}

impl Log {
    pub async fn status(&self) -> Result<Status> {
        Ok(self.status_with_seq().await?.0)
    }

    /// The status, and the `seq` that it is of.
    pub async fn status_with_seq(&self) -> Result<(Status, i64)> {
        let folded = self.refolding(|| self.folded()).await?;
        Ok((folded.status, folded.last_seq))
    }

    pub async fn call(&self, call_id: &CallId) -> Result<Option<ToolCall>> {
        let read = || async {
            let mut connection = self.store.readers.acquire().await?;
            fold::item(&mut connection, self.key, &ItemId::of_call(call_id)).await
        };
        match self.refolding(read).await?.map(|item| item.body) {
            Some(ItemBody::Tool(call)) => Ok(Some(*call)),
            _ => Ok(None),
        }
    }

    pub async fn all_items(&self) -> Result<Vec<Item>> {
        let sql = "SELECT item FROM items WHERE conversation = ? AND seq BETWEEN ? AND ? ORDER BY seq";
        self.refolding(|| self.items(sql, 0, i64::MAX)).await
    }

    /// A turn's items but for its calls.
    pub async fn turn_items(&self, turn_id: &TurnId) -> Result<Vec<Item>> {
        let (start, end) = self.turn_span(turn_id).await?;
        let sql = "SELECT item FROM items
            WHERE conversation = ? AND seq BETWEEN ? AND ? AND id NOT LIKE 'call-%' ORDER BY seq";
        self.refolding(|| self.items(sql, start.seq, end)).await
    }

    pub async fn snapshot(&self, window: Window) -> Result<Snapshot> {
        self.refolding(|| self.read_snapshot(&window)).await
    }

    /// Reads from the fold, which is first made again if it turns out to be stale.
    async fn refolding<T, Read: Future<Output = Result<T>>>(&self, read: impl Fn() -> Read) -> Result<T> {
        match patiently(&read).await {
            Err(StoreError::StaleFold) => {}
            outcome => return outcome,
        }
        self.submit(Change::Refold).await?;
        patiently(&read).await
    }

    async fn folded(&self) -> Result<Folded> {
        Folded::load(&mut self.store.readers.acquire().await?, self.key).await
    }

    async fn items(&self, sql: &'static str, first_seq: i64, last_seq: i64) -> Result<Vec<Item>> {
        self.folded().await?;
        let statement = query_scalar::<Raw>(sql).bind(self.key.0).bind(first_seq).bind(last_seq);
        let rows = statement.fetch_all(&self.store.readers).await?;
        rows.iter().map(from_cache).collect()
    }

    async fn read_snapshot(&self, window: &Window) -> Result<Snapshot> {
        let mut reading = self.store.readers.begin_reading().await?;
        let folded = Folded::load(&mut reading, self.key).await?;
        let after = match window {
            Window::After(seq) => Some(*seq),
            Window::Turn(turn_id) => turn_seq(&mut reading, self.key, turn_id).await?.map(|seq| seq - 1),
            Window::Newest | Window::Before(_) => None,
        };
        let page = match (after, window) {
            (Some(seq), _) => page_after(&mut reading, self.key, seq).await?,
            (None, Window::Before(seq)) => page_before(&mut reading, self.key, Some(*seq)).await?,
            (None, _) => page_before(&mut reading, self.key, None).await?,
        };
        let mut items = Items::<Item>::new(page.items);
        items.set_has_newer(page.has_newer);
        items.apply_all(&folded.unfolded);
        let mut items = items.into_cells();
        let surplus = if after.is_none() { items.len().saturating_sub(PAGE_ITEMS) } else { 0 };
        items.drain(..surplus);
        Ok(Snapshot {
            id: self.id().clone(),
            last_seq: folded.last_seq,
            items,
            has_older: page.has_older || surplus > 0,
            has_newer: page.has_newer,
            shared: self.conversation.shared,
            read_only: false,
            parent: self.conversation.parent.clone(),
            project: self.conversation.project.clone(),
            branch: None,
            status: folded.status,
        })
    }
}

async fn page_after(connection: &mut Connection, key: Key, seq: i64) -> Result<Page> {
    let sql = "SELECT item FROM items WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT 51";
    let (items, has_newer) = first_items(connection, sql, key, seq).await?;
    let older = query_scalar("SELECT EXISTS (SELECT 1 FROM items WHERE conversation = ? AND seq <= ?)");
    let has_older = older.bind(key.0).bind(seq).fetch_one(connection).await?;
    Ok(Page { items, has_older, has_newer })
}

async fn page_before(connection: &mut Connection, key: Key, seq: Option<i64>) -> Result<Page> {
    let sql = "SELECT item FROM items WHERE conversation = ? AND seq < ? ORDER BY seq DESC LIMIT 51";
    let (mut items, has_older) = first_items(connection, sql, key, seq.unwrap_or(i64::MAX)).await?;
    items.reverse();
    Ok(Page { items, has_older, has_newer: seq.is_some() })
}

/// As many of a query's items as fill a page, and whether there are more.
async fn first_items(connection: &mut Connection, sql: &'static str, key: Key, seq: i64) -> Result<(Vec<Item>, bool)> {
    // Two at least: an answer, and what it answers.
    let is_past_page = |rows: &[Raw]| {
        let page = &rows[..rows.len().saturating_sub(1)];
        let bytes: usize = page.iter().map(|row| packs::restored_length(&row.0)).sum();
        page.len() == PAGE_ITEMS || (page.len() > 1 && bytes > PAGE_BYTES)
    };
    let mut rows = query_scalar(sql).bind(key.0).bind(seq).fetch_until(connection, is_past_page).await?;
    let has_more = is_past_page(&rows);
    rows.truncate(rows.len() - usize::from(has_more));
    Ok((rows.iter().map(from_cache).collect::<Result<_>>()?, has_more))
}
