//! Opening and copying the database file.

use super::{DatabaseUrl, migrations};
use anyhow::{anyhow, ensure};
use sqlx::sqlite::{SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqlitePool};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

pub const FILE_NAME: &str = "codumentor.db";

pub(super) fn options(path: &Path) -> SqliteConnectOptions {
    let options = SqliteConnectOptions::new().filename(path).busy_timeout(Duration::from_secs(30));
    // On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore this.
    options.pragma("fullfsync", "ON").disable_statement_logging()
}

/// The writing pool and the reading one.
pub(super) async fn open(folder: &Path) -> anyhow::Result<(SqlitePool, SqlitePool)> {
    let path = folder.join(FILE_NAME);
    let unusable = |error: sqlx::Error| {
        anyhow!("The store {} cannot be opened ({error}); check the disk, or restore a backup.", path.display())
    };
    // Read-only, so that a store which is refused stays as it is.
    let version = if path.exists() { version(&path).await.map_err(unusable)? } else { 0 };
    ensure!(
        version <= migrations::FORMAT,
        "The store {} was written by a newer Codumentor (format {version}, and this one knows {}); \
         upgrade, or pass another --data-dir.",
        path.display(),
        migrations::FORMAT
    );
    if version == 0 {
        std::fs::File::options().create(true).append(true).mode(0o600).open(&path)?;
    }
    let writing = options(&path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("journal_size_limit", "4000000")
        .pragma("secure_delete", "ON")
        .pragma("recursive_triggers", "ON");
    // A new store gives back the room of packed deltas. An older one cannot, and uses it for what comes next.
    let writing = if version == 0 { writing.auto_vacuum(SqliteAutoVacuum::Full) } else { writing };
    let pool = || SqlitePoolOptions::new().test_before_acquire(false).max_lifetime(None).idle_timeout(None);
    let writer = pool().max_connections(1).connect_with(writing).await.map_err(unusable)?;
    if (1..migrations::FORMAT).contains(&version) {
        upgrade(&writer, &path, version).await?;
    } else {
        migrations::run(&writer, version).await.map_err(unusable)?;
    }
    Ok((writer, pool().max_connections(3).connect_lazy_with(options(&path).pragma("query_only", "ON"))))
}

async fn upgrade(writer: &SqlitePool, path: &Path, from: usize) -> anyhow::Result<()> {
    tracing::info!("Upgrading the store from format {from} to {}", migrations::FORMAT);
    migrations::run(writer, from).await.map_err(|error| {
        anyhow!(
            "The store {} could not be upgraded ({error}), and has lost nothing. \
             An upgrade needs free space of up to twice its size; make room, and start again.",
            path.display()
        )
    })?;
    // The write-ahead log holds all that was rewritten, and would keep that size.
    let _ = sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(writer).await;
    Ok(())
}

/// Whether opening the store in `folder` would upgrade it.
pub async fn is_outdated(folder: &Path) -> bool {
    version(&folder.join(FILE_NAME)).await.is_ok_and(|version| (1..migrations::FORMAT).contains(&version))
}

async fn version(path: &Path) -> sqlx::Result<usize> {
    let mut connection = options(path).read_only(true).connect().await?;
    let version: u32 = sqlx::query_scalar("PRAGMA user_version").fetch_one(&mut connection).await?;
    connection.close().await?;
    Ok(version as usize)
}

/// Writes a consistent copy of the store, whether or not a server is using it.
pub async fn backup(folder: &Path, url: Option<&DatabaseUrl>, target: &Path) -> anyhow::Result<()> {
    let source = folder.join(FILE_NAME);
    let remedy = "pass the server's --workspace or --data-dir";
    ensure!(url.is_some() || source.exists(), "There is no store at {}; {remedy}.", source.display());
    ensure!(!target.exists(), "{} already exists; choose a new name for the backup.", target.display());
    let copied = match url {
        Some(url) => super::transfer::back_up(url, target).await,
        None => copy_file(&source, target).await,
    };
    copied.map_err(|error| anyhow!("The backup failed ({error}); check that its folder exists and has room."))
}

/// The unlanded branches that a backup has no commits of, as they were too large.
pub async fn branches_missing_from(backup: &Path) -> anyhow::Result<Vec<String>> {
    let mut connection = options(backup).read_only(true).immutable(true).connect().await?;
    let has_branches = "SELECT count(*) FROM sqlite_schema WHERE name = 'branches'";
    if !sqlx::query_scalar::<_, bool>(has_branches).fetch_one(&mut connection).await? {
        return Ok(Vec::new());
    }
    let sql = "SELECT record ->> 'name' FROM branches WHERE unlanded AND coalesce(length(bundle), 0) = 0";
    Ok(sqlx::query_scalar(sql).fetch_all(&mut connection).await?)
}

pub(super) async fn copy_file(source: &Path, target: &Path) -> anyhow::Result<()> {
    let target = std::path::absolute(target)?;
    let partial = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    let mut connection = options(source).read_only(true).connect().await?;
    sqlx::query("VACUUM INTO ?").bind(partial.path().to_string_lossy()).execute(&mut connection).await?;
    connection.close().await?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(target)?;
    Ok(())
}
