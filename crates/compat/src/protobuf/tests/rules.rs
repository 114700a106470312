use super::{parse, parse_with, proto3, report};
use crate::{Definition, Finding, Mode};

/// `2:` starts proto2. Text without a message is the body of one.
fn short(text: &str) -> Definition {
    let (syntax, body) = text.strip_prefix("2:").map_or(("proto3", text), |body| ("proto2", body));
    let is_file = body.starts_with("message") || body.starts_with("package");
    parse(&format!(
        "syntax = '{syntax}'; {}",
        if is_file { body.to_owned() } else { format!("message M {{ {body} }}") }
    ))
}

/// The kinds of the problems, and then of the warnings after `~`. A `!` marks a finding with an example.
fn summary(old: &Definition, new: &Definition, mode: Mode, strict: bool) -> String {
    let report = report(old, new, mode, strict);
    let word =
        |mark: &str, found: &Finding| format!("{mark}{}{}", found.kind, if found.example.is_some() { "!" } else { "" });
    let problems = report.problems.iter().map(|found| word("", found));
    problems.chain(report.warnings.iter().map(|found| word("~", found))).collect::<Vec<_>>().join(" ")
}

/// Each row is `old | new | backward | forward`.
fn assert_rows(strict: bool, rows: &str) {
    let mut wrong = Vec::new();
    for row in rows.replace("\n            ", " ").lines().filter(|row| !row.trim().is_empty()) {
        let [old, new, backward, forward] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let found = [Mode::Backward, Mode::Forward].map(|mode| summary(&short(old), &short(new), mode, strict));
        if found != [backward, forward] {
            wrong.push(format!("{row}\n  gave {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn fields_come_and_go() {
    assert_rows(
        true,
        "
        bool a = 1; | bool a = 1; string b = 2; | |
        bool a = 1; bool b = 2; | bool a = 1; reserved 9, 2 to 5, 3; | |
        bool a = 1; bool b = 2; | bool a = 1; | ~number-not-reserved | ~number-not-reserved
        bool a = 1; | bool b = 1; | ~number-reused! | ~number-reused!
        bool a = 1; | bool a = 2; | ~field-renumbered! | ~field-renumbered!
        reserved 2; | bool b = 2; | ~reserved-reused | ~reserved-reused
        2: | 2: required bool a = 1; | required-missing! | required-dropped!
        2: required bool a = 1; | 2: | required-dropped! | required-missing!
        2: optional int32 a = 1; | 2: optional int32 a = 1 [default = 5]; | ~default-changed! | ~default-changed!
        2: optional int32 a = 1; | 2: optional int32 a = 1 [default = 0]; | |
        2: optional bool a = 1; extensions 9; | 2: option deprecated = true; optional bool a = 1 [json_name = 'b']; | |
    ",
    );
}

#[test]
fn confluent_subjects_count_every_message() {
    assert_rows(
        true,
        "
        message A {} | message A {} message B { message C {} } | | message-added
        message A {} | message A { B b = 1; message B {} } | | message-added
        message A {} message B {} | message A {} | message-removed |
        message A {} | message B {} | message-renamed | message-renamed
        message A {} message B {} | message A {} message C {} | message-removed | message-added
        package a; message A {} | package b; message A {} | package-changed | package-changed
        message A {} message B {} | message B {} message A {} | ~messages-reordered | ~messages-reordered
        message A {} | message B {} message A {} | ~messages-reordered | message-added ~messages-reordered
        message A {} | message A { map<int32, A> m = 1; } service S { rpc R(A) returns (A); } | |
    ",
    );
}

#[test]
fn elsewhere_only_a_message_that_stands_alone_counts() {
    assert_rows(
        false,
        "
        message A {} | message B {} message A { B b = 1; message C {} } | |
        message A { B b = 1; } message B {} | message A { reserved 1; } | |
        message A {} | message A {} message B {} | | ~message-added
        message A {} message B {} | message A {} | ~message-removed |
        message A {} | message B {} | message-renamed | message-renamed
        message A { B b = 1; } message B {} | message A { C b = 1; } message C {} | type-renamed | type-renamed
        message A {} message B {} | message B {} message A {} | ~messages-reordered | ~messages-reordered
    ",
    );
}

#[test]
fn a_scalar_changes_only_within_its_family() {
    let families = [
        "int32 int64 uint32 uint64 bool E",
        "sint32 sint64",
        "fixed32 sfixed32",
        "fixed64 sfixed64",
        "string bytes",
        "float",
        "double",
        "N",
    ];
    let lossless = ["int32 int64", "uint32 int64", "uint32 uint64", "sint32 sint64", "string bytes"];
    let with = |ty| short(&format!("{ty} a = 1; enum E {{ Z = 0; O = 1; }} message N {{ int32 n = 1; }}"));
    let types = families.iter().flat_map(|family| family.split(' ').map(move |ty| (family, ty, with(ty))));
    let types: Vec<_> = types.collect();
    for (written_family, written, writer) in &types {
        for (read_family, read, reader) in &types {
            let expected = match written_family == read_family {
                true if written == read || lossless.contains(&format!("{written} {read}").as_str()) => "",
                true => "~value-altered!",
                false => "type-changed!",
            };
            assert_eq!(summary(writer, reader, Mode::Backward, true), expected, "{written} as {read}");
            assert_eq!(summary(reader, writer, Mode::Forward, true), expected, "{written} as {read}");
        }
    }
}

#[test]
fn maps_groups_and_message_types() {
    assert_rows(
        true,
        "
        map<string, int32> m = 1; | map<string, string> m = 1; | type-changed! | type-changed!
        map<int32, bool> m = 1; | map<sint32, bool> m = 1; | type-changed! | type-changed!
        map<int32, bool> m = 1; | map<int64, bool> m = 1; | | ~value-altered!
        map<int32, bool> m = 1; | map<int32, bool> n = 1; | ~number-reused! | ~number-reused!
        map<int32, bool> m = 1; | repeated string m = 1; | type-changed! | type-changed!
        map<int32, N> m = 1; message N { bool a = 1; } | map<int32, N> m = 1; message N { float a = 1; }
            | type-changed! | type-changed!
        A a = 1; message A {} message B {} | B a = 1; message A {} message B {} | type-renamed | type-renamed
        2: optional group G = 1 {} | 2: optional G g = 1; message G {} | type-changed! | type-changed!
        2: required M m = 1; optional bool a = 2; | 2: required M m = 1; optional float a = 2;
            | type-changed | type-changed
    ",
    );
}

#[test]
fn labels() {
    assert_rows(
        true,
        "
        optional string a = 1; | repeated string a = 1; | ~label-changed | ~label-changed!
        M a = 1; | repeated M a = 1; | ~label-changed | ~label-changed!
        optional int32 a = 1; | repeated int32 a = 1; | label-changed | label-changed!
        int32 a = 1; | repeated int32 a = 1; | ~label-changed | label-changed!
        int32 a = 1; | optional int32 a = 1; | ~presence-changed | ~presence-changed
        repeated int32 a = 1; | repeated int32 a = 1 [packed = false]; | |
        2: optional int32 a = 1; | 2: required int32 a = 1; | required-missing! | label-changed
        2: optional string a = 1; | 2: required string a = 1; | required-missing! |
    ",
    );
}

#[test]
fn enums() {
    assert_rows(
        true,
        "
        bool a = 1; | bool a = 1; enum E { Z = 0; } | |
        E e = 1; enum E { Z = 0; } | F e = 1; enum F { Z = 0; } | |
        E e = 1; enum E { Z = 0; } | E e = 1; enum E { Z = 0; A = 1; } | |
        E e = 1; enum E { Z = 0; A = 1; } | E e = 1; enum E { Z = 0; } | ~enum-value-unknown! |
        E e = 1; enum E { Z = 0; A = 1; } | E e = 1; enum E { Z = 0; A = 2; } | ~enum-renumbered! | ~enum-renumbered!
        E e = 1; enum E { Z = 0; A = 1; } | E e = 1; enum E { Z = 0; B = 1; }
            | ~enum-number-reused! | ~enum-number-reused!
        2: optional E e = 1; enum E { A = 1; } | 2: optional E e = 1; enum E { A = 1; B = 2; } | | ~enum-value-unknown!
        2: optional E e = 1; enum E { A = 1; B = 2; } | 2: optional E e = 1; enum E { B = 2; A = 1; }
            | ~default-changed! | ~default-changed!
    ",
    );
}

#[test]
fn oneofs() {
    assert_rows(
        true,
        "
        oneof o { bool a = 1; } | oneof o { bool a = 1; bool b = 2; } | | oneof-member-added!
        oneof o { bool a = 1; bool b = 2; } | oneof p { bool a = 1; } reserved 2; | oneof-member-removed! |
        | oneof o { bool a = 1; bool b = 2; } | |
        oneof o { bool a = 1; bool b = 2; } | reserved 1, 2; | |
        oneof o { bool a = 1; bool b = 2; } | oneof p { bool a = 1; bool b = 2; } | |
        M a = 1; | oneof o { M a = 1; bool b = 2; } | |
        M a = 1; M b = 2; | oneof o { M a = 1; M b = 2; } | oneof-joins-fields! |
        M a = 1; oneof o { M b = 2; } | oneof o { M a = 1; M b = 2; } | oneof-joins-fields! |
        oneof o { M a = 1; } oneof p { M b = 2; } | oneof o { M a = 1; M b = 2; } | oneof-joins-fields! |
        oneof o { M a = 1; M b = 2; M c = 3; } | oneof o { M a = 1; M b = 2; } M c = 3; | | oneof-joins-fields!
        optional bool a = 1; | optional bool a = 1; optional bool b = 2; | |
    ",
    );
}

#[test]
fn an_imported_type_is_judged_by_its_contents() {
    let with = |package: &str, ty: &str| {
        let import = proto3(&format!("package {package}; message Money {{ {ty} units = 1; }} message {package}_ {{}}"));
        let text = proto3(&format!("import 'm.proto'; message M {{ repeated {package}.Money paid = 1; }}"));
        parse_with(&text, &[("m.proto", &import)]).unwrap()
    };
    assert_eq!(summary(&with("a", "int64"), &with("b", "int64"), Mode::Full, true), "");
    let problems = report(&with("a", "int64"), &with("b", "sint64"), Mode::Backward, true).problems;
    assert_eq!(
        problems.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["M.paid.units: backward, against old: the old schema writes number 1 as int64, the new schema reads it as \
          sint64, and the two are encoded differently. Record: {\"paid\":[{\"units\":7}]} (the reader sees M \
          {\"paid\":[{\"units\":-4}]}). Fix: keep it int64, or give the new type a new number and reserve 1."]
    );

    let inline = short("message M { repeated Money paid = 1; } message Money { int64 units = 1; }");
    for strict in [true, false] {
        assert_eq!(summary(&inline, &with("a", "int64"), Mode::Backward, strict), "message-removed");
        assert_eq!(summary(&inline, &with("a", "int64"), Mode::Forward, strict), "");
    }
}

#[test]
fn a_warning_that_holds_both_ways_is_said_once() {
    for (old, new) in [("int32 a = 1;", "uint32 a = 1;"), ("bool a = 1;", "bool b = 1;"), ("bool a = 1;", "")] {
        assert_eq!(report(&short(old), &short(new), Mode::Full, true).warnings.len(), 1, "{new}");
    }
}

#[test]
fn a_long_chain_of_messages_takes_no_stack() {
    let chain = |ty: &str| {
        let links: String = (0..3000).map(|n| format!("message M{n} {{ M{} next = 1; }}", n + 1)).collect();
        short(&format!("{links} message M3000 {{ {ty} last = 1; }}"))
    };
    assert_eq!(summary(&chain("bool"), &chain("float"), Mode::Backward, true), "type-changed!");
}
