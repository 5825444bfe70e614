//! SQLite or PostgreSQL, behind one kind of pool, connection and transaction.

mod query;

pub(super) use query::{Query, Target, query, query_as, query_scalar};

use super::{Result, StoreError};
use sqlx::pool::PoolConnection;
use sqlx::{Database, PgPool, Postgres, Sqlite, SqlitePool, Transaction};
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

async fn in_time<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(LONGEST_QUERY, work).await.map_err(|_| StoreError::Away)
}
