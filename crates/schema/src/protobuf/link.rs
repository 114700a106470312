//! A file with its imports, every name and option resolved. It reads only what the caller hands it.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use protox::prost_reflect::{DescriptorPool, FileDescriptor};

use super::built_in::is_built_in;
use super::file::{FileError, IMPORT, Unlinked};
use crate::{MAX_NESTING, SchemaError};

/// prost-reflect may walk every route through public imports, and their number can double with each file.
const MAX_PUBLIC_ROUTES: usize = 10_000;
/// It searches them one by one for every custom option.
const MAX_EXTENSIONS: usize = 1000;

/// A file by its name, as `.proto` text or its descriptor in base64. None if there is no such file.
type Open<'a> = &'a dyn Fn(&str) -> Result<Option<String>, SchemaError>;

#[derive(Debug, Clone)]
pub struct Compiled {
    /// The last of its pool, which holds only what it imports.
    pub file: FileDescriptor,
    /// Whether it came as text.
    pub is_text: bool,
    /// By the path of a declaration through the descriptor.
    pub comments: HashMap<Vec<i32>, String>,
}

/// A file that is given stands in for the built-in one of its name, unless it then fails to compile.
pub fn compile(name: &str, open: Open<'_>) -> Result<Compiled, FileError> {
    let mut given = Linker::new(open, true);
    match given.root(name) {
        Err(error) if given.replaced_built_in => Linker::new(open, false).root(name).map_err(|_| error),
        outcome => outcome,
    }
}

/// For calls into prost-reflect on what came from outside: it panics on more kinds of descriptor than can be listed.
pub fn without_panic<T>(file: &str, call: impl FnOnce() -> T) -> Result<T, FileError> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| FileError::new(file, "its declarations contradict each other"))
}

struct Linker<'a> {
    open: Open<'a>,
    pool: DescriptorPool,
    may_replace_built_in: bool,
    replaced_built_in: bool,
    importers: Vec<String>,
    /// For each linked file, the routes that lead on from it through public imports.
    public_routes: HashMap<String, usize>,
}

impl<'a> Linker<'a> {
    fn new(open: Open<'a>, may_replace_built_in: bool) -> Self {
        let (pool, importers, public_routes) = Default::default();
        Self { open, pool, may_replace_built_in, replaced_built_in: false, importers, public_routes }
    }

    fn root(&mut self, name: &str) -> Result<Compiled, FileError> {
        let missing = || FileError::new(name, "there is no such file");
        let root = self.read(name)?.ok_or_else(missing)?;
        self.link(&root)?;
        let file = self.pool.get_file_by_name(name).ok_or_else(missing)?;
        if let Some((path, reason)) = unloadable(&file) {
            return Err(root.error(&path, reason));
        }
        Ok(Compiled { file, is_text: root.encoded.is_none(), comments: root.into_comments() })
    }

    fn read(&mut self, name: &str) -> Result<Option<Unlinked>, FileError> {
        let is_replacement = is_built_in(name) && !self.importers.is_empty();
        if (self.may_replace_built_in || !is_replacement)
            && let Some(text) = (self.open)(name).map_err(|error| FileError::new(name, error))?
        {
            self.replaced_built_in |= is_replacement;
            return without_panic(name, || Unlinked::read(name, &text))?.map(Some);
        }
        Ok(Unlinked::built_in(name))
    }

    fn link(&mut self, file: &Unlinked) -> Result<(), FileError> {
        let name = file.proto.name().to_owned();
        self.importers.push(name.clone());
        for (index, import) in (0..).zip(&file.proto.dependency) {
            let fault = |reason: String| file.error(&[IMPORT, index], reason);
            if let Some(first) = self.importers.iter().position(|importer| importer == import) {
                return Err(fault(format!(
                    "imports form a cycle: {} -> {import}",
                    self.importers[first..].join(" -> ")
                )));
            }
            if self.public_routes.contains_key(import) {
                continue;
            }
            if self.importers.len() > MAX_NESTING {
                return Err(fault(format!("imports nest deeper than the limit of {MAX_NESTING} levels")));
            }
            let Some(imported) = self.read(import)? else {
                return Err(FileError {
                    missing: Some(import.clone()),
                    ..fault(format!("import '{import}' not found"))
                });
            };
            self.link(&imported)?;
        }
        self.importers.pop();

        let public = file.proto.public_dependency.iter().filter_map(|at| file.proto.dependency.get(*at as usize));
        let routes = public.map(|import| 1 + self.public_routes[import]).sum();
        if routes > MAX_PUBLIC_ROUTES {
            return Err(file.error(&[], format!("public imports form more than {MAX_PUBLIC_ROUTES} routes")));
        }
        self.public_routes.insert(name.clone(), routes);
        if self.pool.all_extensions().len() + file.extensions > MAX_EXTENSIONS {
            return Err(file.error(&[], format!("there are more extensions than the limit of {MAX_EXTENSIONS}")));
        }

        let linked = without_panic(&name, || match &file.encoded {
            Some(encoded) => self.pool.decode_file_descriptor_proto(&encoded[..]),
            None => self.pool.add_file_descriptor_proto(file.proto.clone()),
        });
        linked?.map_err(|error| file.error(error.path().unwrap_or_default(), &error))
    }
}

/// What prost-reflect takes but protoc and clients refuse, with its path through the descriptor.
fn unloadable(file: &FileDescriptor) -> Option<(Vec<i32>, String)> {
    let mut taken = HashSet::new();
    for field in file.parent_pool().all_extensions() {
        let (extended, number) = (field.containing_message().full_name().to_owned(), field.number());
        if field.parent_file() == *file && !taken.insert((extended.clone(), number)) {
            return Some((field.path().to_vec(), format!("{extended} has two extensions with the number {number}")));
        }
    }
    let messages = file.parent_pool().all_messages().filter(|message| message.parent_file() == *file);
    messages.flat_map(|message| message.fields().collect::<Vec<_>>()).find_map(|field| {
        let held = field.kind().as_message().filter(|_| field.is_map())?.get_field(2)?.kind();
        let starts_at_zero = held.as_enum()?.default_value().number() == 0;
        (!starts_at_zero).then(|| (field.path().to_vec(), "an enum in a map must have 0 as its first value".to_owned()))
    })
}
