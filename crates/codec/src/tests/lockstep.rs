//! Groups of messages against the general readers. [`Bench`] also checks all that it was given in this way.

use fastrand::Rng;
use frazil_schema::JsonDialect;
use prost::Message;

use super::avro::{random_type, random_value, record};
use super::protobuf::{EVERYTHING, compile, random_message};
use super::*;

/// Gives, for each message, whether a group took it. Those have the rows and the counts that they have when read alone.
pub(super) fn taken_in_groups(bench: &Bench, mut messages: &[Vec<u8>]) -> Vec<bool> {
    thread_local! {
        /// So that it holds what other schemas have left in it.
        static GROUP: std::cell::RefCell<Group> = Default::default();
    }
    let mut taken = Vec::new();
    while !messages.is_empty() {
        GROUP.with_borrow_mut(|group| {
            let count = bench.decoder.read_group(messages.iter().map(|message| Some(&message[..])), group);
            let (read, mut next) = (messages.split_off(..count).unwrap(), 0);
            while next < count {
                // A page may end anywhere in a run.
                let run = next..next + group.rows_from(next).min(1 + 7 * next);
                next = run.end.max(next + 1);
                taken.extend(std::iter::repeat_n(!run.is_empty(), next - run.start));
                if !run.is_empty() {
                    assert_run_is_as_alone(bench, group, read, run);
                }
            }
        });
    }
    taken
}

fn assert_run_is_as_alone(bench: &Bench, group: &mut Group, messages: &[Vec<u8>], run: std::ops::Range<usize>) {
    let [mut together, mut alone] = [(); 2].map(|()| Batch::new(bench.batch.layout().clone()));
    let (tally, mut rounded_times) = (group.append(run.clone(), &mut together), 0);
    let shown: Vec<_> = messages[run.clone()].iter().map(|message| message.escape_ascii().to_string()).collect();
    for message in &messages[run] {
        let outcome = bench.decoder.append(message[..].into(), &[], true, &mut alone, &mut Scratch::default());
        let own = outcome.unwrap_or_else(|setback| panic!("{setback:?} in {}", message.escape_ascii()));
        assert_eq!((own.unknown_fields, own.rest_values), (0, 0), "{}", message.escape_ascii());
        rounded_times += own.rounded_times;
    }
    assert_eq!(together.leaves, alone.leaves, "{shown:?}");
    assert_eq!((together.rows(), tally.rounded_times), (alone.rows(), rounded_times), "{shown:?}");
    assert!(tally.bytes >= together.bytes());
}

/// Whether each is taken, among enough copies to make a group.
fn taken<const N: usize>(bench: &Bench, messages: [impl AsRef<[u8]>; N]) -> [bool; N] {
    messages.map(|message| taken_in_groups(bench, &vec![message.as_ref().to_vec(); 8])[0])
}

fn share(taken: &[bool]) -> f64 {
    taken.iter().filter(|is_taken| **is_taken).count() as f64 / taken.len() as f64
}

#[test]
fn random_avro_and_json_is_taken_unless_it_has_a_union_of_several_types() {
    let mut from_json = Vec::new();
    for seed in 0..150 {
        let (random, mut names) = (&mut Rng::with_seed(seed), 0);
        let schema = record(&["a", "b", "c"].map(|name| (name, random_type(random, 4, &mut names))));
        let theirs = apache_avro::Schema::parse(&schema).unwrap();
        let (avro, json) = (Bench::new(avro_format(&schema)), Bench::new(json_format(&schema)));
        let count = if seed % 50 == 0 { 400 } else { 24 };
        let datums = (0..count).map(|_| apache_avro::to_avro_datum(&theirs, random_value(&schema, random).0).unwrap());
        let datums: Vec<_> = datums.collect();
        let is_plain = !schema.to_string().contains(r#"["long","null",{"#);
        assert_eq!(taken_in_groups(&avro, &datums), vec![is_plain; count], "seed {seed}");
        let lines = datums.iter().map(|datum| line_of(avro.decoder.format(), datum).unwrap());
        let lines: Vec<_> = lines.filter_map(|line| payload_of(json.decoder.format(), &line).ok()).collect();
        from_json.extend(taken_in_groups(&json, &lines).into_iter().filter(|_| is_plain));
    }
    assert!(from_json.len() > 3000 && share(&from_json) > 0.95, "{} of {}", share(&from_json), from_json.len());
}

#[test]
fn random_protobuf_is_taken() {
    let (bench, descriptor) = compile(EVERYTHING);
    let random = &mut Rng::with_seed(1);
    let messages: Vec<_> = (0..600).map(|_| random_message(&descriptor, random).encode_to_vec()).collect();
    let taken = share(&taken_in_groups(&bench, &messages));
    assert!(taken > 0.7, "{taken}");
}

#[test]
fn protobuf_that_must_be_merged_or_counted_is_left() {
    let (bench, _) = compile(
        r#"syntax = "proto3";
        message M { int32 a = 1; repeated int32 b = 2; map<string, int32> c = 3; oneof o { bool d = 4; bool e = 5; } }"#,
    );
    let usual = ["", "0801", "10011002", "12020102", "1a050a016b10011a030a016c", "2001", "2800"];
    assert_eq!(taken(&bench, usual.map(hex)), [true; _]);
    let twice = ["08010802", "120101120102", "1001120102", "1a030a016b1a030a016b", "20012801"];
    assert_eq!(taken(&bench, twice.map(hex)), [false; _]);
    let (out_of_order, unknown, cut_short) = ("20010801", "08013001", "1a050a016b10");
    assert_eq!(taken(&bench, [out_of_order, unknown, cut_short].map(hex)), [false; _]);
}

#[test]
fn protobuf_times_near_the_edges_of_the_quick_reading() {
    let (bench, _) = compile(
        r#"syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message M { google.protobuf.Timestamp at = 1; int32 after = 2; }"#,
    );
    let mut messages = Vec::new();
    for seconds in [0, 1, -1, 1_700_000_000, 253_402_300_799, 253_402_300_800, (1 << 40) - 1, 1 << 40, i64::MAX] {
        for nanos in [0, 1, -1000, 1000, 123_456_789, 999_999_000, 1_000_000_000] {
            let time = prost_reflect::prost_types::Timestamp { seconds, nanos }.encode_to_vec();
            messages.extend([&[][..], &[16, 8]].map(|after| [&[10, time.len() as u8], &time[..], after].concat()));
        }
    }
    let is_good = |message: &Vec<u8>| {
        let mut batch = Batch::new(bench.batch.layout().clone());
        bench.decoder.append(message[..].into(), &[], false, &mut batch, &mut Scratch::default()).is_ok()
    };
    assert_eq!(taken_in_groups(&bench, &messages), messages.iter().map(is_good).collect::<Vec<_>>());
}

#[test]
fn the_order_of_json_keys_is_learnt_and_what_is_irregular_is_left() {
    let inner =
        json!({"type": "record", "name": "I", "fields": [{"name": "x", "type": "int"}, {"name": "y", "type": "int"}]});
    let tags = json!(["null", {"type": "map", "values": "int"}]);
    let schema = record(&[("a", json!("long")), ("b", json!(["null", inner])), ("c", tags)]);
    for dialect in [JsonDialect::Pulsar, JsonDialect::Lenient] {
        let parsed = avro_schema::parse(schema.to_string().as_bytes(), Payload::Json).unwrap();
        let bench = Bench::new(prepared(MessageType::json(parsed, dialect)));
        let usual = [r#"{"a":1}"#, r#"{"a": 1, "b": {"x": 1, "y": 2}, "c": {"k": 1, "l": 2}} "#, r#"{"a":1,"c":{}}"#];
        assert_eq!(taken(&bench, usual), [true; _]);
        let irregular = [
            r#"{"a":1,"a":2}"#,
            r#"{"a":1,"z":2}"#,
            r#"{"a":1,"c":{"k":1,"k":2}}"#,
            r#"{"a":1,"c":{"k":1,"\u006b":2}}"#,
            r#"{"a":1,"c":{"k":1,}}"#,
            r#"{,"a":1}"#,
            r#"{"a":1,}"#,
            r#"{"a":1}}"#,
            r#"{"a":1"#,
        ];
        assert_eq!(taken(&bench, irregular), [false; _]);
        let reversed = r#"{"c":null,"b":{"y":2,"x":1},"a":1}"#;
        assert_eq!(taken(&bench, [reversed; 4]), [false, false, true, true]);
    }
}

#[test]
fn what_would_take_a_group_too_much_room_is_left() {
    let list = |items: &str| json!({"type": "array", "items": items});
    let bench = Bench::new(avro_format(&record(&[("text", json!("string")), ("numbers", list("int"))])));
    let message = |text: usize, numbers: usize| {
        let line = json!({"text": "x".repeat(text), "numbers": vec![1; numbers]}).to_string();
        payload_of(bench.decoder.format(), &line).unwrap()
    };
    assert_eq!(taken(&bench, [message(8000, 0), message(9000, 0), message(0, 500)]), [true, false, true]);
    assert_eq!(taken_in_groups(&bench, &vec![message(5000, 1); 81]), [true; 81]);
    assert_eq!(taken_in_groups(&bench, &vec![message(0, 500); 255]), [false; 255]);
    let mut one_long = vec![message(1, 1); 20];
    one_long[5] = message(1, 100);
    assert_eq!(taken_in_groups(&bench, &one_long), (0..20).map(|index| index != 5).collect::<Vec<_>>());

    let empty = json!({"type": "record", "name": "E", "fields": []});
    let bench = Bench::new(avro_format(&record(&[("free", json!({"type": "array", "items": empty}))])));
    assert_eq!(taken(&bench, ["0600", "feffffff0f00"].map(hex)), [true, false]);
}
