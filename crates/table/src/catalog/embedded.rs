//! The catalog that needs no service: Iceberg's SQL layout in `catalog.db`, with the tables in the same folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use iceberg::io::FileIO;
use iceberg::spec::TableMetadataBuildResult;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Executor, SqlitePool};

use super::{Access, Catalog, Swap, TableName, Version, pointer};
use crate::Error;
use crate::storage::{create_folder, list_local, local_files, local_path};

const FILE_NAME: &str = "catalog.db";
const FORMAT_VERSION: i64 = 1;

/// The first two tables are those of Iceberg's JDBC catalog and PyIceberg's SqlCatalog.
const CREATE_TABLES: &str = "
    CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5) DEFAULT 'TABLE',
        PRIMARY KEY (catalog_name, table_namespace, table_name));
    CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
        property_value VARCHAR(1000) NOT NULL,
        PRIMARY KEY (catalog_name, namespace, property_key));
    CREATE TABLE IF NOT EXISTS frazil_catalog (id INTEGER PRIMARY KEY, version INTEGER NOT NULL, folder TEXT NOT NULL);";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// The file is there before its tables are: another process is making them, or was killed at it.
    Blank,
    /// Another engine's catalog, to which Frazil has not written.
    Foreign,
    Own,
}

#[derive(Debug)]
pub(crate) struct EmbeddedCatalog {
    folder: PathBuf,
    pool: SqlitePool,
    files: FileIO,
}

impl EmbeddedCatalog {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE_NAME).exists()
    }

    /// Finds what would plainly keep the folder from being made or used, and touches nothing.
    pub fn check_folder(folder: &Path) -> Result<(), Error> {
        let absolute = std::path::absolute(folder).map_err(|error| folder_error(folder, Access::Write, &error))?;
        if absolute.ancestors().find(|place| place.exists()).is_some_and(|place| !place.is_dir()) {
            return Err(folder_error(folder, Access::Write, &io::ErrorKind::NotADirectory.into()));
        }
        check_characters(&absolute)
    }

    pub async fn open(folder: &Path, access: Access) -> Result<Self, Error> {
        let failed = |error| folder_error(folder, access, &error);
        if access == Access::Write {
            Self::check_folder(folder)?;
            create_folder(&std::path::absolute(folder).map_err(failed)?).map_err(failed)?;
            probe_writable(folder).map_err(failed)?;
        }
        let folder = folder.canonicalize().map_err(failed)?;
        check_characters(&folder)?;
        // Not opened read-only: after a crash, SQLite must be able to roll its journal back.
        let options = SqliteConnectOptions::new()
            .filename(folder.join(FILE_NAME))
            .create_if_missing(access == Access::Write)
            // The default leaves the journal's removal unsynced, so a power cut could undo an acknowledged commit.
            .pragma("synchronous", "EXTRA")
            // On macOS, a plain sync leaves the data in the drive's cache.
            .pragma("fullfsync", "ON")
            .busy_timeout(Duration::from_secs(5));
        let pool = SqlitePoolOptions::new().max_connections(1).connect_lazy_with(options);
        let catalog = Self { folder, pool, files: local_files() };
        if access == Access::Write {
            catalog.check_format().await?;
            catalog.initialize().await.map_err(|error| catalog.classify(error))?;
            catalog.check_home().await?;
        }
        Ok(catalog)
    }

    /// All or nothing, so that nobody finds it half made.
    async fn initialize(&self) -> Result<(), sqlx::Error> {
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        transaction.execute(CREATE_TABLES).await?;
        let insert = sqlx::query("INSERT OR IGNORE INTO frazil_catalog VALUES (1, ?, ?)");
        transaction.execute(insert.bind(FORMAT_VERSION).bind(self.folder.to_string_lossy())).await?;
        transaction.commit().await
    }

    /// Of Frazil's own table it asks only for the version, since a newer catalog may have other columns.
    async fn check_format(&self) -> Result<Layout, Error> {
        // Asked first: a table that is there stays, while one that a query missed may have been made a moment later.
        let present = sqlx::query_scalar::<_, String>("SELECT name FROM sqlite_master").fetch_all(&self.pool);
        let present = present.await.map_err(|error| self.classify(error))?;
        let has = |table: &str| present.iter().any(|name| name.eq_ignore_ascii_case(table));
        let version = if has("frazil_catalog") {
            let version = sqlx::query_scalar::<_, i64>("SELECT version FROM frazil_catalog").fetch_optional(&self.pool);
            version.await.map_err(|error| self.classify(error))?
        } else {
            None
        };
        match version {
            None if has("iceberg_tables") => Ok(Layout::Foreign),
            None => Ok(Layout::Blank),
            Some(FORMAT_VERSION) => Ok(Layout::Own),
            Some(version) => Err(Error::Stopped(format!(
                "the catalog in {} has format version {version}, which needs a newer Frazil",
                self.folder.display()
            ))),
        }
    }

    /// Iceberg's paths are absolute, so a copy of this folder would write into the original's tables.
    pub async fn check_home(&self) -> Result<(), Error> {
        if self.check_format().await? != Layout::Own {
            return Ok(());
        }
        let home = sqlx::query_scalar::<_, String>("SELECT folder FROM frazil_catalog").fetch_one(&self.pool);
        let (home, here) = (home.await.map_err(|error| self.classify(error))?, self.folder.display());
        if !Path::new(&home).canonicalize().is_ok_and(|home| home == self.folder) {
            return Err(Error::Stopped(format!(
                "the catalog in {here} was made in {home}, and its tables' paths still point there; \
                 move it back, or make {home} a link to it"
            )));
        }
        Ok(())
    }

    async fn pointer(&self, name: &TableName) -> Result<Option<String>, Error> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT metadata_location FROM iceberg_tables
             WHERE catalog_name = 'frazil' AND table_namespace = ? AND table_name = ?",
        );
        let found = query.bind(&name.namespace).bind(&name.name).fetch_optional(&self.pool).await;
        match found.map_err(|error| self.classify(error))? {
            Some(location) if location.contains("://") && !local_path(&location).is_absolute() => Err(Error::Failed(
                format!("the table {name} is at {location}, and a folder's catalog reaches only local files"),
            )),
            location => Ok(location),
        }
    }

    async fn register_namespace(&self, name: &TableName) -> Result<(), Error> {
        let query =
            sqlx::query("INSERT OR IGNORE INTO iceberg_namespace_properties VALUES ('frazil', ?, 'exists', 'true')");
        query.bind(&name.namespace).execute(&self.pool).await.map(drop).map_err(|error| self.classify(error))
    }

    fn classify(&self, error: sqlx::Error) -> Error {
        const BUSY: i32 = 5;
        const LOCKED: i32 = 6;
        const IO: i32 = 10;
        const FULL: i32 = 13;
        let database = error.as_database_error();
        let cause = database.map_or_else(|| error.to_string(), |error| error.message().to_owned());
        let message = format!("cannot use the catalog {}: {cause}", self.folder.join(FILE_NAME).display());
        match database.and_then(|error| error.code()?.parse::<i32>().ok()).map(|extended| extended & 0xff) {
            Some(FULL) => Error::Full(message),
            Some(BUSY | LOCKED | IO) => Error::Unavailable(message),
            None if matches!(error, sqlx::Error::PoolTimedOut | sqlx::Error::Io(_)) => Error::Unavailable(message),
            _ => Error::Failed(message),
        }
    }
}

fn folder_error(folder: &Path, access: Access, error: &io::Error) -> Error {
    let verb = if access == Access::Write { "write to" } else { "read" };
    Error::from_io(&format!("cannot {verb} the folder {}", folder.display()), error)
}

/// Table locations are URLs, and readers do not agree on how to escape these.
fn check_characters(folder: &Path) -> Result<(), Error> {
    if folder.to_str().is_none_or(|text| text.contains(['#', '?', '%']) || text.contains(char::is_control)) {
        return Err(Error::Failed(format!(
            "the folder {folder:?} cannot hold tables: its path must be text without #, ? or %"
        )));
    }
    Ok(())
}

/// SQLite would only say that it cannot open its file.
fn probe_writable(folder: &Path) -> io::Result<()> {
    let probe = folder.join(format!(".frazil-{}", uuid::Uuid::new_v4()));
    std::fs::File::create_new(&probe).and_then(|_| std::fs::remove_file(&probe))
}

#[async_trait]
impl Catalog for EmbeddedCatalog {
    fn files(&self) -> &FileIO {
        &self.files
    }

    fn location(&self, name: &TableName) -> String {
        format!("file://{}", self.folder.join(&name.namespace).join(&name.name).display())
    }

    async fn tables(&self) -> Result<Vec<TableName>, Error> {
        if self.check_format().await? == Layout::Blank {
            return Ok(Vec::new());
        }
        let query =
            "SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = 'frazil' ORDER BY 1, 2";
        let rows = sqlx::query_as(query).fetch_all(&self.pool).await.map_err(|error| self.classify(error))?;
        Ok(rows.into_iter().map(|(namespace, name)| TableName { namespace, name }).collect())
    }

    async fn load(&self, name: &TableName) -> Result<Option<Version>, Error> {
        // Each time, since a newer Frazil may upgrade the catalog under a running job.
        if self.check_format().await? == Layout::Blank {
            return Ok(None);
        }
        pointer::follow(&self.files, || self.pointer(name)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, SystemTime)>, Error> {
        list_local(prefix).await
    }

    async fn swap(
        &self,
        name: &TableName,
        base: Option<&Version>,
        next: TableMetadataBuildResult,
    ) -> Result<Swap, Error> {
        let statement = match base {
            Some(_) => {
                "UPDATE iceberg_tables SET metadata_location = ?3, previous_metadata_location = ?4
                 WHERE catalog_name = 'frazil' AND table_namespace = ?1 AND table_name = ?2 AND metadata_location = ?4"
            }
            None => {
                self.register_namespace(name).await?;
                "INSERT OR IGNORE INTO iceberg_tables
                 (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location)
                 VALUES ('frazil', ?1, ?2, ?3, ?4)"
            }
        };
        let next = Version::write(&self.files, base, next.metadata).await?;
        let query = sqlx::query(statement).bind(&name.namespace).bind(&name.name).bind(&next.location);
        let done = query.bind(base.map(|base| &base.location)).execute(&self.pool).await;
        let has_moved = done.map(|done| done.rows_affected() == 1).map_err(|error| self.classify(error));
        Ok(pointer::conclude(&self.files, next, has_moved).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name() -> TableName {
        TableName { namespace: "default".into(), name: "t".into() }
    }

    #[tokio::test]
    async fn a_load_notices_a_newer_format_and_does_without_any() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap();
        let name = name();
        assert!(catalog.load(&name).await.unwrap().is_none());

        sqlx::query("UPDATE frazil_catalog SET version = 2").execute(&catalog.pool).await.unwrap();
        assert!(matches!(catalog.load(&name).await, Err(Error::Stopped(why)) if why.contains("format version 2")));

        sqlx::query("DROP TABLE frazil_catalog").execute(&catalog.pool).await.unwrap();
        assert!(catalog.load(&name).await.unwrap().is_none());
    }

    /// As a process finds it while another makes it, or after that one was killed.
    #[tokio::test]
    async fn a_database_that_is_still_blank_has_no_tables_until_it_is_set_up() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::File::create(folder.path().join(FILE_NAME)).unwrap();
        let reader = EmbeddedCatalog::open(folder.path(), Access::Read).await.unwrap();
        reader.check_home().await.unwrap();
        assert_eq!(reader.tables().await.unwrap(), []);
        assert!(reader.load(&name()).await.unwrap().is_none());

        let writer = EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap();
        let insert = "INSERT INTO iceberg_tables VALUES ('frazil', 'default', 't', 'file:///t.json', NULL, 'TABLE')";
        sqlx::query(insert).execute(&writer.pool).await.unwrap();
        assert_eq!(reader.tables().await.unwrap(), [name()]);
    }

    #[tokio::test]
    async fn a_catalog_is_used_at_every_moment_while_others_make_it() {
        for _ in 0..50 {
            let folder = tempfile::tempdir().unwrap();
            let write = async || {
                let writer = EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap();
                assert!(writer.load(&name()).await.unwrap().is_none());
            };
            let read = async || {
                while !EmbeddedCatalog::exists(folder.path()) {
                    tokio::task::yield_now().await;
                }
                let reader = EmbeddedCatalog::open(folder.path(), Access::Read).await.unwrap();
                for _ in 0..10 {
                    reader.check_home().await.unwrap();
                    assert_eq!(reader.tables().await.unwrap(), []);
                }
            };
            tokio::join!(write(), write(), write(), read(), read());
        }
    }
}
