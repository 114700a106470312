//! One schema version, bound to one table layout.

use std::sync::Arc;

use frazil_columns::{Batch, Shape, WantedRow};
use frazil_schema::Schema;
use frazil_schema::protobuf::ProtobufSchema;

use crate::avro::AvroMessage;
use crate::fault::{Fault, FaultKind};
use crate::json::{JsonMessage, JsonSchema};
use crate::protobuf::{self, ProtobufMessage};
use crate::sink::{ColumnSink, Plan, Readable};

/// A schema, and the encoding of the messages that it describes.
#[derive(Debug, Clone)]
pub struct Format(Arc<Encoding>);

#[derive(Debug)]
enum Encoding {
    Avro(Schema),
    Json(JsonSchema),
    Protobuf(ProtobufSchema),
}

impl Format {
    pub fn avro(schema: Schema) -> Self {
        Self(Arc::new(Encoding::Avro(schema)))
    }

    pub fn json(schema: Schema) -> Self {
        Self(Arc::new(Encoding::Json(JsonSchema::new(schema))))
    }

    pub fn protobuf(schema: ProtobufSchema) -> Self {
        Self(Arc::new(Encoding::Protobuf(schema)))
    }

    pub fn schema(&self) -> &Schema {
        match &*self.0 {
            Encoding::Avro(schema) => schema,
            Encoding::Json(json) => &json.schema,
            Encoding::Protobuf(protobuf) => &protobuf.schema,
        }
    }
}

/// Buffers that a thread reuses from one message to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    /// A stack of bit sets: which fields each open record has had.
    seen: Vec<u64>,
    pub(crate) text: Vec<u8>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) unknown_fields: u64,
}

/// One record's bit set in [`Scratch`].
#[derive(Clone, Copy)]
pub(crate) struct Seen(usize);

impl Scratch {
    #[inline]
    pub(crate) fn open_record(&mut self, fields: usize) -> Seen {
        let start = self.seen.len();
        for _ in 0..fields.div_ceil(64) {
            self.seen.push(0);
        }
        Seen(start)
    }

    /// False if the record has had this field already.
    #[inline]
    pub(crate) fn mark(&mut self, record: Seen, field: usize) -> bool {
        let is_new = !self.has(record, field);
        self.seen[record.0 + field / 64] |= 1 << (field % 64);
        is_new
    }

    #[inline]
    pub(crate) fn has(&self, record: Seen, field: usize) -> bool {
        self.seen[record.0 + field / 64] & (1 << (field % 64)) != 0
    }

    #[inline]
    pub(crate) fn close_record(&mut self, record: Seen) {
        self.seen.truncate(record.0);
    }

    #[inline]
    fn reset(&mut self) -> &mut Self {
        self.seen.clear();
        self.unknown_fields = 0;
        self
    }
}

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

    /// Adds the message to a batch of this decoder's shape. On a fault the batch is as it was.
    pub fn append(&self, bytes: &[u8], batch: &mut Batch, scratch: &mut Scratch) -> Result<Tally, Fault> {
        let tally = match &*self.format.0 {
            Encoding::Avro(schema) => return self.append_row(AvroMessage { schema, bytes }, batch),
            Encoding::Json(schema) => {
                self.append_row(JsonMessage { schema, bytes, scratch: scratch.reset() }, batch)?
            }
            Encoding::Protobuf(schema) => {
                match self.append_row(ProtobufMessage { schema, bytes, scratch: scratch.reset() }, batch) {
                    // Protobuf allows a field to come again. That is rare, so it is settled outside the reader.
                    Err(fault) if fault.kind() == FaultKind::Duplicate => {
                        let bytes = &protobuf::merge_repeats(schema, bytes)?;
                        self.append_row(ProtobufMessage { schema, bytes, scratch: scratch.reset() }, batch)?
                    }
                    outcome => outcome?,
                }
            }
        };
        Ok(Tally { unknown_fields: scratch.unknown_fields, ..tally })
    }

    #[inline]
    fn append_row(&self, message: impl Readable, batch: &mut Batch) -> Result<Tally, Fault> {
        let mut sink = ColumnSink::new(&self.plan, &mut batch.leaves, self.max_row_bytes);
        let outcome = sink.append_row(message);
        let tally = Tally { bytes: sink.row_bytes, rounded_times: sink.rounded_times, unknown_fields: 0 };
        match outcome {
            Ok(()) => batch.finish_row(),
            Err(_) => batch.abandon_row(),
        }
        outcome.map(|()| tally)
    }
}
