//! The whole database as JSON Lines: a header, a line for each row, and a count that shows that none is missing.

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Store;
use super::migrations::{FORMAT, check_known};
use super::sql::Cell;
use crate::json::json_of;
use crate::{Error, ErrorKind};

/// Each with its key, which is its first columns. Sessions are left out.
const TABLES: [(&str, &[&str]); 10] = [
    ("counters", &["name"]),
    ("schemas", &["context", "id"]),
    ("schema_references", &["subject", "version", "context", "id"]),
    ("versions", &["subject", "version"]),
    ("subjects", &["subject"]),
    ("settings", &["scope"]),
    ("strategies", &["subject"]),
    ("uploads", &["subject", "fingerprint"]),
    ("audit", &["id"]),
    ("accounts", &["name"]),
];
const PAGE_ROWS: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Row(String, Vec<Cell>),
    Header { frazil_registry: i64 },
    End { rows: u64 },
}

impl Store {
    /// As of one moment. It stops early if the receiver goes away.
    pub async fn export(&self, pages: &mpsc::Sender<Result<String, Error>>) -> Result<(), Error> {
        let (mut sql, mut count) = (self.snapshot().await?, 0);
        // Rows of a newer format must not go out under this one's number.
        sql.known_format().await?;
        let mut text = json_of(&Line::Header { frazil_registry: FORMAT }) + "\n";
        for (table, key) in TABLES {
            let (columns, mut last) = (key.join(", "), Vec::new());
            loop {
                let after = format!("WHERE ({columns}) > ({})", placeholders(key.len()));
                let after = if last.is_empty() { "" } else { &after };
                let statement = format!("SELECT * FROM {table} {after} ORDER BY {columns} LIMIT {PAGE_ROWS}");
                let rows = sql.rows(&statement, &last).await?;
                if rows.is_empty() {
                    break;
                }
                for row in rows {
                    let cells: Vec<_> = row.0.collect();
                    last = cells.iter().take(key.len()).cloned().collect();
                    text += &(json_of(&Line::Row(table.to_owned(), cells)) + "\n");
                    count += 1;
                }
                if pages.send(Ok(std::mem::take(&mut text))).await.is_err() {
                    return Ok(());
                }
            }
        }
        let _ = pages.send(Ok(text + &json_of(&Line::End { rows: count }) + "\n")).await;
        Ok(())
    }

    /// Into a database without a registry, in one transaction. Gives the number of rows.
    pub async fn restore(&self, backup: impl BufRead) -> Result<u64, Error> {
        let wrong = |why: &dyn std::fmt::Display| ErrorKind::InvalidValue.because(why);
        let mut sql = self.write().await?;
        if sql.known_format().await? != 0 {
            return Err(wrong(&"there is a registry here already, and a backup is restored only into a new one"));
        }
        let (mut count, mut format, mut has_ended) = (0, None, false);
        for (number, line) in (1..).zip(backup.lines()) {
            let line = line.map_err(|error| wrong(&format_args!("line {number} cannot be read: {}", error.kind())))?;
            let line = line.trim_start_matches('\u{feff}').trim();
            match (serde_json::from_str(line), format, has_ended) {
                _ if line.is_empty() => {}
                (Ok(Line::Header { frazil_registry: found @ 1.. }), None, _) => {
                    check_known("the backup", found)?;
                    sql.migrate_to(found).await?;
                    format = Some(found);
                }
                (_, None, _) => return Err(wrong(&"it is not a file that `frazil schema export` wrote")),
                (Ok(Line::Row(table, cells)), _, false) if TABLES.iter().any(|(known, _)| *known == table) => {
                    let statement = format!("INSERT INTO {table} VALUES ({})", placeholders(cells.len()));
                    let inserted = sql.run(&statement, &cells).await;
                    inserted.map_err(|error| error.kind.because(format_args!("line {number}: {error}")))?;
                    count += 1;
                }
                (Ok(Line::End { rows }), _, false) => has_ended = rows == count,
                _ => return Err(wrong(&format_args!("line {number} is damaged"))),
            }
        }
        if !has_ended {
            return Err(wrong(&"it is not whole: lines are missing"));
        }
        sql.migrate_to(FORMAT).await?;
        sql.commit().await.map(|()| count)
    }
}

fn placeholders(count: usize) -> String {
    (1..=count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}
