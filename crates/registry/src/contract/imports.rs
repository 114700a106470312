//! Files that come with an upload to a Confluent subject become subjects themselves, as its clients expect.

use frazil_compat::{Finding, Format, Import, Invalid, Scrutiny, Source};

use crate::candidate::Draft;
use crate::confluent::attach;
use crate::store::NewVersion;
use crate::{Error, ErrorKind, Reference, Registry, State, Subject};

#[derive(Default)]
pub(super) struct Planned {
    /// What the schema itself refers to.
    pub references: Vec<Reference>,
    pub versions: Vec<NewVersion>,
    pub problems: Vec<Finding>,
}

/// The index of each import with those of the imports that it needs, which come before it.
fn in_order(format: Format, imports: &[Import]) -> Result<Vec<(usize, Vec<usize>)>, Invalid> {
    let needs = |import: &Import| Source::needs(format, &import.text).map_err(|invalid| invalid.in_file(&import.name));
    let mut waiting = Vec::new();
    for (index, import) in imports.iter().enumerate() {
        let needed = needs(import)?.into_iter().filter_map(|name| imports.iter().position(|other| other.name == name));
        waiting.push((index, needed.filter(|other| *other != index).collect::<Vec<_>>()));
    }
    let (mut ordered, mut is_placed) = (Vec::new(), vec![false; imports.len()]);
    while let Some((first, _)) = waiting.first() {
        let circle = || Invalid::new("the imports use each other in a circle").in_file(&imports[*first].name);
        let ready =
            waiting.iter().position(|(_, needed)| needed.iter().all(|other| is_placed[*other])).ok_or_else(circle)?;
        is_placed[waiting[ready].0] = true;
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}

impl Registry {
    /// Each import is held to its own subject's policy. The caller holds those subjects.
    pub(super) async fn plan_imports(
        &self,
        parent: &Subject,
        source: &Source,
        given: &[Reference],
        files: &[Import],
    ) -> Result<Planned, Error> {
        let (format, text, owned) = (source.format, source.text.clone(), files.to_vec());
        let (ordered, direct) =
            self.think(move || Ok::<_, Invalid>((in_order(format, &owned)?, Source::needs(format, &text)?))).await??;
        let (mut sql, mut planned) = (self.store.read(), Planned::default());
        let mut references = vec![None; files.len()];
        for (index, needed) in &ordered {
            let Import { name, text } = &files[*index];
            let subject = &parent.beside(name)?;
            if subject == parent || subject.is_topic() {
                return Err(ErrorKind::InvalidSubject
                    .because(format_args!("An import cannot be kept as the subject '{subject}'.")));
            }
            let (settings, history) = (sql.effective(&subject.into()).await?, sql.history(subject).await?);
            let own_source = Source {
                format,
                text: text.clone(),
                imports: source.imports.iter().filter(|other| other.name != *name).cloned().collect(),
            };
            let wanted = Source::needs(format, text)?;
            let own = needed.iter().filter_map(|other| references[*other].clone());
            let own = own.chain(given.iter().filter(|reference| wanted.contains(&reference.name)).cloned());
            let draft = Draft::new(subject, own_source, own.collect(), Scrutiny::New);
            let mut candidate =
                self.parse(Draft { normalize: settings.config.normalize == Some(true), ..draft }).await?;
            let alike = sql.versions_like(subject, &candidate.keys, false).await?;
            let version = match alike.iter().find(|known| known.summary.state != State::Deleted) {
                Some(known) => known.summary.version,
                None => {
                    settings.check_writable(subject)?;
                    settings.policy(&subject.into()).check_size(name, text)?;
                    attach(&mut candidate.content, (None, None), sql.latest(subject).await?.as_ref(), &settings.config);
                    let problems =
                        self.judge(subject, (&settings, &history), &candidate, None).await?.problems.into_iter();
                    planned.problems.extend(
                        problems.map(|found| Finding { against: format!("{} of {subject}", found.against), ..found }),
                    );
                    planned.versions.push(candidate.into_version(subject, history.next_number()));
                    history.next_number()
                }
            };
            references[*index] = Some(Reference { name: name.clone(), subject: name.clone(), version });
        }
        let is_indirect = |index: usize| {
            !direct.contains(&files[index].name) && ordered.iter().any(|(_, needed)| needed.contains(&index))
        };
        let own = references.into_iter().enumerate().filter(|(index, _)| !is_indirect(*index));
        planned.references = given.iter().cloned().chain(own.filter_map(|(_, reference)| reference)).collect();
        Ok(planned)
    }
}
