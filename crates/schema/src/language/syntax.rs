//! The type language's grammar: from text to a tree that knows where each part was written.

use crate::{MAX_NESTING, Type, WindowLayout, parse_interval, suggestion};

pub(super) type Parsed<T> = Result<T, Mistake>;

pub(super) struct Mistake {
    /// A byte offset in the text.
    pub at: usize,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    Binary,
    Json,
    Avro,
    Protobuf,
    JsonSchema,
    Csv,
    Xml,
}

const NOTATIONS: [(&str, Notation); 7] = [
    ("binary", Notation::Binary),
    ("json", Notation::Json),
    ("avro", Notation::Avro),
    ("protobuf", Notation::Protobuf),
    ("jsonschema", Notation::JsonSchema),
    ("csv", Notation::Csv),
    ("xml", Notation::Xml),
];

const KEYWORDS: &str =
    "any null none boolean byte short int long float double bytes string struct enum list map tuple union windowed";

impl Notation {
    fn named(word: &str) -> Option<Self> {
        NOTATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, notation)| *notation)
    }

    pub fn name(self) -> &'static str {
        NOTATIONS[self as usize].0
    }

    /// That of its schema files.
    pub fn extension(self) -> Option<&'static str> {
        match self {
            Self::Binary | Self::Json => None,
            Self::Avro => Some(".avsc"),
            Self::Protobuf => Some(".proto"),
            Self::JsonSchema => Some(".json"),
            Self::Csv => Some(".csv"),
            Self::Xml => Some(".xsd"),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Expression {
    pub at: usize,
    /// The one written directly before it.
    pub notation: Option<Notation>,
    pub form: Form,
}

#[derive(Debug, Clone)]
pub(super) enum Form {
    /// A type that one word names.
    Simple(Type),
    Enum(Vec<String>),
    List(Box<Expression>),
    Map(Box<Expression>),
    Tuple(Vec<Expression>),
    /// No member is a union itself.
    Union(Vec<Expression>),
    /// With a layout, the window is written as Kafka Streams does and not as a record.
    Windowed(Box<Expression>, Option<WindowLayout>),
    Named(Notation, String),
}

impl Expression {
    pub fn parts(&self) -> &[Expression] {
        match &self.form {
            Form::List(inner) | Form::Map(inner) | Form::Windowed(inner, _) => std::slice::from_ref(inner),
            Form::Tuple(members) | Form::Union(members) => members,
            Form::Simple(_) | Form::Enum(_) | Form::Named(..) => &[],
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.form, Form::Simple(Type::Null))
    }

    pub fn mistake<T>(&self, reason: impl Into<String>) -> Parsed<T> {
        Err(Mistake { at: self.at, reason: reason.into() })
    }
}

pub(super) fn parse(text: &str) -> Parsed<Expression> {
    let mut parser = Parser { text, rest: text.trim_start_matches('\u{feff}') };
    let expression = parser.expression(None, 0)?;
    match parser.peek() {
        None => Ok(expression),
        Some(',') => parser.mistake("several types need ( ) around them for a tuple, or union( )"),
        Some(_) => parser.mistake("the type should have ended here"),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    /// Where the next token begins.
    fn offset(&mut self) -> usize {
        self.peek();
        self.text.len() - self.rest.len()
    }

    fn mistake<T>(&mut self, reason: impl Into<String>) -> Parsed<T> {
        Err(Mistake { at: self.offset(), reason: reason.into() })
    }

    fn eat(&mut self, mark: char) -> bool {
        self.peek();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char, what: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { self.mistake(format!("expected {what}")) }
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.peek();
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|letter| !belongs(letter)).unwrap_or(self.rest.len()));
        taken.trim_end()
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|letter| letter.is_alphanumeric() || "_.-?".contains(letter))
    }

    /// `outer` is the nearest notation further out, which a bare schema name takes.
    fn expression(&mut self, outer: Option<Notation>, depth: usize) -> Parsed<Expression> {
        if depth > MAX_NESTING {
            return self.mistake(format!("the type nests deeper than the limit of {MAX_NESTING} levels"));
        }
        let (at, before) = (self.offset(), self.rest);
        let word = self.word();
        let notation = Notation::named(word);
        let form = match (notation, self.eat(':')) {
            (Some(_), true) => self.form(notation, depth)?,
            (Some(notation), false) => default_form(notation, at)?,
            (None, true) => {
                let hint = suggestion(word, NOTATIONS.map(|(name, _)| name));
                return Err(Mistake { at, reason: format!("there is no notation {word:?}{hint}") });
            }
            (None, false) => {
                self.rest = before;
                self.form(outer, depth)?
            }
        };
        Ok(Expression { at, notation, form })
    }

    fn form(&mut self, notation: Option<Notation>, depth: usize) -> Parsed<Form> {
        let at = self.offset();
        let inner = |parser: &mut Self| parser.expression(notation, depth + 1);
        if self.eat('[') {
            let element = if self.peek() == Some(']') { simple(at, Type::Any) } else { inner(self)? };
            return self.expect(']', "] to close the list").map(|()| Form::List(Box::new(element)));
        }
        let word = self.word();
        if let Some(ty) = simple_type(word) {
            return Ok(Form::Simple(ty));
        }
        match word {
            "" if self.peek() != Some('(') => self.mistake("expected a type"),
            "" | "tuple" => self.members(inner).map(Form::Tuple),
            "union" => self.members(inner).map(flatten).map(Form::Union),
            "enum" => self.symbols().map(Form::Enum),
            "map" if self.peek() != Some('(') => Ok(Form::Map(Box::new(simple(at, Type::Any)))),
            "list" | "map" | "windowed" => {
                self.expect('(', &format!("( and a type after {word}"))?;
                let inner = Box::new(inner(self)?);
                let form = match word {
                    "list" => Form::List(inner),
                    "map" => Form::Map(inner),
                    _ => Form::Windowed(inner, self.window_layout()?),
                };
                self.expect(')', &format!(") to close {word}, which takes one type")).map(|()| form)
            }
            _ => match notation.filter(|notation| notation.extension().is_some() && self.peek() != Some('(')) {
                Some(notation) => Ok(Form::Named(notation, word.to_owned())),
                None => Err(Mistake { at, reason: unknown_type(word) }),
            },
        }
    }

    fn members<T>(&mut self, mut member: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect('(', "( and a list")?;
        let mut members = vec![member(self)?];
        while self.eat(',') {
            members.push(member(self)?);
        }
        self.expect(')', "a comma or )").map(|()| members)
    }

    fn symbols(&mut self) -> Parsed<Vec<String>> {
        let mut seen = std::collections::HashSet::new();
        self.members(|parser| {
            let at = parser.offset();
            let symbol = match ['"', '\''].into_iter().find(|quote| parser.eat(*quote)) {
                Some(quote) => {
                    let unclosed = || Mistake { at, reason: "the quote is not closed".to_owned() };
                    let symbol;
                    (symbol, parser.rest) = parser.rest.split_once(quote).ok_or_else(unclosed)?;
                    symbol
                }
                None => parser.take_while(|letter| !",()[]\"".contains(letter)),
            };
            match symbol {
                "" => Err(Mistake { at, reason: "expected a symbol".to_owned() }),
                _ if !seen.insert(symbol) => Err(Mistake { at, reason: format!("{symbol:?} is listed twice") }),
                _ => Ok(symbol.to_owned()),
            }
        })
    }

    fn window_layout(&mut self) -> Parsed<Option<WindowLayout>> {
        if !self.eat(',') {
            return Ok(None);
        }
        let at = self.offset();
        let size = match self.take_while(|letter| !",)".contains(letter)) {
            "session" => return Ok(Some(WindowLayout::Session)),
            size => parse_interval(size)
                .map_err(|why| Mistake { at, reason: format!("{why}; for a session window, write session") })?,
        };
        let has_sequence = self.eat(',');
        let at = self.offset();
        if has_sequence && self.word() != "changelog" {
            return Err(Mistake { at, reason: "only changelog can follow a window's size".to_owned() });
        }
        Ok(Some(WindowLayout::Time { size_millis: size.as_millis() as i64, has_sequence }))
    }
}

fn simple(at: usize, ty: Type) -> Expression {
    Expression { at, notation: None, form: Form::Simple(ty) }
}

fn simple_type(word: &str) -> Option<Type> {
    Some(match word {
        "any" | "?" => Type::Any,
        "null" | "none" => Type::Null,
        "boolean" => Type::Boolean,
        "byte" => Type::Byte,
        "short" => Type::Short,
        "int" | "integer" => Type::Int,
        "long" => Type::Long,
        "float" => Type::Float,
        "double" => Type::Double,
        "bytes" => Type::Bytes,
        "string" | "str" => Type::TEXT,
        "struct" => Type::AnyObject,
        _ => return None,
    })
}

/// What a notation stands for when no type follows it.
fn default_form(notation: Notation, at: usize) -> Parsed<Form> {
    Ok(match notation {
        Notation::Binary => Form::Simple(Type::Bytes),
        Notation::Json => Form::Simple(Type::Any),
        Notation::Xml => Form::Simple(Type::AnyObject),
        Notation::Csv => Form::List(Box::new(simple(at, Type::TEXT))),
        Notation::Avro | Notation::Protobuf | Notation::JsonSchema => {
            let name = notation.name();
            let reason =
                format!("{name} needs a schema's name, as in {name}:Order; without a type, the topic's schema is used");
            return Err(Mistake { at, reason });
        }
    })
}

fn flatten(members: Vec<Expression>) -> Vec<Expression> {
    let parts = |member: Expression| match member.form {
        Form::Union(inner) if member.notation.is_none() => inner,
        _ => vec![member],
    };
    members.into_iter().flat_map(parts).collect()
}

fn unknown_type(word: &str) -> String {
    // Pulsar's and SQL's names for the same types are not near them in spelling.
    let hint = match word.to_lowercase().as_str() {
        "int8" | "tinyint" => "; the nearest is byte".to_owned(),
        "int16" | "smallint" => "; the nearest is short".to_owned(),
        "int64" | "bigint" => "; the nearest is long".to_owned(),
        "text" | "varchar" => "; the nearest is string".to_owned(),
        "date" | "time" | "timestamp" | "instant" | "decimal" | "uuid" => {
            return format!("the language has no {word}; a named schema can hold one, as in avro:Order");
        }
        _ => suggestion(word, KEYWORDS.split(' ').chain(NOTATIONS.map(|(name, _)| name))),
    };
    let as_schema = if word.starts_with(char::is_uppercase) {
        format!(", and a schema is named as in avro:{word}")
    } else {
        String::new()
    };
    format!("there is no type {word:?}{hint}{as_schema}")
}
