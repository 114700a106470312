//! The fields of a policy, and the page of the defaults.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Form;
use axum::http::StatusCode;
use frazil_compat::Mode;
use frazil_registry::{Action, Error, ErrorKind, MAX_SIZE_KIB, MAX_VERSIONS, Policy, PolicyChange, Role, Scope};
use serde::Deserialize;

use super::frame::{Frame, Section, Visit, go_to, show, show_as};
use super::meanwhile::Meanwhile;
use super::{Answer, words};
use crate::failure::Failure;
use crate::request::InQuery;

#[derive(Debug, Clone, Default)]
struct Field {
    typed: String,
    /// What the page had when it was made. Only what differs from it is a change, so a page that has been open for
    /// long does not put old values back.
    seen: String,
    error: Option<String>,
}

impl Field {
    fn show(&mut self, current: impl ToString) {
        let is_changed = self.typed != self.seen;
        self.seen = current.to_string();
        if !is_changed {
            self.typed = self.seen.clone();
        }
    }

    fn change<T>(&mut self, parse: impl Fn(&str) -> Option<T>, expected: impl Fn() -> String) -> Option<T> {
        let value = parse(Some(self.typed.trim()).filter(|_| self.typed != self.seen)?);
        self.error = value.is_none().then(expected);
        value
    }

    fn number(&mut self, most: i64) -> Option<i64> {
        let parse = |text: &str| text.parse().ok().filter(|number| (1..=most).contains(number));
        self.change(parse, || format!("Give a whole number from 1 to {most}."))
    }
}

#[derive(Debug, Clone, Default, Template)]
#[template(path = "parts/policy.html")]
pub(super) struct PolicyForm {
    /// Tells apart the fields of two forms on one page.
    prefix: &'static str,
    mode: Field,
    max_versions: Field,
    max_size_kib: Field,
    pub revision: i64,
    /// The value of the box that agrees to retire versions, if it was ticked.
    agreed: String,
    /// What that box is to say, and its value, while it has to be ticked.
    question: Option<(String, String)>,
}

impl HtmlSafe for PolicyForm {}

impl PolicyForm {
    /// Puts in what is in force, under whatever the user has changed.
    pub fn show(&mut self, policy: Policy, revision: i64) {
        self.mode.show(policy.mode);
        self.max_versions.show(policy.max_versions);
        self.max_size_kib.show(policy.max_size_kib);
        self.revision = revision;
    }

    /// Takes a form's field, if it is one of these.
    pub fn take(&mut self, name: &str, value: String) {
        let field = match name.trim_start_matches("seen_") {
            "mode" => &mut self.mode,
            "max_versions" => &mut self.max_versions,
            "max_size_kib" => &mut self.max_size_kib,
            "revision" => return self.revision = value.parse().unwrap_or(-1),
            "retire" => return self.agreed = value,
            _ => return,
        };
        *if name.starts_with("seen_") { &mut field.seen } else { &mut field.typed } = value;
    }

    /// None if a field is wrong, which then says why. It has no revision.
    pub fn change(&mut self) -> Option<PolicyChange> {
        let change = PolicyChange {
            mode: self.mode.change(|text| text.parse().ok(), || "Choose one of the modes.".to_owned()),
            max_versions: self.max_versions.number(MAX_VERSIONS),
            max_size_kib: self.max_size_kib.number(MAX_SIZE_KIB),
            ..PolicyChange::default()
        };
        [&self.mode, &self.max_versions, &self.max_size_kib].iter().all(|field| field.error.is_none()).then_some(change)
    }

    /// Whether the user has agreed to this very maximum and count. If not, the form asks. Defaults have no count.
    pub fn may_retire(&mut self, most: i64, count: Option<usize>) -> bool {
        let terms = format!("{most} {}", count.unwrap_or_default());
        let warning = match count {
            Some(count) => format!("This retires {}, permanently.", words::counted(count, "version")),
            None => format!("This retires all but the newest {most} wherever this default holds, permanently."),
        };
        self.question = (self.agreed != terms).then_some((warning, terms));
        self.question.is_none()
    }

    fn chosen(&self) -> Mode {
        self.mode.typed.parse().unwrap_or(Mode::Full)
    }

    fn protects(&self, mode: &Mode) -> &'static str {
        match mode {
            Mode::Backward => "New consumers can read what the previous version wrote.",
            Mode::Forward => "Existing consumers can read what the new version writes.",
            Mode::Full => "The new version and the previous one read each other. A good start.",
            Mode::BackwardTransitive => "New consumers can read what any retained version wrote.",
            Mode::ForwardTransitive => "Consumers of any retained version can read what the new one writes.",
            Mode::FullTransitive => "The new version and every retained one read each other.",
            Mode::AlwaysCompatible => "Any valid schema is taken. Nothing is protected.",
            Mode::AlwaysIncompatible => "No new version is taken.",
        }
    }
}

struct Defaults {
    title: &'static str,
    form: PolicyForm,
    is_saved: bool,
    problem: Option<String>,
    meanwhile: Meanwhile,
}

#[derive(Template)]
#[template(path = "defaults.html")]
struct DefaultsPage {
    frame: Frame,
    all: Vec<Defaults>,
    can_change: bool,
}

fn scopes() -> [(&'static str, &'static str, Scope); 2] {
    [("topics", "Pulsar topics", Scope::Topics), ("subjects", "Confluent subjects", Scope::default_context())]
}

impl DefaultsPage {
    /// `sent` is a form that was refused, with the reason.
    async fn load(visit: &Visit, saved: &str, mut sent: Option<(PolicyForm, Option<Error>)>) -> Result<Self, Failure> {
        let mut all = Vec::new();
        for (prefix, title, scope) in scopes() {
            let (policy, revision) = visit.app.registry.policy(&scope).await?;
            let fresh = || (PolicyForm { prefix, revision, ..PolicyForm::default() }, None);
            let (mut form, error) = sent.take_if(|(form, _)| form.prefix == prefix).unwrap_or_else(fresh);
            let meanwhile = Meanwhile::between(visit, &scope, form.revision, revision).await?;
            let is_told = error.as_ref().is_some_and(|error| error.kind == ErrorKind::Outdated);
            form.show(policy, if is_told { revision } else { form.revision });
            let problem = error.map(|error| error.to_string());
            all.push(Defaults { title, form, is_saved: saved == prefix, problem, meanwhile });
        }
        Ok(Self { frame: visit.frame(Section::Defaults, "Defaults"), all, can_change: visit.actor.role >= Role::Admin })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Query {
    of: String,
    saved: String,
}

pub(super) async fn defaults(visit: Visit, InQuery(query): InQuery<Query>) -> Answer {
    show(&DefaultsPage::load(&visit, &query.saved, None).await?)
}

pub(super) async fn set_defaults(
    visit: Visit,
    InQuery(query): InQuery<Query>,
    Form(fields): Form<Vec<(String, String)>>,
) -> Answer {
    let unknown = || Failure::new(StatusCode::NOT_FOUND, "There are defaults for topics and for subjects.");
    let (prefix, _, scope) = scopes().into_iter().find(|(prefix, ..)| *prefix == query.of).ok_or_else(unknown)?;
    visit.app.allow(&visit.actor, scope.role_to_change(), Action::Policy, &scope).await?;
    let mut form = PolicyForm { prefix, ..PolicyForm::default() };
    fields.into_iter().for_each(|(name, value)| form.take(&name, value));
    let (policy, revision) = visit.app.registry.policy(&scope).await?;
    // An outdated form is refused below, before there is anything to agree to.
    let is_outdated = form.revision < revision;
    let (status, problem) = match form.change().map(|change| PolicyChange { revision: Some(form.revision), ..change }) {
        Some(PolicyChange { max_versions: Some(most), .. })
            if most < policy.max_versions && !is_outdated && !form.may_retire(most, None) =>
        {
            (StatusCode::CONFLICT, None)
        }
        Some(change) => match visit.app.registry.set_policy(&scope, &change, &visit.actor).await {
            Ok(_) => return go_to(&format!("/ui/defaults?saved={prefix}")),
            Err(error) => (Failure::from(error.clone()).status(), Some(error)),
        },
        None => (StatusCode::UNPROCESSABLE_ENTITY, None),
    };
    show_as(status, &DefaultsPage::load(&visit, "", Some((form, problem))).await?)
}
