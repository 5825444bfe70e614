//! Copying a whole store from one kind of database to the other, and checking the copy.

use super::conversations::Key;
use super::database::{Connection, Lock, query, query_scalar};
use super::values::{Raw, Row, Value, without_nul};
use super::{DatabaseUrl, Store, fold, schema};
use anyhow::ensure;
use futures::TryStreamExt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use support::Clock;

const ROWS_AT_ONCE: usize = 50;
/// Each table with its columns, after those that it refers to. A column is a number, unless its mark says that it is a
/// text (`'`), a truth (`?`), a fraction (`.`) or bytes (`#`).
const TABLES: [(&str, &str); 24] = [
    ("users", "id name' role' password_hash' rules' projects'"),
    ("identities", "user issuer' subject' refresh_token' checked_at tried_at"),
    ("sessions", "digest' user token_digest' expires_at"),
    ("tokens", "id' digest' user label' created_at"),
    ("sign_in_tries", "name' count at"),
    ("settings", "name' value'"),
    ("disabled_plugins", "id'"),
    ("projects", "rowid id' root' settings' token'"),
    ("conversations", "key id' user created_at deleted_at shared? thread' updated_at parent project'"),
    ("events", "conversation seq type' turn_id' at data'"),
    ("items", "key conversation seq id' item'"),
    ("blobs", "conversation digest' bytes#"),
    ("attachments", "conversation id' name' description' text'"),
    ("memories", "id user conversation turn_id' text' essence' is_preference? at"),
    ("contents", "key digest' size for_good? bytes#"),
    ("holdings", "key conversation content"),
    ("undos", "conversation turn_id' plan'"),
    ("branches", "conversation' unlanded? record' bundle#"),
    ("check_results", "conversation name' result'"),
    ("review_comments", "id conversation path' line text' digest'"),
    ("audit", "id at user_name' kind' project' conversation' detail' allowed_by'"),
    ("daily_usage", "day' user model' project' seat requests usage'"),
    ("charges", "day' user tokens. money."),
    ("reservations", "id' server day' user tokens. money."),
];
/// PostgreSQL does not notice the keys that are given to it. A removed user's id stays in the usage.
const COUNT_ON: &str = "
    SELECT setval(pg_get_serial_sequence('users', 'id'), greatest(max(id), (SELECT max(\"user\") FROM daily_usage)))
        FROM users;
    SELECT setval(pg_get_serial_sequence('projects', 'rowid'), max(rowid)) FROM projects;
    SELECT setval(pg_get_serial_sequence('conversations', 'key'), max(key)) FROM conversations;
    SELECT setval(pg_get_serial_sequence('items', 'key'), max(key)) FROM items;
    SELECT setval(pg_get_serial_sequence('memories', 'id'), max(id)) FROM memories;
    SELECT setval(pg_get_serial_sequence('contents', 'key'), max(key)) FROM contents;
    SELECT setval(pg_get_serial_sequence('review_comments', 'id'), max(id)) FROM review_comments;
    SELECT setval(pg_get_serial_sequence('audit', 'id'), max(id)) FROM audit";

/// How many rows there are, and the sum of their digests.
#[derive(Default, PartialEq)]
struct Tally(u64, u64);

impl Tally {
    fn add(&mut self, cells: &[Value]) {
        let mut hasher = DefaultHasher::new();
        for cell in cells {
            match cell {
                Value::Integer(number) => number.hash(&mut hasher),
                Value::Real(number) => number.to_bits().hash(&mut hasher),
                Value::Truth(truth) => truth.hash(&mut hasher),
                Value::Text(text) => text.hash(&mut hasher),
                Value::Bytes(bytes) => bytes.hash(&mut hasher),
            }
        }
        *self = Self(self.0 + 1, self.1.wrapping_add(hasher.finish()));
    }
}

/// From a SQLite file of any released format, which stays as it is. Gives each table's number of rows.
pub async fn copy_into(url: &DatabaseUrl, file: &Path, scratch: &Path) -> anyhow::Result<Vec<(&'static str, u64)>> {
    let scratch = tempfile::tempdir_in(scratch)?;
    schema::copy_file(file, &scratch.path().join(schema::FILE_NAME)).await?;
    let source = Store::open(scratch.path(), None, Clock::default()).await?;
    let target = Store::open(scratch.path(), Some(url), Clock::default()).await?;
    let is_in_use = super::cluster::is_any_alive(&target.readers, "").await?;
    let counts = target.counts().await?;
    ensure!(
        counts.users == 1 && counts.conversations == 0 && !is_in_use,
        "{url} is in use, or holds data already. Stop its servers, and copy into an empty database."
    );
    copy(&source, &target).await
}

/// A backup is a SQLite file, whichever database it is of.
pub(super) async fn back_up(url: &DatabaseUrl, file: &Path) -> anyhow::Result<()> {
    let file = std::path::absolute(file)?;
    let scratch = tempfile::tempdir_in(file.parent().unwrap_or(&file))?;
    let source = Store::open(scratch.path(), Some(url), Clock::default()).await?;
    let target = Store::open(scratch.path(), None, Clock::default()).await?;
    copy(&source, &target).await?;
    schema::copy_file(&scratch.path().join(schema::FILE_NAME), &file).await
}

/// All or nothing.
async fn copy(source: &Store, target: &Store) -> anyhow::Result<Vec<(&'static str, u64)>> {
    let mut reading = source.readers.begin_reading().await?;
    let mut writing = target.writer.begin(Lock::Schema).await?;
    let mut counts = Vec::new();
    for (table, columns) in TABLES {
        let tally = copy_table(&mut reading, &mut writing, table, columns).await?;
        counts.push((table, tally.0));
    }
    if writing.is_postgres() {
        writing.run_script(COUNT_ON).await?;
    }
    // That also fills the index of what was said.
    for key in query_scalar("SELECT key FROM conversations ORDER BY key").fetch_all(&mut writing).await? {
        fold::refold(&mut writing, Key(key)).await?;
    }
    writing.commit().await?;
    drop(reading);
    source.close().await;
    target.close().await;
    Ok(counts)
}

async fn copy_table(
    reading: &mut Connection,
    writing: &mut Connection,
    table: &str,
    columns: &str,
) -> anyhow::Result<Tally> {
    let names = columns.replace(['\'', '?', '.', '#'], "").replace(' ', ", ");
    let marks = format!("({})", vec!["?"; columns.split(' ').count()].join(", "));
    let insert =
        |rows: usize| &*format!("INSERT INTO {table} ({names}) VALUES {}", vec![&*marks; rows].join(", ")).leak();
    let at_once = if columns.contains('#') || table == "attachments" { 1 } else { ROWS_AT_ONCE };
    let insert_many = insert(at_once);
    let insert_one = insert(1);
    // In this order a conversation comes before those of its sub-agents.
    let order = if table == "conversations" { " ORDER BY key" } else { "" };
    let select = query(format!("SELECT {names} FROM {table}{order}").leak());

    query(format!("DELETE FROM {table}").leak()).execute(&mut *writing).await?;
    let mut read = Tally::default();
    let mut batches = select.rows(reading).try_chunks(at_once).map_err(|error| error.1);
    while let Some(rows) = batches.try_next().await? {
        let is_full = rows.len() == at_once;
        for group in rows.chunks(if is_full { at_once } else { 1 }) {
            let mut insert = query(if is_full { insert_many } else { insert_one });
            for row in group {
                let cells = cells_of(row, columns)?;
                read.add(&cells);
                insert = cells.into_iter().fold(insert, |insert, cell| insert.bind(cell));
            }
            insert.execute(&mut *writing).await?;
        }
    }
    let mut stored = Tally::default();
    let mut rows = select.rows(writing);
    while let Some(row) = rows.try_next().await? {
        stored.add(&cells_of(&row, columns)?);
    }
    ensure!(stored == read, "The copy of the table {table} differs from it, so nothing was copied.");
    Ok(stored)
}

fn cells_of(row: &Row, columns: &str) -> sqlx::Result<Vec<Value<'static>>> {
    let text = |Raw(bytes)| without_nul(&String::from_utf8_lossy(&bytes));
    let cell = |(index, column): (usize, &str)| match column.chars().last() {
        Some('\'') => Ok(row.get::<Option<Raw>>(index)?.map(text).into()),
        Some('?') => row.get::<bool>(index).map(Value::from),
        Some('.') => row.get::<f64>(index).map(Value::from),
        Some('#') => row.get::<Option<Vec<u8>>>(index).map(Value::from),
        _ => row.get::<Option<i64>>(index).map(Value::from),
    };
    columns.split(' ').enumerate().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_column_is_copied_or_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), None, Clock::default()).await.unwrap();
        let sql = "SELECT own.name || '.' || field.name FROM sqlite_schema AS own, pragma_table_info(own.name) AS field
            WHERE own.type = 'table' AND own.name NOT LIKE 'said%' AND own.name NOT LIKE 'remembered%'
                AND own.name NOT LIKE 'sqlite%' ORDER BY 1";
        let mut left: Vec<String> = query_scalar(sql).fetch_all(&store.readers).await.unwrap();
        for (table, columns) in TABLES {
            let names = columns.replace(['\'', '?', '.', '#'], "");
            left.retain(|column| names.split(' ').all(|name| *column != format!("{table}.{name}")));
        }
        let folded =
            ["activity", "fold_version", "folded_seq", "status", "title"].map(|own| format!("conversations.{own}"));
        assert_eq!(left, [&["contents_total.bytes".to_owned()], &folded[..]].concat());
    }
}
