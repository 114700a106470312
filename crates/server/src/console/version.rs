//! One version: its fields, its source, and what it refers to or is referred to by.

use askama::Template;
use frazil_compat::{FieldNode, Format};
use frazil_registry::{Detail, Listed};

use super::code::{Code, laid_out};
use super::frame::{Frame, Visit, attachment, show};
use super::head::{Head, Name, Named, View};
use super::{Answer, links, words};

const FIELDS_SHOWN: usize = 2000;
const REFERRERS_SHOWN: usize = 200;
/// The style sheet indents no further.
const MAX_DEPTH: usize = 6;

struct Link {
    label: String,
    url: String,
    /// The name that it is imported by.
    import: Option<String>,
}

#[derive(Template)]
#[template(path = "version.html")]
struct VersionPage<'a> {
    frame: Frame,
    head: Head,
    detail: &'a Detail,
    /// Each with its depth.
    fields: Vec<(usize, &'a FieldNode)>,
    source: Code,
    imports: Vec<(&'a str, Code)>,
    references: Vec<Link>,
    referrers: Vec<Link>,
    previous: Option<i64>,
    next: Option<i64>,
}

fn flatten<'a>(nodes: &'a [FieldNode], depth: usize, into: &mut Vec<(usize, &'a FieldNode)>) {
    for node in nodes {
        into.push((depth.min(MAX_DEPTH), node));
        flatten(&node.fields, depth + 1, into);
    }
}

pub(super) async fn page(visit: Visit, Named { subject, which }: Named) -> Answer {
    let head = Head::load(&visit, &subject, View::Schema).await?;
    let detail = &visit.app.registry.detail(&subject, which).await?;
    let (number, mut fields) = (detail.summary.version, Vec::new());
    flatten(&detail.fields, 0, &mut fields);
    let code = |text: &str| Code::numbered(&laid_out(text), detail.summary.format.or(Some(Format::Json)));
    let link = |name: &str, version: i64, import: Option<&String>| {
        let url = format!("{}/versions/{version}", links::subject(&subject.beside(name).ok()?));
        Some(Link { label: format!("{name}, version {version}"), url, import: import.cloned() })
    };
    let numbers = || head.overview.versions.iter().map(|version| version.version);
    show(&VersionPage {
        frame: head.frame(&visit, &format!("Version {number}")),
        source: code(&detail.text),
        imports: detail.imports.iter().map(|import| (import.name.as_str(), code(&import.text))).collect(),
        references: detail.references.iter().filter_map(|to| link(&to.subject, to.version, Some(&to.name))).collect(),
        referrers: (detail.referenced_by.iter().take(REFERRERS_SHOWN))
            .filter_map(|from| {
                let url = format!("{}/versions/{}", links::named(&from.subject)?, from.version);
                Some(Link { label: format!("{}, version {}", from.subject, from.version), url, import: None })
            })
            .collect(),
        previous: numbers().rfind(|other| *other < number),
        next: numbers().find(|other| *other > number),
        head,
        detail,
        fields,
    })
}

pub(super) async fn download(visit: Visit, Named { subject, which }: Named) -> Answer {
    let version = visit.app.registry.version(&subject, which, Listed::Both).await?;
    let extension = version.summary.format.map_or("txt", Format::extension);
    let name = format!("{}-{}.{extension}", Name::of(&subject).short, version.summary.version);
    Ok(attachment(&name, "text/plain; charset=utf-8", version.text().to_owned()))
}
