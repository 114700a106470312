//! The database: SQLite for one process, or PostgreSQL for several. Both run the same statements.

mod accounts;
mod audit;
mod backup;
mod locks;
mod migrations;
mod schemas;
mod settings;
mod sql;
mod subjects;
mod topics;
mod versions;

use std::fs::{DirBuilder, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use locks::Held;
pub(crate) use schemas::Keys;
pub(crate) use sql::Sql;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, PgPool, SqlitePool};
pub(crate) use subjects::{Filter, SubjectRow};
pub(crate) use versions::NewVersion;

use self::locks::Locks;
use crate::{Error, ErrorKind};

const FILE: &str = "registry.db";
const PATIENCE: Duration = Duration::from_secs(10);
/// PostgreSQL's advisory lock on writing at all. It spells "frazil".
const WRITE_LOCK: i64 = 0x6672_617a_696c;

#[derive(Clone)]
pub enum Database {
    Folder(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

pub(crate) struct Store {
    pools: Pools,
    locks: Locks,
}

enum Pools {
    /// The writer is one connection, so writes take turns without a busy error.
    Sqlite { readers: SqlitePool, writer: SqlitePool, _claim: File },
    /// With a pool of their own, writers that wait for their turn cannot starve readers.
    Postgres { readers: PgPool, writers: PgPool },
}

impl Store {
    /// Its tables are not made until [`Self::migrate`] or [`Self::restore`].
    pub async fn open(database: &Database) -> Result<Self, Error> {
        match database {
            Database::Folder(folder) => Ok(Self { pools: open_sqlite(folder).await?, locks: Locks::new(None) }),
            Database::Postgres(options) => {
                // A replica that freezes in a transaction would otherwise hold up the others for good.
                let options = options.clone().options([("idle_in_transaction_session_timeout", "120s")]);
                // A pool would keep trying, and then not say why it failed.
                let first = tokio::time::timeout(PATIENCE, options.connect()).await;
                first.map_err(|_| sqlx::Error::PoolTimedOut)??;
                let pool = |size| {
                    let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE);
                    pool.idle_timeout(Duration::from_secs(60)).connect_lazy_with(options.clone())
                };
                let pools = Pools::Postgres { readers: pool(8), writers: pool(2) };
                Ok(Self { pools, locks: Locks::new(Some(pool(10))) })
            }
        }
    }

    /// Each statement sees the latest that is committed.
    pub fn read(&self) -> Sql {
        match &self.pools {
            Pools::Sqlite { readers, .. } => Sql::Sqlite(readers.clone()),
            Pools::Postgres { readers, .. } => Sql::Postgres(readers.clone()),
        }
    }

    /// Every statement sees the same moment.
    async fn snapshot(&self) -> Result<Sql, Error> {
        Ok(match &self.pools {
            Pools::Sqlite { readers, .. } => Sql::InSqlite(readers.begin().await?),
            Pools::Postgres { readers, .. } => {
                Sql::InPostgres(readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
            }
        })
    }

    /// Only one is open at a time, over all replicas. So nothing slow may happen in it.
    pub async fn write(&self) -> Result<Sql, Error> {
        match &self.pools {
            Pools::Sqlite { writer, .. } => Ok(Sql::InSqlite(writer.begin_with("BEGIN IMMEDIATE").await?)),
            Pools::Postgres { writers, .. } => {
                let mut sql = Sql::InPostgres(writers.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?);
                sql.take_advisory_lock(WRITE_LOCK).await?;
                // A newer replica may have upgraded the database since this one started.
                sql.known_format().await?;
                Ok(sql)
            }
        }
    }

    /// Keeps others from changing these subjects, for as long as a check or a call to the broker takes.
    pub async fn hold(&self, names: impl IntoIterator<Item = String>) -> Result<Held, Error> {
        self.locks.hold(names.into_iter().collect()).await
    }

    /// Leaves SQLite's database as one file.
    pub async fn close(&self) {
        if let Pools::Sqlite { readers, writer, .. } = &self.pools {
            readers.close().await;
            writer.close().await;
        }
    }
}

async fn open_sqlite(folder: &Path) -> Result<Pools, Error> {
    let unusable = |why: &dyn std::fmt::Display| {
        ErrorKind::Failed.because(format_args!("cannot keep the registry in {}: {why}", folder.display()))
    };
    if let Some(format) = peek_format(folder).await {
        migrations::check_known(migrations::DATABASE, format)?;
    }
    let mut builder = DirBuilder::new();
    // It holds the hashes of passwords.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| unusable(&error.kind()))?;
    let claim = File::create(folder.join("registry.lock")).map_err(|error| unusable(&error.kind()))?;
    claim.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => unusable(&"another server is using it; replicas need --database"),
        TryLockError::Error(error) => unusable(&error.kind()),
    })?;
    let options = SqliteConnectOptions::new().filename(folder.join(FILE)).create_if_missing(true);
    let options = options.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
    // On macOS, a plain sync leaves the data in the drive's cache.
    let options = options.pragma("fullfsync", "ON");
    let pool =
        |size| SqlitePoolOptions::new().max_connections(size).acquire_timeout(3 * PATIENCE).test_before_acquire(false);
    let writer = pool(1).connect_with(options.clone()).await.map_err(|error| unusable(&Error::from(error)))?;
    Ok(Pools::Sqlite { readers: pool(4).connect_lazy_with(options), writer, _claim: claim })
}

/// To open the database for writing would already change it: its journal mode is set, and its log is folded in.
/// Whatever keeps this from reading it is left for that to report.
async fn peek_format(folder: &Path) -> Option<i64> {
    // Unless it is told that the file cannot change, even a reader leaves a log behind.
    let has_log = folder.join(format!("{FILE}-wal")).exists();
    let options = SqliteConnectOptions::new().filename(folder.join(FILE)).read_only(true).immutable(!has_log);
    let mut connection = options.connect().await.ok()?;
    let format = sqlx::query_scalar("SELECT format FROM registry").fetch_one(&mut connection).await;
    let _ = connection.close().await;
    format.ok()
}
