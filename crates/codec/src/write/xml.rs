//! One XML element, in the form that the reader takes back.

use frazil_schema::xml::{ATTRIBUTE_MARK, TEXT_FIELD};
use frazil_schema::{Type, Value};

use super::Fit;
use super::fit::untyped_leaf;
use crate::fault::{Decoded, FaultKind, deeper, excerpt};
use crate::leaf::Leaf;

const NIL: &str = r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true""#;

pub(super) fn write(fit: &Fit, root: &str, value: &Value, out: &mut Vec<u8>) -> Decoded {
    let mut document = Content::default();
    document.element(fit, if is_name(root) { root } else { "value" }, "", &fit.schema.root, value, 0)?;
    out.extend_from_slice(br#"<?xml version="1.0" encoding="UTF-8"?>"#);
    out.extend_from_slice(document.body.as_bytes());
    Ok(())
}

/// What goes into an element's start tag, and what between its tags.
#[derive(Default)]
struct Content {
    attributes: String,
    body: String,
}

impl Content {
    fn element(&mut self, fit: &Fit, name: &str, attributes: &str, ty: &Type, value: &Value, depth: usize) -> Decoded {
        let mut inner = Self { attributes: attributes.to_owned(), body: String::new() };
        inner.fill(fit, ty, value, depth)?;
        self.body += &format!("<{0}{1}>{2}</{0}>", checked_name(name)?, inner.attributes, inner.body);
        Ok(())
    }

    fn fill(&mut self, fit: &Fit, ty: &Type, value: &Value, depth: usize) -> Decoded {
        if matches!(ty.present(), Type::Union(_)) && !value.is_null() {
            return Err(FaultKind::WrongType.because("XML does not say which of a union's types a value has"));
        }
        match fit.member(ty, value, depth)? {
            (Type::Null | Type::Any, Value::Null) => self.attributes += NIL,
            (Type::Record(id), value) => {
                let is_tuple = fit.schema.record(*id).is_tuple;
                fit.each_field(*id, value, depth, |field, value| match value {
                    Value::Null if field.ty.is_nullable() => Ok(()),
                    _ => self.field(fit, &field.name, is_tuple, field.ty.present(), value, deeper(depth)?),
                })?;
            }
            (ty @ Type::List(element), value) => self.repeat(fit, "item", element, fit.items(ty, value)?, depth)?,
            (Type::Any, Value::List(items)) => self.repeat(fit, "item", &Type::Any, items, depth)?,
            (ty @ Type::Map { value: element, .. }, value) => fit.each_entry(ty, value, |key, item| {
                if is_name(key) {
                    return self.element(fit, key, "", element, item, deeper(depth)?);
                }
                self.element(fit, "entry", &format!(" key=\"{}\"", escape(key)?), element, item, deeper(depth)?)
            })?,
            (ty @ Type::AnyObject, value) | (ty @ Type::Any, value @ (Value::Map(_) | Value::Record(_))) => {
                fit.each_entry(ty, value, |name, item| self.field(fit, name, false, &Type::Any, item, deeper(depth)?))?;
            }
            (ty, value) => self.body += &text_of(fit, ty, value)?,
        }
        Ok(())
    }

    fn field(&mut self, fit: &Fit, name: &str, in_tuple: bool, ty: &Type, value: &Value, depth: usize) -> Decoded {
        let is_text = ty.is_scalar() || matches!((ty, value), (Type::Any, Value::String(_)));
        match (ty, value, name.strip_prefix(ATTRIBUTE_MARK).filter(|name| is_text && !in_tuple && is_name(name))) {
            (Type::List(element), ..) => self.repeat(fit, name, element, fit.items(ty, value)?, depth)?,
            (Type::Any, Value::List(items), _) => self.repeat(fit, name, ty, items, depth)?,
            (.., Some(_)) if name == TEXT_FIELD => self.body += &text_of(fit, ty, value)?,
            (.., Some(attribute)) => self.attributes += &format!(" {attribute}=\"{}\"", text_of(fit, ty, value)?),
            _ => self.element(fit, name, "", ty, value, depth)?,
        }
        Ok(())
    }

    fn repeat(&mut self, fit: &Fit, name: &str, ty: &Type, items: &[Value], depth: usize) -> Decoded {
        items.iter().enumerate().try_for_each(|(index, item)| {
            self.element(fit, name, "", ty, item, deeper(depth)?).map_err(|fault| fault.in_item(index))
        })
    }
}

fn text_of(fit: &Fit, ty: &Type, value: &Value) -> Decoded<String> {
    match if matches!(ty, Type::Any) { untyped_leaf(value) } else { fit.leaf(ty, value)? } {
        leaf @ (Leaf::Float(_) | Leaf::Double(_)) => Ok(leaf.text()?.replace("Infinity", "INF")),
        leaf => escape(&leaf.text()?),
    }
}

/// Line ends and tabs are escaped too, or a reader would normalise them.
fn escape(text: &str) -> Decoded<String> {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' | '<' | '>' | '"' | '\t' | '\n' | '\r' => escaped += &format!("&#{};", u32::from(letter)),
            ..' ' | '\u{fffe}' | '\u{ffff}' => {
                return Err(FaultKind::InvalidValue.because(format_args!("XML cannot hold the character {letter:?}")));
            }
            _ => escaped.push(letter),
        }
    }
    Ok(escaped)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
}

fn checked_name(name: &str) -> Decoded<&str> {
    let fault = || FaultKind::InvalidValue.because(format_args!("{} cannot name an element", excerpt(name.as_bytes())));
    if is_name(name) { Ok(name) } else { Err(fault()) }
}
