//! A schema that a message may have named by accident counts only once a message decodes by it. No I/O.

use frazil_codec::{Fault, Format, Parts, Scratch};

use super::labels::Open;
use super::naming::{Naming, Sign};
use crate::binding::{Layouts, WriterSchema};
use crate::job::Decoding;

/// The schemas that have failed their trial within one delivery, so that none is prepared twice.
pub(super) type Candidates = Vec<(Naming<Sign>, WriterSchema)>;

pub(super) fn try_out(schema: &WriterSchema, message: &Open, decoding: &Decoding) -> Result<(), Fault> {
    let Layouts::Known(formats) = &schema.layouts else { return Ok(()) };
    let (key, value) = (message.key.as_deref(), message.value.as_deref());
    let check = |format: &Format| {
        let mut scratch = Scratch::default();
        let Some(event) = value.filter(|_| decoding.has_changes()) else {
            return format.check(Parts { key, value }, &mut scratch);
        };
        let changes = decoding.changes(event)?;
        changes.iter().try_for_each(|change| format.check(Parts { key, value: Some(&change.row) }, &mut scratch))
    };
    formats.iter().map(check).reduce(Result::or).unwrap_or(Ok(()))
}
