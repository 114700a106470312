//! One row of CSV. Every value is quoted, as KSML does it, so that an empty cell can stand for null.

use frazil_schema::{Type, Value};

use super::Fit;
use crate::fault::Decoded;
use crate::leaf::Leaf;

pub(super) fn write(fit: &Fit, value: &Value, out: &mut Vec<u8>) -> Decoded {
    let mut cells = Vec::new();
    let mut add = |ty: &Type, value: &Value| {
        let (ty, value) = fit.member(ty, value, 0)?;
        cells.push(match fit.leaf(ty, value)? {
            Leaf::Null => String::new(),
            leaf => format!("\"{}\"", leaf.text()?.replace('"', "\"\"")),
        });
        Ok(())
    };
    match &fit.schema.root {
        Type::Record(id) => fit.each_field(*id, value, 0, |field, value| add(&field.ty, value))?,
        list @ Type::List(element) => (fit.items(list, value)?.iter().enumerate())
            .try_for_each(|(index, item)| add(element, item).map_err(|fault| fault.in_item(index)))?,
        scalar => add(scalar, value)?,
    }
    out.extend_from_slice(cells.join(",").as_bytes());
    Ok(())
}
