//! Schema files, with the files that they import. Nothing is fetched from the network.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use frazil_compat::{Definition, Format, Import, Invalid, Scrutiny, Source};
use frazil_engine::job::{decode_lines, describe_read_error};
use frazil_engine::{Error, ErrorKind};
use frazil_registry::{MAX_IMPORTED_BYTES, MAX_IMPORTS, MAX_SIZE_KIB};
use frazil_schema::json_schema::join;
use frazil_schema::{read_deep_json, short_name};
use serde_json::Value;

const MAX_SCHEMA_BYTES: usize = (MAX_SIZE_KIB as usize) << 10;

/// An import that is found nowhere is left out, for the parser to say where it is used.
pub fn load(path: &Path, include: &[PathBuf]) -> Result<Source, Error> {
    gather(path, include).map(|(source, _)| source)
}

/// As [`load`], and parsed. An error names the file that is at fault.
pub fn parse(path: &Path, include: &[PathBuf], scrutiny: Scrutiny) -> Result<Definition, Error> {
    let (source, origins) = gather(path, include)?;
    Definition::parse(&source, scrutiny).map_err(|mut invalid| {
        if invalid.missing.is_some() {
            invalid.reason += " (imports are looked for beside the file, and in the folders given with -I)";
        }
        in_file(invalid.file.as_ref().and_then(|name| origins.get(name)).map_or(path, PathBuf::as_path), invalid)
    })
}

/// With the file that each import came from.
fn gather(path: &Path, include: &[PathBuf]) -> Result<(Source, HashMap<String, PathBuf>), Error> {
    let format = Format::of_file(&path.to_string_lossy()).map_err(|invalid| ErrorKind::Usage.because(invalid))?;
    if let Some(folder) = include.iter().find(|folder| !folder.is_dir()) {
        return Err(refused(folder, "there is no such folder"));
    }
    let mut source = Source::new(format, read(path)?);
    let folders: Vec<_> = [folder_of(path)].into_iter().chain(include.iter().map(PathBuf::as_path)).collect();
    let (mut origins, mut sought, mut avro_files) = (HashMap::new(), HashSet::new(), None);
    let mut waiting = VecDeque::from([(path.to_owned(), source.text.clone(), None)]);
    while let Some((importer, text, base)) = waiting.pop_front() {
        if text.trim().is_empty() {
            return Err(refused(&importer, "the file is empty"));
        }
        let needs = Source::needs(format, &text).map_err(|invalid| in_file(&importer, invalid))?;
        for target in needs {
            let name = base.as_deref().map_or_else(|| target.clone(), |base| join(base, &target));
            if !sought.insert(name.clone()) {
                continue;
            }
            let found = match format {
                Format::Avro => {
                    avro_files.get_or_insert_with(|| AvroFiles::list(&folders, &source.text)).find(&name)?
                }
                Format::Protobuf => find_path(&name, &folders),
                Format::Json => find_reference(&target, &[&[folder_of(&importer)], &folders[..]].concat()),
            };
            // One Avro file may define many types.
            let is_loaded = |file: &PathBuf| format == Format::Avro && origins.values().any(|known| known == file);
            let Some(file) = found.filter(|file| !is_loaded(file)) else { continue };
            let text = read(&file)?;
            source.imports.push(Import { name: name.clone(), text: text.clone() });
            let bytes: usize = source.imports.iter().map(|import| import.text.len()).sum();
            if source.imports.len() > MAX_IMPORTS || bytes > MAX_IMPORTED_BYTES {
                return Err(refused(path, format!("its imports exceed the limit of {MAX_IMPORTS} files or 4 MiB")));
            }
            let base = (format == Format::Json).then(|| base_address(&name, &text));
            origins.insert(name, file.clone());
            waiting.push_back((file, text, base));
        }
    }
    Ok((source, origins))
}

fn refused(path: &Path, reason: impl Display) -> Error {
    ErrorKind::Usage.because(format_args!("{}: {reason}", path.display()))
}

fn in_file(path: &Path, invalid: Invalid) -> Error {
    ErrorKind::Usage.because(Invalid { file: Some(path.display().to_string()), ..invalid })
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// The limit is on the text, whatever its encoding and line ends.
fn read(path: &Path) -> Result<String, Error> {
    const MAX_FILE_BYTES: usize = 4 * MAX_SCHEMA_BYTES + 2;
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let too_large = || refused(path, format!("it is larger than the limit of {} KiB", MAX_SCHEMA_BYTES >> 10));
    if size.map_err(|error| refused(path, describe_read_error(error)))? > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let text = decode_lines(&bytes).map_err(|reason| refused(path, reason))?;
    if text.len() > MAX_SCHEMA_BYTES { Err(too_large()) } else { Ok(text) }
}

fn find_path(name: &str, folders: &[&Path]) -> Option<PathBuf> {
    let candidates = folders.iter().filter(|_| Path::new(name).is_relative()).map(|folder| folder.join(name));
    candidates.into_iter().find(|file| file.is_file())
}

/// What the references of an imported JSON Schema are relative to.
fn base_address(name: &str, text: &str) -> String {
    let schema: Value = read_deep_json(text.as_bytes()).unwrap_or_default();
    let id = schema["$id"].as_str().or(schema["id"].as_str()).unwrap_or_default();
    join(name, id.split('#').next().unwrap_or_default())
}

/// A URL stands for the local file that its path ends with.
fn find_reference(target: &str, folders: &[&Path]) -> Option<PathBuf> {
    let Some((_, address)) = target.split_once("://") else { return find_path(target, folders) };
    address.match_indices('/').find_map(|(slash, _)| find_path(&address[slash + 1..], folders))
}

/// How well a file suits a type that it defines. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    folder: usize,
    is_named_otherwise: bool,
    is_nested: bool,
}

#[derive(Default)]
struct AvroFiles {
    /// By a type's full name, the best first.
    defining: HashMap<String, Vec<(Rank, PathBuf)>>,
    /// By the file's stem in lower case. Such a file matters only if it is named for a type that is needed.
    unreadable: HashMap<String, PathBuf>,
}

impl AvroFiles {
    /// Passes over other versions of the schema `own`.
    fn list(folders: &[&Path], own: &str) -> Self {
        let own_type = Source::avro_types(own).unwrap_or_default().into_iter().next();
        let mut files = Self::default();
        for (order, folder) in folders.iter().enumerate() {
            let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
            let is_avro =
                |file: &PathBuf| Format::of_file(&file.to_string_lossy()) == Ok(Format::Avro) && file.is_file();
            for file in entries.map(|entry| folder.join(entry.file_name())).filter(is_avro) {
                let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
                let Some(names) = read(&file).ok().and_then(|text| Source::avro_types(&text).ok()) else {
                    files.unreadable.entry(stem).or_insert(file);
                    continue;
                };
                for (index, name) in names.iter().enumerate().filter(|_| names.first() != own_type.as_ref()) {
                    let rank =
                        Rank { folder: order, is_named_otherwise: !stems(name).contains(&stem), is_nested: index > 0 };
                    files.defining.entry(name.clone()).or_default().push((rank, file.clone()));
                }
            }
        }
        for defining in files.defining.values_mut() {
            defining.sort();
            defining.dedup_by(|(_, one), (_, other)| one == other);
        }
        files
    }

    fn find(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        // A name that is written without a namespace may also be of a type that has none.
        let files =
            self.defining.get(name).or_else(|| self.defining.get(short_name(name))).map_or(&[][..], Vec::as_slice);
        let unreadable = stems(name).iter().find_map(|stem| self.unreadable.get(stem));
        match files {
            _ if unreadable.is_some() && files.iter().all(|(rank, _)| rank.is_named_otherwise) => {
                Ok(unreadable.cloned())
            }
            [(rank, one), (same, other), ..] if rank == same => {
                let (other, short) = (other.display(), short_name(name));
                Err(refused(one, format!("{other} defines {name} too; put the one that is meant in {short}.avsc")))
            }
            _ => Ok(files.first().map(|(_, file)| file.clone())),
        }
    }
}

/// Those of a file that is named for a type.
fn stems(name: &str) -> [String; 2] {
    [name, short_name(name)].map(str::to_lowercase)
}
