use fastrand::Rng;
use frazil_columns::{Column, Kind, Primitive, Shape};
use iceberg::spec::Datum;
use parquet::basic::Encoding;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};

use super::*;

/// A file of optional columns, written a page at a time.
struct Written {
    batch: Batch,
    writer: FileWriter,
}

impl Written {
    fn new(types: &[Primitive], row_group_bytes: usize) -> Self {
        let columns =
            (1..).zip(types).map(|(id, ty)| Column::new(id, format!("c{id}"), false, Kind::Primitive(*ty))).collect();
        let layout = Arc::new(Layout::new(Shape { columns, ..Shape::default() }).unwrap());
        let target = FileTarget::new(FileIO::new_with_memory(), "memory://t", Uuid::nil(), 0);
        Self { writer: FileWriter::new(&target, layout.clone(), row_group_bytes).unwrap(), batch: Batch::new(layout) }
    }

    fn push(&mut self, row: &[Option<&[u8]>]) {
        for ((leaf, buffer), value) in self.writer.layout.leaves.iter().zip(&mut self.batch.leaves).zip(row) {
            buffer.definitions.push(u8::from(value.is_some()));
            match (value, leaf.physical) {
                (Some(bytes), Physical::Bytes) => buffer.push_bytes(bytes),
                (bytes, _) => buffer.values.extend_from_slice(bytes.unwrap_or_default()),
            }
        }
        self.batch.finish_row();
    }

    async fn end_page(&mut self) {
        self.writer.add(&mut self.batch).unwrap();
        self.writer.spill().await.unwrap();
    }

    async fn finish(mut self) -> (DataFile, SerializedFileReader<Bytes>) {
        self.end_page().await;
        let files = self.writer.files.clone();
        let file = self.writer.finish().await.unwrap().unwrap();
        let bytes = files.new_input(file.file_path()).unwrap().read().await.unwrap();
        assert_eq!(file.file_size_in_bytes(), bytes.len() as u64);
        (file, SerializedFileReader::new(bytes).unwrap())
    }
}

/// Each value in a row group of its own, so that the bounds have to be merged.
async fn bounds(ty: Primitive, values: &[&[u8]]) -> [Option<Datum>; 2] {
    let mut written = Written::new(&[ty], 1);
    for value in values {
        written.push(&[Some(value)]);
        written.end_page().await;
    }
    let (file, _) = written.finish().await;
    [file.lower_bounds().get(&1).cloned(), file.upper_bounds().get(&1).cloned()]
}

#[tokio::test]
async fn random_pages_read_back_through_the_library_with_true_statistics() {
    let mut encodings = Vec::new();
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut written =
            Written::new(&[Primitive::Long, Primitive::String, Primitive::Boolean], random.usize(1..30_000));
        let mut rows = Vec::new();
        for _ in 0..random.usize(1..6) {
            let (spread, null_share, run) =
                (1 << random.u8(..20), random.choice([0.0, 0.3, 1.0]).unwrap(), random.usize(1..30));
            for _ in 0..random.usize(1..3000 / run) {
                let value = (random.f64() >= null_share).then(|| random.i64(-spread..spread));
                let (long, text, flag) = (
                    value.map(i64::to_le_bytes),
                    value.map(|value| value.to_string()),
                    value.map(|value| [value as u8 & 1]),
                );
                for _ in 0..random.usize(1..=run) {
                    written.push(&[
                        long.as_ref().map(|bytes| &bytes[..]),
                        text.as_deref().map(str::as_bytes),
                        flag.as_ref().map(|flag| &flag[..]),
                    ]);
                    rows.push(value);
                }
            }
            written.end_page().await;
        }
        let (file, reader) = written.finish().await;

        let fields = |row: Row| row.into_columns().into_iter().map(|(_, field)| field).collect::<Vec<_>>();
        let expected = |value: &Option<i64>| match value {
            Some(value) => vec![Field::Long(*value), Field::Str(value.to_string()), Field::Bool(value & 1 == 1)],
            None => vec![Field::Null; 3],
        };
        assert!(
            reader.get_row_iter(None).unwrap().map(|row| fields(row.unwrap())).eq(rows.iter().map(expected)),
            "seed {seed}"
        );
        let values = || rows.iter().flatten().copied();
        assert_eq!(file.null_value_counts()[&2] as usize, rows.len() - values().count());
        assert_eq!(file.lower_bounds().get(&1).cloned(), values().min().map(Datum::long));
        assert_eq!(
            file.upper_bounds().get(&2).cloned(),
            values().map(|value| value.to_string()).max().map(Datum::string)
        );
        encodings.extend(
            reader.metadata().row_groups().iter().map(|group| *group.column(1).page_encoding_stats_mask().unwrap()),
        );
    }
    for wanted in [(true, false), (false, true), (true, true)] {
        assert!(
            encodings
                .iter()
                .any(|mask| (mask.is_set(Encoding::PLAIN), mask.is_set(Encoding::RLE_DICTIONARY)) == wanted),
            "{wanted:?}"
        );
    }
}

#[tokio::test]
async fn a_long_value_gets_a_short_bound_that_still_holds() {
    let text = |text: String| Some(Datum::string(text));
    let long = |letter: &str| letter.repeat(100).into_bytes();
    assert_eq!(bounds(Primitive::String, &[b"m", &long("z")]).await, [text("m".into()), text("z".repeat(63) + "{")]);
    assert_eq!(bounds(Primitive::String, &[&long("€")]).await, [text("€".repeat(21)), text("€".repeat(20) + "₭")]);
    assert_eq!(bounds(Primitive::String, &[&long("\u{d7ff}")]).await[1], text("\u{d7ff}".repeat(20) + "\u{e000}"));
    assert_eq!(bounds(Primitive::String, &[b"a", &long("\u{10ffff}")]).await, [text("a".into()), None]);
    assert_eq!(bounds(Primitive::Binary, &[&[0xff; 100]]).await, [Some(Datum::binary([0xff; 64])), None]);
}

#[tokio::test]
async fn signs_and_nans_do_not_mislead() {
    let doubles = [0.0, f64::NAN, -0.0].map(f64::to_le_bytes);
    let [lower, upper] = bounds(Primitive::Double, &doubles.each_ref().map(|bytes| &bytes[..])).await;
    assert_eq!([lower, upper].map(|bound| bound.unwrap().to_bytes().unwrap().to_vec()), [doubles[2], doubles[0]]);
    assert_eq!(bounds(Primitive::Float, &[&f32::NAN.to_le_bytes()]).await, [None, None]);

    let shown = |bounds: [Option<Datum>; 2]| bounds.map(|bound| bound.unwrap().to_string());
    let narrow =
        bounds(Primitive::Decimal { precision: 9, scale: 2 }, &[&300_i32.to_le_bytes(), &(-5_i32).to_le_bytes()]).await;
    assert_eq!(shown(narrow), ["-0.05", "3.00"]);
    let wide =
        bounds(Primitive::Decimal { precision: 38, scale: 0 }, &[&1_i128.to_be_bytes(), &(-1_i128).to_be_bytes()])
            .await;
    assert_eq!(shown(wide), ["-1", "1"]);
}
