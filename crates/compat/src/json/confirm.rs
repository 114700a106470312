//! The real validator has the last word on a document. It cannot be stopped, so its cost is counted beforehand.

use jsonschema::Validator;
use serde_json::Value;

use super::graph::{Id, Node};
use super::judge::Judge;
use super::pattern;
use crate::Example;

const STEPS_TO_COMPILE: usize = 1_500_000;
const STEPS_TO_VALIDATE: usize = 100_000;
const MAX_DEPTH: usize = 500;

/// The reader's and the writer's, each with its root.
pub(super) struct Validators([(Validator, Id); 2]);

impl Validators {
    /// None if that would take too long.
    pub fn compile(judge: &Judge, schemas: [(&Value, Id); 2]) -> Option<Self> {
        judge.allow(STEPS_TO_COMPILE);
        for source in judge.patterns() {
            judge.spend(2 * judge.pattern(source)?.0.weight).then_some(())?;
        }
        let [reader, writer] = schemas.map(|(schema, root)| Some((pattern::validator(schema)?, root)));
        Some(Self([reader?, writer?]))
    }

    pub fn confirm(&self, judge: &Judge, record: Value) -> Option<Example> {
        let [(reader, _), (writer, _)] = &self.0;
        judge.allow(STEPS_TO_VALIDATE);
        self.0.iter().try_for_each(|(_, root)| visit(judge, *root, &record, 0))?;
        writer.is_valid(&record).then_some(())?;
        let error = reader.validate(&record).err()?;
        let complaint: String = error.masked_with("the value").to_string().chars().take(200).collect();
        let outcome = match error.instance_path().as_str() {
            "" => format!("the reader fails: {complaint}"),
            place => format!("the reader fails: at {place}, {complaint}"),
        };
        Some(Example { record, bytes: None, outcome })
    }
}

fn in_place<'n>(node: &'n Node) -> impl Iterator<Item = Id> + 'n {
    let conditional = node.condition.into_iter().flat_map(|it| [it.test, it.then, it.otherwise]);
    [&node.all_of, &node.any_of, &node.one_of].into_iter().flatten().copied().chain(node.not).chain(conditional)
}

/// Goes wherever the validator may, which to explain a failure takes no short cut. None once the steps are used up.
fn visit(judge: &Judge<'_>, id: Id, value: &Value, depth: usize) -> Option<()> {
    let node = &judge[id];
    let listed = node.listed.as_ref().map_or(0, |listed| listed.len() / 16);
    (depth < MAX_DEPTH && judge.spend(1 + node.required.len() + listed)).then_some(())?;
    let inner = |id, value: &Value| visit(judge, id, value, depth + 1);
    // To learn what is unevaluated, it goes through them again.
    let rounds = if node.unevaluated.or(node.unevaluated_items).is_some() { 2 } else { 1 };
    (0..rounds).flat_map(|_| in_place(node)).try_for_each(|id| inner(id, value))?;
    match value {
        Value::String(text) => node.pattern.iter().try_for_each(|pattern| judge.matches(pattern, text).map(drop)),
        Value::Array(items) => items.iter().enumerate().try_for_each(|(position, item)| {
            let ids = [node.item(position), node.unevaluated_items, node.contains.map(|(id, _)| id)];
            ids.into_iter().flatten().try_for_each(|id| inner(id, item))
        }),
        Value::Object(members) => members.iter().try_for_each(|(name, member)| {
            node.property_names.into_iter().try_for_each(|id| inner(id, &name.as_str().into()))?;
            judge.governing(node, name)?.into_iter().chain(node.unevaluated).try_for_each(|id| inner(id, member))
        }),
        _ => Some(()),
    }
}
