//! What a JSON Schema says beyond the shape of a value: ranges, patterns, lengths and the like.

use frazil_schema::{Constraint, SchemaError, Step, read_deep_json};
use jsonschema::paths::LocationSegment;
use serde_json::Value;

use crate::fault::{Decoded, FaultKind};

#[derive(Debug)]
pub(crate) struct Validator(Vec<(Vec<Step>, jsonschema::Validator)>);

impl Validator {
    pub fn new(constraints: &[Constraint]) -> Result<Self, SchemaError> {
        let compile = |constraint: &Constraint| match jsonschema::validator_for(&constraint.json_schema) {
            Ok(validator) => Ok((constraint.place.clone(), validator)),
            Err(error) => Err(SchemaError::new(format!("the JSON Schema is not valid: {error}"))),
        };
        constraints.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn check(&self, bytes: &[u8]) -> Decoded {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let document: Value = read_deep_json(bytes).map_err(|error| FaultKind::Malformed.because(error))?;
        self.0.iter().try_for_each(|(place, validator)| check_at(validator, place, &document))
    }
}

fn check_at(validator: &jsonschema::Validator, place: &[Step], value: &Value) -> Decoded {
    let Some((step, rest)) = place.split_first() else {
        return validator.validate(value).map_err(|error| {
            // Masked, because the value may be of any size.
            let fault = FaultKind::InvalidValue.because(error.masked_with("the value"));
            error.instance_path().iter().rev().fold(fault, |fault, segment| match segment {
                LocationSegment::Property(name) => fault.in_field(&name),
                LocationSegment::Index(index) => fault.in_item(index),
            })
        });
    };
    let item = |(index, item)| check_at(validator, rest, item).map_err(|fault| fault.in_item(index));
    let member = |name: &str, member| check_at(validator, rest, member).map_err(|fault| fault.in_field(name));
    match (step, value) {
        (Step::Present, Value::Null) => Ok(()),
        (Step::Each, Value::Array(items)) => items.iter().enumerate().try_for_each(item),
        (Step::Each, Value::Object(members)) => members.iter().try_for_each(|(name, value)| member(name, value)),
        (Step::Index(index), _) => item((*index, &value[*index])),
        (Step::Key(name), _) => member(name, &value[*name]),
        _ => check_at(validator, rest, value),
    }
}
