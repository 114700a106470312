use std::collections::BTreeMap;

use jsonschema::canonical::Containment;

use super::*;
use crate::Import;
use crate::corpora::{self, Verdict};

/// Why a change passes here that another registry refuses.
fn excuse(verdict: &Verdict, findings: &Findings) -> &'static str {
    let [old, new] = [&verdict.old, &verdict.new].map(|source| serde_json::from_str::<Value>(&source.text).unwrap());
    // The validator's own algebra, which shares nothing with the checker.
    let canonical = |schema| {
        let options = jsonschema::canonical::options().offline().should_validate_formats(false);
        options.with_draft(jsonschema::Draft::Draft7).canonicalize(schema).unwrap()
    };
    match findings.warnings.first().map(|warning| warning.kind.as_str()) {
        Some("format-keyword-changed" | "content-changed") => "passes with a warning: format or content keyword",
        Some("undecided") => "passes with a warning: no document found under a condition",
        _ if new == true => "passes: the reader is true",
        _ if canonical(&new).covers(&canonical(&old)).unwrap() == Containment::Yes => "passes: no document can break",
        _ => panic!("{} passes for no known reason", verdict.id),
    }
}

#[test]
fn each_disagreement_with_other_registries_is_of_a_known_kind() {
    let Some(verdicts) = corpora::verdicts(Format::Json) else { return };
    let mut kinds = BTreeMap::<_, usize>::new();
    for verdict in &verdicts {
        let [old, new] = [&verdict.old, &verdict.new].map(|source| Schema::parse(source, Scrutiny::Stored).unwrap());
        let findings = new.reads(&old, reading(Direction::Backward, true));
        let is_shown = findings.problems.iter().any(|problem| problem.example.is_some());
        assert!(verdict.case.get("counterexample").is_none() || is_shown, "{}", verdict.id);
        let kind = match (findings.problems.is_empty(), verdict.is_backward_compatible, is_shown) {
            (true, true, _) => "agrees: passes",
            (false, false, true) => "agrees: refused with a document",
            (false, false, false) => "agrees: refused without one",
            (false, true, true) => "refused with a document",
            (false, true, false) => panic!("{} is refused without a document", verdict.id),
            (true, false, _) => excuse(verdict, &findings),
        };
        *kinds.entry(kind).or_default() += 1;
    }
    let documented = [
        ("agrees: passes", 332),
        ("agrees: refused with a document", 172),
        ("agrees: refused without one", 4),
        ("passes with a warning: format or content keyword", 9),
        ("passes with a warning: no document found under a condition", 4),
        ("passes: no document can break", 14),
        ("passes: the reader is true", 61),
        ("refused with a document", 3),
    ];
    assert_eq!(Vec::from_iter(kinds), documented);
}

#[test]
fn real_schemas_parse_and_read_themselves() {
    let Some(files) = corpora::real_files(Format::Json) else { return };
    let texts: Vec<_> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    for (file, text) in files.iter().zip(&texts) {
        let has_id = |name: &str, text: &str| serde_json::from_str::<Value>(text).unwrap()["$id"] == name;
        let import =
            |name: String| Import { text: texts.iter().find(|text| has_id(&name, text)).unwrap().clone(), name };
        let imports = crate::json::needs(text).unwrap().into_iter().map(import).collect();
        let source = Source { imports, ..Source::new(Format::Json, text) };
        let schema = Schema::parse(&source, Scrutiny::New).unwrap_or_else(|invalid| panic!("{file:?}: {invalid}"));
        assert!(!schema.fields().is_empty(), "{file:?}");
        apache_avro::Schema::parse_str(str::from_utf8(&schema.to_pulsar().unwrap().schema).unwrap()).unwrap();
        // Under other names, no definition is known to be unchanged, and all of them are really compared.
        let mut renamed: Value =
            serde_json::from_str(&schema.linked.to_string().replace("#/$defs/", "#/$defs/x")).unwrap();
        if let Some(Value::Object(definitions)) = renamed.get_mut("$defs") {
            *definitions = definitions.iter().map(|(name, schema)| (format!("x{name}"), schema.clone())).collect();
        }
        renamed["title"] = "Another".into();
        let findings = parsed(&modern(renamed)).reads(&schema, reading(Direction::Backward, true));
        assert_eq!((findings.problems, findings.warnings), (vec![], vec![]), "{file:?}");
    }
}
