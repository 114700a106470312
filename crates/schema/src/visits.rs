//! The limits on what a schema stands for. References can make a small document stand for a huge one.

use crate::SchemaError;

/// Counts the parts of a schema as they are visited.
#[derive(Default)]
pub(crate) struct Visits(usize);

impl Visits {
    pub fn count(&mut self) -> Result<(), SchemaError> {
        const MAX_VISITS: usize = 100_000;
        self.0 += 1;
        if self.0 > MAX_VISITS {
            return Err(SchemaError::new(format!("the schema has more than the limit of {MAX_VISITS} parts")));
        }
        Ok(())
    }
}
