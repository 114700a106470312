//! One column of one row group: its pages, encoded and compressed.

use bytes::Bytes;
use frazil_columns::{Leaf, LeafBuffer, Physical};
use parquet::basic::{Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compression::{Codec, Compressor, Habit};
use super::dictionary::Dictionary;
use super::hybrid;
use super::statistics::Statistics;
use crate::Error;

/// Shared by all of a file's columns.
pub(super) struct PageBuffers {
    page: Vec<u8>,
    indexes: Vec<u32>,
    compressor: Compressor,
}

impl PageBuffers {
    pub fn new(codec: Codec) -> Result<Self, Error> {
        Ok(Self { page: Vec::new(), indexes: Vec::new(), compressor: Compressor::new(codec)? })
    }
}

pub(super) struct ChunkWriter {
    leaf: Leaf,
    pub statistics: Statistics,
    dictionary: Dictionary,
    /// Once a page is plain, all later ones are.
    is_plain: bool,
    dictionary_pages: usize,
    /// For plain pages, and for pages of indexes.
    habits: [Habit; 2],
    /// Each with its header.
    pages: Vec<Bytes>,
    compressed_size: usize,
    uncompressed_size: usize,
}

impl ChunkWriter {
    pub fn new(leaf: Leaf) -> Self {
        Self {
            leaf,
            statistics: Statistics::new(leaf),
            dictionary: Dictionary::new(leaf.physical),
            is_plain: leaf.physical == Physical::Boolean,
            dictionary_pages: 0,
            habits: Default::default(),
            pages: Vec::new(),
            compressed_size: 0,
            uncompressed_size: 0,
        }
    }

    /// Begins the next row group, and gives the chunk of the last.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self { habits: self.habits, ..Self::new(self.leaf) })
    }

    pub fn memory(&self) -> usize {
        self.compressed_size + self.dictionary.memory() + self.pages.capacity() * size_of::<Bytes>()
    }

    pub fn add_page(&mut self, buffer: &LeafBuffer, rows: usize, buffers: &mut PageBuffers) -> Result<(), Error> {
        let PageBuffers { page, indexes, compressor } = buffers;
        page.clear();
        for (levels, highest) in
            [(&buffer.repetitions, self.leaf.max_repetition), (&buffer.definitions, self.leaf.max_definition)]
        {
            if highest > 0 {
                let start = page.len() + 4;
                page.resize(start, 0);
                hybrid::encode(levels, hybrid::bit_width(highest.into()), page);
                let length = (page.len() - start) as u32;
                page[start - 4..start].copy_from_slice(&length.to_le_bytes());
            }
        }
        let levels = if self.leaf.max_definition == 0 { rows } else { buffer.definitions.len() };
        let count = self.statistics.count(levels, buffer);

        let known = self.dictionary.page().len();
        // A dictionary without entries trips some readers, so a chunk that begins with a page of nulls has none.
        let has_entries = known > 0 || !buffer.values.is_empty();
        self.is_plain = self.is_plain || !has_entries || !self.dictionary.encode(&buffer.values, count, indexes);
        let (contents, encoding) = if self.is_plain {
            self.statistics.bound(&buffer.values);
            (plain_page(page, &buffer.values, self.leaf.physical), Encoding::PLAIN)
        } else {
            self.statistics.bound(&self.dictionary.page()[known..]);
            self.dictionary_pages += 1;
            let width = hybrid::bit_width(self.dictionary.len() - 1).max(1);
            page.push(width as u8);
            hybrid::encode(indexes, width, page);
            (&page[..], Encoding::RLE_DICTIONARY)
        };
        let habit = &mut self.habits[usize::from(!self.is_plain)];
        let page = Page::DataPage {
            buf: compressor.compress_one_of_many(contents, habit)?.into(),
            num_values: levels as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let page = self.with_header(CompressedPage::new(page, contents.len()))?;
        self.pages.push(page);
        Ok(())
    }

    fn with_header(&mut self, page: CompressedPage) -> Result<Bytes, Error> {
        let mut bytes = TrackedWrite::new(Vec::with_capacity(page.compressed_size() + 32));
        let written = SerializedPageWriter::new(&mut bytes).write_page(page)?;
        self.compressed_size += written.compressed_size;
        self.uncompressed_size += written.uncompressed_size;
        Ok(bytes.into_inner()?.into())
    }

    /// The chunk's entry in the footer, and its pages as they are to lie from `offset` on.
    pub fn finish(
        mut self,
        column: ColumnDescPtr,
        offset: i64,
        buffers: &mut PageBuffers,
    ) -> Result<(ColumnChunkMetaData, Vec<Bytes>), Error> {
        let has_dictionary = self.dictionary_pages > 0;
        let page_counts = [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, usize::from(has_dictionary)),
            (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, self.dictionary_pages),
            (PageType::DATA_PAGE, Encoding::PLAIN, self.pages.len() - self.dictionary_pages),
        ];
        // Engines filter by the dictionary only if these show that no page is plain.
        let page_counts: Vec<_> = (page_counts.into_iter().filter(|(_, _, count)| *count > 0))
            .map(|(page_type, encoding, count)| PageEncodingStats { page_type, encoding, count: count as i32 })
            .collect();
        let mut data_offset = offset;
        if has_dictionary {
            let buf = buffers.compressor.compress(self.dictionary.page())?.into();
            let page = Page::DictionaryPage {
                buf,
                num_values: self.dictionary.len(),
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            let page = self.with_header(CompressedPage::new(page, self.dictionary.page().len()))?;
            data_offset += page.len() as i64;
            self.pages.insert(0, page);
        }
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(buffers.compressor.for_footer())
            .set_encodings(page_counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(page_counts)
            .set_num_values(self.statistics.levels as i64)
            .set_total_compressed_size(self.compressed_size as i64)
            .set_total_uncompressed_size(self.uncompressed_size as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(offset))
            .set_data_page_offset(data_offset)
            .set_statistics(self.statistics.for_footer());
        Ok((metadata.build()?, self.pages))
    }
}

/// `page` has the levels. Without any, the values are the page as they stand.
fn plain_page<'a>(page: &'a mut Vec<u8>, values: &'a [u8], physical: Physical) -> &'a [u8] {
    match physical {
        Physical::Boolean => hybrid::pack(values, 1, page),
        _ if page.is_empty() => return values,
        _ => page.extend_from_slice(values),
    }
    page
}
