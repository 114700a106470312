use frazil_schema::pulsar::SchemaInfo;

use crate::check::{Findings, Reading};
use crate::{FieldNode, Invalid, Scrutiny, Source};

#[derive(Debug)]
pub(crate) struct Schema;

pub(crate) fn needs(_text: &str) -> Result<Vec<String>, Invalid> {
    unimplemented!()
}
impl Schema {
    pub fn parse(_source: &Source, _scrutiny: Scrutiny) -> Result<Self, Invalid> {
        unimplemented!()
    }
    pub fn printed(&self) -> String {
        unimplemented!()
    }
    pub fn normalized(&self) -> String {
        unimplemented!()
    }
    pub fn fields(&self) -> Vec<FieldNode> {
        unimplemented!()
    }
    pub fn reads(&self, _writer: &Self, _reading: Reading) -> Findings {
        unimplemented!()
    }
    pub fn serialized(&self) -> String {
        unimplemented!()
    }
    pub fn without_extensions(&self) -> String {
        unimplemented!()
    }
    pub fn to_pulsar(&self, _message: Option<&str>) -> Result<SchemaInfo, Invalid> {
        unimplemented!()
    }
}
pub(crate) fn from_pulsar(_data: &[u8]) -> Option<Source> {
    unimplemented!()
}
