//! Files that come with an upload to a Confluent subject become subjects themselves, as its clients expect.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use frazil_compat::{Finding, Format, Import, Invalid, Scrutiny, Source};
use frazil_schema::json_schema::join;

use crate::candidate::{Draft, check_amount};
use crate::store::NewVersion;
use crate::{Error, ErrorKind, Reference, Registry, State, Subject};

#[derive(Default)]
pub(super) struct Planned {
    /// What the schema itself refers to.
    pub references: Vec<Reference>,
    pub versions: Vec<NewVersion>,
    pub problems: Vec<Finding>,
}

/// One file, by its index.
struct Needs {
    file: usize,
    /// The other files that it uses, each under the name that it has for it.
    files: BTreeMap<String, usize>,
    /// The names that no file answers to.
    others: Vec<String>,
}

/// Each file after those that it needs.
fn in_order(format: Format, files: &[Import]) -> Result<Vec<Needs>, Invalid> {
    let mut by_name: HashMap<_, _> = files.iter().enumerate().map(|(index, file)| (file.name.clone(), index)).collect();
    for (index, file) in files.iter().enumerate().filter(|_| format == Format::Avro) {
        by_name.extend(Source::avro_types(&file.text).unwrap_or_default().into_iter().map(|name| (name, index)));
    }
    let mut waiting = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let mut needs = Needs { file: index, files: BTreeMap::new(), others: Vec::new() };
        for name in Source::needs(format, &file.text).map_err(|invalid| invalid.in_file(&file.name))? {
            let beside = Some(join(&file.name, &name)).filter(|_| format == Format::Json);
            let by_end = || {
                let end = (format == Format::Json).then(|| format!("/{name}"))?;
                files.iter().position(|other| other.name.ends_with(&end))
            };
            let found = beside.iter().chain([&name]).find_map(|name| by_name.get(name).copied()).or_else(by_end);
            match found {
                Some(other) if other == index => {}
                Some(other) => drop(needs.files.insert(name, other)),
                None => needs.others.push(name),
            }
        }
        waiting.push(needs);
    }
    let (mut ordered, mut is_placed) = (Vec::new(), vec![false; files.len()]);
    while let Some(first) = waiting.first() {
        let circle = || Invalid::new("the imports use each other in a circle").in_file(&files[first.file].name);
        let ready =
            waiting.iter().position(|needs| needs.files.values().all(|other| is_placed[*other])).ok_or_else(circle)?;
        is_placed[waiting[ready].file] = true;
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}

/// A file may be used under many names, so its text is counted before it is copied for each.
fn as_imports(format: Format, files: &[Import], uses: &mut BTreeMap<&str, usize>) -> Result<Vec<Import>, Error> {
    // One Avro file may define several of the types that are needed.
    let mut taken = BTreeSet::new();
    uses.retain(|_, file| format != Format::Avro || taken.insert(*file));
    check_amount(uses.len(), uses.values().map(|file| files[*file].text.len()).sum())?;
    Ok(uses.iter().map(|(name, file)| Import { name: name.to_string(), text: files[*file].text.clone() }).collect())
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
        let (mut planned, mut versions) = (Planned::default(), vec![0; files.len()]);
        // For each file: all that it uses, however indirectly, by name.
        let mut uses = vec![BTreeMap::<&str, usize>::new(); files.len()];
        let refer = |name: &str, file: usize, versions: &[i64]| Reference {
            name: name.to_owned(),
            subject: files[file].name.clone(),
            version: versions[file],
        };
        for needs in &ordered {
            let Import { name, text } = &files[needs.file];
            let subject = &parent.beside(name)?;
            if subject == parent || subject.is_topic() {
                return Err(ErrorKind::InvalidSubject
                    .because(format_args!("An import cannot be kept as the subject '{subject}'.")));
            }
            check_amount(needs.files.len(), 0)?;
            let indirect = needs.files.values().flat_map(|other| uses[*other].clone());
            uses[needs.file] =
                indirect.chain(needs.files.iter().map(|(name, other)| (name.as_str(), *other))).collect();
            let mut references: Vec<_> =
                given.iter().filter(|reference| needs.others.contains(&reference.name)).cloned().collect();
            let mut imports = as_imports(format, files, &mut uses[needs.file])?;
            imports.extend(source.imports.iter().skip(files.len()).cloned());
            // A reference may stand for the same text as a file.
            let mut taken = BTreeSet::new();
            imports.retain(|import| format != Format::Avro || taken.insert(import.text.clone()));
            references.extend(needs.files.iter().map(|(name, other)| refer(name, *other, &versions)));
            let draft = Draft::new(subject, Source { format, text: text.clone(), imports }, references, Scrutiny::New);
            versions[needs.file] = self.plan_import(subject, draft, &mut planned).await?;
        }
        let is_indirect = |file: usize| {
            let name = &files[file].name;
            !direct.contains(name) && ordered.iter().any(|needs| needs.files.get(name) == Some(&file))
        };
        let own =
            (0..files.len()).filter(|file| !is_indirect(*file)).map(|file| refer(&files[file].name, file, &versions));
        planned.references = given.iter().cloned().chain(own).collect();
        Ok(planned)
    }

    /// Gives the version that has it, or will.
    async fn plan_import(&self, subject: &Subject, draft: Draft, planned: &mut Planned) -> Result<i64, Error> {
        let mut sql = self.store.read();
        let (settings, history) = (sql.effective(&subject.into()).await?, sql.history(subject).await?);
        let mut candidate = self.parse(Draft { normalize: settings.config.normalize == Some(true), ..draft }).await?;
        let alike = sql.versions_like(subject, &candidate.keys, false).await?;
        if let Some(known) = alike.iter().find(|known| known.summary.state != State::Deleted) {
            return Ok(known.summary.version);
        }
        settings.check_writable(subject)?;
        settings.policy(&subject.into()).check_size(subject.name(), &candidate.written)?;
        candidate.attach((None, None), sql.latest(subject).await?.as_ref(), &settings.config);
        let problems = self.judge(subject, (&settings, &history), &candidate, None).await?.problems.into_iter();
        planned
            .problems
            .extend(problems.map(|found| Finding { against: format!("{} of {subject}", found.against), ..found }));
        planned.versions.push(candidate.into_version(subject, history.next_number()));
        Ok(history.next_number())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_many_names_is_not_copied_past_the_limit() {
        let files = [Import { name: "large".to_owned(), text: " ".repeat(1 << 20) }];
        let names = |format| {
            let imports = as_imports(format, &files, &mut ["a", "b", "c", "d", "e"].map(|name| (name, 0)).into());
            imports.map(|all| all.into_iter().map(|import| import.name).collect::<Vec<_>>()).map_err(|error| error.kind)
        };
        assert_eq!(names(Format::Avro), Ok(vec!["a".to_owned()]));
        assert_eq!(names(Format::Json), Err(ErrorKind::TooLarge));
    }
}
