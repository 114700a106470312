//! Lists of subjects.

use super::sql::{Cell, Row, Sql, cells, containing};
use super::versions::{SUMMARY, read_summary};
use crate::settings::Settings;
use crate::version::History;
use crate::{Error, Subject, VersionSummary};

pub(crate) struct SubjectRow {
    pub subject: Subject,
    pub live: i64,
    /// The latest live version, or else the last that was deleted.
    pub newest: VersionSummary,
    pub own_settings: Settings,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Filter<'a> {
    /// None for both kinds.
    pub topics: Option<bool>,
    /// Whether to take those without a live version, in place of those with one.
    pub deleted: bool,
    /// Part of the name, in any case.
    pub text: &'a str,
    /// Whether the text may be part of a field's path instead.
    pub in_fields: bool,
}

impl Filter<'_> {
    fn condition(&self) -> (String, [Cell; 1]) {
        let kind = self.topics.map(|topics| format!(" AND t.is_topic = {}", i64::from(topics))).unwrap_or_default();
        let text = match (self.text, self.in_fields) {
            ("", _) => "$1 <> ''",
            (_, false) => r"t.folded_name LIKE $1 ESCAPE '\'",
            (_, true) => r"(t.folded_name LIKE $1 ESCAPE '\' OR t.folded_fields LIKE $1 ESCAPE '\')",
        };
        let live = if self.deleted { "t.live = 0" } else { "t.live > 0" };
        (format!("{live}{kind} AND {text}"), [containing(self.text).into()])
    }
}

impl Sql {
    pub(super) async fn summarize(&mut self, subject: &Subject, history: &History) -> Result<(), Error> {
        self.run("DELETE FROM subjects WHERE subject = $1", cells![subject]).await?;
        let Some(newest) = history.latest().or(history.0.last()) else { return Ok(()) };
        let row = cells![
            subject,
            subject.context(),
            subject.name(),
            i64::from(subject.is_topic()),
            history.live().count() as i64,
            newest.version,
            subject.to_string().to_lowercase(),
            self.keys(subject.context(), newest.id).await?.fields.to_lowercase(),
        ];
        self.run("INSERT INTO subjects VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", row).await
    }

    /// Each with whether it has a live version. No context means all.
    pub async fn subject_names(&mut self, context: Option<&str>, topics: bool) -> Result<Vec<(Subject, bool)>, Error> {
        let statement =
            "SELECT subject, live FROM subjects WHERE is_topic = $1 AND $2 IN ('', context) ORDER BY subject";
        let read = |row: &mut Row| Ok((row.text()?.parse()?, row.int()? > 0));
        self.all(statement, cells![i64::from(topics), context.unwrap_or_default()], read).await
    }

    /// Those of this name in any context, the default one first.
    pub async fn namesakes(&mut self, name: &str) -> Result<Vec<Subject>, Error> {
        self.all("SELECT subject FROM subjects WHERE name = $1 ORDER BY context", cells![name], |row| {
            row.text()?.parse()
        })
        .await
    }

    pub async fn with_more_live_than(&mut self, most: i64) -> Result<Vec<Subject>, Error> {
        self.all("SELECT subject FROM subjects WHERE live > $1", cells![most], |row| row.text()?.parse()).await
    }

    pub async fn count_subjects(&mut self, filter: &Filter<'_>) -> Result<i64, Error> {
        let (condition, cells) = filter.condition();
        self.number(&format!("SELECT COUNT(*) FROM subjects t WHERE {condition}"), &cells).await
    }

    pub async fn subject_rows(
        &mut self,
        filter: &Filter<'_>,
        offset: i64,
        limit: i64,
    ) -> Result<Vec<SubjectRow>, Error> {
        let (condition, [text]) = filter.condition();
        self.rows_of(&format!("{condition} ORDER BY subject LIMIT $2 OFFSET $3"), cells![text, limit, offset]).await
    }

    pub async fn subject_row(&mut self, subject: &Subject) -> Result<Option<SubjectRow>, Error> {
        Ok(self.rows_of("subject = $1", cells![subject]).await?.pop())
    }

    /// The page is cut out before the joins.
    async fn rows_of(&mut self, selection: &str, cells: &[Cell]) -> Result<Vec<SubjectRow>, Error> {
        let statement = format!(
            "SELECT page.subject, page.live, {SUMMARY}, COALESCE(own.settings, '{{}}')
             FROM (SELECT subject, live, newest FROM subjects t WHERE {selection}) page
             JOIN versions v ON v.subject = page.subject AND v.version = page.newest
             LEFT JOIN settings own ON own.scope = page.subject ORDER BY page.subject"
        );
        let read = |row: &mut Row| {
            let (subject, live) = (row.text()?.parse()?, row.int()?);
            Ok(SubjectRow { subject, live, newest: read_summary(row)?, own_settings: row.json()? })
        };
        self.all(&statement, cells, read).await
    }
}
