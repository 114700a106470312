use super::*;

const SENSOR: &str = r#"{"type":"record","name":"SensorData","fields":[{"name":"name","type":"string"}]}"#;

fn declare(text: &str) -> Result<Declared, String> {
    let files = [
        ("SensorData.avsc", SENSOR),
        ("readings.proto", "syntax = \"proto3\"; package lab; message Reading { int64 at = 1; }"),
        ("Broken.proto", "syntax = \"proto3\";\nmessage Broken { strng a = 1; }"),
        ("Person.json", r#"{"type":"object","properties":{"age":{"type":"integer"}}}"#),
    ];
    let files: BTreeMap<_, _> = files.map(|(name, text)| (name.to_owned(), text.to_owned())).into();
    parse(text, &(Arc::new(files) as _)).map_err(|error| error.to_string())
}

#[test]
fn each_type_has_the_encoding_and_the_pulsar_schema_that_the_manual_gives() {
    let cases = [
        ("long", "Plain", Some("INT64")),
        ("union(none, str)", "Plain", Some("STRING")),
        ("union(int, long)", "Plain", None),
        ("enum(A, B)", "Plain", Some("STRING")),
        ("?", "Json", None),
        ("(long, string)", "Json", None),
        ("union(struct, [long])", "Json", None),
        ("windowed(string)", "Json", None),
        ("windowed(string, 5m)", "Window", None),
        ("json:[avro:SensorData]", "Json", None),
        ("[jsonschema:Person]", "Json", None),
        ("avro:io.example.SensorData", "Avro", Some("AVRO")),
        ("AVRO:sensor_data", "Avro", Some("AVRO")),
        ("[avro:SensorData]", "Avro", Some("AVRO")),
        ("avro:[SensorData]", "Avro", Some("AVRO")),
        ("union(avro:SensorData, long, string)", "Avro", None),
        ("union(null, avro:SensorData)", "Optional", Some("AVRO")),
        ("protobuf:lab.Reading", "Protobuf", Some("PROTOBUF_NATIVE")),
        ("csv:(long, string)", "Csv", None),
        ("xml:windowed(long)", "Xml", None),
    ];
    for (text, wire, kind) in cases {
        let declared = declare(text).unwrap();
        assert!(format!("{:?}", declared.message.wire).starts_with(wire), "{text}");
        assert_eq!(declared.info.map(|info| info.kind.to_string()).as_deref(), kind, "{text}");
    }
}

#[test]
fn spaces_are_allowed_anywhere() {
    let tight = "avro:(list(long),map(enum(A,\"B c\")),union(null,avro:SensorData),windowed([int]))";
    let spaced = tight.chars().map(|c| if "()[],:".contains(c) { format!(" \t{c}\n ") } else { c.to_string() });
    assert_eq!(declare(&spaced.collect::<String>()).unwrap().info, declare(tight).unwrap().info);
}

#[test]
fn a_mistake_points_at_its_spot() {
    let cases = [
        ("[(lng, string)]", r#"there is no type "lng"; the nearest is long (at column 3: [(>>lng, string)])"#),
        ("INT64", r#"there is no type "INT64"; the nearest is long"#),
        ("avor:SensorData", r#"there is no notation "avor"; the nearest is avro (at column 1"#),
        ("[avro:SensorDta]", "there is no SensorDta.avsc in the given files; the nearest is SensorData (at column 2"),
        ("protobuf:Broken", "Broken.proto:2:18: name 'strng' is not defined"),
        ("[string", "expected ] to close the list (at column 8: [string>>)"),
        ("long, string", "several types need ( ) around them for a tuple, or union( ) (at column 5"),
        ("(long,)", "expected a type (at column 7"),
        ("", "expected a type (at column 1"),
        ("enum(A, B, A)", r#""A" is listed twice (at column 12"#),
        ("union(long, string)", "long and string cannot be told apart in binary; begin the type with json: or avro:"),
        ("union(long, double)", "long and double cannot be told apart in binary"),
        ("json:union(int, long)", "int and long cannot be told apart in json"),
        ("union(struct, map(long))", "struct and map cannot be told apart in json"),
        ("avro:union([int], [long])", "array and array cannot be told apart in avro (at column 19"),
        ("xml:[union(long, string)]", "long and string cannot be told apart in xml"),
        ("union(null, none)", "null is in the union twice"),
        ("[protobuf:Reading]", "protobuf cannot encode the type around this one"),
        ("json:[avro:long]", "a part of a message in json cannot be in avro"),
        ("avro:[any]", "avro cannot hold a value of any shape"),
        ("csv:[[long]]", "csv holds one row of plain values"),
        ("windowed(long, 5x)", r#""5x" is not a duration"#),
        ("[windowed(long, 5m)]", "a window with a size is Kafka Streams' binary key"),
        ("avro", "avro needs a schema's name"),
    ];
    for (text, start) in cases {
        let mistake = declare(text).unwrap_err();
        assert!(mistake.starts_with(start), "{text}: {mistake}");
    }
}

#[test]
fn nesting_is_limited_and_no_text_panics() {
    let nested = |levels| format!("{}long{}", "[".repeat(levels), "]".repeat(levels));
    assert!(declare(&nested(128)).is_ok());
    assert!(declare(&nested(100_000)).unwrap_err().contains("limit of 128"));

    let words =
        "( ) [ ] , : ? \" é union enum map windowed avro xml csv json jsonschema null long 5m SensorData Person";
    let words: Vec<_> = words.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..random.usize(..9)).map(|_| words[random.usize(..words.len())]).collect::<String>();
    assert!((0..20_000).filter(|_| declare(&text()).is_ok()).count() > 100);
}
