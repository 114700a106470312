//! Values read back from a file, matched to the table's columns by field id.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use frazil_columns::{Column, Kind, Primitive, Shape};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal { unscaled: i128, scale: u32 },
    Date { days: i32 },
    Time { micros: i64 },
    Timestamp { micros: i64, zoned: bool },
    TimestampNanos { nanos: i64, zoned: bool },
    Text(String),
    Uuid(uuid::Uuid),
    Bytes(Vec<u8>),
    Struct(Vec<(String, Cell)>),
    List(Vec<Cell>),
    Map(Vec<(Cell, Cell)>),
}

impl Cell {
    pub fn integer(&self) -> Option<i64> {
        match self {
            Cell::Integer(value) | Cell::Timestamp { micros: value, .. } => Some(*value),
            _ => None,
        }
    }

    pub(crate) fn into_text(self) -> Option<String> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn into_bytes(self) -> Option<Vec<u8>> {
        if let Cell::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

pub(super) fn rows(batch: &RecordBatch, shape: &Shape) -> Vec<Vec<Cell>> {
    records(batch.schema_ref().fields(), batch.columns(), batch.num_rows(), &shape.columns)
}

/// For each row, a cell for each column. A column that the file does not have is null.
fn records(fields: &Fields, arrays: &[ArrayRef], rows: usize, columns: &[Column]) -> Vec<Vec<Cell>> {
    let id_of = |field: &FieldRef| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse::<i32>().ok();
    let by_id: HashMap<_, _> =
        fields.iter().zip(arrays).filter_map(|(field, array)| Some((id_of(field)?, array))).collect();
    let mut records: Vec<_> = (0..rows).map(|_| Vec::with_capacity(columns.len())).collect();
    for column in columns {
        let found = by_id.get(&column.id).map_or_else(|| vec![Cell::Null; rows], |array| cells(array, column));
        records.iter_mut().zip(found).for_each(|(record, cell)| record.push(cell));
    }
    records
}

fn cells(array: &ArrayRef, column: &Column) -> Vec<Cell> {
    let (Kind::Struct(columns), Some(group)) = (&column.kind, array.as_struct_opt()) else {
        return (0..array.len()).map(|row| cell(array, row, column)).collect();
    };
    let named = |(row, record): (usize, Vec<Cell>)| match group.is_valid(row) {
        true => Cell::Struct(columns.iter().map(|column| column.name.clone()).zip(record).collect()),
        false => Cell::Null,
    };
    records(group.fields(), group.columns(), group.len(), columns).into_iter().enumerate().map(named).collect()
}

/// Of anything but a struct.
fn cell(array: &ArrayRef, row: usize, column: &Column) -> Cell {
    match (&column.kind, array.data_type()) {
        _ if array.is_null(row) => Cell::Null,
        (Kind::List(element), DataType::List(_)) => Cell::List(cells(&array.as_list::<i32>().value(row), element)),
        (Kind::Map(entry), DataType::Map(..)) => {
            let entries = array.as_map().value(row);
            Cell::Map(
                cells(entries.column(0), &entry[0]).into_iter().zip(cells(entries.column(1), &entry[1])).collect(),
            )
        }
        (Kind::Variant(_), DataType::Struct(_)) => super::variant::cell(array.as_struct(), row),
        (Kind::Primitive(primitive), _) => primitive_cell(array, row, *primitive),
        _ => unreadable(array),
    }
}

pub(super) fn primitive_cell(array: &ArrayRef, row: usize, primitive: Primitive) -> Cell {
    match array.data_type() {
        DataType::Boolean => Cell::Boolean(array.as_boolean().value(row)),
        DataType::Int32 => Cell::Integer(array.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Cell::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 if primitive == Primitive::Double => {
            Cell::Double(array.as_primitive::<Float32Type>().value(row).into())
        }
        DataType::Float32 => Cell::Float(array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => Cell::Double(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(_, scale) => Cell::Decimal {
            unscaled: array.as_primitive::<Decimal128Type>().value(row),
            scale: scale.unsigned_abs().into(),
        },
        DataType::Date32 => Cell::Date { days: array.as_primitive::<Date32Type>().value(row) },
        DataType::Time64(TimeUnit::Microsecond) => {
            Cell::Time { micros: array.as_primitive::<Time64MicrosecondType>().value(row) }
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => Cell::Timestamp {
            micros: array.as_primitive::<TimestampMicrosecondType>().value(row),
            zoned: primitive == Primitive::TimestampTz,
        },
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Cell::TimestampNanos {
            nanos: array.as_primitive::<TimestampNanosecondType>().value(row),
            zoned: primitive.is_instant(),
        },
        DataType::Utf8 => Cell::Text(array.as_string::<i32>().value(row).to_owned()),
        DataType::Binary => Cell::Bytes(array.as_binary::<i32>().value(row).to_vec()),
        DataType::LargeBinary => Cell::Bytes(array.as_binary::<i64>().value(row).to_vec()),
        DataType::FixedSizeBinary(_) => {
            let bytes = array.as_fixed_size_binary().value(row);
            let uuid = uuid::Uuid::from_slice(bytes).ok().filter(|_| primitive == Primitive::Uuid);
            uuid.map_or_else(|| Cell::Bytes(bytes.to_vec()), Cell::Uuid)
        }
        _ => unreadable(array),
    }
}

fn unreadable(array: &ArrayRef) -> Cell {
    Cell::Text(format!("<{}, which Frazil cannot show>", array.data_type()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int32Array, StructArray};
    use arrow_schema::Field;

    use super::*;

    #[test]
    fn the_fields_of_a_wide_struct_are_found_by_id() {
        const WIDTH: i32 = 9000;
        let field = |id: i32| {
            let metadata = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]);
            Field::new(format!("stored{id}"), DataType::Int32, true).with_metadata(metadata)
        };
        let arrays = (1..WIDTH).rev().map(|id| Arc::new(Int32Array::from(vec![id, 0])) as ArrayRef).collect();
        let group = StructArray::new((1..WIDTH).rev().map(field).collect(), arrays, Some(vec![true, false].into()));
        let columns = (1..=WIDTH).map(|id| Column::new(id, "c", false, Kind::Primitive(Primitive::Int))).collect();

        let found = cells(&(Arc::new(group) as ArrayRef), &Column::new(0, "wide", false, Kind::Struct(columns)));
        let values = (1..WIDTH).map(|id| Cell::Integer(id.into())).chain([Cell::Null]);
        assert_eq!(found, [Cell::Struct(values.map(|value| ("c".to_owned(), value)).collect()), Cell::Null]);
    }
}
