//! Random changes, held against apache-avro's own writer and resolution.

use apache_avro::types::Value as Datum;
use apache_avro::{Schema, from_avro_datum, to_avro_datum};
use fastrand::Rng;

use super::*;
use crate::{FieldNode, diff};

const PRIMITIVES: [&str; 7] = ["boolean", "int", "long", "float", "double", "bytes", "string"];

fn random_type(random: &mut Rng, depth: u32) -> Value {
    let name = format!("N{}", random.u64(..));
    match random.u8(..if depth == 0 { 5 } else { 11 }) {
        0..3 => json!(random.choice(PRIMITIVES)),
        3 => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
        4 => json!({"type": "fixed", "name": name, "size": random.u8(1..4)}),
        5 => json!({"type": "array", "items": random_type(random, depth - 1)}),
        6 => json!({"type": "map", "values": random_type(random, depth - 1)}),
        7 => json!(["null", random.choice(PRIMITIVES)]),
        8 => json!(["null", "boolean", random_record(random, depth - 1)]),
        _ => random_record(random, depth - 1),
    }
}

fn random_record(random: &mut Rng, depth: u32) -> Value {
    let fields =
        (0..random.u8(1..4)).map(|n| json!({"name": format!("f{n}"), "type": random_type(random, depth)})).collect();
    record(&format!("N{}", random.u64(..)), fields)
}

fn change(ty: &mut Value, random: &mut Rng) {
    let is_here = random.u8(..4) == 0;
    match ty.as_str().or(ty["type"].as_str()) {
        None if is_here => drop(ty.as_array_mut().unwrap().remove(0)),
        None => ty
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter(|branch| branch.is_object())
            .for_each(|branch| change(branch, random)),
        Some("array") => change(&mut ty["items"], random),
        Some("map") => change(&mut ty["values"], random),
        Some("record") => {
            let fields = ty["fields"].as_array_mut().unwrap();
            fields.iter_mut().for_each(|field| change(&mut field["type"], random));
            match random.u8(..10) {
                0 => drop(fields.pop()),
                1 => fields.push(json!({"name": "added", "type": "int"})),
                2 => fields.push(json!({"name": "added", "type": "long", "default": 7})),
                3 => random.shuffle(fields),
                _ => {}
            }
        }
        _ if !is_here => {}
        Some("enum") if random.bool() => ty["symbols"] = json!(["D", "A", "B"]),
        Some("enum") => (ty["symbols"], ty["default"]) = (json!(["C", "A"]), json!("A")),
        Some("fixed") => ty["size"] = json!(5),
        _ if random.bool() => *ty = json!(["null", ty.take()]),
        _ => *ty = json!(random.choice(PRIMITIVES)),
    }
}

fn random_datum(schema: &Schema, random: &mut Rng) -> Datum {
    match schema {
        Schema::Boolean => Datum::Boolean(random.bool()),
        Schema::Int => Datum::Int(random.i32(..)),
        Schema::Long => Datum::Long(random.i64(..)),
        Schema::Float => Datum::Float(random.f32()),
        Schema::Double => Datum::Double(random.f64()),
        Schema::String => Datum::String(random.char(..).into()),
        // Other bytes get a warning where they are read as a string.
        Schema::Bytes => Datum::Bytes(vec![random.u8(..128)]),
        Schema::Fixed(fixed) => Datum::Fixed(fixed.size, vec![random.u8(..); fixed.size]),
        Schema::Enum(declared) => {
            let index = random.usize(..declared.symbols.len());
            Datum::Enum(index as u32, declared.symbols[index].clone())
        }
        Schema::Array(array) => Datum::Array((0..random.u8(..3)).map(|_| random_datum(&array.items, random)).collect()),
        Schema::Map(map) => {
            Datum::Map((0..random.u8(..3)).map(|n| (n.to_string(), random_datum(&map.types, random))).collect())
        }
        Schema::Union(union) => {
            let index = random.usize(..union.variants().len());
            Datum::Union(index as u32, random_datum(&union.variants()[index], random).into())
        }
        Schema::Record(record) => Datum::Record(
            record.fields.iter().map(|field| (field.name.clone(), random_datum(&field.schema, random))).collect(),
        ),
        _ => Datum::Null,
    }
}

/// Calls `test` with the findings, the writer and the reader of many changes, in both directions.
fn each_change(mut test: impl FnMut(&Findings, &Schema, &Schema, &mut Rng)) {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let old = random_record(random, 3);
        let mut new = old.clone();
        change(&mut new, random);
        let [old_schema, new_schema] = [&old, &new].map(|json| Schema::parse(json).unwrap());
        let (old, new) = (parsed(old), parsed(new));
        let nodes = [old.fields(), new.fields()].concat();
        let changes = diff(&old, &new, Rules { mode: Mode::Full, strict: false, examples: false });
        for (direction, writer, reader) in
            [(Direction::Backward, &old_schema, &new_schema), (Direction::Forward, &new_schema, &old_schema)]
        {
            let found = found(&old, &new, direction);
            for finding in found.problems.iter().chain(&found.warnings) {
                assert!(
                    FieldNode::flatten(&nodes).iter().any(|node| node.path == finding.field),
                    "seed {seed}: {finding}"
                );
                let reasons = changes.iter().filter_map(|change| change.reason.as_ref());
                assert!(reasons.into_iter().any(|reason| reason.contains(&finding.reason)), "seed {seed}: {finding}");
            }
            test(&found, writer, reader, random);
        }
    }
}

#[test]
fn when_the_checker_says_compatible_random_records_decode() {
    let mut changed = 0;
    each_change(|found, writer, reader, random| {
        for _ in (0..10).filter(|_| found.problems.is_empty()) {
            let bytes = to_avro_datum(writer, random_datum(writer, random)).unwrap();
            let read = from_avro_datum(writer, &mut &bytes[..], Some(reader));
            assert!(read.is_ok(), "{read:?}\n{}\n{}", writer.canonical_form(), reader.canonical_form());
        }
        changed += usize::from(found.problems.is_empty() && writer.canonical_form() != reader.canonical_form());
    });
    assert!(changed > 100, "{changed}");
}

#[test]
fn every_problem_shows_a_record_that_breaks() {
    let mut broken = 0;
    each_change(|found, writer, reader, _| {
        for problem in &found.problems {
            let hex = problem
                .example
                .as_ref()
                .and_then(|example| example.bytes.as_ref())
                .unwrap_or_else(|| panic!("{problem}"));
            let bytes: Vec<_> =
                (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
            let mut rest = &bytes[..];
            from_avro_datum(writer, &mut rest, None).unwrap();
            assert!(rest.is_empty());
            // apache-avro narrows numbers, where the specification has an error.
            let narrows = ["long, which cannot be read as int", "double, which cannot be read as float"];
            if !narrows.iter().any(|words| problem.example.as_ref().unwrap().outcome.ends_with(words)) {
                assert!(from_avro_datum(writer, &mut &bytes[..], Some(reader)).is_err(), "{problem}");
                broken += 1;
            }
        }
    });
    assert!(broken > 100, "{broken}");
}
