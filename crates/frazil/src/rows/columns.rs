//! Which field each of a header's columns fills.

use std::collections::{HashMap, HashSet};

use csv::StringRecord;
use frazil_codec::{Fault, FaultKind, excerpt};
use frazil_schema::{Schema, TimeUnit, Type, Value, suggestion};

use super::Speller;
use super::envelope::{EVENT_TIME, MEMBERS, PROPERTIES, SCHEMA_VERSION, VALUE};

/// How far into nested records a column's name can reach, and how many names there can be.
const MAX_PATH: usize = 6;
const MAX_NAMES: usize = 20_000;

/// The way to a field: each step's name and type.
type Path<'s> = Vec<(String, &'s Type)>;

/// The names that a column can have.
pub struct Names<'s> {
    schema: &'s Schema,
    known: Vec<(String, Path<'s>)>,
    /// Their places, by their loose spellings.
    alike: HashMap<String, Vec<usize>>,
    /// The type of a column of any other name, if the schema leaves the names open.
    open: Option<&'s Type>,
}

/// Letter case, spaces and punctuation make no difference.
pub fn loosely(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl<'s> Names<'s> {
    pub fn of(schema: &'s Schema) -> Self {
        let mut names = Self { schema, known: Vec::new(), alike: HashMap::new(), open: None };
        match schema.root.present() {
            Type::Record(_) => names.add_fields(&schema.root, &Vec::new()),
            Type::Map { value, .. } => names.open = Some(value),
            Type::Any | Type::AnyObject => names.open = Some(&Type::TEXT),
            _ => names.known.push(("value".to_owned(), vec![(VALUE.to_owned(), &schema.root)])),
        }
        // In a pair, the value's fields can go without `value.` before them.
        let in_value =
            names.known.iter().filter_map(|(name, path)| Some((name.strip_prefix("value.")?.to_owned(), path.clone())));
        let taken: HashSet<_> = names.known.iter().map(|(name, _)| name).collect();
        let shorter: Vec<_> = in_value.filter(|(short, _)| !taken.contains(short)).collect();
        names.known.extend(shorter);
        for (place, (name, _)) in names.known.iter().enumerate() {
            names.alike.entry(loosely(name)).or_default().push(place);
        }
        names
    }

    fn add_fields(&mut self, ty: &'s Type, outer: &Path<'s>) {
        let Type::Record(id) = ty.present() else { return };
        for field in &self.schema.record(*id).fields {
            let path = [&outer[..], &[(field.name.clone(), &field.ty)]].concat();
            self.known.push((dotted(&path), path.clone()));
            if path.len() < MAX_PATH && self.known.len() < MAX_NAMES {
                self.add_fields(&field.ty, &path);
            }
        }
    }

    fn matches(&self, title: &str) -> Vec<Path<'s>> {
        let title = title.trim();
        let ty = match MEMBERS.into_iter().find(|member| member.eq_ignore_ascii_case(title)) {
            Some(member @ VALUE) => (member, &self.schema.root),
            Some(member @ PROPERTIES) => (member, &Type::AnyObject),
            Some(member @ EVENT_TIME) => (member, &Type::Timestamp { unit: TimeUnit::Millis, zoned: true }),
            Some(member @ SCHEMA_VERSION) => (member, &Type::Long),
            Some(member) => (member, &Type::TEXT),
            None => match self.open {
                Some(ty) if !title.is_empty() => (title, ty),
                _ => return self.fields_called(title),
            },
        };
        vec![vec![(ty.0.to_owned(), ty.1)]]
    }

    /// Those of exactly this name, or else those that it loosely names.
    fn fields_called(&self, title: &str) -> Vec<Path<'s>> {
        let loose = loosely(title);
        let alike = self.alike.get(&loose).into_iter().flatten().map(|place| &self.known[*place]);
        let is_exact = loose.is_empty() || alike.clone().any(|(name, _)| name == title);
        alike.filter(|(name, _)| !is_exact || name == title).map(|(_, path)| path.clone()).collect()
    }

    /// How many of a row's cells name a field.
    pub fn score(&self, cells: &StringRecord) -> usize {
        let is_title = |cell: &&str| cell.len() <= 1000 && !cell.contains('\n');
        cells.iter().take(MAX_NAMES).filter(is_title).filter(|cell| !self.matches(cell).is_empty()).count()
    }

    pub fn examples(&self) -> String {
        let names: Vec<_> = self.known.iter().take(5).map(|(name, _)| name.as_str()).collect();
        if names.is_empty() { "its columns".to_owned() } else { format!("a column such as {}", names.join(", ")) }
    }

    pub fn columns(&self, header: &StringRecord, skips_unknown: bool) -> Result<Columns<'s>, String> {
        let mut columns = Columns { schema: self.schema, fields: Vec::new(), is_used: vec![false; header.len()] };
        for (index, title) in header.iter().enumerate().filter(|(_, title)| !title.trim().is_empty()) {
            columns.is_used[index] = true;
            let shown = excerpt(title.trim().as_bytes());
            let path = match &self.matches(title)[..] {
                [only] => only.clone(),
                [] if skips_unknown => continue,
                [] => {
                    let hint = suggestion(title.trim(), self.known.iter().map(|(name, _)| name.as_str()));
                    return Err(format!(
                        "the schema has no field for the column {shown}{hint}. To leave it out, pass --skip-unknown-fields"
                    ));
                }
                [one, other, ..] => {
                    return Err(format!(
                        "the column {shown} is ambiguous: it could be {} or {}",
                        dotted(one),
                        dotted(other)
                    ));
                }
            };
            Node::insert(&mut columns.fields, &path, index).ok_or_else(|| {
                format!("the column {shown} is ambiguous: another column fills {} too", dotted(&path))
            })?;
        }
        Ok(columns)
    }
}

fn dotted(path: &Path) -> String {
    path.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(".")
}

pub struct Columns<'s> {
    schema: &'s Schema,
    fields: Vec<Node<'s>>,
    /// Which columns have a name.
    is_used: Vec<bool>,
}

/// A field that is filled by one column, or by columns for the fields inside it.
struct Node<'s> {
    name: String,
    ty: &'s Type,
    column: Option<usize>,
    inner: Vec<Node<'s>>,
}

impl<'s> Node<'s> {
    /// None if the field is filled already.
    fn insert(nodes: &mut Vec<Self>, path: &[(String, &'s Type)], column: usize) -> Option<()> {
        let ((name, ty), rest) = path.split_first()?;
        let index = nodes.iter().position(|node| node.name == *name).unwrap_or_else(|| {
            nodes.push(Self { name: name.clone(), ty, column: None, inner: Vec::new() });
            nodes.len() - 1
        });
        let node = Some(&mut nodes[index]).filter(|node| node.column.is_none())?;
        if !rest.is_empty() {
            return Self::insert(&mut node.inner, rest, column);
        }
        node.column = Some(column);
        node.inner.is_empty().then_some(())
    }

    fn is_blank(&self, cells: &[&str]) -> bool {
        self.column.is_none_or(|column| cells[column].is_empty()) && self.inner.iter().all(|node| node.is_blank(cells))
    }
}

impl Columns<'_> {
    pub fn value(&self, cells: &[&str], speller: &Speller) -> Result<Value, Fault> {
        let named = self.is_used.iter().rposition(|is_used| *is_used).map_or(0, |last| last + 1);
        let is_stray =
            |(index, cell): (usize, &&str)| self.is_used.get(index) != Some(&true) && !cell.trim().is_empty();
        if cells.len() < named {
            return Err(FaultKind::MissingField
                .because(format_args!("the row has {} of the header's {named} cells", cells.len())));
        }
        if let Some(index) = cells.iter().enumerate().position(is_stray) {
            let cell = excerpt(cells[index].as_bytes());
            return Err(FaultKind::Malformed
                .because(format_args!("cell {} holds {cell}, and its column has no name", index + 1)));
        }
        self.record(&self.fields, cells, speller)
    }

    /// A field whose cells are empty is left out, so that it takes its default.
    fn record(&self, nodes: &[Node], cells: &[&str], speller: &Speller) -> Result<Value, Fault> {
        let mut fields = Vec::with_capacity(nodes.len());
        for node in nodes {
            let is_optional = node.ty.is_nullable() || (node.name != VALUE && MEMBERS.contains(&node.name.as_str()));
            let value = match node.column {
                _ if is_optional && node.is_blank(cells) => Ok(Some(Value::Null)),
                Some(column) => speller.cell(self.schema, node.ty, cells[column]),
                None => self.record(&node.inner, cells, speller).map(Some),
            };
            fields.extend(
                value.map_err(|fault| fault.in_field(&node.name))?.map(|value| (node.name.as_str().into(), value)),
            );
        }
        Ok(Value::Map(fields))
    }
}

#[cfg(test)]
mod tests {
    use frazil_schema::{Field, Record};

    use super::*;

    #[test]
    fn a_wide_header_is_matched_exactly_where_it_can_be_and_otherwise_loosely() {
        let names = (0..9000).map(|number| format!("field_{number}")).chain(["a_b", "ab", "_"].map(str::to_owned));
        let mut schema = Schema::of(Type::Null);
        let record = Record::new("Row", names.map(|name| Field::new(name, Type::Int)).collect());
        schema.root = Type::Record(schema.add_record(record));
        let names = Names::of(&schema);

        assert_eq!(names.score(&(0..10_000).map(|number| format!("Field {number}")).collect()), 9000);
        let found = |title: &str| names.matches(title).iter().map(dotted).collect::<Vec<_>>().join(" ");
        assert_eq!(["ab", "A B", "_", "-", "c"].map(found), ["ab", "a_b ab", "_", "", ""]);
    }
}
