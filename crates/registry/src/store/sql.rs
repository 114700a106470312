//! One way to run a statement on either database. Columns are text or 64-bit integers, and never null.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sqlx::{Executor, PgPool, Postgres, Row as _, Sqlite, SqlitePool, Transaction, TypeInfo, ValueRef};

use crate::{Error, ErrorKind};

#[derive(Debug, Clone, PartialEq, Serialize, serde::Deserialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Int(i64),
    Text(String),
}

impl Cell {
    /// An enum's variant by its name, or empty text for None.
    pub fn word(value: impl Serialize) -> Self {
        serde_json::to_value(value).unwrap_or_default().as_str().unwrap_or_default().into()
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Cell {
    /// PostgreSQL refuses a NUL. Names and schemas that have one are refused earlier, so this is a query or a message.
    fn from(text: &str) -> Self {
        Self::Text(text.replace('\0', "\u{fffd}"))
    }
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Cell::from($value)),*] };
}
pub(crate) use cells;

macro_rules! text_cells {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Cell {
            fn from(text: $kind) -> Self {
                text.to_string().as_str().into()
            }
        }
    )*};
}
text_cells!(String, &String, &crate::Subject, &crate::Scope);

/// Its cells are taken in order.
pub(crate) struct Row(pub std::vec::IntoIter<Cell>);

impl Row {
    pub fn int(&mut self) -> Result<i64, Error> {
        if let Some(Cell::Int(number)) = self.0.next() { Ok(number) } else { Err(damaged("a number is missing")) }
    }

    pub fn text(&mut self) -> Result<String, Error> {
        if let Some(Cell::Text(text)) = self.0.next() { Ok(text) } else { Err(damaged("a text is missing")) }
    }

    /// -1 stands for None.
    pub fn optional_int(&mut self) -> Result<Option<i64>, Error> {
        self.int().map(|number| (number >= 0).then_some(number))
    }

    /// What [`Cell::word`] wrote.
    pub fn word<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let word = Some(self.text()?).filter(|word| !word.is_empty());
        serde_json::from_value(word.map_or(Value::Null, Value::String)).map_err(damaged)
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        serde_json::from_str(&self.text()?).map_err(damaged)
    }
}

fn damaged(why: impl std::fmt::Display) -> Error {
    ErrorKind::Failed.because(format_args!("the registry's database is damaged: {why}"))
}

pub(crate) enum Sql {
    Sqlite(SqlitePool),
    Postgres(PgPool),
    InSqlite(Transaction<'static, Sqlite>),
    InPostgres(Transaction<'static, Postgres>),
}

macro_rules! fetch {
    ($executor:expr, $statement:expr, $cells:expr) => {{
        let query = $cells.iter().fold(sqlx::query($statement), |query, cell| match cell {
            Cell::Int(number) => query.bind(*number),
            Cell::Text(text) => query.bind(text.as_str()),
        });
        let mut rows = Vec::new();
        for row in query.fetch_all($executor).await? {
            let cell = |index| match row.try_get_raw(index)?.type_info().name() {
                "TEXT" => row.try_get(index).map(Cell::Text),
                _ => row.try_get(index).map(Cell::Int),
            };
            rows.push(Row((0..row.len()).map(cell).collect::<Result<Vec<_>, sqlx::Error>>()?.into_iter()));
        }
        Ok(rows)
    }};
}

impl Sql {
    pub async fn rows(&mut self, statement: &str, cells: &[Cell]) -> Result<Vec<Row>, Error> {
        match self {
            Self::Sqlite(pool) => fetch!(&*pool, statement, cells),
            Self::Postgres(pool) => fetch!(&*pool, statement, cells),
            Self::InSqlite(transaction) => fetch!(&mut **transaction, statement, cells),
            Self::InPostgres(transaction) => fetch!(&mut **transaction, statement, cells),
        }
    }

    pub async fn run(&mut self, statement: &str, cells: &[Cell]) -> Result<(), Error> {
        self.rows(statement, cells).await.map(drop)
    }

    pub async fn all<T>(
        &mut self,
        statement: &str,
        cells: &[Cell],
        read: impl Fn(&mut Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.rows(statement, cells).await?.iter_mut().map(read).collect()
    }

    pub async fn first<T>(
        &mut self,
        statement: &str,
        cells: &[Cell],
        read: impl Fn(&mut Row) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.rows(statement, cells).await?.first_mut().map(read).transpose()
    }

    /// 0 if there is no row.
    pub async fn number(&mut self, statement: &str, cells: &[Cell]) -> Result<i64, Error> {
        self.first(statement, cells, Row::int).await.map(Option::unwrap_or_default)
    }

    /// Several statements, without values.
    pub async fn script(&mut self, statements: &str) -> Result<(), Error> {
        Ok(match self {
            Self::Sqlite(pool) => pool.execute(statements).await.map(drop),
            Self::Postgres(pool) => pool.execute(statements).await.map(drop),
            Self::InSqlite(transaction) => transaction.execute(statements).await.map(drop),
            Self::InPostgres(transaction) => transaction.execute(statements).await.map(drop),
        }?)
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_) | Self::InPostgres(_))
    }

    /// A transaction that is dropped without this is rolled back.
    pub async fn commit(self) -> Result<(), Error> {
        match self {
            Self::InSqlite(transaction) => Ok(transaction.commit().await?),
            Self::InPostgres(transaction) => Ok(transaction.commit().await?),
            Self::Sqlite(_) | Self::Postgres(_) => Ok(()),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // PostgreSQL's classes for a lost connection, too few resources, and a shutdown.
        let is_passing = |code: &str| code.len() == 5 && ["08", "53", "57"].iter().any(|class| code.starts_with(class));
        let kind = match &error {
            sqlx::Error::Database(refusal) if !refusal.code().is_some_and(|code| is_passing(&code)) => {
                ErrorKind::Failed
            }
            _ => ErrorKind::Unavailable,
        };
        match error {
            sqlx::Error::PoolTimedOut => kind.because("the registry's database does not answer"),
            sqlx::Error::Database(refusal) => {
                kind.because(format_args!("the registry's database: {}", refusal.message()))
            }
            error => kind.because(format_args!("the registry's database: {error}")),
        }
    }
}

/// For `LIKE ... ESCAPE '\'`.
pub(crate) fn containing(text: &str) -> String {
    format!("%{}%", text.to_lowercase().replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}
