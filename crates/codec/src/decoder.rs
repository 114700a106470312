//! One schema version, bound to one table layout.

use frazil_columns::{Batch, Shape, WantedRow};

use crate::sink::{ColumnSink, Plan};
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
}

#[derive(Debug)]
pub struct Decoder {
    format: Format,
    plan: Plan,
    max_row_bytes: usize,
}

impl Decoder {
    /// `row` is the format's schema as fitted to `shape`, or to a shape that evolved into it.
    pub fn new(format: Format, shape: &Shape, row: &WantedRow, max_row_bytes: usize) -> Self {
        Self { format, plan: Plan::new(shape, row), max_row_bytes }
    }

    #[inline]
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// Adds the message to a batch of this decoder's shape. On a fault the batch is as it was.
    pub fn append(&self, parts: Parts, batch: &mut Batch, scratch: &mut Scratch) -> Result<Tally, Fault> {
        let tally = self.format.attempt(parts, scratch, |message| {
            let mut sink = ColumnSink::new(&self.plan, &mut batch.leaves, self.max_row_bytes);
            let outcome = sink.append_row(message);
            let tally = Tally { bytes: sink.row_bytes, rounded_times: sink.rounded_times, unknown_fields: 0 };
            match outcome {
                Ok(()) => batch.finish_row(),
                Err(_) => batch.abandon_row(),
            }
            outcome.map(|()| tally)
        })?;
        Ok(Tally { unknown_fields: scratch.unknown_fields, ..tally })
    }
}
