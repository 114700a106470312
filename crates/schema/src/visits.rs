//! The limits on what a schema stands for. References can make a small document stand for a huge one.

use crate::SchemaError;

const MAX_PARTS: usize = 100_000;
const MAX_MIB: usize = 64;

/// What a look at one element of a document is reckoned as.
pub(crate) const BYTES_FOR_A_LOOK: usize = 16;

/// Counts the parts of a schema as they are visited, and the bytes that are copied or searched there.
#[derive(Default)]
pub(crate) struct Visits {
    parts: usize,
    bytes: usize,
}

impl Visits {
    pub fn count(&mut self) -> Result<(), SchemaError> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(SchemaError::new(format!("the schema has more than the limit of {MAX_PARTS} parts")));
        }
        Ok(())
    }

    pub fn count_bytes(&mut self, bytes: usize) -> Result<(), SchemaError> {
        self.bytes += bytes;
        if self.bytes > MAX_MIB << 20 {
            return Err(SchemaError::new(format!("written out, the schema is larger than the limit of {MAX_MIB} MiB")));
        }
        Ok(())
    }
}
