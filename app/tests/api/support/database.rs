//! With CODUMENTOR_TEST_POSTGRES set to a server's address, each test has its store in a database there.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

const VARIABLE: &str = "CODUMENTOR_TEST_POSTGRES";

pub struct TestDatabase {
    pub url: String,
    name: String,
}

async fn run(url: &str, statement: &str) -> u64 {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let changed = sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap().rows_affected();
    connection.close().await.unwrap();
    changed
}

impl TestDatabase {
    pub async fn create() -> Option<Self> {
        let server = std::env::var(VARIABLE).ok()?;
        let name = format!("test_{}", support::random_text(12).to_lowercase());
        run(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}")).await;
        Some(Self { url: format!("{server}/{name}"), name })
    }

    pub async fn run(&self, statement: &str) -> u64 {
        run(&self.url, statement).await
    }
}

impl Drop for TestDatabase {
    /// On a thread of its own, as the test's runtime is ending.
    fn drop(&mut self) {
        let server = self.url.replace(&self.name, "postgres");
        let statement = format!("DROP DATABASE {} (FORCE)", self.name);
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime().block_on(run(&server, &statement)));
    }
}
