//! Opening a store in PostgreSQL.

use super::database::{Lock, Pool, query_scalar};
use super::migrations::FORMAT;
use anyhow::{anyhow, ensure};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};
use std::time::Duration;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const ACQUIRE_WITHIN: Duration = Duration::from_secs(3);
/// The database then ends the transaction of a frozen server, whose locks would hold up the others.
const LONGEST_PAUSE_IN_TRANSACTION: &str = "5s";

/// The address of a database. It has no `Debug`, as it holds a password.
#[derive(Clone)]
pub struct DatabaseUrl(PgConnectOptions);

impl DatabaseUrl {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        let url = url.trim();
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        // The cause is left out, since it may quote the password.
        let options = url.parse::<PgConnectOptions>().ok().filter(|_| is_postgres).ok_or_else(|| {
            anyhow!("store.url must look like postgres://USER:PASSWORD@HOST/DATABASE, with signs percent-encoded.")
        })?;
        Ok(Self(options.application_name("codumentor").disable_statement_logging()))
    }

    pub fn port(&self) -> u16 {
        self.0.get_port()
    }

    pub(super) fn for_server(&self) -> Self {
        Self(self.0.clone().options([("idle_in_transaction_session_timeout", LONGEST_PAUSE_IN_TRANSACTION)]))
    }

    pub(super) fn pool(&self, connections: u32) -> PgPool {
        let pool = PgPoolOptions::new().test_before_acquire(false).acquire_timeout(ACQUIRE_WITHIN);
        pool.max_connections(connections).connect_lazy_with(self.0.clone())
    }

    /// Makes the tables if the database is empty.
    pub(super) async fn prepare(&self) -> anyhow::Result<()> {
        let unreachable = |cause: String| anyhow!("{self} cannot be opened ({cause}); check store.url.");
        let connecting = tokio::time::timeout(CONNECT_WITHIN, self.0.connect()).await;
        let connection = connecting.map_err(|_| unreachable("it does not answer".to_owned()))?;
        connection.map_err(|error| unreachable(error.to_string()))?.close().await?;

        let pool = Pool::Postgres(self.pool(1));
        let mut writing = pool.begin(Lock::Schema).await?;
        let encoding: String =
            query_scalar("SELECT current_setting('server_encoding')").fetch_one(&mut writing).await?;
        ensure!(encoding == "UTF8", "{self} has the encoding {encoding}; make one with ENCODING 'UTF8'.");
        if query_scalar("SELECT to_regclass('store_format') IS NULL").fetch_one(&mut writing).await? {
            let remedy = "give Codumentor an empty database that its user owns";
            let made = writing.run_script(include_str!("migrations/postgres-4.sql")).await;
            made.map_err(|_| anyhow!("{self} does not take the tables; {remedy}."))?;
        }
        let version: i64 = query_scalar("SELECT version FROM store_format").fetch_one(&mut writing).await?;
        ensure!(
            version <= FORMAT as i64,
            "{self} was written by a newer Codumentor (format {version}, and this one knows {FORMAT}); upgrade."
        );
        writing.commit().await?;
        pool.close().await;
        Ok(())
    }
}

impl std::fmt::Display for DatabaseUrl {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.0.get_database().unwrap_or(self.0.get_username());
        write!(formatter, "The database {name} at {}:{}", self.0.get_host(), self.port())
    }
}
