use apache_avro::types::Value as Datum;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{Bench, avro_format as format, survives_damage};

pub(super) fn record(fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, ty)| json!({"name": name, "type": ty})).collect();
    json!({"type": "record", "name": "R", "fields": fields})
}

fn bench(fields: &[(&str, Value)]) -> Bench {
    Bench::new(format(&record(fields)))
}

fn long(value: i64) -> Vec<u8> {
    apache_avro::to_avro_datum(&apache_avro::Schema::Long, value).unwrap()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

pub(super) fn random_type(random: &mut Rng, depth: u32, names: &mut u32) -> Value {
    const PLAIN: [&str; 7] = ["boolean", "int", "long", "float", "double", "string", "bytes"];
    *names += 1;
    let name = format!("N{names}");
    match if depth == 0 { random.u8(..3) } else { random.u8(..9) } {
        0 | 1 => json!(random.choice(PLAIN).unwrap()),
        2 => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
        3 => json!({"type": "array", "items": random_type(random, depth - 1, names)}),
        4 => json!({"type": "map", "values": random_type(random, depth - 1, names)}),
        5 | 6 => match random_type(random, depth - 1, names) {
            union @ Value::Array(_) => union,
            inner @ Value::Object(_) if inner["type"] == "record" && random.bool() => {
                json!(["long", "null", inner, "string"])
            }
            inner if random.bool() => json!(["null", inner]),
            inner => json!([inner, "null"]),
        },
        _ => {
            let field =
                |index| json!({"name": format!("f{index}"), "type": random_type(&mut random.fork(), depth - 1, names)});
            json!({"type": "record", "name": name, "fields": (0..depth % 4).map(field).collect::<Vec<_>>()})
        }
    }
}

/// A value for apache-avro to encode, the same as ordinary JSON, and the cell that both should become.
pub(super) fn random_value(ty: &Value, random: &mut Rng) -> (Datum, Value, Value) {
    let same = |datum, value: Value| (datum, value.clone(), value);
    let text = |random: &mut Rng| {
        (0..random.usize(..20))
            .map(|_| random.choice(['a', '"', '\\', '\n', 'é', '🧊', 'z']).unwrap())
            .collect::<String>()
    };
    if let Value::Array(branches) = ty {
        let index = random.usize(..branches.len());
        let (datum, sent, mut cell) = random_value(&branches[index], random);
        if branches.len() > 2 && !cell.is_null() {
            let name = |branch: &Value| branch.as_str().or(branch["name"].as_str()).unwrap().to_owned();
            let mut cells: Map<_, _> =
                branches.iter().filter(|branch| *branch != "null").map(|branch| (name(branch), Value::Null)).collect();
            cells[&name(&branches[index])] = cell;
            cell = cells.into();
        }
        return (Datum::Union(index as u32, Box::new(datum)), sent, cell);
    }
    match ty.as_str().or(ty["type"].as_str()).unwrap() {
        "null" => same(Datum::Null, Value::Null),
        "boolean" => [false, true].map(|value| same(value.into(), value.into()))[random.usize(..2)].clone(),
        "int" => Some(random.i32(..) >> random.u8(..32)).map(|value| same(value.into(), value.into())).unwrap(),
        "long" => Some(random.i64(..) >> random.u8(..64)).map(|value| same(value.into(), value.into())).unwrap(),
        "float" => Some(random.f32() * 1e9 - 5e8)
            .map(|value| (value.into(), json!(value), json!(format!("{value:?}"))))
            .unwrap(),
        "double" => {
            Some(random.f64().powi(30)).map(|value| (value.into(), json!(value), json!(format!("{value:?}")))).unwrap()
        }
        "string" => Some(text(random)).map(|value| same(value.clone().into(), value.into())).unwrap(),
        "bytes" => {
            let bytes: Vec<u8> = (0..random.usize(..9)).map(|_| random.u8(..)).collect();
            let sent = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, &bytes);
            (Datum::Bytes(bytes.clone()), json!(sent), json!(bytes))
        }
        "enum" => Some(random.usize(..3))
            .map(|index| {
                same(Datum::Enum(index as u32, ["A", "B", "C"][index].to_owned()), ty["symbols"][index].clone())
            })
            .unwrap(),
        "array" => {
            let (datums, sent, cells): (_, Vec<_>, Vec<_>) =
                (0..random.usize(..4)).map(|_| random_value(&ty["items"], random)).collect();
            (Datum::Array(datums), sent.into(), cells.into())
        }
        // The library writes a map in no fixed order, so these have one entry at most.
        "map" if random.bool() => (Datum::Map(Default::default()), json!({}), json!([])),
        "map" => {
            let (key, (datum, sent, cell)) = (text(random), random_value(&ty["values"], random));
            (Datum::Map([(key.clone(), datum)].into()), json!({&key: sent}), json!([{"key": key, "value": cell}]))
        }
        _ => {
            let (mut datums, mut sent, mut cells) = (Vec::new(), Vec::new(), Map::new());
            for field in ty["fields"].as_array().unwrap() {
                let (name, value) = (field["name"].as_str().unwrap().to_owned(), random_value(&field["type"], random));
                datums.push((name.clone(), value.0));
                sent.push((name.clone(), value.1));
                cells.insert(name, value.2);
            }
            random.shuffle(&mut sent);
            (
                Datum::Record(datums),
                Map::from_iter(sent).into(),
                if cells.is_empty() { json!({"_present": true}) } else { cells.into() },
            )
        }
    }
}

#[test]
fn random_records_written_by_apache_avro_come_out_the_same_among_damaged_ones() {
    for seed in 0..300 {
        let (mut random, mut names) = (Rng::with_seed(seed), 0);
        let schema = record(&["a", "b", "c"].map(|name| (name, random_type(&mut random, 4, &mut names))));
        let theirs = apache_avro::Schema::parse(&schema).unwrap();
        let mut bench = Bench::new(format(&schema));
        for _ in 0..5 {
            let (datum, _, cell) = random_value(&schema, &mut random);
            let bytes = apache_avro::to_avro_datum(&theirs, datum).unwrap();
            assert_eq!(bench.row(&bytes), cell, "seed {seed}");
            assert!(bench.fault([&bytes[..], &[0]].concat()).starts_with("trailing_bytes"), "seed {seed}");
            survives_damage(&mut bench, &bytes, &mut random, 4);
        }
    }
}

#[test]
fn logical_types_keep_their_values() {
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    let decimal =
        |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    let wide =
        "-1234567890123456789012345678901234567890123".parse::<num_bigint::BigInt>().unwrap().to_signed_bytes_be();
    let cases = [
        (logical("int", "date"), long(-1), json!(-1)),
        (logical("int", "time-millis"), long(86_399_999), json!(86_399_999_000_i64)),
        (logical("long", "timestamp-millis"), long(-1), json!(-1000)),
        (logical("long", "local-timestamp-micros"), long(i64::MIN), json!(i64::MIN)),
        (logical("long", "timestamp-nanos"), long(-1), json!(-1)),
        (
            logical("string", "uuid"),
            sized(b"123E4567-e89b-12d3-a456-426614174000"),
            json!("123e4567-e89b-12d3-a456-426614174000"),
        ),
        (decimal(4, 2), sized(&[0xff]), json!("-0.01")),
        (decimal(20, 0), sized(&[0xff; 20]), json!("-1")),
        (decimal(50, 3), sized(&wide), json!("-1234567890123456789012345678901234567890.123")),
        (decimal(50, 3), sized(&[5]), json!("0.005")),
    ];
    for (ty, bytes, cell) in cases {
        assert_eq!(bench(&[("v", ty.clone())]).row(bytes)["v"], cell, "{ty}");
    }
    let mut nanos = bench(&[("v", logical("long", "timestamp-nanos"))]);
    assert_eq!([1000, 1001].map(|value| nanos.append(long(value)).unwrap().rounded_times), [0, 1]);
}

#[test]
fn each_kind_of_bad_value_names_its_field() {
    let list = |items: Value| json!({"type": "array", "items": items});
    let cases = [
        (json!("string"), sized(b"\xff"), "invalid_utf8 at v: the text is not UTF-8 from byte 0 on"),
        (json!("string"), long(1 << 40), "truncated at v: the value needs 1099511627776 bytes, but only 0 are left"),
        (json!("bytes"), long(-1), "malformed at v: the length -1 is negative"),
        (json!("int"), long(1 << 31), "invalid_value at v: 2147483648 does not fit in 32 bits"),
        (json!("long"), vec![0xff; 11], "malformed at v: a number has more than 64 bits"),
        (json!("boolean"), vec![2], "malformed at v: the byte 2 is not a boolean"),
        (json!(["null", "int"]), long(2), "malformed at v: the union has no branch number 2"),
        (
            list(json!("long")),
            [long(1 << 50), long(1)].concat(),
            "truncated at v[1]: the message ends where a number should be",
        ),
        (list(json!("long")), [-1, 9, 5, 0].map(long).concat(), "malformed at v: a block of 1 bytes claims to have 9"),
        (
            json!({"type": "map", "values": "int"}),
            [long(2), sized(b"k"), long(1), sized(b"k"), long(2), long(0)].concat(),
            "duplicate at v: the map has the key \"k\" twice",
        ),
        (
            json!({"type": "bytes", "logicalType": "decimal", "precision": 2}),
            sized(&[100]),
            "invalid_value at v: the number has more digits than decimal(2,0) holds",
        ),
        (
            json!({"type": "long", "logicalType": "timestamp-millis"}),
            long(i64::MAX),
            "invalid_value at v: 9223372036854775 seconds from 1970 is out of a timestamp's range",
        ),
        (
            json!({"type": "int", "logicalType": "time-millis"}),
            long(86_400_000),
            "invalid_value at v: 86400000 is not a time of day",
        ),
    ];
    for (ty, bytes, fault) in cases {
        assert_eq!(bench(&[("v", ty)]).fault(bytes), fault);
    }
    let endless_nulls = bench(&[("v", list(json!("null")))]).fault(long(i64::MAX));
    assert!(endless_nulls.ends_with("the decoded row is larger than the limit of 1048576 bytes"), "{endless_nulls}");
}

#[test]
fn a_type_is_json_text_where_it_recurs_down_to_the_limit() {
    let mut bench = bench(&[("name", json!("string")), ("next", json!(["null", "R"]))]);
    let chain = |links: usize| [[sized(b"\"n"), long(1)].concat().repeat(links), sized(b"end"), long(0)].concat();
    assert_eq!(
        bench.row(chain(2)),
        json!({"name": "\"n", "next": r#"{"name":"\"n","next":{"name":"end","next":null}}"#})
    );
    assert!(bench.append(chain(127)).is_ok());
    assert!(bench.fault(chain(100_000)).ends_with("deeper than the limit of 128 levels"));
}

#[test]
fn what_is_not_a_record_goes_into_one_column() {
    assert_eq!(Bench::new(format(&json!({"type": "array", "items": "int"}))).row([2, 6, 0]), json!({"value": [3]}));
}

#[test]
fn an_old_version_fills_a_table_that_has_moved_on() {
    let item = |fields: Value| json!({"type": "array", "items": {"type": "record", "name": "I", "fields": fields}});
    let old = record(&[("n", json!("int")), ("x", json!("float")), ("items", item(json!([])))]);
    let added = json!([{"name": "tags", "type": {"type": "array", "items": "int"}, "default": []}]);
    let new = record(&[
        ("items", item(added)),
        ("n", json!("long")),
        ("x", json!("double")),
        ("note", json!(["null", "string"])),
    ]);
    let bytes = [long(-7), 0.5_f32.to_le_bytes().to_vec(), long(2), long(0)].concat();
    let item = json!({"_present": true, "tags": null});
    assert_eq!(
        Bench::for_version(&[format(&old), format(&new)], 0).row(bytes),
        json!({"n": -7, "x": "0.5", "items": [item, item], "note": null})
    );
}

/// Real projects' schemas are other people's work, and are read in place if they lie beside the checkout.
#[test]
fn schemas_of_real_projects_become_tables() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpora/real");
    let Ok(manifest) = std::fs::read_to_string(folder.join("manifest.jsonl")) else {
        // Not through eprintln, which the test harness would swallow.
        return std::io::Write::write_all(&mut std::io::stderr(), b"skipped: there is no ../shared/corpora\n").unwrap();
    };
    let mut tried = 0;
    for entry in manifest.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let path = folder.join(entry["file"].as_str().unwrap());
        let text = std::fs::read_to_string(&path).unwrap();
        // Those that the library refuses refer to types in other files, which a broker's schemas cannot.
        if path.extension().is_some_and(|extension| extension == "avsc")
            && apache_avro::Schema::parse_str(&text).is_ok()
        {
            let mut bench = Bench::new(format(&text));
            survives_damage(&mut bench, &[0; 64], &mut Rng::with_seed(1), 300);
            tried += 1;
        }
    }
    assert!(tried >= 10, "only {tried} schemas were tried");
}
