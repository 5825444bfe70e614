//! One query with its values, for either database. It is written once, in SQLite's words: `for_postgres` respells it,
//! and PostgreSQL's schema defines the few functions that it lacks.

use super::{Connection, Pool, in_time, patiently};
use crate::server::store::Result;
use crate::server::store::values::{Row, Value};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use regex::{Captures, Regex};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Database, FromRow, Postgres, Sqlite};
use std::collections::HashMap;
use std::sync::LazyLock;

/// A query on a pool waits for the database. One on a connection fails, and all of that one's work is to be done again.
pub(in crate::server::store) enum Target<'a> {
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

pub(in crate::server::store) struct Query<'a, Output> {
    sql: &'static str,
    values: Vec<Value<'a>>,
    decode: fn(Row) -> sqlx::Result<Output>,
}

pub(in crate::server::store) trait Decodable:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>
{
}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Decodable for T {}

fn decoded<T: Decodable>(row: Row) -> sqlx::Result<T> {
    match row {
        Row::Sqlite(row) => T::from_row(&row),
        Row::Postgres(row) => T::from_row(&row),
    }
}

pub(in crate::server::store) fn query<'a>(sql: &'static str) -> Query<'a, ()> {
    Query { sql, values: Vec::new(), decode: |_| Ok(()) }
}

pub(in crate::server::store) fn query_as<'a, T: Decodable>(sql: &'static str) -> Query<'a, T> {
    Query { sql, values: Vec::new(), decode: decoded }
}

pub(in crate::server::store) fn query_scalar<'a, T>(sql: &'static str) -> Query<'a, T>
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
