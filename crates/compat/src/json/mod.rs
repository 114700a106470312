//! JSON Schema, drafts 4 to 2020-12.

mod case;
mod compare;
mod confirm;
mod fields;
mod gap;
mod graph;
mod judge;
mod kinds;
mod meaning;
mod numbers;
mod outline;
mod pattern;
mod pulsar;
mod reads;
mod scrutiny;
#[cfg(test)]
mod tests;
mod text;
mod witness;
mod wording;

use frazil_schema::json_schema::{self, LinkError};
use frazil_schema::pulsar::{SchemaInfo, SchemaType};
use serde_json::Value;

use self::outline::Outline;
use crate::reading::{Findings, Reading};
use crate::{FieldNode, Invalid, Scrutiny, Source};

#[derive(Debug)]
pub(crate) struct Schema {
    text: String,
    /// With its imports inside, in draft 2020-12.
    linked: Value,
}

pub(crate) fn needs(text: &str) -> Result<Vec<String>, Invalid> {
    Ok(json_schema::needs(&text::read(text)?).into_iter().map(str::to_owned).collect())
}

impl Schema {
    pub fn parse(source: &Source, scrutiny: Scrutiny) -> Result<Self, Invalid> {
        let read = |text: &str| {
            let root = text::read(text)?;
            if scrutiny == Scrutiny::New {
                scrutiny::examine(text, &root)?;
            }
            Ok::<_, Invalid>(root)
        };
        let root = read(&source.text)?;
        let imports = source.imports.iter().map(|import| match read(&import.text) {
            Ok(root) => Ok((import.name.as_str(), root)),
            Err(invalid) => Err(invalid.in_file(&import.name)),
        });
        let imports: Vec<_> = imports.collect::<Result<_, _>>()?;
        let explain = |error: LinkError| {
            let invalid = Invalid { missing: error.missing.map(str::to_owned), ..Invalid::new(error.reason) };
            match error.import.map(|index| (&source.imports[index], &imports[index].1)) {
                Some((import, root)) => text::locate(invalid, &import.text, root, error.at).in_file(&import.name),
                None => text::locate(invalid, &source.text, &root, error.at),
            }
        };
        if scrutiny == Scrutiny::New {
            json_schema::check_references(&root, &imports).map_err(explain)?;
        }
        let linked = json_schema::link(&root, &imports).map_err(explain)?;
        if scrutiny == Scrutiny::New {
            let documents =
                source.imports.iter().zip(&imports).map(|(it, (name, root))| (Some(*name), &*it.text, root));
            scrutiny::examine_patterns(&linked, [(None, &*source.text, &root)].into_iter().chain(documents))?;
        }
        Ok(Self { text: source.text.clone(), linked })
    }

    pub fn printed(&self) -> String {
        text::compact(&self.text, false)
    }

    pub fn normalized(&self) -> String {
        text::compact(&self.text, true)
    }

    pub fn fields(&self) -> Vec<FieldNode> {
        fields::tree(&Outline::of(&self.linked))
    }

    pub fn reads(&self, writer: &Self, reading: Reading) -> Findings {
        reads::findings(&self.linked, &writer.linked, reading)
    }

    pub fn to_pulsar(&self) -> Result<SchemaInfo, Invalid> {
        Ok(SchemaInfo::new(SchemaType::Json, pulsar::describe(&Outline::of(&self.linked))?))
    }
}
