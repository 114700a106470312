//! The type language of `key.type` and `value.type`: what a type means, and how its values are encoded.

mod shape;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::shape::Shaper;
use self::syntax::{Expression, Form, Mistake, Notation, Parsed};
use crate::files::{self, SchemaFiles};
use crate::pulsar::{SchemaInfo, SchemaType, primitive_info};
use crate::{ByteOrder, JsonDialect, MessageType, SchemaError, Type, Wire, avro, short_name};

/// A type that a user has given.
#[derive(Debug, Clone)]
pub struct Declared {
    pub message: MessageType,
    /// The Pulsar schema that says the same, if there is one.
    pub info: Option<SchemaInfo>,
}

pub fn parse(text: &str, files: &Arc<dyn SchemaFiles>) -> Result<Declared, SchemaError> {
    syntax::parse(text).and_then(|expression| declare(&expression, files)).map_err(|mistake| point_at(text, mistake))
}

/// The type of a column in a `.csv` schema.
pub(crate) fn cell_type(text: &str) -> Result<Type, SchemaError> {
    let files: Arc<dyn SchemaFiles> = Arc::new(BTreeMap::new());
    let cell = syntax::parse(text).and_then(|cell| Shaper::new(&files, Notation::Csv).cell(&cell));
    cell.map_err(|mistake| point_at(text, mistake))
}

/// One line, so that it can stand in a log.
fn point_at(text: &str, Mistake { at, reason }: Mistake) -> SchemaError {
    const SHOWN: usize = 40;
    let (before, after) = text.split_at(at);
    let column = before.chars().count();
    let before: String = before.chars().skip(column.saturating_sub(SHOWN)).collect();
    let after: String = after.chars().take(SHOWN).collect();
    SchemaError::new(format!("{reason} (at column {}: {before}>>{after})", column + 1))
}

fn declare(expression: &Expression, files: &Arc<dyn SchemaFiles>) -> Parsed<Declared> {
    let is_binary = expression.notation.is_none_or(|notation| notation == Notation::Binary);
    let unregistered = |message| Ok(Declared { message, info: None });
    match &expression.form {
        Form::Named(notation, name) => return load(expression, *notation, name, files),
        Form::Windowed(key, Some(layout)) if is_binary => {
            return unregistered(MessageType::window(declare(key, files)?.message, *layout));
        }
        // Null is a message without a value, so the one other member is encoded as it would be alone.
        Form::Union(members) if is_binary => {
            if let [present] = members.iter().filter(|member| !member.is_null()).collect::<Vec<_>>()[..]
                && !is_plain(present)
            {
                let Declared { message, info } = declare(present, files)?;
                return Ok(Declared { message: if members.len() > 1 { message.optional() } else { message }, info });
            }
        }
        _ => {}
    }

    let notation =
        if is_binary { implied_notation(expression)? } else { expression.notation.unwrap_or(Notation::Json) };
    let (schema, constraints) = Shaper::new(files, notation).finish(expression)?;
    let (wire, info) = match notation {
        Notation::Binary => {
            (Wire::Plain { integers: ByteOrder::BigEndian, charset: None }, primitive_info(schema.root.present()))
        }
        Notation::Avro => {
            let text = avro::print(&schema).or_else(|error| expression.mistake(error.to_string()))?;
            // A broker refuses a union at the top.
            (Wire::Avro, (!matches!(schema.root, Type::Union(_))).then(|| SchemaInfo::new(SchemaType::Avro, text)))
        }
        Notation::Json | Notation::JsonSchema => (Wire::Json { dialect: JsonDialect::Plain, constraints }, None),
        Notation::Csv => (Wire::Csv, None),
        Notation::Xml => (Wire::Xml { root: short_name(schema.type_name(schema.root.present())).to_owned() }, None),
        Notation::Protobuf => return expression.mistake("protobuf holds only a named message, as in protobuf:Order"),
    };
    Ok(Declared { message: MessageType { schema, wire }, info })
}

fn load(expression: &Expression, notation: Notation, name: &str, files: &Arc<dyn SchemaFiles>) -> Parsed<Declared> {
    files::find(files, name, notation.extension().unwrap_or_default())
        .or_else(|why| expression.mistake(why.to_string()))
}

/// Whether its values fill a payload by themselves, without JSON around them.
fn is_plain(expression: &Expression) -> bool {
    let is_scalar = match &expression.form {
        Form::Simple(ty) => ty.is_scalar(),
        form => matches!(form, Form::Enum(_)),
    };
    is_scalar && expression.notation.is_none_or(|notation| notation == Notation::Binary)
}

/// For a type without a notation of its own: that of the types inside it; or else binary for scalars, and JSON.
fn implied_notation(expression: &Expression) -> Parsed<Notation> {
    fn gather<'e>(expression: &'e Expression, found: &mut Vec<(Notation, &'e Expression)>) {
        match expression.notation {
            None | Some(Notation::Binary) => expression.parts().iter().for_each(|part| gather(part, found)),
            Some(Notation::JsonSchema) => found.push((Notation::Json, expression)),
            Some(notation) => found.push((notation, expression)),
        }
    }
    let mut inner = Vec::new();
    gather(expression, &mut inner);
    let Some(&(first, _)) = inner.first() else {
        let is_union_of_scalars = matches!(&expression.form, Form::Union(members) if members.iter().all(is_plain));
        return Ok(if is_plain(expression) || is_union_of_scalars { Notation::Binary } else { Notation::Json });
    };
    match inner.iter().find(|(notation, _)| *notation != first || !matches!(first, Notation::Avro | Notation::Json)) {
        None => Ok(first),
        Some((notation, part)) => part.mistake(format!(
            "{} cannot encode the type around this one; begin the whole type with a notation that can, such as json: or avro:",
            notation.name()
        )),
    }
}
