//! SQLite or PostgreSQL, behind one way to query. Queries are written once, in SQLite's words: `for_postgres` respells
//! them, and PostgreSQL's schema defines the few functions that it lacks.

use super::values::{Row, Value};
use super::{Result, StoreError};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use regex::{Captures, Regex};
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Database, FromRow, PgPool, Postgres, Sqlite, SqlitePool, Transaction};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

const PAUSE_WHILE_AWAY: Duration = Duration::from_millis(100);
/// After a failover, a connection may stay silent for ever.
const LONGEST_QUERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

pub(super) enum Connection {
    Sqlite(Held<Sqlite>),
    Postgres(Held<Postgres>),
}

pub(super) enum Held<Kind: Database> {
    Plain(PoolConnection<Kind>),
    InTransaction(Transaction<'static, Kind>),
}

/// What a transaction has to itself. In SQLite that is always the whole store.
#[derive(Clone, Copy)]
pub(super) enum Lock {
    Schema,
    Settings,
    Contents,
    Budgets,
    /// For a change that depends on no other rows.
    None,
}

impl<Kind: Database> Held<Kind> {
    fn inner(&mut self) -> &mut Kind::Connection {
        match self {
            Self::Plain(connection) => connection,
            Self::InTransaction(transaction) => transaction,
        }
    }

    async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::InTransaction(transaction) => transaction.commit().await,
        }
    }

    fn close_on_drop(&mut self) {
        if let Self::Plain(connection) = self {
            connection.close_on_drop();
        }
    }
}

impl Pool {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn acquire(&self) -> Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Connection::Sqlite(Held::Plain(pool.acquire().await?)),
            Self::Postgres(pool) => Connection::Postgres(Held::Plain(pool.acquire().await?)),
        })
    }

    async fn begin_with(&self, in_sqlite: &'static str, in_postgres: &'static str) -> Result<Connection> {
        Ok(match self {
            Self::Sqlite(pool) => Connection::Sqlite(Held::InTransaction(pool.begin_with(in_sqlite).await?)),
            Self::Postgres(pool) => {
                Connection::Postgres(Held::InTransaction(in_time(pool.begin_with(in_postgres)).await??))
            }
        })
    }

    /// All of its queries see one state.
    pub async fn begin_reading(&self) -> Result<Connection> {
        self.begin_with("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    pub async fn begin(&self, lock: Lock) -> Result<Connection> {
        let mut writing = self.begin_with("BEGIN IMMEDIATE", "BEGIN").await?;
        if self.is_postgres() && !matches!(lock, Lock::None) {
            query("SELECT pg_advisory_xact_lock(?)").bind(lock as i64).execute(&mut writing).await?;
        }
        Ok(writing)
    }

    /// Runs all or none. False, with none run, if the first changes no row.
    pub async fn together(&self, lock: Lock, statements: &[Query<'_, ()>]) -> Result<bool> {
        patiently(|| async {
            let mut writing = self.begin(lock).await?;
            for (index, statement) in statements.iter().enumerate() {
                if statement.execute(&mut writing).await? == 0 && index == 0 {
                    return Ok(false);
                }
            }
            writing.commit().await.map(|()| true)
        })
        .await
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(held) => Ok(held.commit().await?),
            Self::Postgres(held) => Ok(in_time(held.commit()).await??),
        }
    }

    /// So that its state is not left to its next user.
    pub fn close_on_drop(&mut self) {
        match self {
            Self::Sqlite(held) => held.close_on_drop(),
            Self::Postgres(held) => held.close_on_drop(),
        }
    }

    /// For a transaction that was begun by hand, and may have ended already.
    pub async fn roll_back(&mut self) {
        match self {
            Self::Sqlite(held) => drop(sqlx::query("ROLLBACK").execute(held.inner()).await),
            Self::Postgres(held) => drop(sqlx::query("ROLLBACK").execute(held.inner()).await),
        }
    }

    /// Several statements, as they are written.
    pub async fn run_script(&mut self, script: &'static str) -> Result<()> {
        match self {
            Self::Sqlite(held) => Ok(sqlx::raw_sql(script).execute(held.inner()).await.map(drop)?),
            Self::Postgres(held) => Ok(sqlx::raw_sql(script).execute(held.inner()).await.map(drop)?),
        }
    }
}

/// Does `work` again for as long as the database is away. A request does not wait for that: see `http/outage.rs`.
pub(super) async fn patiently<T, Work: Future<Output = Result<T>>>(work: impl Fn() -> Work) -> Result<T> {
    loop {
        // Boxed, as a query's state is large, and every caller's would hold it.
        match Box::pin(work()).await {
            Err(StoreError::Away) => tokio::time::sleep(PAUSE_WHILE_AWAY).await,
            outcome => return outcome,
        }
    }
}

/// A query on a pool waits for the database. One on a connection fails, and all of that one's work is to be done again.
pub(super) enum Target<'a> {
    Pool(&'a Pool),
    Connection(&'a mut Connection),
}

impl<'a> From<&'a Pool> for Target<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Connection> for Target<'a> {
    fn from(connection: &'a mut Connection) -> Self {
        Self::Connection(connection)
    }
}

pub(super) struct Query<'a, Output> {
    sql: &'static str,
    values: Vec<Value<'a>>,
    decode: fn(Row) -> sqlx::Result<Output>,
}

pub(super) trait Decodable: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Decodable for T {}

fn decoded<T: Decodable>(row: Row) -> sqlx::Result<T> {
    match row {
        Row::Sqlite(row) => T::from_row(&row),
        Row::Postgres(row) => T::from_row(&row),
    }
}

pub(super) fn query<'a>(sql: &'static str) -> Query<'a, ()> {
    Query { sql, values: Vec::new(), decode: |_| Ok(()) }
}

pub(super) fn query_as<'a, T: Decodable>(sql: &'static str) -> Query<'a, T> {
    Query { sql, values: Vec::new(), decode: decoded }
}

pub(super) fn query_scalar<'a, T>(sql: &'static str) -> Query<'a, T>
where
    (T,): Decodable,
{
    Query { sql, values: Vec::new(), decode: |row| decoded(row).map(|(value,)| value) }
}

impl<'a, Output: Send> Query<'a, Output> {
    pub fn bind(mut self, value: impl Into<Value<'a>>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Gives how many rows it changed.
    pub async fn execute(&self, target: impl Into<Target<'_>>) -> Result<u64> {
        match target.into() {
            Target::Pool(pool) => patiently(|| async { self.execute_on(&mut pool.acquire().await?).await }).await,
            Target::Connection(connection) => Box::pin(self.execute_on(connection)).await,
        }
    }

    async fn execute_on(&self, connection: &mut Connection) -> Result<u64> {
        let changed = match connection {
            Connection::Sqlite(held) => self.in_sqlite().execute(held.inner()).await?.rows_affected(),
            Connection::Postgres(held) => {
                let outcome = in_time(self.in_postgres().execute(held.inner())).await;
                outcome.inspect_err(|_| held.close_on_drop())??.rows_affected()
            }
        };
        Ok(changed)
    }

    fn in_sqlite(&self) -> sqlx::query::Query<'_, Sqlite, <Sqlite as Database>::Arguments> {
        self.values.iter().fold(sqlx::query(self.sql), |query, value| value.bind_in_sqlite(query))
    }

    fn in_postgres(&self) -> sqlx::query::Query<'_, Postgres, <Postgres as Database>::Arguments> {
        self.values.iter().fold(sqlx::query(for_postgres(self.sql)), |query, value| value.bind_in_postgres(query))
    }

    pub fn rows<'b>(&'b self, connection: &'b mut Connection) -> BoxStream<'b, sqlx::Result<Row>> {
        match connection {
            Connection::Sqlite(held) => self.in_sqlite().fetch(held.inner()).map_ok(Row::Sqlite).boxed(),
            Connection::Postgres(held) => self.in_postgres().fetch(held.inner()).map_ok(Row::Postgres).boxed(),
        }
    }

    /// The first rows, up to that with which they are enough.
    pub async fn fetch_until(
        &self,
        target: impl Into<Target<'_>>,
        is_enough: fn(&[Output]) -> bool,
    ) -> Result<Vec<Output>> {
        match target.into() {
            Target::Pool(pool) => {
                patiently(|| async { self.gather(&mut pool.acquire().await?, is_enough).await }).await
            }
            Target::Connection(connection) => Box::pin(self.gather(connection, is_enough)).await,
        }
    }

    async fn gather(&self, connection: &mut Connection, is_enough: fn(&[Output]) -> bool) -> Result<Vec<Output>> {
        let is_remote = connection.is_postgres();
        let mut rows = self.rows(connection);
        let gathering = async {
            let mut outputs = Vec::new();
            while !is_enough(&outputs)
                && let Some(row) = rows.try_next().await?
            {
                outputs.push((self.decode)(row)?);
            }
            Ok(outputs)
        };
        if !is_remote {
            return gathering.await;
        }
        let outcome = in_time(gathering).await;
        drop(rows);
        // Back in its pool, a silent connection would keep its place for ever.
        outcome.inspect_err(|_| connection.close_on_drop())?
    }

    pub async fn fetch_all(&self, target: impl Into<Target<'_>>) -> Result<Vec<Output>> {
        self.fetch_until(target, |_| false).await
    }

    /// For a query that gives one row at most.
    pub async fn fetch_optional(&self, target: impl Into<Target<'_>>) -> Result<Option<Output>> {
        Ok(self.fetch_all(target).await?.pop())
    }

    pub async fn fetch_one(&self, target: impl Into<Target<'_>>) -> Result<Output> {
        Ok(self.fetch_optional(target).await?.ok_or(sqlx::Error::RowNotFound)?)
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(LONGEST_QUERY, work).await.map_err(|_| StoreError::Away)
}

/// PostgreSQL numbers its parameters, takes no hint of an index, and keeps `user` and `json_each` for itself.
fn for_postgres(sql: &'static str) -> &'static str {
    static KNOWN: LazyLock<Mutex<HashMap<&'static str, &'static str>>> = LazyLock::new(Mutex::default);
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"'[^']*'|\?\d*|INDEXED BY \w+|\buser\b|\bjson_each\b").expect("this is a pattern")
    });
    let mut count = 0;
    let respell = |found: &Captures| match &found[0] {
        "?" => {
            count += 1;
            format!("${count}")
        }
        "user" => "\"user\"".to_owned(),
        "json_each" => "json_items".to_owned(),
        hint if hint.starts_with("INDEXED") => String::new(),
        numbered if numbered.starts_with('?') => numbered.replace('?', "$"),
        text => text.to_owned(),
    };
    KNOWN.lock().entry(sql).or_insert_with(|| WORDS.replace_all(sql, respell).into_owned().leak())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_respelt_outside_its_texts() {
        let sql = "SELECT user, user_id FROM users INDEXED BY own WHERE a = ? AND b = 'user?' AND c = ?";
        assert_eq!(for_postgres(sql), "SELECT \"user\", user_id FROM users  WHERE a = $1 AND b = 'user?' AND c = $2");
        assert_eq!(for_postgres("SELECT ?2, ?1"), "SELECT $2, $1");
    }
}
