//! Users, tokens and the console's sessions.

use super::sql::{Cell, Row, Sql, cells};
use crate::time::{now_millis, time_of};
use crate::{Account, Error};

fn read_account(row: &mut Row) -> Result<Account, Error> {
    let (name, kind, role, secret) = (row.text()?, row.word()?, row.word()?, row.text()?);
    Ok(Account { name, kind, role, secret, created: time_of(row.int()?) })
}

impl Sql {
    pub async fn accounts(&mut self) -> Result<Vec<Account>, Error> {
        self.all("SELECT * FROM accounts ORDER BY name", &[], read_account).await
    }

    pub async fn has_accounts(&mut self) -> Result<bool, Error> {
        Ok(self.number("SELECT COUNT(*) FROM accounts", &[]).await? > 0)
    }

    pub async fn account(&mut self, name: &str) -> Result<Option<Account>, Error> {
        self.first("SELECT * FROM accounts WHERE name = $1", cells![name], read_account).await
    }

    pub async fn account_by_secret(&mut self, secret: &str) -> Result<Option<Account>, Error> {
        self.first("SELECT * FROM accounts WHERE secret = $1", cells![secret], read_account).await
    }

    pub async fn add_account(&mut self, account: &Account) -> Result<(), Error> {
        let Account { name, kind, role, secret, created } = account;
        let row = cells![name, Cell::word(kind), Cell::word(role), secret, created.timestamp_millis()];
        self.run("INSERT INTO accounts VALUES ($1, $2, $3, $4, $5)", row).await
    }

    /// Its sessions end with it.
    pub async fn remove_account(&mut self, name: &str) -> Result<(), Error> {
        self.run("DELETE FROM sessions WHERE account = $1", cells![name]).await?;
        self.run("DELETE FROM accounts WHERE name = $1", cells![name]).await
    }

    pub async fn add_session(&mut self, secret: &str, account: &str, expires: i64) -> Result<(), Error> {
        self.run("DELETE FROM sessions WHERE expires < $1", cells![now_millis()]).await?;
        self.run("INSERT INTO sessions VALUES ($1, $2, $3)", cells![secret, account, expires]).await
    }

    pub async fn account_of_session(&mut self, secret: &str) -> Result<Option<Account>, Error> {
        let statement =
            "SELECT a.* FROM sessions s JOIN accounts a ON a.name = s.account WHERE s.secret = $1 AND expires > $2";
        self.first(statement, cells![secret, now_millis()], read_account).await
    }

    pub async fn remove_session(&mut self, secret: &str) -> Result<(), Error> {
        self.run("DELETE FROM sessions WHERE secret = $1", cells![secret]).await
    }
}
