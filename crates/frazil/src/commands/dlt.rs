//! `frazil dlt list`.

use frazil_engine::inspect::{LetterGroup, LetterGroups};
use frazil_engine::{Error, ErrorKind};
use frazil_table::dead_letters;
use indicatif::HumanCount;
use serde_json::json;

use super::locate::locate;
use crate::arguments::Place;
use crate::show::{counted, grid, shortened};
use crate::terminal::print;

pub async fn list_dead_letters(place: &Place, json: bool) -> Result<(), Error> {
    let main = locate(place).await?;
    if dead_letters::is_dead_letter_table(&main) {
        return Err(ErrorKind::Usage
            .because(format_args!("{} is a dead-letter table; name the table that it belongs to", main.name())));
    }
    let mut groups = LetterGroups::default();
    groups.add_all_of(&main).await?;
    let unpublished = dead_letters::unpublished(&main).await?;
    if unpublished > 0 {
        tracing::warn!(
            "{} will be listed once a job has run on this table again",
            counted(unpublished, "more dead letter")
        );
    }
    let groups = groups.largest_first();
    if json {
        return print(groups.iter().map(group_json));
    }
    if groups.is_empty() {
        return print([format!("{} has no dead letters.", main.name())]);
    }

    let name = dead_letters::table_name(main.name());
    let header = ["count", "cause", "field", "example", ""].map(str::to_owned).to_vec();
    let mut lines = vec![
        format!("{} in {name}", counted(groups.iter().map(|group| group.count).sum(), "dead letter")),
        String::new(),
    ];
    lines.extend(grid([header].into_iter().chain(groups.iter().map(group_row))));
    lines.extend([String::new(), format!("In full: frazil table head {} {name} --json", place.words())]);
    print(lines)
}

fn group_row(LetterGroup { count, field, example }: &LetterGroup) -> Vec<String> {
    let place = match example.partition.partition {
        -1 => example.position.clone(),
        partition => format!("{} in partition {partition}", example.position),
    };
    let field = field.as_deref().map_or("-".to_owned(), |field| shortened(field, 60));
    vec![
        HumanCount(*count).to_string(),
        example.cause.kind.clone(),
        field,
        place,
        shortened(&example.cause.message, 200),
    ]
}

fn group_json(LetterGroup { count, field, example }: &LetterGroup) -> String {
    let sample = json!({
        "topic": example.partition.topic,
        "partition": example.partition.partition,
        "position": example.position,
        "error_field": example.cause.field,
        "error_message": example.cause.message,
    });
    json!({"count": count, "error_kind": example.cause.kind, "error_field": field, "example": sample}).to_string()
}
