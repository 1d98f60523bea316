use std::fmt::Write;

use super::{Definition, FieldType};
use crate::body::xml::escape;

/// Builds a rowset message, one Transaction at a time.
pub struct Writer<'d> {
    definition: &'d Definition,
    text: String,
}

impl<'d> Writer<'d> {
    pub fn new(definition: &'d Definition) -> Self {
        let mut text = format!(
            "<?xml version=\"1.0\"?>\n<{}><FieldTypes>",
            definition.message
        );
        for (record, fields) in &definition.records {
            let _ = write!(text, "<{record} class=\"R\">");
            for (field, kind) in fields {
                let _ = write!(text, "<{field} type=\"{kind}\"/>");
            }
            let _ = write!(text, "</{record}>");
        }
        text += "<PSCAMA class=\"R\"><LANGUAGE_CD type=\"CHAR\"/><AUDIT_ACTN type=\"CHAR\"/></PSCAMA></FieldTypes><MsgData>\n";
        Self { definition, text }
    }

    /// Adds a row of the level 0 record, with one row of each other record inside it.
    pub fn transaction(&mut self, mut value: impl FnMut(&str, FieldType) -> String) {
        let text = &mut self.text;
        *text += "<Transaction>";
        for (level, (record, fields)) in self.definition.records.iter().enumerate() {
            let _ = write!(text, "<{record} class=\"R\">");
            for (index, (field, kind)) in fields.iter().enumerate() {
                let changed = if index == 0 { " IsChanged=\"Y\"" } else { "" };
                let _ = write!(
                    text,
                    "<{field}{changed}>{}</{field}>",
                    escape(&value(field, *kind))
                );
            }
            if level > 0 {
                let _ = write!(text, "</{record}>");
            }
        }
        if let Some(top) = self.definition.records.keys().next() {
            let _ = write!(text, "</{top}>");
        }
        *text += "<PSCAMA class=\"R\"><LANGUAGE_CD>ENG</LANGUAGE_CD><AUDIT_ACTN>C</AUDIT_ACTN></PSCAMA></Transaction>\n";
    }

    /// Adds a Transaction of invented values.
    fn generated_transaction(&mut self, random: &mut fastrand::Rng) {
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
        self.transaction(|field, kind| {
            let date = format!(
                "20{:02}-{:02}-{:02}",
                random.u8(..27),
                random.u8(1..=12),
                random.u8(1..=28)
            );
            let time = format!("{:02}:{:02}:00", random.u8(..24), random.u8(..60));
            match kind {
                FieldType::Char if field.contains("NAME") => {
                    NAMES[random.usize(..NAMES.len())].into()
                }
                FieldType::Char => format!("K{}{:05}", random.uppercase(), random.u32(..100_000)),
                FieldType::Number => format!("{}.{:02}", random.u32(..100_000), random.u8(..100)),
                FieldType::Date => date,
                FieldType::Time => time,
                FieldType::DateTime => format!("{date}T{time}"),
            }
        });
    }

    pub fn finish(self) -> String {
        self.text + "</MsgData></" + &self.definition.message + ">"
    }
}

impl Definition {
    /// A small, typical message, for when no definition is known. `operation` may have a version.
    pub fn sample(operation: &str) -> Self {
        let message = operation.split('.').next().unwrap_or(operation);
        let fields = [
            ("EMPLID", FieldType::Char),
            ("NAME", FieldType::Char),
            ("EFFDT", FieldType::Date),
            ("DEPTID", FieldType::Char),
            ("COMPRATE", FieldType::Number),
        ];
        let job = fields
            .into_iter()
            .map(|(name, kind)| (name.to_owned(), kind))
            .collect();
        let sample = Self {
            message: message.into(),
            records: [("JOB".to_owned(), job)].into(),
        };
        if sample.check_names().is_ok() {
            sample
        } else {
            Self {
                message: "MESSAGE".into(),
                ..sample
            }
        }
    }

    /// A message of `rows` Transactions.
    pub fn generate(&self, rows: usize, seed: u64) -> String {
        self.generate_until(seed, |written, _| written >= rows)
    }

    /// A message of about `size` bytes, with at least one Transaction.
    pub fn generate_sized(&self, size: usize, seed: u64) -> String {
        self.generate_until(seed, |_, length| length + 150 >= size)
    }

    fn generate_until(&self, seed: u64, is_enough: impl Fn(usize, usize) -> bool) -> String {
        let (mut random, mut writer) = (fastrand::Rng::with_seed(seed), Writer::new(self));
        for written in 1.. {
            writer.generated_transaction(&mut random);
            if is_enough(written, writer.text.len()) {
                break;
            }
        }
        writer.finish()
    }
}
