//! The types that every schema language is parsed into.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{SchemaError, VariantMark};

/// A namespace or package is written once, and stands in every name under it.
pub const MAX_NAME_BYTES: usize = 1024;

/// A writer's schema. Records are held in a table, so that a type can refer to itself.
#[derive(Debug, Clone)]
pub struct Schema {
    pub root: Type,
    pub(crate) records: Vec<Record>,
    /// On the root, or inside its lists and maps.
    pub variants: Vec<VariantMark>,
}

impl Schema {
    /// A schema without records, so far.
    pub fn of(root: Type) -> Self {
        Self { root, records: Vec::new(), variants: Vec::new() }
    }

    #[inline]
    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[id.0]
    }

    /// Every record, in the order of [`RecordId::index`].
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// A record that refers to itself is added without fields, and gets them through [`Schema::record_mut`].
    pub fn add_record(&mut self, record: Record) -> RecordId {
        self.records.push(record);
        RecordId(self.records.len() - 1)
    }

    pub fn record_mut(&mut self, id: RecordId) -> &mut Record {
        &mut self.records[id.0]
    }

    /// Takes in another schema's records, and gives its root as a type of this schema.
    pub(crate) fn import(&mut self, other: &Schema) -> Type {
        let shift = self.records.len();
        for mut record in other.records.iter().cloned() {
            record.fields.iter_mut().for_each(|field| field.ty.shift_records(shift));
            self.records.push(record);
        }
        let mut root = other.root.clone();
        root.shift_records(shift);
        root
    }

    /// A union's branches other than null, each with its index and a name that no other has. Columns carry these
    /// names, so the recipe never changes.
    pub fn named_branches<'t>(&self, branches: &'t [Type]) -> Vec<(usize, String, &'t Type)> {
        let mut names = HashSet::new();
        let named = present_branches(branches).map(|(index, ty)| {
            let full = self.type_name(ty);
            let mut name = short_name(full).to_owned();
            if names.contains(&name) {
                name = full.replace('.', "_");
            }
            while !names.insert(name.clone()) {
                name = format!("{name}_{index}");
            }
            (index, name, ty)
        });
        named.collect()
    }

    /// The member that a Rust enum's variant stands for: the named type of its name, or else the one in its place.
    pub fn variant_member(&self, members: &[Type], place: u32, name: &str) -> Option<usize> {
        let named = members.iter().position(|member| self.variant_name(member) == Some(name));
        named.or_else(|| present_branches(members).nth(place as usize).map(|(index, _)| index))
    }

    pub fn variant_name<'t>(&'t self, ty: &'t Type) -> Option<&'t str> {
        matches!(ty, Type::Record(_) | Type::Enum(_)).then(|| short_name(self.type_name(ty)))
    }

    pub fn type_name<'t>(&'t self, ty: &'t Type) -> &'t str {
        match ty {
            Type::Null => "null",
            Type::Boolean => "boolean",
            Type::Byte => "byte",
            Type::Short => "short",
            Type::Int => "int",
            Type::Long => "long",
            Type::UnsignedLong | Type::Decimal(_) => "decimal",
            Type::Float => "float",
            Type::Double => "double",
            Type::String(_) => "string",
            Type::Bytes => "bytes",
            Type::Uuid { .. } => "uuid",
            Type::Date => "date",
            Type::Time(_) => "time",
            Type::Timestamp { .. } => "timestamp",
            Type::List(_) => "array",
            Type::Map { .. } => "map",
            Type::Union(_) => "union",
            Type::Any => "any",
            Type::AnyObject => "struct",
            Type::Fixed { name, .. } => name,
            Type::Enum(declared) => &declared.name,
            Type::Record(id) => &self.record(*id).name,
        }
    }
}

pub(crate) fn check_length(full_name: String) -> Result<String, SchemaError> {
    if full_name.len() > MAX_NAME_BYTES {
        return Err(SchemaError::new(format!("a full name is longer than the limit of {MAX_NAME_BYTES} bytes")));
    }
    Ok(full_name)
}

/// Without its namespace or package.
pub fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A union's branches other than null, with their indexes.
#[inline]
pub fn present_branches(branches: &[Type]) -> impl Iterator<Item = (usize, &Type)> + Clone {
    branches.iter().enumerate().filter(|(_, ty)| !matches!(ty, Type::Null))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordId(pub(crate) usize);

impl RecordId {
    #[inline]
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug, Clone)]
pub enum Type {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    UnsignedLong,
    Float,
    Double,
    String(TextForm),
    Bytes,
    Fixed {
        name: Arc<str>,
        size: usize,
    },
    /// `binary` when it travels as 16 bytes and not as text.
    Uuid {
        binary: bool,
    },
    Decimal(Decimal),
    Date,
    Time(TimeUnit),
    /// An instant when `zoned`, otherwise a reading of a wall clock.
    Timestamp {
        unit: TimeUnit,
        zoned: bool,
    },
    Enum(Arc<Enum>),
    List(Box<Type>),
    Map {
        key: Box<Type>,
        value: Box<Type>,
    },
    Record(RecordId),
    /// The branches in the writer's order, `Null` among them if the value may be absent.
    Union(Vec<Type>),
    /// A value whose shape the schema leaves open.
    Any,
    /// Named values, whose names and shapes the schema leaves open.
    AnyObject,
}

impl Type {
    pub const TEXT: Type = Type::String(TextForm::Plain);

    pub fn map_of(value: Type) -> Type {
        Type::Map { key: Box::new(Type::TEXT), value: Box::new(value) }
    }

    /// Null goes last, so that a union's other branches keep their indexes.
    pub fn or_null(self) -> Type {
        match self {
            ty if ty.is_nullable() => ty,
            Type::Union(branches) => Type::Union(branches.into_iter().chain([Type::Null]).collect()),
            ty => Type::Union(vec![ty, Type::Null]),
        }
    }

    /// The type of a value that is not null. It is still a union if that leaves a choice.
    #[inline]
    pub fn present(&self) -> &Type {
        match self {
            Type::Union(branches) if branches.len() == 1 => &branches[0],
            _ => self.beside_null().0,
        }
    }

    /// Of a union of null and one other type, that type and its index. Of any other type, itself.
    #[inline(always)]
    pub fn beside_null(&self) -> (&Type, Option<usize>) {
        match self {
            Type::Union(branches) => match &branches[..] {
                [Type::Null, only] => (only, Some(1)),
                [only, Type::Null] => (only, Some(0)),
                _ => (self, None),
            },
            _ => (self, None),
        }
    }

    /// Whether a value of it holds no others.
    pub fn is_scalar(&self) -> bool {
        !matches!(
            self,
            Type::List(_) | Type::Map { .. } | Type::Record(_) | Type::Union(_) | Type::Any | Type::AnyObject
        )
    }

    fn shift_records(&mut self, shift: usize) {
        match self {
            Type::Record(id) => id.0 += shift,
            Type::List(inner) | Type::Map { value: inner, .. } => inner.shift_records(shift),
            Type::Union(branches) => branches.iter_mut().for_each(|branch| branch.shift_records(shift)),
            _ => {}
        }
    }

    pub fn is_nullable(&self) -> bool {
        match self {
            Type::Null => true,
            Type::Union(branches) => branches.iter().any(|branch| matches!(branch, Type::Null)),
            _ => false,
        }
    }
}

/// What a string holds, where the schema says so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextForm {
    Plain,
    /// Java's BigDecimal and BigInteger, which a JSON payload holds as a bare number.
    Number,
    /// An instant in ISO 8601, whose column is a timestamp.
    Instant,
    /// A decimal number that travels as a record of its scale and its unscaled bytes.
    ScaledDecimal,
    /// A decimal with a negative scale, which travels as the bytes of its number without so many zeros.
    Rounded {
        zeros: u16,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decimal {
    pub precision: u32,
    pub scale: u32,
    /// The number of bytes, when it travels as a `fixed`.
    pub fixed_size: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    #[inline]
    pub fn nanos(self) -> i64 {
        match self {
            TimeUnit::Millis => 1_000_000,
            TimeUnit::Micros => 1_000,
            TimeUnit::Nanos => 1,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Enum {
    pub name: String,
    /// Numbers and symbols, sorted by number. Avro numbers its symbols from zero.
    pub(crate) symbols: Vec<(i32, String)>,
    /// What a reader takes in place of a symbol that it lacks.
    pub default: Option<String>,
    /// The number that Python's client writes into JSON for each symbol. Empty unless the schema's author gave them.
    pub values: Vec<i64>,
}

impl Enum {
    pub fn new(name: String, symbols: impl IntoIterator<Item = String>) -> Self {
        Self { name, symbols: (0..).zip(symbols).collect(), ..Self::default() }
    }

    pub fn symbols(&self) -> impl Iterator<Item = &str> + Clone {
        self.symbols.iter().map(|(_, symbol)| symbol.as_str())
    }

    pub fn number_of(&self, symbol: &str) -> Option<i32> {
        self.symbols.iter().find(|(_, known)| known == symbol).map(|(number, _)| *number)
    }

    pub fn symbol_for_value(&self, value: i64) -> Option<&str> {
        self.symbols().zip(&self.values).find(|(_, known)| **known == value).map(|(symbol, _)| symbol)
    }

    #[inline]
    pub fn symbol(&self, number: i32) -> Option<&str> {
        let at_own_index = usize::try_from(number).ok().and_then(|index| self.symbols.get(index));
        match at_own_index {
            Some((found, symbol)) if *found == number => Some(symbol),
            _ => {
                let index = self.symbols.binary_search_by_key(&number, |(number, _)| *number).ok()?;
                Some(&self.symbols[index].1)
            }
        }
    }

    pub fn has_symbol(&self, text: &[u8]) -> bool {
        self.symbols.iter().any(|(_, symbol)| symbol.as_bytes() == text)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Record {
    /// With its namespace or package.
    pub name: String,
    pub fields: Vec<Field>,
    /// Names that a writer may know it by.
    pub aliases: Vec<String>,
    /// Its fields are `_1`, `_2` and so on, and JSON holds it as an array.
    pub is_tuple: bool,
    /// Holds wherever the record is used.
    pub variant: Option<VariantMark>,
}

impl Record {
    pub fn new(name: impl Into<String>, fields: Vec<Field>) -> Self {
        Self { name: name.into(), fields, ..Self::default() }
    }

    pub(crate) fn tuple(members: impl IntoIterator<Item = Type>) -> Self {
        let fields = (1..).zip(members).map(|(number, ty)| Field::new(format!("_{number}"), ty)).collect();
        Self { is_tuple: true, ..Self::new("Tuple", fields) }
    }
}

#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub doc: Option<String>,
    pub aliases: Vec<String>,
    /// The Protobuf field number.
    pub number: Option<u32>,
    /// The default as JSON text. Brokers store schemas without checking it against the type.
    pub default: Option<String>,
    pub variants: Vec<VariantMark>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            doc: None,
            aliases: Vec::new(),
            number: None,
            default: None,
            variants: Vec::new(),
        }
    }
}
