//! Canal's change events, taken apart into one JSON object for each change.
//!
//! A message is one event as Canal writes it, or a list of events as Pulsar's Canal connector wraps them.

use foldhash::{HashMap, HashSet};

use super::members::{Members, find, items, members, text};
use crate::fault::{Decoded, Fault, FaultKind, excerpt};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// `INSERT`, `UPDATE_BEFORE`, `UPDATE_AFTER` or `DELETE`.
    pub kind: &'static str,
    pub row: Vec<u8>,
}

/// None for an event that changes no row, such as `ALTER`.
pub fn canal_changes(message: &[u8]) -> Result<Vec<Change>, Fault> {
    let (outer, mut changes) = (members(message)?, Vec::new());
    match find(&outer, "message").filter(|_| find(&outer, "type").is_none()) {
        None => add_event(&outer, false, &mut changes)?,
        Some(wrapped) => {
            let mut unwrap = || {
                items(text(wrapped)?.as_bytes())?
                    .into_iter()
                    .try_for_each(|event| add_event(&members(event)?, true, &mut changes))
            };
            unwrap().map_err(|fault| fault.in_field("message"))?;
        }
    }
    Ok(changes)
}

fn add_event(event: &Members, is_flat: bool, changes: &mut Vec<Change>) -> Decoded {
    let missing = |name| FaultKind::MissingField.because("a Canal event needs this field").in_field(name);
    let kind = text(find(event, "type").ok_or_else(|| missing("type"))?).map_err(|fault| fault.in_field("type"))?;
    let rows_in = |name| {
        let rows = find(event, name)
            .map(|list| if is_flat { flat_rows(list) } else { items(list)?.into_iter().map(members).collect() });
        rows.transpose().map_err(|fault| fault.in_field(name))
    };
    let mut add = |kind, row: &Members| changes.push(Change { kind, row: object(row) });
    match (kind.as_str(), rows_in("data")?) {
        ("INSERT", Some(rows)) => rows.iter().for_each(|row| add("INSERT", row)),
        ("DELETE", Some(rows)) => rows.iter().for_each(|row| add("DELETE", row)),
        ("UPDATE", Some(rows)) => {
            let olds = rows_in("old")?.ok_or_else(|| missing("old"))?;
            if olds.len() != rows.len() {
                let counts =
                    format_args!("there are old values for {} rows, and new ones for {}", olds.len(), rows.len());
                return Err(FaultKind::Malformed.because(counts).in_field("old"));
            }
            for (after, old) in rows.iter().zip(olds) {
                add("UPDATE_BEFORE", &before(after, old));
                add("UPDATE_AFTER", after);
            }
        }
        ("INSERT" | "UPDATE" | "DELETE", None) => return Err(missing("data")),
        (_, Some(rows)) if !rows.is_empty() => {
            let unknown = format_args!("{} is not INSERT, UPDATE or DELETE", excerpt(kind.as_bytes()));
            return Err(FaultKind::InvalidValue.because(unknown).in_field("type"));
        }
        _ => {}
    }
    Ok(())
}

/// `old` has only the columns that changed.
fn before<'a>(after: &Members<'a>, old: Members<'a>) -> Members<'a> {
    let mut changed: HashMap<&str, &'a [u8]> = old.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let mut row: Members =
        after.iter().map(|(name, value)| (name.clone(), changed.remove(name.as_str()).unwrap_or(value))).collect();
    row.extend(old.iter().filter_map(|(name, _)| Some((name.clone(), changed.remove(name.as_str())?))));
    row
}

/// The connector lists all rows' columns in one go. A new row begins where their indexes start again.
fn flat_rows(list: &[u8]) -> Decoded<Vec<Members<'_>>> {
    let (mut rows, mut last_index) = (Vec::<Members>::new(), None);
    // Those of the last row.
    let mut names = HashSet::default();
    for column in items(list)? {
        let column = members(column)?;
        let unnamed = || FaultKind::MissingField.because("a column needs this field").in_field("columnName");
        let name = text(find(&column, "columnName").ok_or_else(unnamed)?)?;
        let index =
            find(&column, "index").and_then(|index| str::from_utf8(index).ok()?.trim_matches('"').parse::<u32>().ok());
        let starts_again = index.is_some() && index <= std::mem::replace(&mut last_index, index);
        let cell = (name, find(&column, "columnValue").unwrap_or(b"null"));
        match rows.last_mut() {
            Some(row) if !starts_again && names.insert(cell.0.clone()) => row.push(cell),
            _ => {
                names = HashSet::from_iter([cell.0.clone()]);
                rows.push(vec![cell]);
            }
        }
    }
    Ok(rows)
}

fn object(row: &Members) -> Vec<u8> {
    let mut json = vec![b'{'];
    for (index, (name, value)) in row.iter().enumerate() {
        json.extend((index > 0).then_some(b','));
        let _ = serde_json::to_writer(&mut json, name);
        json.push(b':');
        json.extend_from_slice(value);
    }
    json.push(b'}');
    json
}
