//! The types that every schema language is parsed into.

use std::sync::Arc;

/// A writer's schema. Records are held in a table, so that a type can refer to itself.
#[derive(Debug, Clone)]
pub struct Schema {
    pub root: Type,
    pub(crate) records: Vec<Record>,
}

impl Schema {
    #[inline]
    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[id.0]
    }

    /// Every record, in the order of [`RecordId::index`].
    pub fn records(&self) -> &[Record] {
        &self.records
    }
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
}

impl Type {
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

#[derive(Debug, Clone)]
pub struct Enum {
    pub name: String,
    /// Numbers and symbols, sorted by number. Avro numbers its symbols from zero.
    pub(crate) symbols: Vec<(i32, String)>,
}

impl Enum {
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
}
