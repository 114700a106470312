//! Iceberg's SQL catalog on PostgreSQL, in the layout of its JDBC catalog and of PyIceberg's SqlCatalog.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use iceberg::io::FileIO;
use iceberg::spec::TableMetadataBuildResult;
use reqwest::Url;
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{ConnectOptions, PgConnection, Row};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Access, Catalog, Service, Swap, TableName, Version, pointer};
use crate::Error;
use crate::remote::Stores;

const TIMEOUT: Duration = Duration::from_secs(30);

/// One that the library does not know would be ignored, and `ssl=true` must not be.
const URL_PARAMETERS: &[&str] =
    &["user", "password", "host", "sslmode", "sslrootcert", "sslcert", "sslkey", "options", "application_name"];

const CREATE_TABLES: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL,
        property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))",
    "CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5) DEFAULT 'TABLE',
        PRIMARY KEY (catalog_name, table_namespace, table_name))",
];

pub(super) struct PostgresCatalog {
    service: Service,
    warehouse: String,
    /// False if it was opened for reading before anyone had made the layout.
    has_layout: bool,
    /// Taken out while in use, so that one that fails or is given up is closed.
    connection: Mutex<Option<(PgConnection, Instant)>>,
    stores: Stores,
    files: FileIO,
}

/// As JDBC, SQLAlchemy or libpq would have it.
pub(super) fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let parts = text.strip_prefix("jdbc:").unwrap_or(text).split_once("://");
    let parts = parts.filter(|(scheme, _)| matches!(scheme.split('+').next(), Some("postgres" | "postgresql")));
    let url = parts.and_then(|(_, rest)| Url::parse(&format!("postgresql://{rest}")).ok());
    // An @ further on is the end of a password that was cut short, and would be shown as the database's name.
    let url = url.filter(|url| !url.path().contains('@') && url.fragment().is_none());
    let url = url.ok_or("it must look like jdbc:postgresql://HOST:5432/DATABASE")?;
    if url.query_pairs().any(|(key, _)| !URL_PARAMETERS.contains(&&*key)) {
        return Err(format!("its only parameters are {}", URL_PARAMETERS.join(", ")));
    }
    PgConnectOptions::from_url(&url).map_err(|_| "one of its parameters has a value that is not valid")?;
    Ok(url)
}

/// For the registry, which takes the same URLs.
pub fn parse_postgres_url(text: &str) -> Result<PgConnectOptions, String> {
    PgConnectOptions::from_url(&parse_url(text)?).map_err(|_| "it is not valid".to_owned())
}

impl PostgresCatalog {
    pub async fn open(service: &Service, access: Access) -> Result<Self, Error> {
        let properties = service.settings.read()?;
        let warehouse = properties.get("warehouse").unwrap_or_default().trim_end_matches('/');
        let warehouse = if warehouse.starts_with('/') { format!("file://{warehouse}") } else { warehouse.to_owned() };
        let stores = Stores::new(service.settings.clone(), service.max_age);
        let (service, files, connection) = (service.clone(), stores.files(), Mutex::default());
        let mut catalog = Self { service, warehouse, has_layout: false, connection, stores, files };
        // Asked first, because even IF NOT EXISTS needs the right to create tables.
        catalog.has_layout =
            !catalog.ask("SELECT 1 WHERE to_regclass('iceberg_tables') IS NOT NULL", &[]).await?.is_empty();
        if access == Access::Write && !catalog.has_layout {
            for statement in CREATE_TABLES {
                catalog.ask(statement, &[]).await?;
            }
            catalog.has_layout = true;
        }
        Ok(catalog)
    }

    fn options(&self) -> Result<PgConnectOptions, Error> {
        let properties = self.service.settings.read()?;
        let url = parse_url(properties.get("uri").unwrap_or_default());
        let url = url.map_err(|why| Error::Failed(format!("the catalog's uri: {why}")))?;
        let options = PgConnectOptions::from_url(&url).map_err(|error| self.classify(&error))?;
        let options = properties.get("jdbc.user").into_iter().fold(options, PgConnectOptions::username);
        Ok(properties.get("jdbc.password").into_iter().fold(options, PgConnectOptions::password))
    }

    /// Runs one statement once, as a transaction of its own.
    async fn ask(&self, statement: &'static str, values: &[&str]) -> Result<Vec<PgRow>, Error> {
        let mut kept = self.connection.lock().await;
        let exchange = async {
            let (mut connection, made) = match kept.take().filter(|(_, made)| made.elapsed() < self.service.max_age) {
                Some(open) => open,
                None => (self.options()?.connect().await.map_err(|error| self.classify(&error))?, Instant::now()),
            };
            let query = values.iter().fold(sqlx::query(statement), |query, value| query.bind(value.to_string()));
            let rows = query.fetch_all(&mut connection).await.map_err(|error| self.classify(&error))?;
            *kept = Some((connection, made));
            Ok(rows)
        };
        let silent = || Error::Unavailable(format!("the catalog {} does not answer", self.service));
        timeout(TIMEOUT, exchange).await.map_err(|_| silent())?
    }

    fn text(&self, row: &PgRow, column: usize) -> Result<String, Error> {
        row.try_get(column).map_err(|error| self.classify(&error))
    }

    async fn pointer(&self, name: &TableName) -> Result<Option<String>, Error> {
        let statement = "SELECT metadata_location FROM iceberg_tables
                         WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
        let rows = self.ask(statement, &[&self.service.name, &name.namespace, &name.name]).await?;
        rows.first().map(|row| self.text(row, 0)).transpose()
    }

    fn classify(&self, error: &sqlx::Error) -> Error {
        const DISK_FULL: &str = "53100";
        /// Connection, a transaction that lost, resources, the operator, a standby after a failover, and twice a race
        /// to make the layout.
        const PASSING: &[&str] = &["08", "40", "53", "57", "25006", "23505", "42P07", "42710"];
        let doing = format!("cannot use the catalog {}", self.service);
        match error {
            sqlx::Error::Database(refusal) => {
                let (code, message) = (refusal.code().unwrap_or_default(), format!("{doing}: {}", refusal.message()));
                match &*code {
                    DISK_FULL => Error::Full(message),
                    code if PASSING.iter().any(|start| code.starts_with(start)) => Error::Unavailable(message),
                    _ => Error::Failed(message),
                }
            }
            // A certificate that is not trusted comes as invalid data.
            sqlx::Error::Io(cause) if cause.kind() != std::io::ErrorKind::InvalidData => {
                Error::from_outage(&doing, cause)
            }
            sqlx::Error::Protocol(cause) => Error::from_outage(&doing, cause),
            _ => Error::Failed(format!("{doing}: {error}")),
        }
    }
}

impl fmt::Debug for PostgresCatalog {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.service.fmt(out)
    }
}

#[async_trait]
impl Catalog for PostgresCatalog {
    fn files(&self) -> &FileIO {
        &self.files
    }

    fn location(&self, name: &TableName) -> String {
        format!("{}/{}/{}", self.warehouse, name.namespace, name.name)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, SystemTime)>, Error> {
        self.stores.list(prefix).await
    }

    async fn tables(&self) -> Result<Vec<TableName>, Error> {
        let statement = "SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = $1 ORDER BY 1, 2";
        let rows = if self.has_layout { self.ask(statement, &[&self.service.name]).await? } else { Vec::new() };
        rows.iter().map(|row| Ok(TableName { namespace: self.text(row, 0)?, name: self.text(row, 1)? })).collect()
    }

    async fn load(&self, name: &TableName) -> Result<Option<Version>, Error> {
        if self.has_layout { pointer::follow(&self.files, || self.pointer(name)).await } else { Ok(None) }
    }

    async fn swap(
        &self,
        name: &TableName,
        base: Option<&Version>,
        next: TableMetadataBuildResult,
    ) -> Result<Swap, Error> {
        let statement = match base {
            Some(_) => {
                "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
                 WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $5
                 RETURNING 1"
            }
            None => {
                let register = "INSERT INTO iceberg_namespace_properties
                                (catalog_name, namespace, property_key, property_value)
                                VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING";
                self.ask(register, &[&self.service.name, &name.namespace]).await?;
                "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
                 VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1"
            }
        };
        let next = Version::write(&self.files, base, next.metadata).await?;
        let mut values = vec![self.service.name.as_str(), &name.namespace, &name.name, &next.location];
        values.extend(base.map(|base| base.location.as_str()));
        let has_moved = self.ask(statement, &values).await.map(|changed| !changed.is_empty());
        Ok(pointer::conclude(&self.files, next, has_moved).await)
    }
}
