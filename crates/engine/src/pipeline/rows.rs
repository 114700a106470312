//! Messages into their rows. No I/O.

use std::ops::Range;
use std::sync::Arc;

use frazil_codec::{Decoder, Extra, Fault, Group, Parts, Scratch, Setback, Tally};
use frazil_columns::Batch;
use frazil_table::dead_letters::Cause;

use super::worker::Work;
use crate::Counts;
use crate::binding::{MetadataBuffers, Recipe};
use crate::source::{Content, Message};

pub(super) enum Unstored {
    Bad(Cause),
    NewKeys,
    NoRestColumn,
}

impl From<Setback> for Unstored {
    #[cold]
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Fault(fault) => Self::Bad(cause_of(&fault)),
            Setback::NewKeys => Self::NewKeys,
            Setback::NoRestColumn => Self::NoRestColumn,
        }
    }
}

pub(crate) fn cause_of(fault: &Fault) -> Cause {
    Cause {
        kind: fault.kind().name().to_owned(),
        field: Some(fault.path()).filter(|path| !path.is_empty()),
        message: fault.message().to_owned(),
    }
}

pub(super) struct RowMaker {
    recipe: Arc<Recipe>,
    scratch: Scratch,
    key: Vec<u8>,
    metadata: MetadataBuffers,
}

impl RowMaker {
    pub fn new(recipe: Arc<Recipe>) -> Self {
        let (scratch, key, metadata) = Default::default();
        Self { recipe, scratch, key, metadata }
    }

    pub fn into_unknown_keys(mut self) -> Vec<String> {
        self.scratch.take_unknown_keys()
    }

    /// Reads the first messages together, while they have one schema. Gives their number, which is at least one, and
    /// the decoder of those that the group has rows for.
    pub fn read_group<'w>(
        &self,
        messages: &[&dyn Message],
        work: &'w Work,
        group: &mut Group,
    ) -> (usize, Option<&'w Decoder>) {
        let schema = messages[0].schema();
        let alike = messages.iter().take_while(|message| message.schema() == schema);
        let Some(decoder) = work.bindings.decoder(schema).ok().filter(|_| !self.recipe.decoding.has_changes()) else {
            return (alike.count(), None);
        };
        let payloads =
            alike.map(|message| if let Content::Value(bytes) = message.content() { Some(bytes) } else { None });
        (decoder.read_group(payloads, group), Some(decoder))
    }

    /// Like [`Self::append`], for some of the rows that a group has read from these messages.
    pub fn append_read(
        &mut self,
        (group, rows): (&mut Group, Range<usize>),
        messages: &[&dyn Message],
        (decoder, work): (&Decoder, &Work),
        batch: &mut Batch,
        counts: &mut Counts,
    ) -> Result<usize, Unstored> {
        let (columns, rows_before) = (&self.recipe.metadata_columns, batch.rows());
        let mut tally = group.append(rows.clone(), batch);
        for message in messages[rows.clone()].iter().take_while(|_| !columns.is_empty()) {
            let extras = self.metadata.values(columns, *message, &work.partition);
            let added = decoder.append_extras(&extras[..columns.len()], batch, &mut self.scratch);
            tally.bytes += added.inspect_err(|_| batch.truncate(rows_before)).map_err(Setback::Fault)?;
        }
        counts.stored += rows.len() as u64;
        counts.written += rows.len() as u64;
        counts.rounded_times += tally.rounded_times;
        Ok(tally.bytes)
    }

    /// Gives about how many bytes the batch has gained. On an error it is as it was.
    #[inline]
    pub fn append(
        &mut self,
        message: &dyn Message,
        work: &Work,
        may_grow: bool,
        batch: &mut Batch,
        counts: &mut Counts,
    ) -> Result<usize, Unstored> {
        let (value, decoder): (_, &Decoder) = match (message.content(), work.bindings.decoder(message.schema())) {
            (Content::Value(bytes), Ok(decoder)) => (Some(bytes), decoder),
            (Content::Value(_), Err(cause)) => return Err(Unstored::Bad(cause.clone())),
            (Content::Refused(_, cause), _) => return Err(Unstored::Bad(cause.clone())),
            (Content::Damaged(_, cause), _) => return Err(Unstored::Bad(cause)),
            (Content::Tombstone, Ok(decoder)) if decoder.format().reads_tombstones() => (None, decoder),
            (Content::Tombstone, Err(cause)) if work.bindings.holds_pairs() => {
                return Err(Unstored::Bad(cause.clone()));
            }
            (Content::Tombstone, _) => {
                counts.tombstones += 1;
                return Ok(0);
            }
        };
        let key = if decoder.format().reads_key() { message.key(&mut self.key) } else { None };
        let (columns, scratch) = (&self.recipe.metadata_columns, &mut self.scratch);
        let has_changes = self.recipe.decoding.has_changes();
        if columns.is_empty() && !has_changes {
            let tally = decoder.append(Parts { key, value }, &[], may_grow, batch, scratch)?;
            return Ok(count(&[tally], counts));
        }
        let mut extras = self.metadata.values(columns, message, &work.partition);
        let Some(event) = value.filter(|_| has_changes) else {
            let tally = decoder.append(Parts { key, value }, &extras, may_grow, batch, scratch)?;
            return Ok(count(&[tally], counts));
        };
        let (changes, rows_before) = (self.recipe.decoding.changes(event).map_err(Setback::Fault)?, batch.rows());
        let tallies = changes.iter().map(|change| {
            extras[columns.len()] = Extra::Text(change.kind);
            decoder.append(Parts { key, value: Some(&change.row) }, &extras, may_grow, batch, scratch)
        });
        let tallies = tallies.collect::<Result<Vec<_>, _>>().inspect_err(|_| batch.truncate(rows_before))?;
        Ok(count(&tallies, counts))
    }
}

#[inline]
fn count(rows: &[Tally], counts: &mut Counts) -> usize {
    *(if rows.is_empty() { &mut counts.without_rows } else { &mut counts.stored }) += 1;
    for row in rows {
        counts.written += 1;
        counts.rounded_times += row.rounded_times;
        counts.unknown_fields += row.unknown_fields;
        counts.rest_values += row.rest_values;
    }
    rows.iter().map(|row| row.bytes).sum()
}
