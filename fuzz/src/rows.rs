//! What must hold for any payload in any format.

use std::cell::RefCell;
use std::sync::Arc;

use frazil_codec::{Decoder, Format, Group, Origin, Parts, Scratch, Tally};
use frazil_columns::{Batch, Layout, NewerTypes, PlainValues, Projection, SchemaVersion, Shape, WantedRow, fit};

const MAX_ROW_BYTES: usize = 1 << 20;
/// In the samples, the union of several types. With it no message is read in a group.
const UNION: &str = "either";

/// A format, bound to the table that a job would make for it.
pub struct Table {
    decoder: Decoder,
    layout: Arc<Layout>,
}

impl Table {
    /// One of each kind: of format version 2, of version 3, with fields left out, and without the union.
    pub fn all_for(format: &Format) -> Vec<Self> {
        let all = Projection::default();
        let names = format.schema().records().iter().flat_map(|record| &record.fields).map(|field| field.name.clone());
        let some = Projection { kept: None, excluded: names.clone().step_by(2).collect() };
        let regular = Projection { kept: None, excluded: names.filter(|name| name == UNION).collect() };
        let mut kinds = vec![(false, &all), (true, &all), (false, &some)];
        if !regular.excluded.is_empty() {
            kinds.push((false, &regular));
        }
        let kinds = kinds.into_iter().filter_map(|(is_newer, projection)| {
            let newer = NewerTypes { variants: is_newer, nanoseconds: is_newer };
            let mut row = WantedRow::with_types(format.schema(), newer).ok()?;
            projection.apply(&mut row);
            Self::new(format, &row)
        });
        kinds.collect()
    }

    pub fn new(format: &Format, row: &WantedRow) -> Option<Self> {
        let fitted = fit(&Shape::default(), row, &SchemaVersion { subject: String::new(), number: 0 }).ok()?;
        let decoder = Decoder::new(format.clone(), &fitted.shape, &fitted.row, MAX_ROW_BYTES);
        Some(Self { decoder, layout: Arc::new(Layout::new(fitted.shape).ok()?) })
    }

    /// The payload becomes one whole row or leaves no trace, and the short cuts change nothing.
    pub fn takes(&self, parts: Parts) -> bool {
        let [(long_outcome, long_batch), (outcome, batch)] = [true, false].map(|is_long| {
            frazil_codec::go_the_long_way(is_long);
            let mut batch = Batch::new(self.layout.clone());
            (self.decoder.append(parts, &[], false, &mut batch, &mut Scratch::default()), batch)
        });
        assert_eq!(format!("{outcome:?}"), format!("{long_outcome:?}"));
        assert_eq!(batch.leaves, long_batch.leaves);
        assert_eq!(batch.rows(), usize::from(outcome.is_ok()));
        for (leaf, buffer) in self.layout.leaves.iter().zip(&batch.leaves) {
            let values = PlainValues::new(&buffer.values, leaf.physical).count();
            let (rows, present) = match (leaf.max_definition, leaf.max_repetition) {
                (0, _) => (values, values),
                (highest, 0) => (buffer.definitions.len(), count(&buffer.definitions, highest)),
                (highest, _) => {
                    assert_eq!(buffer.repetitions.len(), buffer.definitions.len());
                    (count(&buffer.repetitions, 0), count(&buffer.definitions, highest))
                }
            };
            assert_eq!((rows, present), (batch.rows(), values), "column {}", leaf.column_id);
        }
        if let Parts { key: None, value: Some(payload) } = parts {
            self.check_in_group(payload);
        }
        outcome.is_ok()
    }

    /// Among copies of itself, whole and in halves, whatever a group takes has the row that it has alone. True if it
    /// takes any.
    pub fn check_in_group(&self, payload: &[u8]) -> bool {
        thread_local! {
            static GROUP: RefCell<Group> = RefCell::default();
        }
        let (front, back) = payload.split_at(payload.len() / 2);
        let payloads = [payload, front, back, payload, payload, back, front, payload];
        GROUP.with_borrow_mut(|group| {
            self.decoder.read_group(payloads.into_iter().map(Some), group);
            let [mut together, mut alone] = [(); 2].map(|()| Batch::new(self.layout.clone()));
            for (row, payload) in payloads.into_iter().enumerate() {
                if group.rows_from(row) > 0 {
                    let tally = group.append(row..row + 1, &mut together);
                    let own = self.decoder.append(payload.into(), &[], true, &mut alone, &mut Scratch::default());
                    assert_eq!(Tally { bytes: tally.bytes, ..own.unwrap() }, tally);
                }
            }
            assert_eq!(together.leaves, alone.leaves);
            together.rows() > 0
        })
    }
}

fn count(levels: &[u8], wanted: u8) -> usize {
    levels.iter().filter(|level| **level == wanted).count()
}

/// What is read can be printed, and what is written from it reads the same.
pub fn reads(format: &Format, parts: Parts) -> bool {
    let printed = |parts| {
        let (value, mut line) = (format.read(parts, &mut Scratch::default())?, Vec::new());
        format.write_json(&value, &mut line).map(|()| (value, String::from_utf8(line).unwrap()))
    };
    let Ok((value, line)) = printed(parts) else { return false };
    let mut payload = Vec::new();
    if let Ok(written) = format.write(&value, Origin::Program, &mut payload) {
        let key = written.key.flatten();
        let again = printed(Parts { key: key.as_deref(), value: (!written.is_null).then_some(&payload) });
        assert_eq!(again.map(|(_, line)| line).map_err(|fault| fault.to_string()), Ok(line));
    }
    true
}
