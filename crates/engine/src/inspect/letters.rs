//! A table's dead letters, by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use frazil_table::Table;
use frazil_table::dead_letters::{self, DeadLetter};
use futures::TryStreamExt;

use super::within_patience;
use crate::Error;

/// Of the values of all examples together. Later examples go without.
const MAX_KEPT_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct LetterGroup {
    pub count: u64,
    pub field: Option<String>,
    /// The first of them.
    pub example: DeadLetter,
}

#[derive(Debug, Default)]
pub struct LetterGroups {
    groups: BTreeMap<(String, Option<String>), LetterGroup>,
    kept_bytes: usize,
}

impl LetterGroups {
    /// Oldest first. If this is given up on, what it has counted stays.
    pub async fn add_all_of(&mut self, main: &Table) -> Result<(), Error> {
        let Some(table) = dead_letters::load(main).await? else { return Ok(()) };
        let mut letters = dead_letters::stream(&table).await?;
        while let Some(letter) = letters.try_next().await? {
            self.add(letter);
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    fn add(&mut self, mut example: DeadLetter) {
        let field = example.cause.field.as_deref().map(without_indexes);
        let group = self.groups.entry((example.cause.kind.clone(), field.clone())).or_insert_with(|| {
            example.value.take_if(|value| self.kept_bytes + value.len() > MAX_KEPT_BYTES);
            self.kept_bytes += example.value.as_ref().map_or(0, Vec::len);
            LetterGroup { count: 0, field, example }
        });
        group.count += 1;
    }

    pub fn largest_first(self) -> Vec<LetterGroup> {
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }
}

/// `items[2].sku` and `items[7].sku` are one cause.
fn without_indexes(path: &str) -> String {
    let mut pieces = path.split('[');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |path, piece| path + "[" + piece.trim_start_matches(|letter: char| letter.is_ascii_digit()))
}

/// With those that are not in the dead-letter table yet. None if another engine has left the figure out.
pub async fn count_dead_letters(table: &Table) -> Result<Option<u64>, Error> {
    let published = dead_letters::load(table).await?.map_or(Some(0), |letters| letters.totals().rows);
    let unpublished = dead_letters::unpublished(table).await?;
    Ok(published.map(|published| published + unpublished))
}

pub async fn find_dead_letter(
    main: &Table,
    is_meant: impl Fn(&DeadLetter) -> bool,
) -> Result<Option<DeadLetter>, Error> {
    within_patience("the dead-letter table", async {
        let Some(table) = dead_letters::load(main).await? else { return Ok(None) };
        let mut letters = dead_letters::stream(&table).await?;
        while let Some(letter) = letters.try_next().await? {
            if is_meant(&letter) {
                return Ok(Some(letter));
            }
            tokio::task::consume_budget().await;
        }
        Ok(None)
    })
    .await
}
