use std::path::Path;

use super::{report, serialized};
use crate::corpora::{real_files, verdicts};
use crate::{Definition, Format, Import, Mode, Scrutiny, Source};

#[test]
fn verdicts_differ_only_for_known_reasons() {
    let Some(verdicts) = verdicts(Format::Protobuf) else { return };
    let mut differences = Vec::new();
    for verdict in &verdicts {
        let [Ok(old), Ok(new)] = [&verdict.old, &verdict.new].map(|source| Definition::parse(source, Scrutiny::New))
        else {
            assert!(verdict.case["strict_parser_rejects"].is_string(), "{}", verdict.id);
            differences.push("protoc refuses it too".to_owned());
            continue;
        };
        let found = report(&old, &new, Mode::Backward, true);
        if found.compatible != verdict.is_backward_compatible {
            differences.push(found.problems.iter().chain(&found.warnings).next().expect(&verdict.id).kind.clone());
        }
    }
    // Karapace allows a change of package and refuses renumbering. Confluent does the reverse, and so do we.
    assert_eq!(differences, ["package-changed", "protoc refuses it too", "field-renumbered"]);
    assert_eq!(verdicts.len(), 18);
}

fn with_imports(file: &Path) -> Source {
    let mut source = Source::new(Format::Protobuf, std::fs::read_to_string(file).unwrap());
    let mut wanted = Source::needs(Format::Protobuf, &source.text).unwrap();
    while let Some(name) = wanted.pop() {
        let text = file.ancestors().find_map(|folder| std::fs::read_to_string(folder.join(&name)).ok()).unwrap();
        wanted.extend(Source::needs(Format::Protobuf, &text).unwrap());
        source.imports.push(Import { name, text });
    }
    source
}

#[test]
fn real_files_survive_every_form_and_read_themselves() {
    let Some(files) = real_files(Format::Protobuf) else { return };
    assert_eq!(files.len(), 16);
    for file in files {
        let source = with_imports(&file);
        let parse = |text: String| Definition::parse(&Source { text, ..source.clone() }, Scrutiny::New).unwrap();
        let original = parse(source.text.clone());
        let from_broker = Source::from_pulsar(&original.to_pulsar(None).unwrap()).unwrap();
        let from_broker = Definition::parse(&from_broker, Scrutiny::Stored).unwrap();
        for copy in [parse(original.printed()), parse(serialized(&original)), from_broker] {
            assert_eq!(copy.printed(), original.printed(), "{}", file.display());
        }
        let normalized = parse(original.normalized());
        assert_eq!(normalized.normalized(), original.normalized());
        let found = report(&original, &normalized, Mode::Full, true);
        assert!(found.compatible && found.warnings.is_empty(), "{found:?}");
    }
}
