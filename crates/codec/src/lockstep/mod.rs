//! Reading a group of messages in lockstep: the first field of them all, then the second, and so on.
//!
//! One message is a chain in which each value's place depends on the one before, and every null, length and type is a
//! branch to mispredict. Across messages, a field is one short loop whose turns depend on nothing but their own row.
//!
//! This path decides nothing. It takes messages as they are commonly written, and drops any other: that one is then
//! read alone, and the general reader gives its row or its fault. The tests hold the two to the same rows.

mod cells;
mod input;
mod outline;
mod output;
mod pause;
mod rows;

use std::ops::Range;

use frazil_columns::{Batch, LeafBuffer};

use self::cells::Cells;
use self::input::Input;
pub(crate) use self::input::{Ahead, DROP, Ends};
pub(crate) use self::outline::{Absent, Gap, Level, Outline, Repeat, Symbols, Target};
use self::pause::Pause;
pub(crate) use self::rows::{ByRow, Row, Rows};
use crate::fault::Decoded;
use crate::format::Encoding;
use crate::sink::{ColumnSink, Plan, VariantBuffers};
use crate::{Format, Scratch, Tally, avro, json, protobuf};

/// With fewer rows, the work for each field outweighs what its loop saves.
const FEWEST_ROWS: usize = 8;

/// A format's fields, compiled against a table's columns.
#[derive(Debug)]
pub(crate) struct Program {
    steps: Steps,
    /// What every payload begins with.
    frame: Vec<u8>,
    outline: Outline,
    pause: Pause,
}

#[derive(Debug)]
enum Steps {
    Avro(avro::Steps),
    Protobuf(protobuf::Steps),
    Json(json::Steps),
}

impl Program {
    /// None for other formats, and for rows with variants or with unions of several types.
    pub fn new(format: &Format, plan: &Plan, max_row_bytes: usize) -> Option<Self> {
        let (frame, format) = match format.encoding() {
            Encoding::Framed(frame, data) if frame.is_in_payload => (frame.bytes.clone(), data),
            _ => (Vec::new(), format),
        };
        let mut outline = Outline::new(plan, max_row_bytes).filter(|outline| outline.most_rows() >= FEWEST_ROWS)?;
        let root = Level::root(plan);
        let steps = match format.encoding() {
            Encoding::Avro => Steps::Avro(avro::Steps::new(format, root, &mut outline)?),
            Encoding::Protobuf(_) => Steps::Protobuf(protobuf::Steps::new(format, root, &mut outline)?),
            Encoding::Json(_, None) => Steps::Json(json::Steps::new(format, root, &mut outline)?),
            _ => return None,
        };
        Some(Self { steps, frame, outline, pause: Pause::default() })
    }
}

/// Messages that were read together, and have yet to be appended. A thread reuses it.
#[derive(Default)]
pub struct Group {
    input: Input,
    cells: Cells,
    /// Rows from this one on were not read.
    len: usize,
    rounded_times: ByRow<u32>,
    /// For the values that the general reader is asked for.
    scratch: Scratch,
    variants: VariantBuffers,
    value: [LeafBuffer; 1],
}

impl Group {
    pub const MOST_MESSAGES: usize = Rows::MOST;

    /// Gives how many of the payloads it has gone through. None stands for a message that is to be read alone.
    pub(crate) fn read<'a>(
        &mut self,
        program: Option<&Program>,
        payloads: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> usize {
        self.len = 0;
        // The tests and the fuzzer give mostly bad messages, and want them all tried.
        let is_tried = |program: &&Program| cfg!(any(test, fuzzing)) || !program.pause.skips_group();
        let Some(program) = program.filter(is_tried) else { return payloads.count() };
        let Program { steps, frame, outline, .. } = program;
        let payloads = payloads.take(outline.most_rows()).map(|payload| payload?.strip_prefix(&frame[..]));
        let (count, rows) = self.input.fill(&outline.constants, payloads);
        if rows.len() < FEWEST_ROWS {
            return count;
        }
        (self.len, self.rounded_times) = (count, ByRow::default());
        self.cells.reset(outline, count);
        match steps {
            Steps::Avro(steps) => steps.read(self, &rows),
            Steps::Protobuf(steps) => steps.read(self, &rows),
            Steps::Json(steps) => steps.read(self, &rows),
        }
        if let Some(rest) = &outline.rest {
            self.fill(&rows, rest);
        }
        self.cells.sort();
        program.pause.note(2 * rows.iter().filter(|row| self.input.is_at_end(*row)).count() < rows.len());
        count
    }

    /// How many messages in a row, from this one on, have become rows.
    pub fn rows_from(&self, first: usize) -> usize {
        (first..self.len).take_while(|row| self.input.is_at_end(Row::new(*row))).count()
    }

    /// Adds some of those to a batch of the decoder's shape. Their extras are yet to be added.
    pub fn append(&mut self, rows: Range<usize>, batch: &mut Batch) -> Tally {
        debug_assert!(self.rows_from(rows.start) >= rows.len());
        let rounded_times = rows.clone().map(|row| u64::from(self.rounded_times[Row::new(row)])).sum();
        let bytes = output::append(&mut self.cells, self.input.bytes(), rows, batch);
        Tally { bytes, rounded_times, ..Tally::default() }
    }

    /// Divides rows into those for which `test` says true and the others. It also says how far each moves on.
    #[inline(never)]
    pub(crate) fn split(&mut self, rows: &Rows, mut test: impl FnMut(Ahead, Row) -> (bool, u32)) -> [Rows; 2] {
        rows.split(|row| self.input.step(row, |ahead| test(ahead, row)))
    }

    /// Moves each row on by the size that it is given.
    #[inline(never)]
    pub(crate) fn advance(&mut self, rows: &Rows, mut size: impl FnMut(Ahead, Row) -> u32) {
        rows.iter().for_each(|row| self.input.step(row, |ahead| ((), size(ahead, row))));
    }

    /// A row's message from a place where it has stood.
    pub(crate) fn bytes_from(&self, row: Row, at: u32) -> &[u8] {
        self.input.bytes_from(row, at).unwrap_or_default()
    }

    /// Stores the value that `quick` finds in each row, and moves on by its size. Gives the rows where it finds none.
    #[inline(never)]
    pub(crate) fn take(&mut self, rows: &Rows, into: &Target, quick: impl Fn(Ahead) -> Option<(u64, u32)>) -> Rows {
        let ((values, slots), mut missed) = (self.cells.values(into), Rows::default());
        for row in rows.iter() {
            self.input.step(row, |ahead| match quick(ahead) {
                Some((value, size)) => (values[slots[row] as usize] = value, size),
                None => (missed.push(row), 0),
            });
        }
        missed
    }

    /// Has the general reader give each row's value. `read` says how many of the bytes it has left.
    pub(crate) fn take_slowly(
        &mut self,
        rows: &Rows,
        into: &Target,
        read: impl Fn(&[u8], &mut Scratch, &mut ColumnSink) -> Decoded<usize>,
    ) {
        let (values, slots) = self.cells.values(into);
        for row in rows.iter() {
            let Some(rest) = self.input.rest(row) else { continue };
            self.value[0].values.clear();
            let mut sink = ColumnSink::new(&into.alone, &mut self.value, &mut self.variants, input::BYTES, rest);
            let left = read(rest, self.scratch.reset(), &mut sink).ok().filter(|_| self.scratch.unknown_fields == 0);
            self.rounded_times[row] += sink.rounded_times as u32;
            let size = left.map(|left| (rest.len() - left) as u32);
            let cell = size.and_then(|_| into.cell(&self.value[0].values, |bytes| self.input.keep(bytes)));
            values[slots[row] as usize] = cell.unwrap_or(0);
            self.input.step(row, |_| ((), cell.and(size).unwrap_or(DROP)));
        }
    }

    /// Moves past a value that is left out. `skip` says how many of the bytes it has left.
    #[inline(never)]
    pub(crate) fn skip(&mut self, rows: &Rows, skip: impl Fn(&[u8]) -> Decoded<usize>) {
        for row in rows.iter() {
            let size = self.input.rest(row).and_then(|rest| Some(rest.len() - skip(rest).ok()?));
            self.input.step(row, |_| ((), size.map_or(DROP, |size| size as u32)));
        }
    }

    pub(crate) fn drop_rows(&mut self, rows: &Rows) {
        self.advance(rows, |_, _| DROP);
    }

    pub(crate) fn set(&mut self, rows: &Rows, into: &Target, value: u64) {
        let (values, slots) = self.cells.values(into);
        rows.iter().for_each(|row| values[slots[row] as usize] = value);
    }

    pub(crate) fn fill(&mut self, rows: &Rows, gap: &Gap) {
        if !rows.is_empty() {
            self.cells.fill(rows, gap);
        }
    }

    /// A column that is required has no gap for a null.
    pub(crate) fn fill_or_drop(&mut self, rows: &Rows, gap: Option<&Gap>) {
        match gap {
            Some(gap) => self.fill(rows, gap),
            None => self.drop_rows(rows),
        }
    }

    pub(crate) fn end_record(&mut self, rows: &Rows, absent: &[Absent]) {
        for column in absent {
            match column {
                Absent::Null(gap) => self.fill(rows, gap),
                Absent::Marker(target) => self.set(rows, target, 1),
            }
        }
    }

    /// Reads the first item of each row's list, then the second, and so on. `item` gives the rows that have another.
    pub(crate) fn each_item(&mut self, mut rows: Rows, list: &Repeat, mut item: impl FnMut(&mut Self, &Rows) -> Rows) {
        /// A list that goes on this long after nearly all others have ended is read more quickly alone.
        const STRAGGLING: usize = 32;
        let mut index = 0;
        while !rows.is_empty() {
            if (index >= STRAGGLING && rows.len() < FEWEST_ROWS / 2) || !self.cells.add_items(&rows, list, index == 0) {
                return self.drop_rows(&rows);
            }
            (rows, index) = (item(self, &rows), index + 1);
        }
    }

    /// Drops the rows whose map may have had the key before that was just read.
    pub(crate) fn check_key(&mut self, rows: &Rows, key: &Target) {
        let repeated = self.cells.repeated_keys(rows, key, self.input.bytes());
        self.drop_rows(&repeated);
    }

    /// Confines each row to the bytes that the length before it covers, until it [leaves](Self::leave) them.
    pub(crate) fn enter(&mut self, rows: &Rows) -> Ends {
        self.input.enter(rows)
    }

    /// Drops the rows that have not come exactly to their end.
    pub(crate) fn leave(&mut self, rows: &Rows, outer: &Ends) {
        self.input.leave(rows, outer);
    }
}
