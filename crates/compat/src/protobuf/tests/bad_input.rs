use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_types::FileDescriptorProto;

use super::{parse, parse_with, proto3, serialized};
use crate::{Earlier, Mode, Rules, check};

fn refusal(text: &str) -> String {
    parse_with(text, &[]).expect_err("it was accepted").to_string()
}

#[test]
fn a_fault_has_its_line_and_column() {
    for (body, expected) in [
        ("message A {\n  /* é */ int32 a = ;\n}", "line 3, column 21: expected"),
        ("message A {\n  Nope a = 1;\n}", "line 3, column 3: name 'Nope' is not defined"),
        ("message A {\n  int32 a = 1;\n  int32 b = 1;\n}", "line 4, column 13: field number '1' is already used"),
        ("message A {\n  int32 a = 1 [(nope) = 1];\n}", "line 3, column 16: name 'nope' is not defined"),
        ("message A {\n  int32 a = 1;\n", "line 3, column 15: expected"),
        ("message A { option map_entry = true; }", "line 2, column 1: the map entry A needs"),
    ] {
        let refusal = refusal(&proto3(body));
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn what_a_client_could_not_load_is_refused() {
    for (text, expected) in [
        ("message A { reserved 5 to 2; }", "column 22: a range ends"),
        ("message A { extensions 5 to 2; }", "column 24: a range ends"),
        ("enum E { Z = 0; reserved 5 to 2; }", "column 26: a range ends"),
        ("option features.utf8_validation = NONE;", "column 1: the option features"),
        ("enum E { A = 1; } message M { map<int32, E> m = 1; }", "column 31: an enum in a map"),
        ("message A { extensions 1; } extend A { optional A a = 1; optional A b = 1; }", "column 58: A has two"),
    ] {
        let refusal = refusal(text);
        assert!(refusal.starts_with(&format!("line 1, {expected}")), "{refusal}");
    }
}

#[test]
fn a_fault_in_an_import_names_it() {
    let text = proto3("import \"a.proto\";");
    let fault = |import: &str| parse_with(&text, &[("a.proto", import)]).unwrap_err();
    assert!(fault("\nmessage {").to_string().starts_with("a.proto, line 2, column 9: "));
    assert!(fault("import \"a.proto\";").reason.contains("cycle: a.proto -> a.proto"));
    let missing = fault("\n import \"b.proto\";");
    assert_eq!(missing.to_string(), "a.proto, line 2, column 2: import 'b.proto' not found");
    assert_eq!(missing.missing.as_deref(), Some("b.proto"));
}

#[test]
fn no_local_file_is_read() {
    let path = "src/protobuf/tests/everything.proto";
    assert!(std::path::Path::new(path).exists());
    assert_eq!(parse_with(&format!("import \"{path}\";"), &[]).unwrap_err().missing.as_deref(), Some(path));
}

#[test]
fn editions_are_refused_in_both_forms() {
    assert!(refusal("// New\nedition = \"2023\";").starts_with("line 2, column 1: Protobuf editions are not"));
    let descriptor = FileDescriptorProto { syntax: Some("editions".into()), ..Default::default() };
    assert!(refusal(&STANDARD.encode(descriptor.encode_to_vec())).starts_with("Protobuf editions are not"));
}

#[test]
fn what_would_exhaust_the_stack_or_run_for_long_is_refused() {
    let option = "import \"google/protobuf/descriptor.proto\"; message R { optional R r = 1; } \
                  extend google.protobuf.FileOptions { optional R r = 5000; } option (r)";
    let numbers = |range: std::ops::Range<u32>| range.map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let fields: String = (1..9000).map(|n| format!("optional bool f{n} = {n};")).collect();
    for (text, reason) in [
        ("message A {".repeat(40_000), "limit of 128 levels"),
        ("message A { /* } */ option a = \"}\";".repeat(10_000), "limit of 128 levels"),
        (format!("{option} = {{ {} }};", "r <".repeat(100_000)), "limit of 128 levels"),
        (format!("{option} = {{ {}{} }};", "r <".repeat(120), ">".repeat(120)), "limit of 32 levels"),
        (format!("{option}{} = {{}};", ".r".repeat(20_000)), "limit of 32 levels"),
        (format!("message {} {{}}", "A".repeat(2000)), "limit of 1024 bytes"),
        (
            format!("message A {{ extensions {} [a = \"{}\"]; }}", numbers(1..9000), "x".repeat(9000)),
            "too many extension",
        ),
        (format!("message A {{ reserved {}; {fields} }}", numbers(20_000..50_000)), "limit of work"),
        (format!("message A {{ extensions 1 to max; }} extend A {{ {fields} }}"), "limit of 1000"),
        (format!("message A {{ optional {}a a = 1; }}", "a.".repeat(9000)), "a.a..."),
    ] {
        let refusal = refusal(&text);
        assert!(refusal.contains(reason), "{refusal}");
    }
    parse(&format!("// {0}\noption java_package = \"{0}\";", "{<".repeat(200)));
}

#[test]
fn tangles_of_imports_are_refused() {
    let refusal = |count: usize, imports_of: &dyn Fn(usize) -> String| {
        let files: Vec<_> = (0..count).map(|n| (format!("{n}.proto"), imports_of(n))).collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        parse_with(&imports_of(count), &files).unwrap_err().reason
    };
    assert!(refusal(200, &|n| format!("import \"{}.proto\";", n.saturating_sub(1))).contains("limit of 128 levels"));
    assert!(refusal(50, &|n| (0..n).map(|n| format!("import public \"{n}.proto\";")).collect()).contains("routes"));
}

#[test]
fn a_damaged_descriptor_is_refused_or_is_a_whole_schema() {
    let whole = parse(include_str!("everything.proto"));
    let bytes = STANDARD.decode(serialized(&whole)).unwrap();
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..200 {
        let mut damaged = bytes.clone();
        let at = random.usize(..damaged.len());
        damaged[at] = if random.bool() { random.u8(..20) } else { damaged[at] ^ 1 << random.u8(..8) };
        let Ok(schema) = parse_with(&STANDARD.encode(damaged), &[]) else { continue };
        accepted += 1;
        assert_eq!(parse(&schema.printed()).printed(), schema.printed());

        let rules = Rules { mode: Mode::Full, strict: true, examples: true };
        check(&[Earlier { label: "old", definition: &whole }], &schema, rules);
    }
    assert!(accepted > 5, "{accepted}");
}
