use std::collections::BTreeMap;

use super::file::{Loaded, from_text};
use super::text::decode_lines;
use super::*;

const EXAMPLE: &str = r#"env { parallelism = 2, checkpoint.interval = 30s }

source {
  Pulsar {
    topic = "orders"
    subscription.name = "lake"
    client.service-url = "pulsar://localhost:6650"
    admin.service-url = "http://localhost:8080"
    cursor.startup.mode = EARLIEST
    cursor.stop.mode = LATEST
  }
}

sink {
  Iceberg {
    warehouse = "./lake"          # the embedded catalog
    namespace = "shop"
    table = "orders"
  }
}
"#;

fn load(text: &str) -> Result<Loaded, String> {
    let variables = BTreeMap::from([("name".to_owned(), "orders".to_owned()), ("blank".to_owned(), String::new())]);
    from_text(text, &variables, ".".as_ref()).map_err(|mistake| format!("{}: {}", mistake.line, mistake.message))
}

fn meaning(text: &str) -> String {
    format!("{:?}", load(text).unwrap().job)
}

#[test]
fn the_example_means_what_it_says_and_defaults_are_seatunnels() {
    let job = load(EXAMPLE).unwrap().job;
    assert_eq!((job.parallelism, job.checkpoint_interval, job.memory_limit), (2, Duration::from_secs(30), 512 << 20));
    assert_eq!(
        (job.source.start, job.source.is_bounded, job.source.subscription.as_deref()),
        (StartMode::Earliest, true, Some("lake"))
    );
    assert_eq!((job.sink.table.to_string(), job.sink.warehouse), ("shop.orders".to_owned(), "./lake".into()));

    let bare: Vec<_> = EXAMPLE
        .lines()
        .filter(|line| !["cursor", "namespace", "table"].iter().any(|word| line.contains(word)))
        .collect();
    let job = load(&bare.join("\n").replace("\"orders\"", "\"shop/eu/new-orders.v2\"")).unwrap().job;
    assert_eq!((job.source.start, job.source.is_bounded), (StartMode::Latest, false));
    assert_eq!(job.sink.table.to_string(), "default.new_orders_v2");
}

#[test]
fn other_spellings_mean_the_same() {
    let spellings = [
        (" = ", ": "),
        ("\"", ""),
        ("Pulsar {", "pulsar\n{ // a comment"),
        ("EARLIEST", "\"earliest\","),
        ("30s", "30000"),
        ("30s", "0.5 minutes"),
        ("    ", "\t\u{a0}"),
        ("cursor.stop.mode = LATEST", "cursor { stop.mode = LATEST }"),
        ("topic = \"orders\"", "topic = ${name}\n topic = ${?FRAZIL_TEST_UNSET}"),
        ("topic = \"orders\"", "topic = \"${blank:ord}${missing:ers}\""),
        ("topic = \"orders\"", "\"topic\" = \"\"\"ord\"\"\"ers"),
        ("table = \"orders\"", "table = ${table_name}"),
        ("table = \"orders\"", "table = null"),
        ("sink {", "transform {}\nsink {"),
    ];
    for (from, to) in spellings {
        assert_eq!(meaning(&EXAMPLE.replace(from, to)), meaning(EXAMPLE), "{to}");
    }
    let json = r#"{"env": {"parallelism": 2}, "source": [{"plugin_name": "Pulsar", "topic": "orders", "subscription.name": "lake",
        "client.service-url": "pulsar://localhost:6650", "admin.service-url": "http://localhost:8080",
        "cursor.startup.mode": "EARLIEST", "cursor.stop.mode": "LATEST"}],
        "sink": [{"plugin_name": "Iceberg", "warehouse": "./lake", "namespace": "shop"}]}"#;
    assert_eq!(meaning(json), meaning(EXAMPLE));

    let windows = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    for bytes in [windows.as_bytes().to_vec(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(meaning(&decode_lines(&bytes).unwrap()), meaning(EXAMPLE));
    }
}

#[test]
fn a_mistake_gives_its_line_and_a_way_out() {
    let mistakes = [
        (
            "subscription.name",
            "subscription",
            "6: Pulsar has no option \"subscription\"; the nearest is subscription.name",
        ),
        ("warehouse", "warehous", "16: Iceberg has no option \"warehous\"; the nearest is warehouse"),
        ("sink {", "snik {", "14: a job has no section \"snik\"; the nearest is sink"),
        ("    topic = \"orders\"\n", "", "4: Pulsar needs the option topic"),
        ("= LATEST", "= SOON", "10: cursor.stop.mode: \"SOON\" is not one of NEVER, LATEST"),
        ("= LATEST", "= timestamp", "10: cursor.stop.mode: TIMESTAMP is not supported yet"),
        ("= LATEST", "=", "10: cursor.stop.mode has no value"),
        ("topic =", "topic-pattern =", "5: the option topic-pattern is not supported yet"),
        (
            "30s",
            "30 parsecs",
            "1: checkpoint.interval: \"30 parsecs\" is not a duration; write 500 (milliseconds), 30s, 5m, 2h, 1d or 1w",
        ),
        ("parallelism = 2", "memory-limit = 512", "1: memory-limit: \"512\" is 512 bytes, and the least is 64MiB"),
        ("\"lake\"", "\"lake", "6: this quote is never closed"),
        ("\"lake\"", "“lake”", "6: text goes in straight double quotes, like \"this\""),
        ("\"lake\"", "\"${who}\"", "6: subscription.name: the variable who is not set; pass -i who=VALUE"),
        (
            "\"shop\"",
            "\"../up\"",
            "17: namespace: \"\" cannot name a table or namespace: use up to 200 letters, digits, _ and -",
        ),
        (
            "\"./lake\"",
            "\"s3://key:secret@bucket\"",
            "16: warehouse: the warehouse must be a local folder; s3:// is not supported yet",
        ),
        ("  }\n}\n\nsink", "  }\n\nsink", "3: this { is never closed"),
        ("  }\n}\n\nsink", "  }\n  Pulsar {}\n}\n\nsink", "12: a second source in one job is not supported yet"),
        ("sink {", "transform { Sql {} }\nsink {", "14: Frazil has no transform \"Sql\""),
    ];
    for (from, to, mistake) in mistakes {
        assert_eq!(load(&EXAMPLE.replace(from, to)).unwrap_err(), mistake);
    }
    assert!(load(&"a {".repeat(100_000)).unwrap_err().contains("limit of 128"));
}

#[test]
fn options_for_seatunnels_engines_get_one_warning() {
    let loaded = load(&EXAMPLE.replace("parallelism = 2", "spark.executor.cores = 1, job.retry.times = 3")).unwrap();
    assert_eq!(
        loaded.warnings,
        ["ignoring options that only concern SeaTunnel's engines: spark.executor.cores, job.retry.times"]
    );
}

#[test]
fn sizes_are_binary_unless_they_say_otherwise() {
    let sizes =
        ["512MiB", "512m", "512Mi", "0.5 GiB", "536870912", "100MB"].map(|text| parse_memory_limit(text).unwrap());
    assert_eq!(sizes, [512 << 20, 512 << 20, 512 << 20, 512 << 20, 512 << 20, 100_000_000]);
    assert!(parse_interval("30.000").is_err() && parse_interval("0").is_err() && parse_interval("-1s").is_err());
}

#[test]
fn no_edit_of_a_job_file_panics_or_points_outside_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut letters: Vec<char> = EXAMPLE.chars().collect();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..letters.len());
            letters.splice(
                place..place + random.usize(..2),
                random.choice("{}[]\"$\\=:,#/\né\u{85}?".chars().collect::<Vec<_>>()),
            );
        }
        let text: String = letters.into_iter().collect();
        let line = from_text(&text, &BTreeMap::new(), ".".as_ref()).err().map_or(1, |mistake| mistake.line);
        assert!((1..=text.lines().count() + 1).contains(&line));
    }
}
