//! From each format of the store to the next. `PRAGMA user_version` holds the format. A released migration is never
//! edited, and uses no code that may change under it.

mod describe_calls;

use sqlx::{AssertSqlSafe, SqlitePool};

const SCRIPTS: [&str; 4] = [include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql"), include_str!("4.sql")];
pub const FORMAT: usize = SCRIPTS.len();

pub async fn run(writer: &SqlitePool, from: usize) -> sqlx::Result<()> {
    for (format, script) in (1_u32..).zip(SCRIPTS).skip(from) {
        let mut transaction = writer.begin_with("BEGIN IMMEDIATE").await?;
        // The server and a command such as `codumentor user` may open the store together.
        let current: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut *transaction).await?;
        if current < format {
            let script = format!("{script}\nPRAGMA user_version = {format};");
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await?;
            if format == 2 {
                describe_calls::run(&mut transaction).await?;
            }
        }
        transaction.commit().await?;
    }
    Ok(())
}
