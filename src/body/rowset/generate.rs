//! Rowset messages of invented values.

use fastrand::Rng;

use super::{Definition, FieldType, Writer};

/// About half of a sample's Transaction, so that a message ends near the size that was asked for.
const SIZE_MARGIN_BYTES: usize = 150;

/// With letters outside ASCII, and characters that XML escapes.
const NAMES: [&str; 10] = [
    "Adeyemi",
    "Brandt",
    "Castaño",
    "D'Souza",
    "Eriksen",
    "Fujita",
    "García & Hijos",
    "Horváth",
    "Iyer",
    "李",
];

impl Definition {
    /// A small, typical message, for when no definition is known. `operation` may have a version.
    pub fn sample(operation: &str) -> Self {
        let fields = [
            ("EMPLID".into(), FieldType::Char),
            ("NAME".into(), FieldType::Char),
            ("EFFDT".into(), FieldType::Date),
            ("DEPTID".into(), FieldType::Char),
            ("COMPRATE".into(), FieldType::Number),
        ];
        let mut sample = Self {
            message: operation.split('.').next().unwrap_or(operation).into(),
            records: [("JOB".into(), fields.into())].into(),
        };

        if sample.check_names().is_err() {
            sample.message = "MESSAGE".into();
        }
        sample
    }

    /// A message of `rows` Transactions.
    pub fn generate(&self, rows: usize, seed: u64) -> String {
        self.generate_until(seed, |written_rows, _| written_rows >= rows)
    }

    /// A message of about `size` bytes, with at least one Transaction.
    pub fn generate_sized(&self, size: usize, seed: u64) -> String {
        self.generate_until(seed, |_, bytes| bytes + SIZE_MARGIN_BYTES >= size)
    }

    /// `is_enough` is given the rows and the bytes written so far.
    fn generate_until(&self, seed: u64, is_enough: impl Fn(usize, usize) -> bool) -> String {
        let mut random = Rng::with_seed(seed);
        let mut writer = Writer::new(self);

        for rows in 1.. {
            // A child record repeats its parent's keys, so one field has one value throughout.
            let mut values = foldhash::HashMap::default();
            writer.transaction(|field, kind| {
                let value = example_value(field, kind, &mut random);
                if self.records.len() == 1 {
                    return value;
                }
                let key = (field.to_owned(), kind);
                values.entry(key).or_insert(value).clone()
            });

            if is_enough(rows, writer.written_bytes()) {
                break;
            }
        }
        writer.finish()
    }
}

fn example_value(field: &str, kind: FieldType, random: &mut Rng) -> String {
    // These are drawn for every field. Drawing fewer would change what each seed gives.
    let year = random.u8(..27);
    let month = random.u8(1..=12);
    let day = random.u8(1..=28);
    let hour = random.u8(..24);
    let minute = random.u8(..60);
    let date = || format!("20{year:02}-{month:02}-{day:02}");
    let time = || format!("{hour:02}:{minute:02}:00");

    match kind {
        FieldType::Char if field.contains("NAME") => NAMES[random.usize(..NAMES.len())].into(),
        FieldType::Char => format!("K{}{:05}", random.uppercase(), random.u32(..100_000)),
        FieldType::Number => format!("{}.{:02}", random.u32(..100_000), random.u8(..100)),
        FieldType::Date => date(),
        FieldType::Time => time(),
        FieldType::DateTime => format!("{}T{}", date(), time()),
    }
}
