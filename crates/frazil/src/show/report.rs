//! The outcome of a compatibility check, and the changes between two schemas.

use frazil_compat::{Change, ChangeKind, Direction, Finding, Report, Safety};
use serde_json::Value;

use super::{counted, grid, shortened};

/// Of the text beside a label.
const WIDTH: usize = 100;

pub fn report_lines(report: &Report) -> Vec<String> {
    let lists = [("problem", &report.problems), ("warning", &report.warnings)];
    let counts = lists.iter().filter(|(_, list)| !list.is_empty()).map(|(noun, list)| {
        counted(list.len() as u64, noun) + if list.len() >= Report::MAX_FINDINGS { " or more" } else { "" }
    });
    let counts = counts.collect::<Vec<_>>().join(", ");
    let verdict = if report.compatible { "Compatible" } else { "Not compatible" };
    let mut lines =
        vec![format!("{verdict} in mode {}{}{counts}.", report.mode, if counts.is_empty() { "" } else { ": " })];
    for (noun, list) in lists {
        lines.extend(list.iter().flat_map(|finding| finding_lines(noun, finding)));
    }
    lines
}

fn finding_lines(noun: &str, finding: &Finding) -> Vec<String> {
    let readers = match finding.direction {
        Some(Direction::Backward) => " (new readers, old records)",
        Some(Direction::Forward) => " (old readers, new records)",
        None => "",
    };
    let mut lines = vec![String::new(), format!("{noun} in {}{readers}", finding.heading())];
    let mut add = |label: &str, texts: Vec<String>| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(labels.zip(texts).map(|(label, text)| format!("  {label:<7} {text}")));
    };
    add("why", wrapped(&finding.reason));
    if let Some(example) = &finding.example {
        add("record", vec![record_text(&example.record, &finding.field)]);
        add("bytes", example.bytes.iter().filter(|hex| !hex.is_empty()).map(|hex| bytes_text(hex)).collect());
        add("result", wrapped(&example.outcome));
    }
    add("fix", finding.fix.iter().flat_map(|fix| wrapped(fix)).collect());
    lines
}

fn wrapped(text: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// A long record is shown without the fields that do not lead to the one in question.
fn record_text(record: &Value, field: &str) -> String {
    let whole = spelled(record, &[]);
    if whole.chars().count() <= WIDTH {
        return whole;
    }
    shortened(&spelled(record, &field.split('.').collect::<Vec<_>>()), WIDTH)
}

fn spelled(value: &Value, path: &[&str]) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| spelled(item, path)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => {
            let is_on_path = |key: &String| path.contains(&key.as_str());
            let leads_there = members.keys().any(is_on_path);
            let kept = members.iter().filter(|(key, _)| !leads_there || is_on_path(key));
            let mut parts: Vec<_> =
                kept.map(|(key, value)| format!("{}: {}", Value::from(key.as_str()), spelled(value, path))).collect();
            parts.extend((parts.len() < members.len()).then(|| "...".to_owned()));
            format!("{{{}}}", parts.join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn bytes_text(hex: &str) -> String {
    const SHOWN: usize = 24;
    let pairs: Vec<_> = hex.as_bytes().chunks(2).take(SHOWN).map(String::from_utf8_lossy).collect();
    let count = hex.len() / 2;
    pairs.join(" ") + &if count > SHOWN { format!(" ... ({})", counted(count as u64, "byte")) } else { String::new() }
}

pub fn change_lines(changes: &[Change]) -> Vec<String> {
    if changes.is_empty() {
        return vec!["No changes.".to_owned()];
    }
    let rows = grid(changes.iter().map(|change| {
        let kind = match change.kind {
            ChangeKind::Added => "+ added",
            ChangeKind::Removed => "- removed",
            ChangeKind::Renamed => "~ renamed",
            ChangeKind::Changed => "~ changed",
            ChangeKind::Documented => "~ doc",
        };
        let safety = match change.safety {
            Safety::Safe => "safe",
            Safety::Risky => "risky",
            Safety::Breaking => "breaking",
        };
        let mut sides: Vec<_> = [&change.before, &change.after].into_iter().flatten().collect();
        sides.dedup();
        let sides: Vec<_> = sides.into_iter().map(|side| shortened(side, WIDTH)).collect();
        let field = if change.field.is_empty() { "the schema" } else { &change.field };
        vec![kind.to_owned(), shortened(field, WIDTH), safety.to_owned(), sides.join(" -> ")]
    }));
    let with_reason = |(row, change): (String, &Change)| {
        let reason = change.reason.iter().flat_map(|reason| wrapped(reason));
        [row].into_iter().chain(reason.map(|line| format!("    {line}"))).collect::<Vec<_>>()
    };
    rows.into_iter().zip(changes).flat_map(with_reason).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_record_keeps_the_field_in_question() {
        let record = json!({"note": "a".repeat(200), "items": [{"sku": "a", "count": 3}]});
        assert_eq!(record_text(&record, "items.count"), r#"{"items": [{"count": 3, ...}], ...}"#);
        assert_eq!(record_text(&record["items"], "count"), r#"[{"sku": "a", "count": 3}]"#);
    }

    #[test]
    fn changes_are_aligned_with_their_reasons_under_them() {
        let change = |field: &str, kind, before: Option<&str>, safety, reason: Option<&str>| {
            let (before, after, reason) = (before.map(Into::into), Some("long".into()), reason.map(Into::into));
            Change { field: field.into(), kind, before, after, safety, reason }
        };
        let lines = change_lines(&[
            change("total", ChangeKind::Changed, Some("int"), Safety::Breaking, Some("it overflows")),
            change("n", ChangeKind::Added, None, Safety::Safe, None),
        ]);
        assert_eq!(
            lines,
            ["~ changed  total  breaking  int -> long", "    it overflows", "+ added    n      safe      long"]
        );
    }
}
