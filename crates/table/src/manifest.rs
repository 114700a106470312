//! Manifests through the library, with their Avro headers put right where it mishandles partition fields.
//!
//! It writes field names that Avro forbids, defines one decimal type twice, and can neither write nor read a uuid. It
//! finds fields by name, so those that Java has escaped would be read as null. The entries' bytes need no change: to the
//! library, a uuid partition value is 16 fixed bytes, and nanoseconds are a long.

use std::collections::{HashMap, HashSet};
use std::ops::{Deref, DerefMut};

use apache_avro::types::Value as Avro;
use bytes::Bytes;
use iceberg::io::{FileIO, OutputFile};
use iceberg::spec::{
    FormatVersion, Manifest, ManifestFile, ManifestList, ManifestWriterBuilder, PartitionField, PartitionSpec,
    PrimitiveType, SchemaRef, Snapshot, Transform,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::{Error, Table};

const MAGIC: &[u8] = b"Obj\x01";
const DRAFT: &str = "memory://manifest";

impl Table {
    pub(crate) async fn manifests_of(&self, snapshot: &Snapshot) -> Result<Vec<ManifestFile>, Error> {
        let bytes = self.catalog.files().new_input(snapshot.manifest_list())?.read().await?;
        let list = ManifestList::parse_with_version(&bytes, self.metadata().format_version())?;
        Ok(list.consume_entries().into_iter().collect())
    }

    /// The current snapshot's, less those that only record what it deleted.
    pub(crate) async fn live_manifests(&self) -> Result<Vec<ManifestFile>, Error> {
        let Some(snapshot) = self.metadata().current_snapshot() else { return Ok(Vec::new()) };
        Ok(self.manifests_of(snapshot).await?.into_iter().filter(has_live_files).collect())
    }
}

pub(crate) fn has_live_files(manifest: &ManifestFile) -> bool {
    manifest.has_added_files() || manifest.has_existing_files()
}

/// Files are added as to the library's writer.
pub(crate) struct ManifestWriter {
    inner: iceberg::spec::ManifestWriter,
    /// None if the library's manifest will do as it is.
    correction: Option<Correction>,
}

struct Correction {
    draft: FileIO,
    output: OutputFile,
    schema: SchemaRef,
    uuid_fields: Vec<i32>,
}

impl ManifestWriter {
    /// For data files.
    pub fn new(
        output: OutputFile,
        snapshot: i64,
        schema: SchemaRef,
        spec: &PartitionSpec,
        version: FormatVersion,
    ) -> Result<Self, Error> {
        let build = |output, schema, spec| {
            let builder = ManifestWriterBuilder::new(output, Some(snapshot), schema, spec);
            if version >= FormatVersion::V3 { builder.build_v3_data() } else { builder.build_v2_data() }
        };
        if spec.fields().is_empty() {
            return Ok(Self { inner: build(output, schema, spec.clone()), correction: None });
        }
        let mut fields = spec.fields().to_vec();
        fields.iter_mut().for_each(|field| field.name = avro_name(&field.name));
        let renamed = from_json(&to_json(&json!({"spec-id": spec.spec_id(), "fields": fields}))?)?;
        let is_uuid = |field: &&PartitionField| held_type(field, &schema) == Some(&PrimitiveType::Uuid);
        let uuid_fields = fields.iter().filter(is_uuid).map(|field| field.field_id).collect();
        let draft = FileIO::new_with_memory();
        let inner = build(draft.new_output(DRAFT)?, with_stand_ins(&schema, &fields)?, renamed);
        Ok(Self { inner, correction: Some(Correction { draft, output, schema, uuid_fields }) })
    }

    pub async fn write_manifest_file(self) -> Result<ManifestFile, Error> {
        let mut manifest = self.inner.write_manifest_file().await?;
        let Some(Correction { draft, output, schema, uuid_fields }) = self.correction else { return Ok(manifest) };
        let drafted = draft.new_input(DRAFT)?.read().await?;
        let (mut header, entries) = Header::split(&drafted)?;
        let (mut avro, mut names) = (header.get("avro.schema")?, HashSet::new());
        for (id, fixed) in partition_fields(&mut avro).filter_map(fixed_type) {
            if uuid_fields.contains(&id) {
                fixed.insert("logicalType".to_owned(), "uuid".into());
            }
            if !names.insert(fixed.get("name").map(Json::to_string)) {
                fixed.insert("name".to_owned(), format!("fixed_of_{id}").into());
            }
        }
        header.set("avro.schema", &avro)?;
        header.set("schema", &*schema)?;
        let bytes = header.join(entries)?;
        (manifest.manifest_path, manifest.manifest_length) = (output.location().to_owned(), bytes.len() as i64);
        // Java orders UUIDs differently from other readers, so any range of them misleads someone.
        manifest.partitions = manifest.partitions.filter(|_| uuid_fields.is_empty());
        output.write(bytes.into()).await?;
        Ok(manifest)
    }
}

impl Deref for ManifestWriter {
    type Target = iceberg::spec::ManifestWriter;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl DerefMut for ManifestWriter {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

/// Its entries can go into a [`ManifestWriter`] with its schema.
pub(crate) fn parse(bytes: Bytes) -> Result<Manifest, Error> {
    let bytes = &*crate::version3::parsable(bytes);
    let (mut header, entries) = Header::split(bytes)?;
    let mut fields: Vec<PartitionField> = header.get("partition-spec").unwrap_or_default();
    if fields.is_empty() {
        return Ok(Manifest::parse_avro(bytes)?);
    }
    let (schema, mut avro): (SchemaRef, Json) =
        (header.get::<iceberg::spec::Schema>("schema")?.into(), header.get("avro.schema")?);
    for stored in partition_fields(&mut avro) {
        if let Some(field) = fields.iter_mut().find(|field| stored["field-id"] == field.field_id) {
            field.name = format!("field_{}", field.field_id);
            stored["name"] = field.name.clone().into();
        }
        if let Some((_, fixed)) = fixed_type(stored) {
            fixed.retain(|key, value| key != "logicalType" || value != "uuid");
        }
    }
    header.set("avro.schema", &avro)?;
    header.set("partition-spec", &fields)?;
    header.set("schema", &*with_stand_ins(&schema, &fields)?)?;
    let (entries, mut metadata) = Manifest::parse_avro(&header.join(entries)?)?.into_parts();
    metadata.schema = schema;
    Ok(Manifest::new(metadata, entries.into_iter().map(std::sync::Arc::unwrap_or_clone).collect()))
}

/// The type of the column whose values the field holds unchanged.
fn held_type<'a>(field: &PartitionField, schema: &'a SchemaRef) -> Option<&'a PrimitiveType> {
    let source = schema.field_by_id(field.source_id).filter(|_| field.transform == Transform::Identity)?;
    source.field_type.as_primitive_type()
}

/// What the library is to take the field's column for, if it cannot handle the real type.
pub(crate) fn stand_in(field: &PartitionField, schema: &SchemaRef) -> Option<&'static str> {
    match held_type(field, schema)? {
        PrimitiveType::Uuid => Some("fixed[16]"),
        PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => Some("long"),
        _ => None,
    }
}

fn with_stand_ins(schema: &SchemaRef, fields: &[PartitionField]) -> Result<SchemaRef, Error> {
    fn replace(ty: &mut Json, stand_ins: &HashMap<i64, &str>) {
        for column in ty.get_mut("fields").and_then(Json::as_array_mut).into_iter().flatten() {
            match column["id"].as_i64().and_then(|id| stand_ins.get(&id)) {
                Some(stand_in) => {
                    *column = json!({"id": column["id"], "name": column["name"], "required": column["required"], "type": stand_in});
                }
                None => replace(&mut column["type"], stand_ins),
            }
        }
    }
    let stand_ins: HashMap<_, _> =
        fields.iter().filter_map(|field| Some((i64::from(field.source_id), stand_in(field, schema)?))).collect();
    if stand_ins.is_empty() {
        return Ok(schema.clone());
    }
    let mut json = from_json(&to_json(&**schema)?)?;
    replace(&mut json, &stand_ins);
    from_json(&to_json(&json)?).map(SchemaRef::new)
}

fn partition_fields(avro: &mut Json) -> impl Iterator<Item = &mut Json> {
    fn fields(record: &mut Json) -> impl Iterator<Item = &mut Json> {
        record.get_mut("fields").and_then(Json::as_array_mut).into_iter().flatten()
    }
    fn type_of<'a>(record: &'a mut Json, name: &str) -> Option<&'a mut Json> {
        fields(record).find(|field| field["name"] == name)?.get_mut("type")
    }
    type_of(avro, "data_file").and_then(|file| type_of(file, "partition")).into_iter().flat_map(fields)
}

/// With the field's id.
fn fixed_type(field: &mut Json) -> Option<(i32, &mut serde_json::Map<String, Json>)> {
    let id = field["field-id"].as_i64()?.try_into().ok()?;
    let fixed = field.get_mut("type")?.as_array_mut()?.iter_mut().find(|branch| branch["type"] == "fixed")?;
    Some((id, fixed.as_object_mut()?))
}

/// Escaped as by Iceberg's Java library.
pub(crate) fn avro_name(name: &str) -> String {
    let escaped = name.chars().enumerate().map(|(index, letter)| match letter {
        '0'..='9' if index == 0 => format!("_{letter}"),
        '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' => letter.to_string(),
        _ => format!("_x{:X}", u32::from(letter)),
    });
    escaped.collect()
}

/// The metadata at the start of an Avro file.
struct Header(HashMap<String, Avro>);

impl Header {
    fn avro_type() -> apache_avro::Schema {
        apache_avro::Schema::map(apache_avro::Schema::Bytes)
    }

    /// Also gives the rest of the file.
    fn split(file: &[u8]) -> Result<(Self, &[u8]), Error> {
        let mut rest = file.strip_prefix(MAGIC).unwrap_or_default();
        match apache_avro::from_avro_datum(&Self::avro_type(), &mut rest, None) {
            Ok(Avro::Map(entries)) => Ok((Self(entries), rest)),
            _ => Err(malformed("it is not Avro")),
        }
    }

    fn join(self, rest: &[u8]) -> Result<Vec<u8>, Error> {
        let header = apache_avro::to_avro_datum(&Self::avro_type(), Avro::Map(self.0)).map_err(malformed)?;
        Ok([MAGIC, &header, rest].concat())
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T, Error> {
        match self.0.get(key) {
            Some(Avro::Bytes(bytes)) => from_json(bytes),
            _ => Err(malformed(format_args!("it lacks {key}"))),
        }
    }

    fn set(&mut self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        self.0.insert(key.to_owned(), Avro::Bytes(to_json(value)?));
        Ok(())
    }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(value).map_err(malformed)
}

fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    frazil_schema::read_deep_json(bytes).map_err(malformed)
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::Failed(format!("a manifest's header is malformed: {why}"))
}
