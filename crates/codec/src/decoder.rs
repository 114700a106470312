//! One schema version, bound to one table layout.

use frazil_columns::{Batch, Shape, WantedRow};

use crate::fault::Decoded;
use crate::format::Message;
use crate::lockstep::{Group, Program};
use crate::scalar::{Moment, Text};
use crate::sink::{CELL_BYTES, ColumnSink, Plan, Readable, Sink};
use crate::{Fault, Format, Parts, Scratch};

/// What a row took, and what of its message it does not hold.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    /// An estimate, on the high side.
    pub bytes: usize,
    /// Times whose nanoseconds were cut to microseconds.
    pub rounded_times: u64,
    /// JSON keys and Protobuf fields that the message's own schema does not have.
    pub unknown_fields: u64,
    /// Values of inferred JSON, other than null, that are kept in the rest column.
    pub rest_values: u64,
}

/// A value for one of a row's columns that do not come from the payload.
#[derive(Debug, Clone, Copy)]
pub enum Extra<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Micros(i64),
    Properties(&'a [(Vec<u8>, Option<Vec<u8>>)]),
}

/// Why a message has not become a row.
#[derive(Debug)]
pub enum Setback {
    Fault(Fault),
    /// It has keys that may deserve columns.
    NewKeys,
    /// It has something for the rest column, and there is none.
    NoRestColumn,
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

#[derive(Debug)]
pub struct Decoder {
    format: Format,
    plan: Plan,
    lockstep: Option<Program>,
    max_row_bytes: usize,
}

impl Decoder {
    /// `row` is the format's schema as fitted to `shape`, or to a shape that evolved into it.
    pub fn new(format: Format, shape: &Shape, row: &WantedRow, max_row_bytes: usize) -> Self {
        let plan = Plan::new(format.schema(), shape, row);
        Self { lockstep: Program::new(&format, &plan, max_row_bytes), plan, format, max_row_bytes }
    }

    #[inline]
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// Reads the first payloads together, as far as that goes, and gives their number. Those that the group has then
    /// no row for are to be [appended](Self::append) alone, and so is one that is given as None.
    pub fn read_group<'a>(&self, payloads: impl Iterator<Item = Option<&'a [u8]>>, group: &mut Group) -> usize {
        group.read(self.lockstep.as_ref(), payloads)
    }

    /// Completes the next row that a group has appended. After a fault, the batch is to be cut back.
    pub fn append_extras(&self, extras: &[Extra], batch: &mut Batch, scratch: &mut Scratch) -> Result<usize, Fault> {
        let (reckoned, variants) = (batch.leaves.len() * CELL_BYTES, scratch.variants.get_or_insert_default());
        let mut sink = ColumnSink::new(&self.plan, &mut batch.leaves, variants, self.max_row_bytes, &[]);
        sink.append_extras(extras).map(|()| sink.row_bytes - reckoned + extras.len() * CELL_BYTES)
    }

    /// Adds the message to a batch of this decoder's shape. On a setback the batch is as it was.
    ///
    /// There is an extra for each of the row's, except the rest column. Without `may_grow`, new keys go into that.
    pub fn append(
        &self,
        parts: Parts,
        extras: &[Extra],
        may_grow: bool,
        batch: &mut Batch,
        scratch: &mut Scratch,
    ) -> Result<Tally, Setback> {
        let mut variants = scratch.variants.take().unwrap_or_default();
        let payload = parts.value.unwrap_or_default();
        let read = |message: Message| {
            let mut sink = ColumnSink::new(&self.plan, &mut batch.leaves, &mut variants, self.max_row_bytes, payload);
            let outcome = sink.append_row(message).and_then(|()| sink.append_extras(extras));
            let tally = Tally { bytes: sink.row_bytes, rounded_times: sink.rounded_times, ..Tally::default() };
            outcome.inspect_err(|_| batch.abandon_row()).map(|()| tally)
        };
        let outcome = self.format.attempt(parts, scratch, read);
        let variants = scratch.variants.insert(variants);
        let tally = outcome?;
        let mut sink = ColumnSink::new(&self.plan, &mut batch.leaves, variants, self.max_row_bytes, &[]);
        if scratch.has_new_keys && may_grow {
            batch.abandon_row();
            return Err(Setback::NewKeys);
        }
        if !sink.append_rest(&scratch.rest) {
            batch.abandon_row();
            return Err(Setback::NoRestColumn);
        }
        batch.finish_row();
        let bytes = tally.bytes + scratch.rest.len();
        Ok(Tally { bytes, unknown_fields: scratch.unknown_fields, rest_values: scratch.rest_values, ..tally })
    }
}

impl Readable for Extra<'_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        match self {
            Self::Null => sink.null(at)?,
            Self::Integer(value) => sink.integer(at, value),
            Self::Text(text) => sink.text(at, text.into()),
            Self::Bytes(bytes) => sink.bytes(at, bytes),
            Self::Micros(count) => {
                sink.timestamp(at, Moment::from_count(count, frazil_schema::TimeUnit::Micros), true)?
            }
            Self::Properties(pairs) => {
                let mut map = sink.begin_map(at);
                for (name, value) in pairs {
                    let place = sink.key(&mut map)?;
                    sink.text(place, Text::checked(name)?);
                    let place = sink.value(&map);
                    match value {
                        Some(value) => sink.text(place, Text::checked(value)?),
                        None => sink.null(place)?,
                    }
                }
                sink.end_map(map)?;
            }
        }
        Ok(())
    }
}
