use frazil_columns::{Projection, REST};
use frazil_schema::Type;

use super::*;
use crate::{Sightings, schema_of_columns};

/// A table that grows as the engine's would, with all its rows in one batch.
struct Growing {
    projection: Projection,
    room: usize,
    shape: Shape,
    bench: Option<Bench>,
}

impl Growing {
    fn new() -> Self {
        Self { projection: Projection::default(), room: 1000, shape: Shape::default(), bench: None }
    }

    fn grow(&mut self, messages: &[&str]) {
        let mut sightings = Sightings::default();
        messages.iter().for_each(|message| sightings.observe(message.as_bytes()));
        let mut schema = schema_of_columns(self.shape.columns.iter().filter(|column| column.name != REST));
        let paths: Vec<_> = self.shape.paths().into_iter().map(|(path, _)| path).filter(|path| path != REST).collect();
        sightings.extend(
            &mut schema,
            &self.projection,
            self.room - paths.len(),
            paths.into_iter().chain([REST.to_owned()]),
        );

        let mut row = WantedRow::of(&schema).unwrap();
        self.projection.apply(&mut row);
        row.add_extra(REST, Type::TEXT).unwrap();
        let fitted = fit(&self.shape, &row, &SchemaVersion { subject: String::new(), number: 0 }).unwrap();
        self.shape = fitted.shape;
        let layout = Arc::new(Layout::new(self.shape.clone()).unwrap());
        let mut batch = self.bench.take().map_or_else(|| Batch::new(layout.clone()), Bench::into_batch);
        assert!(batch.widen(&layout));
        let format = Format::inferred(schema, self.projection.clone());
        let decoder = Decoder::new(format, &self.shape, &fitted.row, MAX_ROW_BYTES);
        self.bench = Some(Bench::of(decoder, batch));
    }

    fn add(&mut self, message: &str) -> Value {
        self.grow(&[message]);
        self.bench.as_mut().unwrap().row(message)
    }

    fn rest(&mut self, message: &str) -> String {
        self.add(message)[REST].as_str().unwrap_or("null").to_owned()
    }

    fn columns(&self) -> String {
        let paths = self.shape.paths().into_iter().filter(|(path, _)| path != REST);
        paths.map(|(path, column)| format!("{path}:{}", column.kind.name())).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_column_gets_the_commonest_kind_and_the_widest_number() {
    let mut table = Growing::new();
    table.grow(&[
        r#"{"a": "n/a", "b": 1, "c": 1, "d": [], "e": {"f": null}, "g": [{"h": true}]}"#,
        r#"{"a": 1, "b": 1.5, "c": 18446744073709551615}"#,
        r#"{"a": 2}"#,
        r#"{"broken": 1"#,
    ]);
    assert_eq!(table.columns(), "a:long b:double c:decimal(38,0) g:list g.element:struct g.element.h:boolean");
}

#[test]
fn what_no_column_can_hold_is_kept_where_it_stood() {
    let mut table = Growing::new();
    assert_eq!(table.rest(r#"{"n": 1, "x": 0.5, "s": "a", "o": {"k": 1}, "l": [{"q": 1}], "b": true}"#), "null");
    let cases = [
        (r#"{"n": 2.0, "x": 3, "s": null, "o": {}, "l": []}"#, "null"),
        (r#"{"x": 0.30000000000000004}"#, "null"),
        (r#"{"x": 1.0000000000000000000000}"#, "null"),
        (r#"{"x": NaN}"#, "null"),
        (r#"{"n": 2.5, "x": "NaN", "s": 7, "b": 1}"#, r#"{"n":2.5,"x":"NaN","s":7,"b":1}"#),
        (r#"{"n": 9223372036854775808, "x": 9007199254740993}"#, r#"{"n":9223372036854775808,"x":9007199254740993}"#),
        (r#"{"x": 0.12345678901234567890123}"#, r#"{"x":0.12345678901234567890123}"#),
        (r#"{"x": 1e999}"#, r#"{"x":1e999}"#),
        (r#"{"o": {"k": [1, 2]}, "l": [{"q": 1}, {"q": "z"}, 5]}"#, r#"{"o":{"k":[1,2]},"l":{"1":{"q":"z"},"2":5}}"#),
        (r#"{"u": null, "v": [], "w": {"z": null}}"#, r#"{"u":null,"v":[],"w":{"z":null}}"#),
        (r#"{"N": 1, "o.k": 2, "": 3, "__rest": 4}"#, r#"{"N":1,"o.k":2,"":3,"__rest":4}"#),
        (r#"{"n": 1, "n": 2}"#, r#"{"n":2}"#),
    ];
    for (message, rest) in cases {
        assert_eq!(table.rest(message), rest, "{message}");
    }
    assert!(table.bench.as_mut().unwrap().fault("[1]").starts_with("wrong_type"));
}

#[test]
fn a_group_takes_only_what_fits_the_columns() {
    let mut table = Growing::new();
    table.grow(&[r#"{"n": 1, "x": 0.5, "s": "a", "b": true, "o": {"l": [1]}}"#]);
    let spellings = [
        "null",
        "1",
        "-0",
        "1.0",
        "1e2",
        "0.25",
        "9007199254740993",
        "9223372036854775808",
        "1e999",
        "true",
        "\"1\"",
        "\"true\"",
        "\"a\\n\"",
        "[]",
        "[1, null]",
        "[0.5]",
        "{}",
        "{\"l\": []}",
        "{\"l\": [2, \"3\"]}",
        "{\"z\": null}",
    ];
    let messages = ["n", "x", "s", "b", "o", "new"].map(|key| spellings.map(|value| format!("{{\"{key}\": {value}}}")));
    let messages: Vec<_> = messages.as_flattened().iter().map(|message| message.clone().into_bytes()).collect();
    let taken = super::lockstep::taken_in_groups(table.bench.as_ref().unwrap(), &messages);
    let taken: Vec<_> =
        messages.iter().zip(taken).filter(|(_, is_taken)| *is_taken).map(|(text, _)| &text[..]).collect();
    for usual in [r#"{"n": 1}"#, r#"{"x": 0.25}"#, r#"{"s": "a\n"}"#, r#"{"b": true}"#, r#"{"o": {"l": []}}"#] {
        assert!(taken.contains(&usual.as_bytes()), "{usual}");
    }
}

#[test]
fn a_key_that_is_left_out_is_not_kept_either() {
    let projection = Projection { kept: Some(vec!["a".into(), "b.c".into()]), excluded: vec!["a.secret".into()] };
    let mut table = Growing { projection, ..Growing::new() };
    assert_eq!(table.add(r#"{"a": 1, "b": {"c": 2, "d": 3}, "e": 4}"#), json!({"a": 1, "b": {"c": 2}, REST: null}));
    assert_eq!(
        table.rest(r#"{"a": [{"secret": 1, "open": 2}], "b": {"c": "x", "d": 3}}"#),
        r#"{"a":[{"open":2}],"b":{"c":"x"}}"#
    );
}

fn random_json(random: &mut fastrand::Rng, depth: usize) -> Value {
    match if depth == 0 { 6 } else { random.usize(..if depth > 3 { 4 } else { 8 }) } {
        0 => Value::Null,
        1 => json!(random.bool()),
        2 => json!(random.i64(..) >> random.u32(..64)),
        3 => json!(["", "a", "\"\\é"][random.usize(..3)]),
        4 | 5 => (0..random.usize(..4)).map(|_| random_json(random, depth + 1)).collect(),
        _ => {
            let key =
                |random: &mut fastrand::Rng| ["a", "b", "c", "A", "a.b", "d\"", "e"][random.usize(..7)].to_owned();
            (0..random.usize(..5)).map(|_| (key(random), random_json(random, depth + 1))).collect::<Map<_, _>>().into()
        }
    }
}

/// The manual's rule: where a column is null or missing, the value is the rest's at the same place.
fn put_together(columns: Value, rest: Option<&Value>) -> Value {
    match (columns, rest) {
        (Value::Null, rest) => rest.cloned().unwrap_or_default(),
        (Value::Array(items), rest) => {
            let item =
                |(index, item): (usize, Value)| put_together(item, rest.and_then(|rest| rest.get(index.to_string())));
            items.into_iter().enumerate().map(item).collect()
        }
        (Value::Object(members), rest) => {
            let mut whole = rest.and_then(Value::as_object).cloned().unwrap_or_default();
            whole.extend(
                members
                    .into_iter()
                    .map(|(key, value)| (key.clone(), put_together(value, rest.and_then(|rest| rest.get(key))))),
            );
            whole.into()
        }
        (scalar, rest) => rest.map_or(scalar, |rest| panic!("{rest} is stored twice")),
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        scalar => scalar,
    }
}

#[test]
fn any_object_can_be_put_together_again_from_its_row_however_the_table_grows() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let mut table = Growing { room: random.usize(1..60), ..Growing::new() };
        let messages: Vec<_> = (0..15).map(|_| random_json(&mut random, 0)).collect();
        for message in &messages {
            table.add(&message.to_string());
            survives_cut(table.bench.as_mut().unwrap(), &message.to_string(), &mut random);
        }
        assert!(table.shape.paths().len() <= table.room + 1);
        for (mut row, message) in table.bench.unwrap().rows().into_iter().zip(messages) {
            let rest = row.as_object_mut().unwrap().remove(REST).unwrap();
            let rest = rest.as_str().map(|text| serde_json::from_str::<Value>(text).unwrap());
            assert_eq!(without_nulls(put_together(row, rest.as_ref())), without_nulls(message));
        }
    }
}

fn survives_cut(bench: &mut Bench, message: &str, random: &mut fastrand::Rng) {
    assert!(bench.append(&message.as_bytes()[..random.usize(..message.len())]).is_err());
}
