//! The passages on disk, with the terms that lead to each, by tantivy.

use crate::disk::Folder;
use crate::{Error, Result};
use foldhash::HashMap;
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use tantivy::columnar::ColumnValues;
use tantivy::index::SegmentId;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::schema::{self, FAST, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexSettings, IndexWriter, SegmentReader, TantivyDocument, Term};

/// Raise this when passages or their terms change, and each index is built again.
const FORMAT: &str = "1";
const WRITER_BYTES: usize = 30_000_000;
const MAX_WRITERS: usize = 4;
/// Merging larger segments would hold a search up for seconds, and gain little.
const MAX_MERGED_PASSAGES: usize = 5000;

/// In the order of the schema.
#[derive(Clone, Copy)]
pub enum Field {
    Text,
    /// The words in the names of its definitions. The passage with a file's first definition has those of the
    /// file's own too.
    Names,
    Version,
    Lines,
    Flags,
}

impl From<Field> for schema::Field {
    fn from(field: Field) -> Self {
        Self::from_field_id(field as u32)
    }
}

pub const IS_TEST: u8 = 1;
pub const IS_GENERATED: u8 = 2;
pub const IS_GUIDE: u8 = 4;
/// It comes before the first definition of a file that has some, as imports do.
pub const IS_PREAMBLE: u8 = 8;

/// A digest of a file's path and bytes.
pub type Version = u64;

/// A version's place in [`Store::files`], which stays the same while the store is open.
pub type FileNumber = usize;

#[derive(Clone, Copy, Default)]
pub struct StoredFile {
    pub version: Version,
    /// How many terms it has.
    pub length: u32,
    /// None, while it is not in the store.
    pub passages: u32,
    pub flags: u8,
}

#[derive(Clone, Copy)]
pub struct StoredPassage {
    pub file: u32,
    pub length: u16,
    pub flags: u8,
}

pub struct NewPassage {
    pub version: Version,
    pub lines: Range<usize>,
    pub flags: u8,
    /// Both are terms with spaces between them.
    pub text: String,
    pub names: String,
}

struct Segment {
    reader: SegmentReader,
    lines: Arc<dyn ColumnValues>,
    passages: Vec<StoredPassage>,
}

/// A passage is numbered through all the segments, until the next change.
pub struct Store {
    index: tantivy::Index,
    segments: Vec<Segment>,
    pub files: Vec<StoredFile>,
    numbers: HashMap<Version, FileNumber>,
}

pub struct Writer(IndexWriter);

impl Writer {
    pub fn add(&self, passage: &NewPassage) -> Result<()> {
        let mut document = TantivyDocument::with_capacity(passage.text.len() + passage.names.len() + 64);
        document.add_text(Field::Text.into(), &passage.text);
        document.add_text(Field::Names.into(), &passage.names);
        document.add_u64(Field::Version.into(), passage.version);
        document.add_u64(Field::Lines.into(), (passage.lines.start << 8 | passage.lines.len()) as u64);
        document.add_u64(Field::Flags.into(), passage.flags.into());
        Ok(self.0.add_document(document).map(drop)?)
    }

    pub fn remove(&self, version: Version) {
        self.0.delete_term(Term::from_field_u64(Field::Version.into(), version));
    }
}

fn schema() -> Schema {
    let terms = TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    let terms = TextOptions::default().set_indexing_options(terms);
    let mut schema = Schema::builder();
    schema.add_text_field(&format!("text{FORMAT}"), terms.clone());
    schema.add_text_field("names", terms);
    schema.add_u64_field("version", FAST | INDEXED);
    schema.add_u64_field("lines", FAST);
    schema.add_u64_field("flags", FAST);
    schema.build()
}

impl Store {
    /// Fails if the folder has an index that is damaged, or of another format.
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let builder = tantivy::Index::builder().schema(schema()).settings(settings);
        let index = builder.open_or_create(Folder(folder.to_owned()))?;
        if !index.validate_checksum()?.is_empty() {
            return Err(Error::Damaged);
        }
        let mut store = Self { index, segments: Vec::new(), files: Vec::new(), numbers: HashMap::default() };
        store.load()?;
        Ok(store)
    }

    pub fn number_of(&mut self, version: Version) -> FileNumber {
        *self.numbers.entry(version).or_insert_with(|| {
            self.files.push(StoredFile { version, ..StoredFile::default() });
            self.files.len() - 1
        })
    }

    pub fn has(&self, version: Version) -> bool {
        self.numbers.get(&version).is_some_and(|number| self.files[*number].passages > 0)
    }

    /// `bytes` is about how much text is to come. Nothing that is written counts before [`Self::commit`].
    pub fn writer(&self, bytes: u64) -> Result<Writer> {
        let threads = if bytes < 1_000_000 { 1 } else { rayon::current_num_threads().min(MAX_WRITERS) };
        let options = IndexWriterOptions::builder().num_worker_threads(threads).num_merge_threads(1);
        let writer = self.index.writer_with_options(options.memory_budget_per_thread(WRITER_BYTES).build())?;
        let mut merging = LogMergePolicy::default();
        merging.set_min_layer_size(200);
        merging.set_max_docs_before_merge(MAX_MERGED_PASSAGES);
        merging.set_del_docs_ratio_before_merge(0.3);
        writer.set_merge_policy(Box::new(merging));
        Ok(Writer(writer))
    }

    pub fn commit(&mut self, Writer(mut writer): Writer) -> Result<()> {
        writer.commit()?;
        writer.wait_merging_threads()?;
        self.load()
    }

    /// Reads only the segments that have changed.
    fn load(&mut self) -> Result<()> {
        let identity = |own: &Segment| (own.reader.segment_id(), own.reader.num_docs());
        let mut earlier: HashMap<(SegmentId, u32), Segment> =
            self.segments.drain(..).map(|segment| (identity(&segment), segment)).collect();
        for stored in self.index.searchable_segments()? {
            let segment = match earlier.remove(&(stored.id(), stored.meta().num_docs())) {
                Some(same) => same,
                None => self.read_segment(SegmentReader::open(&stored)?)?,
            };
            self.segments.push(segment);
        }
        for passage in earlier.values().flat_map(|segment| &segment.passages) {
            if let Some(file) = self.files.get_mut(passage.file as usize) {
                file.length -= u32::from(passage.length);
                file.passages -= 1;
            }
        }
        Ok(())
    }

    fn read_segment(&mut self, reader: SegmentReader) -> Result<Segment> {
        let column = |name: &str| reader.fast_fields().u64(name).map(|own| own.first_or_default_col(0));
        let versions = column("version")?;
        let flags = column("flags")?;
        let lengths = reader.get_fieldnorms_reader(Field::Text.into())?;
        let mut passages = vec![StoredPassage { file: u32::MAX, length: 0, flags: 0 }; reader.max_doc() as usize];
        for document in reader.doc_ids_alive() {
            let number = self.number_of(versions.get_val(document));
            let length = lengths.fieldnorm(document).try_into().unwrap_or(u16::MAX);
            let flags = flags.get_val(document) as u8;
            passages[document as usize] = StoredPassage { file: number as u32, length, flags };
            let file = &mut self.files[number];
            file.length += u32::from(length);
            file.passages += 1;
            file.flags = flags;
        }
        Ok(Segment { lines: column("lines")?, reader, passages })
    }

    pub fn passage_count(&self) -> usize {
        self.segments.iter().map(|segment| segment.passages.len()).sum()
    }

    /// Gives each passage that has the term, with its number and how often it has it. One that has been removed belongs
    /// to no file.
    pub fn postings(&self, field: Field, term: &str, mut visit: impl FnMut(usize, StoredPassage, u32)) -> Result<()> {
        let term = Term::from_field_text(field.into(), term);
        let mut first = 0;
        for segment in &self.segments {
            let terms = segment.reader.inverted_index(field.into())?;
            let mut blocks = terms.read_block_postings(&term, IndexRecordOption::WithFreqs)?;
            while let Some(block) = blocks.as_mut().filter(|block| !block.docs().is_empty()) {
                for (document, count) in block.docs().iter().zip(block.freqs()) {
                    visit(first + *document as usize, segment.passages[*document as usize], *count);
                }
                block.advance();
            }
            first += segment.passages.len();
        }
        Ok(())
    }

    /// Its lines, counted from 0, and its flags.
    pub fn describe(&self, mut passage: usize) -> (Range<usize>, u8) {
        for segment in &self.segments {
            if passage < segment.passages.len() {
                let packed = segment.lines.get_val(passage as u32) as usize;
                return (packed >> 8..(packed >> 8) + (packed & 0xff), segment.passages[passage].flags);
            }
            passage -= segment.passages.len();
        }
        (0..0, 0)
    }
}
