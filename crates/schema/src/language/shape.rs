//! From a type's tree to the type model, refusing what its notation cannot hold.

use std::collections::HashMap;
use std::sync::Arc;

use super::load;
use super::syntax::{Expression, Form, Notation, Parsed};
use crate::files::SchemaFiles;
use crate::message::add_window;
use crate::unions::{differ_in_avro, differ_in_json, differ_in_width, first_clash};
use crate::{Constraint, Enum, Record, Schema, Step, Type, Wire, present_branches, short_name};

/// Their number is limited because each is compared with every other.
const MAX_UNION_MEMBERS: usize = 256;

pub(super) struct Shaper<'a> {
    files: &'a Arc<dyn SchemaFiles>,
    /// That of the whole message. One further in only says where a schema is found.
    notation: Notation,
    schema: Schema,
    /// Each named schema's type, and its JSON Schema if it is one.
    named: HashMap<String, (Type, Option<Constraint>)>,
    constraints: Vec<Constraint>,
    /// The way to the type at hand. None stands for a union, whose member a validator would not know.
    place: Vec<Option<Step>>,
}

impl<'a> Shaper<'a> {
    pub fn new(files: &'a Arc<dyn SchemaFiles>, notation: Notation) -> Self {
        let (named, constraints, place) = Default::default();
        Self { files, notation, schema: Schema::of(Type::Null), named, constraints, place }
    }

    pub fn finish(mut self, expression: &Expression) -> Parsed<(Schema, Vec<Constraint>)> {
        self.schema.root = self.shape(expression)?;
        if self.notation == Notation::Csv {
            let is_flat = match &self.schema.root {
                Type::Record(id) => self.schema.record(*id).fields.iter().all(|field| is_cell(&field.ty)),
                Type::List(element) => is_cell(element),
                other => is_cell(other),
            };
            if !is_flat {
                return expression.mistake("csv holds one row of plain values, with nothing nested in it");
            }
        }
        Ok((self.schema, self.constraints))
    }

    pub fn cell(mut self, expression: &Expression) -> Parsed<Type> {
        let ty = self.shape(expression)?;
        if is_cell(&ty) {
            Ok(ty)
        } else {
            expression.mistake("a column holds a plain value, with nothing nested in it")
        }
    }

    fn inside(&mut self, step: Option<Step>, expression: &Expression) -> Parsed<Type> {
        if let Some(inner) = expression.notation.filter(|inner| *inner != self.notation && *inner != Notation::Binary)
            && !matches!(expression.form, Form::Named(..))
        {
            let (inner, outer) = (inner.name(), self.notation.name());
            return expression.mistake(format!("a part of a message in {outer} cannot be in {inner}"));
        }
        self.place.push(step);
        let ty = self.shape(expression);
        self.place.pop();
        ty
    }

    fn shape(&mut self, expression: &Expression) -> Parsed<Type> {
        Ok(match &expression.form {
            Form::Simple(Type::Any | Type::AnyObject) if self.notation == Notation::Avro => {
                return expression.mistake("avro cannot hold a value of any shape; begin the whole type with json:");
            }
            Form::Simple(ty) => ty.clone(),
            Form::Enum(symbols) => Type::Enum(Arc::new(Enum::new("enum".to_owned(), symbols.iter().cloned()))),
            Form::List(element) => Type::List(Box::new(self.inside(Some(Step::Each), element)?)),
            Form::Map(value) => Type::map_of(self.inside(Some(Step::Each), value)?),
            Form::Tuple(members) => {
                let members = members.iter().enumerate().map(|(at, member)| self.inside(Some(Step::Index(at)), member));
                let tuple = Record::tuple(members.collect::<Parsed<Vec<_>>>()?);
                Type::Record(self.schema.add_record(tuple))
            }
            Form::Union(members) => self.union(expression, members)?,
            Form::Windowed(key, None) => {
                let key = self.inside(Some(Step::Key("key")), key)?;
                add_window(&mut self.schema, key)
            }
            Form::Windowed(_, Some(_)) => {
                return expression
                    .mistake("a window with a size is Kafka Streams' binary key, which takes no notation and has no type around it");
            }
            Form::Named(notation, name) => self.named(expression, *notation, name)?,
        })
    }

    fn named(&mut self, expression: &Expression, notation: Notation, name: &str) -> Parsed<Type> {
        let key = format!("{}:{name}", notation.name());
        if !self.named.contains_key(&key) {
            let message = load(expression, notation, name, self.files)?.message;
            let constraint = match &message.wire {
                Wire::Json { constraints, .. } => constraints.first().cloned(),
                _ => None,
            };
            self.named.insert(key.clone(), (self.schema.import(&message.schema), constraint));
        }
        let (ty, constraint) = self.named[&key].clone();
        if let Some(constraint) = constraint {
            let place = self.place.iter().copied().collect::<Option<Vec<_>>>();
            let Some(place) = place.filter(|_| matches!(self.notation, Notation::Json | Notation::JsonSchema)) else {
                return expression.mistake("a JSON Schema can check only JSON, and in a union only beside null");
            };
            self.constraints.push(Constraint { place, ..constraint });
        }
        Ok(ty)
    }

    fn union(&mut self, union: &Expression, members: &[Expression]) -> Parsed<Type> {
        let is_optional = members.iter().filter(|member| !member.is_null()).count() == 1;
        let (mut types, mut origins) = (Vec::new(), Vec::new());
        for member in members {
            match self.inside(is_optional.then_some(Step::Present), member)? {
                Type::Union(inner) => types.extend(inner),
                ty => types.push(ty),
            }
            origins.resize(types.len(), member);
        }
        if types.len() > MAX_UNION_MEMBERS {
            return union.mistake(format!("the union has more than the limit of {MAX_UNION_MEMBERS} members"));
        }
        if let Some((again, _)) = types.iter().enumerate().filter(|(_, ty)| ty.is_nullable()).nth(1) {
            return origins[again].mistake("null is in the union twice");
        }
        let (differ, advice): (fn(&Schema, &Type, &Type) -> bool, _) = match self.notation {
            Notation::Binary => (differ_in_width, "; begin the type with json: or avro:"),
            Notation::Avro => (differ_in_avro, ""),
            Notation::Json | Notation::JsonSchema => (differ_in_json, "; avro: writes which member a value is"),
            Notation::Csv | Notation::Xml | Notation::Protobuf => (|_, _, _| false, ""),
        };
        if let Some((first, second)) = first_clash(&self.schema, &types, differ) {
            let [first_name, second_name] = [first, second].map(|at| short_name(self.schema.type_name(&types[at])));
            let (notation, advice) = (self.notation.name(), if first_name == second_name { "" } else { advice });
            return origins[second]
                .mistake(format!("{first_name} and {second_name} cannot be told apart in {notation}{advice}"));
        }
        Ok(if present_branches(&types).count() == 0 { Type::Null } else { Type::Union(types) })
    }
}

fn is_cell(ty: &Type) -> bool {
    ty.present().is_scalar()
}
