//! Differences in words, for the author of the new schema.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::time::Instant;

use super::example::{Goal, MAX_WAY, Trial};
use super::model::{Body, Field, Logical, Primitive, Schema, Shape, Type, clipped};
use super::resolution::{Difference, MAX_STEPS, Resolution};
use super::sample::Wish;
use super::tree::Tree;
use crate::reading::{Findings, Reading};
use crate::typed_json::quoted;
use crate::{Direction, Finding, Report};

pub(super) fn findings(reader: &Schema, writer: &Schema, reading: Reading) -> Findings {
    let resolution = Resolution::of(reader, writer);
    let words = Words { reader, writer, direction: reading.direction };
    let (reader_tree, writer_tree) = (LazyCell::new(|| Tree::of(reader)), LazyCell::new(|| Tree::of(writer)));
    let trial = LazyCell::new(|| Trial::new(reader, writer));
    let (mut found, mut said) = (Findings::default(), HashSet::new());
    if resolution.is_exhausted() {
        let reason = format!("comparing the schemas takes more than the limit of {MAX_STEPS} steps");
        found
            .problems
            .push(Finding::new("too-complex", "", reason).fixed_by("use fewer aliases, or make fewer changes at once"));
    }
    for (spot, difference) in &resolution.differences {
        let (mut finding, goal) = words.of(difference, spot.read.is_none());
        // As the new schema calls it, if it has it.
        finding.field = match (spot.read, spot.written) {
            (_, Some((record, field))) if !words.is_backward() => writer_tree.path_of(record, &field.name),
            (Some((record, field)), _) => reader_tree.path_of(record, &field.name),
            _ => String::new(),
        };
        if !said.insert((finding.field.clone(), finding.reason.clone())) {
            continue;
        }
        let list = if matches!(goal, Goal::Failure(_)) { &mut found.problems } else { &mut found.warnings };
        if list.len() < Report::MAX_FINDINGS && Instant::now() < reading.examples_until {
            finding.example = resolution.way_to(*spot, MAX_WAY).and_then(|way| trial.as_ref()?.example(&way, goal));
        }
        list.push(finding);
    }
    found
}

struct Words<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
    direction: Direction,
}

fn finding(kind: &str, reason: String, fix: String) -> Finding {
    Finding::new(kind, "", reason).fixed_by(fix)
}

fn name(text: &str) -> String {
    clipped(text, 100)
}

impl Words<'_> {
    fn is_backward(&self) -> bool {
        self.direction == Direction::Backward
    }

    fn of<'d>(&self, difference: &Difference<'d>, is_root: bool) -> (Finding, Goal<'d>) {
        let (reader, writer) = self.direction.schemas();
        let failure = Goal::Failure(Wish::Any);
        match *difference {
            Difference::Unreadable { read, written, branch } => {
                (self.unreadable(read, written, branch, is_root), Goal::Failure(Wish::Large))
            }
            Difference::Renamed { read, written } => {
                let (old, new) = self.direction.old_and_new(read, written);
                let (kind, old_name, new_name) = (old.kind(), name(old.short_name()), name(new.short_name()));
                let reason = format!(
                    "{writer} writes the {kind} {}, which {reader} knows only as {}",
                    name(written.short_name()),
                    name(read.short_name())
                );
                let fix = if self.is_backward() {
                    format!("keep the name {old_name}, or add \"aliases\": [{}] to {new_name}", quoted(&old.name))
                } else {
                    format!("keep the name {old_name}; an alias helps only the readers that have it")
                };
                (finding("name-mismatch", reason, fix), failure)
            }
            Difference::FixedSize { read, written } => {
                let reason = format!("{writer} writes {written} bytes, and {reader} reads exactly {read}");
                let fix = format!(
                    "keep the size {}, and use a new field for the other size",
                    self.direction.old_and_new(read, written).0
                );
                (finding("fixed-size", reason, fix), failure)
            }
            Difference::Symbols { ref missing, default } => self.symbols(missing, default),
            Difference::NoDefault { field, former } => (self.no_default(field, former), failure),
            Difference::Unlinked { read, written } => {
                let (old, new) = self.direction.old_and_new(read, written);
                let reason = format!(
                    "{} seems to be renamed to {}, and a reader that knows only one of the names takes its default in \
                     place of the written value",
                    name(&old.name),
                    name(&new.name)
                );
                let fix = if self.is_backward() {
                    format!("if it is the same field, give it \"aliases\": [{}]", quoted(&name(&old.name)))
                } else {
                    format!("write {} as well, until every reader knows the new name", name(&old.name))
                };
                (finding("field-renamed", reason, fix), Goal::Nothing)
            }
            Difference::Contested { written } => {
                let field = name(&written.name);
                let reason = format!(
                    "two fields of {reader} claim {field} of {writer} by name or alias, and only one can have it"
                );
                let fix = if self.is_backward() {
                    format!("remove the alias {field}")
                } else {
                    "keep both fields".to_owned()
                };
                (finding("alias-clash", reason, fix), failure)
            }
            Difference::Promoted { read, written } => self.promoted(read, written),
            Difference::Logical { read, written } => self.logical(read, written),
            Difference::VariantMark { is_read } => {
                let change = if is_read == self.is_backward() { "added" } else { "removed" };
                let reason = format!("the variant mark is {change}, which changes the type of its column in a table");
                (
                    finding("variant-mark", reason, "leave the mark as it was, and use a new field".to_owned()),
                    Goal::Nothing,
                )
            }
        }
    }

    fn unreadable(&self, read: &Type, written: &Type, branch: &Type, is_root: bool) -> Finding {
        let (reader, writer) = self.direction.schemas();
        let (wanted, value) = (self.reader.describe(read), self.writer.describe(branch));
        let verb = if written.branches().len() > 1 { "can write" } else { "writes" };
        let reason = format!("{writer} {verb} {value}, which {reader} cannot read as {wanted}");
        let elsewhere = |kept: &str, other: &str| {
            let place = if is_root { "a new subject" } else { "a new field that has a default" };
            format!("keep the type {kept}, and put {other} in {place}")
        };
        let is_union = read.is_union() || written.is_union();
        let is_sole = match written.branches() {
            [_] => true,
            [one, other] => one.is_null() || other.is_null(),
            _ => false,
        };
        let fix = match self.is_backward() {
            true if branch.is_null() => "keep null in the type".to_owned(),
            true if is_sole => elsewhere(&self.writer.describe(written), &format!("the {wanted}")),
            true if branch.id().is_some() => {
                format!("keep {value} in the union, or make its name an alias of the type that replaces it")
            }
            true => format!("keep {value} in the union"),
            false => {
                let other = if branch.is_null() { "what may be null".to_owned() } else { format!("the {value}") };
                let later = "; or update every reader first, which the mode backward allows";
                elsewhere(&wanted, &other) + if self.is_widened(read, written) { later } else { "" }
            }
        };
        finding(if is_union { "missing-branch" } else { "type-mismatch" }, reason, fix)
    }

    /// Whether the writer's type would read the reader's. Large unions are not looked into.
    fn is_widened(&self, read: &Type, written: &Type) -> bool {
        const BRANCHES: usize = 16;
        let takes = |wide: &Type, narrow: &Type| match (&wide.shape, &narrow.shape) {
            (Shape::Primitive(wide), Shape::Primitive(narrow)) => wide == narrow || narrow.promotions().contains(wide),
            (Shape::Named(_), Shape::Named(_)) => self.writer.name_of(wide) == self.reader.name_of(narrow),
            _ => false,
        };
        let is_taken = |narrow| written.branches().iter().take(BRANCHES).any(|wide| takes(wide, narrow));
        read.branches().len() <= BRANCHES && read.branches().iter().all(is_taken)
    }

    fn symbols<'d>(&self, missing: &[&'d str], default: Option<&str>) -> (Finding, Goal<'d>) {
        const LISTED: usize = 5;
        let (reader, writer) = self.direction.schemas();
        let mut listed = missing.iter().take(LISTED).map(|symbol| name(symbol)).collect::<Vec<_>>().join(", ");
        if missing.len() > LISTED {
            listed += &format!(" and {} more", missing.len() - LISTED);
        }
        let symbols = format!("the symbol{} {listed}", if missing.len() == 1 { "" } else { "s" });
        let wish = missing.first().map_or(Wish::Any, |symbol| Wish::Symbol(symbol));
        let Some(default) = default else {
            let reason = format!("{writer} can write {symbols}, which the enum of {reader} lacks");
            let fix = if self.is_backward() {
                format!("keep {symbols}, or give the enum a \"default\"")
            } else {
                format!(
                    "first give the enum a \"default\" in a version of its own, and add {symbols} once every reader has that"
                )
            };
            return (finding("missing-symbol", reason, fix), Goal::Failure(wish));
        };
        let reason = format!("{reader} lacks {symbols}, and reads its default {} instead", name(default));
        let fix = if self.is_backward() {
            format!("keep {symbols}")
        } else {
            format!("update the readers before anyone writes {listed}")
        };
        (finding("enum-default", reason, fix), Goal::Misreading(wish))
    }

    fn no_default(&self, field: &Field, former: Option<&Field>) -> Finding {
        let (reader, writer) = self.direction.schemas();
        let reason = format!("{writer} does not write this field, and {reader} has no default for it");
        let fix = match (self.is_backward(), former.map(|former| name(&former.name))) {
            (true, Some(former)) => {
                format!(
                    "if it used to be {former}, give it \"aliases\": [{}]; otherwise {}",
                    quoted(&former),
                    self.add_default(field)
                )
            }
            (true, None) => self.add_default(field),
            (false, Some(renamed)) => {
                format!(
                    "keep the name {} in place of {renamed}; an alias helps only the readers that have it",
                    name(&field.name)
                )
            }
            (false, None) => {
                "keep the field; to retire it, first give it a default, and remove it once every reader has that"
                    .to_owned()
            }
        };
        finding("missing-default", reason, fix)
    }

    fn add_default(&self, field: &Field) -> String {
        // Before Avro 1.12, a union's default had to be of its first branch.
        let default = field.ty.branches().first().and_then(|first| match &first.shape {
            Shape::Primitive(Primitive::Null) => Some("null".to_owned()),
            _ if field.ty.is_nullable() || self.reader.logical(first).is_some() => None,
            Shape::Primitive(Primitive::Boolean) => Some("false".to_owned()),
            Shape::Primitive(Primitive::String | Primitive::Bytes) => Some("\"\"".to_owned()),
            Shape::Primitive(_) => Some("0".to_owned()),
            Shape::Array(_) => Some("[]".to_owned()),
            Shape::Map(_) | Shape::Union(_) => Some("{}".to_owned()),
            Shape::Named(id) => match &self.reader.named[*id].body {
                Body::Enum { symbols, default, .. } => {
                    default.as_ref().or(symbols.first()).map(|symbol| quoted(&name(symbol)))
                }
                Body::Record { .. } | Body::Fixed { .. } => None,
            },
        });
        match default {
            Some(default) => format!("give it a default, such as \"default\": {default}"),
            None => "give its type \"null\" as the first branch of a union, and add \"default\": null".to_owned(),
        }
    }

    fn promoted(&self, read: Primitive, written: Primitive) -> (Finding, Goal<'static>) {
        let (old, new) = self.direction.old_and_new(read.name(), written.name());
        let (kind, effect, wish) = match read {
            Primitive::String => {
                ("bytes-as-text", "bytes that are not UTF-8 cannot be read as a string", Wish::NotText)
            }
            Primitive::Float => ("lossy-promotion", "a float rounds whole numbers above 16777216", Wish::Inexact(24)),
            _ => ("lossy-promotion", "a double rounds whole numbers above 9007199254740992", Wish::Inexact(53)),
        };
        let reason = format!("the type changes from {old} to {new}, and {effect}");
        (
            finding(kind, reason, format!("keep the type {old}, unless no such value is ever written")),
            Goal::Misreading(wish),
        )
    }

    fn logical(&self, read: Option<&Logical>, written: Option<&Logical>) -> (Finding, Goal<'static>) {
        use Logical::Decimal;
        let (old, new) = self.direction.old_and_new(read, written);
        let (kind, reason, wish) = match (old, new) {
            (Some(Decimal { scale: old, .. }), Some(Decimal { scale: new, .. })) if old != new => {
                let reason =
                    format!("the decimal's scale changes from {old} to {new}, which moves the point in every value");
                ("decimal-scale", reason, Wish::Any)
            }
            (Some(Decimal { precision: old, .. }), Some(Decimal { precision: new, .. })) => {
                let reason = format!(
                    "the decimal's precision changes from {old} to {new}, and a reader with {} digits cannot hold a value with more",
                    old.min(new)
                );
                ("decimal-precision", reason, Wish::Large)
            }
            _ => {
                let change = match (old, new) {
                    (Some(old), Some(new)) => format!("changes from {old} to {new}"),
                    (Some(old), None) => format!("{old} is removed"),
                    (None, new) => format!("{} is added", new.map(Logical::to_string).unwrap_or_default()),
                };
                ("logical-type", format!("the logical type {change}, so the same bytes mean something else"), Wish::Any)
            }
        };
        let kept = old.map_or("leave it without a logical type".to_owned(), |old| format!("keep {old}"));
        (finding(kind, reason, format!("{kept}, and use a new field for the other meaning")), Goal::Misreading(wish))
    }
}
