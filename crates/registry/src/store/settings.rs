//! Each scope's own settings.

use super::sql::{Row, Sql, cells};
use crate::json::json_of;
use crate::settings::Settings;
use crate::{Error, Scope, Subject};

impl Sql {
    pub async fn own_settings(&mut self, scope: &Scope) -> Result<Settings, Error> {
        let found = self.first("SELECT settings FROM settings WHERE scope = $1", cells![scope], Row::json).await;
        found.map(Option::unwrap_or_default)
    }

    /// With all that it inherits.
    pub async fn effective(&mut self, scope: &Scope) -> Result<Settings, Error> {
        let lineage: Vec<_> = scope.lineage().iter().map(Scope::to_string).collect();
        let key = |index: usize| lineage.get(index).map_or("", String::as_str);
        let statement = "SELECT scope, settings FROM settings WHERE scope IN ($1, $2, $3)";
        let read = |row: &mut Row| Ok((row.text()?, row.json::<Settings>()?));
        let mut found = self.all(statement, cells![key(0), key(1), key(2)], read).await?;
        found.sort_by_key(|(scope, _)| lineage.iter().position(|known| known == scope));
        Ok(found.into_iter().map(|(_, settings)| settings).reduce(Settings::or).unwrap_or_default())
    }

    pub async fn save_settings(&mut self, scope: &Scope, settings: &Settings) -> Result<(), Error> {
        self.run("DELETE FROM settings WHERE scope = $1", cells![scope]).await?;
        if *settings == Settings::default() {
            return Ok(());
        }
        self.run("INSERT INTO settings VALUES ($1, $2)", cells![scope, json_of(settings)]).await
    }

    /// The subjects that have settings of their own, whether or not they have a version.
    pub async fn subjects_with_settings(&mut self) -> Result<Vec<Subject>, Error> {
        let scopes = self.all("SELECT scope FROM settings", &[], Row::text).await?;
        Ok(scopes.iter().filter_map(|scope| scope.parse().ok()).collect())
    }
}
