//! Other projects' verdicts and schemas.

use super::*;
use crate::Import;
use crate::corpora::{real_files, verdicts};

#[test]
fn every_verdict_agrees() {
    let Some(verdicts) = verdicts(Format::Avro) else { return };
    let (mut disagreeing, mut refusals, mut shown) = (Vec::new(), 0, 0);
    for verdict in &verdicts {
        let [old, new] =
            [&verdict.old, &verdict.new].map(|source| Definition::parse(source, Scrutiny::Stored).unwrap());
        let problems = found(&old, &new, Direction::Backward).problems;
        if problems.is_empty() != verdict.is_backward_compatible {
            disagreeing.push(&verdict.id);
        }
        refusals += usize::from(!problems.is_empty());
        shown += usize::from(problems.iter().any(|problem| problem.example.is_some()));
        for problem in problems.iter().filter(|problem| problem.example.is_none()) {
            // A record that must hold itself has no value.
            let is_endless = old.fields().iter().any(|field| field.ty == "List");
            assert!(problem.kind == "name-mismatch" || is_endless, "{}: {}", verdict.id, problem.reason);
        }
    }
    println!("{} verdicts, {refusals} refusals, {shown} with a record", verdicts.len());
    assert!(refusals > 0 && disagreeing.is_empty(), "{disagreeing:?}");
}

#[test]
fn real_schemas_print_to_a_fixed_point_and_read_themselves() {
    let Some(files) = real_files(Format::Avro) else { return };
    let import = |file: &std::path::PathBuf| Import {
        name: file.display().to_string(),
        text: std::fs::read_to_string(file).unwrap(),
    };
    assert!(!files.is_empty());
    for file in &files {
        let imports: Vec<_> =
            files.iter().filter(|other| other.parent() == file.parent() && *other != file).map(import).collect();
        let parse = |text| {
            let source = Source { format: Format::Avro, text, imports: imports.clone() };
            Definition::parse(&source, Scrutiny::New).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
        };
        let schema = parse(import(file).text);
        assert_eq!(parse(schema.printed()).printed(), schema.printed());
        assert_eq!(parse(schema.normalized()).normalized(), schema.normalized());
        let resolved = schema.rendered("resolved").unwrap();
        assert_eq!(parsed(&resolved).printed(), resolved);
        frazil_schema::avro::parse(resolved.as_bytes(), frazil_schema::avro::Payload::Avro).unwrap();
        let found = found(&schema, &parsed(&resolved), Direction::Backward);
        assert_eq!((found.problems, found.warnings), (vec![], vec![]));
    }
}
