//! How a table changes to hold a schema version. Versions arrive in any order, and an older one undoes nothing.

mod matching;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt::Display;

use crate::{
    Column, Form, FormerName, Kind, Layout, MAX_COLUMNS, Misfit, PRESENT, Primitive, SchemaVersion, Shape, Wanted,
    WantedRow,
};

/// A table that holds a version, and that version's fields with their columns' ids.
#[derive(Debug, Clone)]
pub struct Fitted {
    pub shape: Shape,
    pub row: WantedRow,
}

/// How a table may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub evolves: bool,
    pub makes_new_fields_optional: bool,
    /// Otherwise a required column stays so under a nullable field, and only nulls are refused.
    pub checks_nullability: bool,
    pub checks_ordering: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { evolves: true, makes_new_fields_optional: false, checks_nullability: true, checks_ordering: false }
    }
}

pub fn fit(table: &Shape, row: &WantedRow, version: &SchemaVersion) -> Result<Fitted, Misfit> {
    fit_by(Rules::default(), table, row, version, None)
}

/// Evolves `table` to hold `row`. A table without columns is new, and takes the row as it is. `of_key` is for a pair
/// whose key has a history of its own.
pub fn fit_by(
    rules: Rules,
    table: &Shape,
    row: &WantedRow,
    version: &SchemaVersion,
    of_key: Option<&SchemaVersion>,
) -> Result<Fitted, Misfit> {
    let (mut shape, mut row) = (table.clone(), row.clone());
    let (standing, of_key) = (Standing::of(version, table), of_key.map(|version| Standing::of(version, table)));
    let mut evolution = Evolution { rules, last_id: table.last_id, standing, of_key };
    let own_fields = row.fields.len();
    row.fields.append(&mut row.extras);
    if shape.columns.is_empty() {
        shape.columns = evolution.new_struct(&mut row.fields);
    } else {
        evolution.fit_struct(&mut shape.columns, &mut row.fields, own_fields)?;
    }
    row.extras = row.fields.split_off(own_fields);
    shape.last_id = evolution.last_id;
    for Standing { version, .. } in of_key.into_iter().chain([standing]).filter(|standing| standing.is_newest) {
        shape.newest_versions.insert(version.subject.clone(), version.number);
    }
    check_storable(&shape)?;
    Ok(Fitted { shape, row })
}

fn check_storable(shape: &Shape) -> Result<(), Misfit> {
    let paths = shape.paths();
    if paths.len() > MAX_COLUMNS {
        return Err(Misfit::too_many_columns());
    }
    let mut seen = HashSet::new();
    if let Some((path, _)) = paths.iter().find(|(path, _)| !seen.insert(path)) {
        return Err(Misfit::new("would give two columns the same name").within(path));
    }
    Layout::new(shape.clone()).map(drop)
}

#[derive(Clone, Copy)]
struct Standing<'a> {
    version: &'a SchemaVersion,
    is_newest: bool,
}

impl<'a> Standing<'a> {
    fn of(version: &'a SchemaVersion, table: &Shape) -> Self {
        let is_newest = table.newest_versions.get(&version.subject).is_none_or(|newest| version.number > *newest);
        Self { version, is_newest }
    }

    fn for_field(self, field: &Wanted, of_key: Option<Self>) -> Self {
        of_key.filter(|_| field.name == "key").unwrap_or(self)
    }
}

struct Evolution<'a> {
    rules: Rules,
    last_id: i32,
    /// Of the field at hand.
    standing: Standing<'a>,
    /// The outermost struct takes it.
    of_key: Option<Standing<'a>>,
}

impl Evolution<'_> {
    /// The first `own_fields` are a record's. Any others, such as a union's branches, have no order and are null
    /// without being asked.
    fn fit_struct(
        &mut self,
        columns: &mut Vec<Column>,
        fields: &mut [Wanted],
        own_fields: usize,
    ) -> Result<(), Misfit> {
        let (standing, of_key) = (self.standing, self.of_key.take());
        let matches = matching::match_fields(columns, fields, standing.version);
        self.check_order(&fields[..own_fields], &matches)?;
        let kept: HashSet<_> = matches[..own_fields].iter().flatten().collect();
        for (_, other) in
            columns.iter_mut().enumerate().filter(|(index, column)| column.required && !kept.contains(index))
        {
            self.allow("is required in the table, and this version may lack it")
                .map_err(|misfit| misfit.within(&other.name))?;
            other.required = false;
        }
        let mut added = Vec::new();
        for (place, (field, matched)) in fields.iter_mut().zip(&matches).enumerate() {
            let name = field.name.clone();
            self.standing = standing.for_field(field, of_key);
            let fitted = match matched {
                Some(index) => {
                    self.fit_column(&mut columns[*index], field).map(|()| self.follow_name(&mut columns[*index], field))
                }
                None => self.add_column(field).map(|column| {
                    // Where order counts, a new column goes where this version will look for it again.
                    let next = matches[..own_fields]
                        .iter()
                        .skip(place)
                        .flatten()
                        .next()
                        .filter(|_| self.rules.checks_ordering);
                    added.push((next.copied().unwrap_or(columns.len()), column));
                }),
            };
            fitted.map_err(|misfit| misfit.within(&name))?;
        }
        for (earlier, (index, column)) in added.into_iter().enumerate() {
            columns.insert(index + earlier, column);
        }
        Ok(())
    }

    fn allow(&self, change: impl Display) -> Result<(), Misfit> {
        if self.rules.evolves {
            Ok(())
        } else {
            Err(Misfit::new(format!("{change}, and tableEvolveSchemaEnabled is false")))
        }
    }

    fn check_order(&self, fields: &[Wanted], matches: &[Option<usize>]) -> Result<(), Misfit> {
        let placed: Vec<_> =
            fields.iter().zip(matches).filter(|(_, index)| index.is_some() && self.rules.checks_ordering).collect();
        let Some([(earlier, _), (later, _)]) = placed.array_windows().find(|[earlier, later]| earlier.1 > later.1)
        else {
            return Ok(());
        };
        let reason = format!(
            "comes after {} in this version but before it in the table, and check-ordering is true",
            earlier.name
        );
        Err(Misfit::new(reason).within(&later.name))
    }

    fn add_column(&mut self, field: &mut Wanted) -> Result<Column, Misfit> {
        self.allow("is not in the table")?;
        // In an older version, such a field is one that has since been removed.
        if self.standing.is_newest && !field.nullable && !field.has_default && !self.rules.makes_new_fields_optional {
            return Err(Misfit::new(
                "is new, required and has no default, so the rows already in the table have no value for it; make it \
                 nullable, give it a default, or set make-new-fields-optional",
            ));
        }
        Ok(Column { required: false, ..self.new_columns(std::slice::from_mut(field)).remove(0) })
    }

    fn fit_column(&mut self, column: &mut Column, field: &mut Wanted) -> Result<(), Misfit> {
        field.column_id = column.id;
        if column.required && field.nullable && self.rules.checks_nullability {
            self.allow("is nullable in this version but required in the table")?;
            column.required = false;
        }
        match (&mut column.kind, &mut field.form) {
            (Kind::Primitive(Primitive::String), Form::JsonText) => Ok(()),
            (Kind::Primitive(stored), Form::Primitive(wanted)) if stored.holds(*wanted) || stored.is_like(*wanted) => {
                Ok(())
            }
            (Kind::Primitive(stored), Form::Primitive(wanted)) if wanted.holds(*stored) => {
                self.allow(format_args!("is {wanted} in this version but {stored} in the table"))?;
                *stored = *wanted;
                Ok(())
            }
            (Kind::Variant(stored), Form::Variant(wanted)) => {
                if let Some(shredding) =
                    wanted.shredding.clone().filter(|_| self.standing.is_newest && self.rules.evolves)
                {
                    *stored = shredding;
                }
                Ok(())
            }
            (Kind::Struct(columns), Form::Record(fields)) => {
                let own_fields = fields.len();
                self.fit_struct(columns, fields, own_fields)
            }
            (Kind::Struct(columns), Form::Union(branches)) => self.fit_struct(columns, branches, 0),
            (Kind::List(column), Form::List(element)) => self.fit_element(column, element),
            (Kind::Map(columns), Form::Map(entry)) => {
                columns.iter_mut().zip(entry.iter_mut()).try_for_each(|(column, part)| self.fit_element(column, part))
            }
            (stored, wanted) => {
                let advice = conversion_advice(stored, wanted);
                Err(Misfit::new(format!(
                    "is {} in this version but {} in the table{advice}",
                    form_name(wanted),
                    stored.name()
                )))
            }
        }
    }

    fn fit_element(&mut self, column: &mut Column, element: &mut Wanted) -> Result<(), Misfit> {
        self.fit_column(column, element).map_err(|misfit| misfit.within(&element.name))
    }

    fn follow_name(&self, column: &mut Column, field: &Wanted) {
        if !self.standing.is_newest {
            return;
        }
        column.number = field.number.or(column.number);
        let is_alike = |name: &str| name.to_lowercase() == field.name.to_lowercase();
        let is_tables_own = (is_alike(&column.name) && !field.aliases.contains(&column.name))
            || column.former_names.iter().any(|former| former.is_by_others() && is_alike(&former.name));
        if column.name != field.name && self.rules.evolves && !is_tables_own {
            let name = std::mem::replace(&mut column.name, field.name.clone());
            column.former_names.push(FormerName { name, until: self.standing.version.clone() });
        }
    }

    fn new_struct(&mut self, fields: &mut [Wanted]) -> Vec<Column> {
        if fields.is_empty() {
            self.last_id += 1;
            return vec![Column::new(self.last_id, PRESENT, false, Kind::Primitive(Primitive::Boolean))];
        }
        self.new_columns(fields)
    }

    /// Numbers siblings before their children, as Iceberg does for a new table.
    fn new_columns(&mut self, fields: &mut [Wanted]) -> Vec<Column> {
        for field in fields.iter_mut() {
            self.last_id += 1;
            field.column_id = self.last_id;
        }
        let (standing, of_key) = (self.standing, self.of_key.take());
        let column_of = |field: &mut Wanted| {
            self.standing = standing.for_field(field, of_key);
            self.new_column(field)
        };
        fields.iter_mut().map(column_of).collect()
    }

    fn new_column(&mut self, field: &mut Wanted) -> Column {
        let kind = match &mut field.form {
            Form::Primitive(primitive) => Kind::Primitive(*primitive),
            Form::JsonText => Kind::Primitive(Primitive::String),
            Form::Variant(variant) => Kind::Variant(variant.shredding.clone().unwrap_or_default()),
            Form::Record(fields) | Form::Union(fields) => Kind::Struct(self.new_struct(fields)),
            Form::List(element) => Kind::List(Box::new(self.new_columns(std::slice::from_mut(element)).remove(0))),
            Form::Map(entry) => {
                let mut columns = self.new_columns(entry.as_mut_slice());
                Kind::Map(Box::new([columns.remove(0), columns.remove(0)]))
            }
        };
        let former = |name: &String| FormerName { name: name.clone(), until: self.standing.version.clone() };
        Column {
            doc: field.doc.clone(),
            former_names: field.aliases.iter().map(former).collect(),
            number: field.number,
            ..Column::new(field.column_id, &field.name, !field.nullable, kind)
        }
    }
}

fn form_name(form: &Form) -> String {
    match form {
        Form::Primitive(primitive) => primitive.to_string(),
        Form::JsonText => "string".to_owned(),
        Form::Variant(_) => "variant".to_owned(),
        Form::Record(_) | Form::Union(_) => "struct".to_owned(),
        Form::List(_) => "list".to_owned(),
        Form::Map(_) => "map".to_owned(),
    }
}

/// What to add to the complaint that a field does not fit its column.
fn conversion_advice(stored: &Kind, wanted: &Form) -> &'static str {
    match (stored, wanted) {
        (Kind::Variant(_), _) => {
            "; a variant cannot be converted, so give the field a new name, or set variantTypeEnabled if it is off"
        }
        (_, Form::Variant(_)) => "; a column cannot be converted to a variant, so give the field a new name",
        _ => "",
    }
}
