//! Options, as a `.proto` file writes them.

use std::collections::HashSet;

use prost_reflect::{DescriptorPool, DynamicMessage, FileDescriptor, Kind, MessageDescriptor, Value};

use super::literal::literals;

pub(super) struct Options {
    file: FileDescriptor,
    /// The names below the top of the pool. One of these could hide the start of an option's full name.
    inner_names: HashSet<String>,
    /// The file's own descriptor, once it is needed.
    described: Option<DynamicMessage>,
}

impl Options {
    pub fn of(file: &FileDescriptor) -> Self {
        let pool = file.parent_pool();
        let packages = pool.files().map(|file| file.package_name().to_owned());
        let names = (pool.all_messages().map(|message| message.full_name().to_owned()))
            .chain(pool.all_enums().map(|declared| declared.full_name().to_owned()))
            .chain(pool.all_extensions().map(|field| field.full_name().to_owned()))
            .chain(pool.services().map(|service| service.full_name().to_owned()));
        let mut inner_names: HashSet<_> = names.filter_map(|name| Some(name.rsplit_once('.')?.1.to_owned())).collect();
        packages.for_each(|package| inner_names.extend(package.split('.').skip(1).map(str::to_owned)));
        Self { file: file.clone(), inner_names, described: None }
    }

    /// Each as `name = value`, in the order of their numbers. A repeated option is set once for each value.
    pub fn written(&self, options: &DynamicMessage) -> Vec<String> {
        let own = options.fields().map(|(field, value)| (field.name().to_owned(), field.kind(), value));
        let custom = options.extensions().map(|(field, value)| {
            let could_be_hidden = field.full_name().split('.').next().is_some_and(|top| self.inner_names.contains(top));
            (format!("({}{})", if could_be_hidden { "." } else { "" }, field.full_name()), field.kind(), value)
        });
        let set = |(name, kind, value): (String, Kind, &Value)| {
            let is_float = matches!(kind, Kind::Float | Kind::Double);
            // protox takes `inf` only as a default or inside braces.
            let spelled = move |value: String| if is_float { value.replace("inf", "1e999") } else { value };
            literals(value, &kind).into_iter().map(move |value| format!("{name} = {}", spelled(value)))
        };
        own.chain(custom).flat_map(set).collect()
    }

    /// prost-reflect has no getter for these.
    pub fn of_extension_range(&mut self, message: &MessageDescriptor, index: usize) -> Option<Vec<String>> {
        const RANGES: i32 = 5;
        const OPTIONS: i32 = 3;
        message.descriptor_proto().extension_range.get(index)?.options.as_ref()?;
        if self.described.is_none() {
            let pools = [self.file.parent_pool().clone(), DescriptorPool::global()];
            let file = pools.iter().find_map(|pool| pool.get_message_by_name("google.protobuf.FileDescriptorProto"))?;
            self.described = DynamicMessage::decode(file, &self.file.encode_to_vec()[..]).ok();
        }
        let path = [message.path(), &[RANGES, index as i32]].concat();
        let step = |outer, step: &[i32]| member(outer, step[0])?.as_list()?.get(step[1] as usize)?.as_message();
        let range = path.chunks(2).try_fold(self.described.as_ref()?, step)?;
        Some(self.written(member(range, OPTIONS)?.as_message()?))
    }
}

fn member(of: &DynamicMessage, number: i32) -> Option<&Value> {
    of.fields().find(|(field, _)| field.number() == number as u32).map(|(_, value)| value)
}
