//! Avro: schemas with everything that their authors wrote, and the specification's rules of resolution.

mod defaults;
mod example;
mod findings;
mod model;
mod parse;
mod print;
mod resolution;
mod sample;
mod survey;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use frazil_schema::pulsar::{SchemaInfo, SchemaType};
pub(crate) use model::Schema;
pub(crate) use survey::{defines, needs};

use self::print::{Layout, print};
use crate::reading::{Findings, Reading};
use crate::{FieldNode, Invalid, Scrutiny, Source};

impl Schema {
    pub fn parse(source: &Source, scrutiny: Scrutiny) -> Result<Self, Invalid> {
        parse::parse(source, scrutiny)
    }

    pub fn printed(&self) -> String {
        print(self, Layout::Printed)
    }

    pub fn normalized(&self) -> String {
        print(self, Layout::Normalized)
    }

    pub fn resolved(&self) -> String {
        print(self, Layout::Resolved)
    }

    pub fn fields(&self) -> Vec<FieldNode> {
        tree::Tree::of(self).nodes
    }

    pub fn reads(&self, writer: &Self, reading: Reading) -> Findings {
        findings::findings(self, writer, reading)
    }

    pub fn to_pulsar(&self) -> Result<SchemaInfo, Invalid> {
        if self.root.is_union() {
            return Err(Invalid::new(
                "Pulsar does not take a union at the top of a schema; put it in a record's field",
            ));
        }
        Ok(SchemaInfo::new(SchemaType::Avro, self.resolved()))
    }
}
