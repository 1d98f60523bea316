//! A field, and its values. Each value has one spelling, so equal values are equal strings.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use crate::body::rowset::FieldType;
use crate::body::xml;
use crate::model::clip;

/// What SQLite's floating point keeps. Whole numbers of up to 64 bits are kept exactly too.
const MAX_DIGITS: usize = 15;

/// A column of a record, or of a query's result.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub kind: FieldType,
}

impl Field {
    /// The stored spelling of a value. An empty number is 0, and a date-time is in UTC.
    pub fn read(&self, text: &str) -> Result<String, String> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(self.blank());
        }

        let value = match self.kind {
            FieldType::Char if text.contains(xml::is_forbidden) => {
                return Err("the text has a control character, which XML cannot carry".into());
            }
            FieldType::Char => Some(text.into()),
            FieldType::Number if self.kind.takes(text) => return exact(plain_number(text)),
            FieldType::Number => None,
            FieldType::Date => read_date(text).map(|date| date.to_string()),
            FieldType::Time => read_time(text).map(|time| time.to_string()),
            FieldType::DateTime => read_date_time(text).map(|moment| moment.to_string()),
        };
        value.ok_or_else(|| {
            let (kind, rule) = (self.kind, self.kind.rule());
            format!("\"{}\" is not a {kind}, which is {rule}", clip(text, 60))
        })
    }

    /// The value of a field that was never set.
    pub fn blank(&self) -> String {
        match self.kind {
            FieldType::Number => "0".into(),
            _ => String::new(),
        }
    }

    /// A stored value as PeopleSoft sends it.
    pub fn show(&self, value: &str) -> String {
        match self.kind {
            FieldType::DateTime if !value.is_empty() => format!("{value}+0000"),
            _ => value.into(),
        }
    }

    /// A stored value in JSON, where only a number is no string.
    pub fn to_json(&self, value: &str) -> serde_json::Value {
        match (self.kind, value.parse()) {
            (FieldType::Number, Ok(number)) => serde_json::Value::Number(number),
            _ => self.show(value).into(),
        }
    }
}

/// The name of a record or a field that was written as `written`: PAY_RATE for "Pay rate ($)".
pub fn field_name(written: &str) -> String {
    let is_gap = |c: char| !c.is_alphanumeric() && !"_.".contains(c);
    let upper = written.to_uppercase();
    if !upper.contains(is_gap) {
        return upper;
    }

    let words = upper.split(is_gap).map(|word| word.trim_matches('_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// EMPLID for A.EMPLID.
pub fn without_alias(name: &str) -> &str {
    name.split_once('.').map_or(name, |(_, field)| field)
}

/// A computed number, without the noise in its last binary places.
pub(super) fn rounded(number: f64) -> String {
    let rounded = format!("{number:.*e}", MAX_DIGITS - 1);
    plain_number(&rounded.parse().unwrap_or(number).to_string())
}

/// Without a plus sign, and without the zeros that say nothing.
fn plain_number(text: &str) -> String {
    let unsigned = text.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let sign = if text.starts_with('-') { "-" } else { "" };

    match (
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0'),
    ) {
        ("", "") => "0".into(),
        ("", fraction) => format!("{sign}0.{fraction}"),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    }
}

/// Refuses a number that would come back as another.
fn exact(number: String) -> Result<String, String> {
    let survives = |float: f64| float.fract() != 0.0 && rounded(float) == number;
    if number.parse::<i64>().is_ok() || number.parse().is_ok_and(survives) {
        return Ok(number);
    }

    // A spreadsheet writes a sum such as 0.1 + 0.2 with all the digits of its floating point.
    match number.parse::<f64>() {
        Ok(float) if float.fract() != 0.0 && float.abs() < 1e9 => Ok(rounded(float)),
        _ => Err(format!(
            "\"{}\" has more than the {MAX_DIGITS} digits that a NUMBER keeps, so its field \
             must be text",
            clip(&number, 60)
        )),
    }
}

/// Clients that have no type for a bare date send a time or a zone behind it.
fn read_date(text: &str) -> Option<Date> {
    let (date, rest) = text.split_at_checked("YYYY-MM-DD".len())?;
    let is_whole = rest.is_empty() || rest.starts_with(['T', ' ', 'Z', '+', '-']);
    date.replace('/', "-").parse().ok().filter(|_| is_whole)
}

/// PeopleSoft writes 14.30.00.000000.
fn read_time(text: &str) -> Option<Time> {
    let with_colons = if text.contains(':') {
        text.into()
    } else {
        text.replacen('.', ":", 2)
    };
    let time = with_colons.trim_end_matches('Z').parse().ok();
    time.filter(|_| with_colons.contains(':'))
}

fn read_date_time(text: &str) -> Option<DateTime> {
    let date = read_date(text)?;
    let clock = text.get("YYYY-MM-DDT".len()..).unwrap_or("00:00");
    let (time, zone) = clock.split_at(clock.find(['Z', '+', '-']).unwrap_or(clock.len()));

    let local = date.to_datetime(read_time(time.trim())?);
    if zone.is_empty() {
        return Some(local);
    }
    let instant: Timestamp = format!("{local}{zone}").parse().ok()?;
    Some(Offset::UTC.to_datetime(instant))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: FieldType, text: &str) -> Result<String, String> {
        let name = "F".into();
        Field { name, kind }.read(text)
    }

    #[test]
    fn each_value_has_one_spelling() {
        for (kind, text, stored) in [
            (FieldType::Number, "+007.50", "7.5"),
            (FieldType::Number, "-.5", "-0.5"),
            (FieldType::Number, "-0.0", "0"),
            (FieldType::Number, "", "0"),
            (FieldType::Number, "1200", "1200"),
            (FieldType::Number, "0.30000000000000004", "0.3"),
            (
                FieldType::Number,
                "123456789012345678",
                "123456789012345678",
            ),
            (FieldType::Char, " 007 ", "007"),
            (FieldType::Date, "2021/03/08", "2021-03-08"),
            (FieldType::Date, "2021-03-08T00:00:00.000Z", "2021-03-08"),
            (FieldType::Time, "14.30.00.000000", "14:30:00"),
            (FieldType::Time, "14:30", "14:30:00"),
            (FieldType::DateTime, "2021-03-08", "2021-03-08T00:00:00"),
            (
                FieldType::DateTime,
                "2021-03-08-09.30.00.000000",
                "2021-03-08T09:30:00",
            ),
            (
                FieldType::DateTime,
                "2021-03-08T23:30:00-0800",
                "2021-03-09T07:30:00",
            ),
        ] {
            assert_eq!(read(kind, text).as_deref(), Ok(stored), "{text}");
        }
    }

    #[test]
    fn a_value_of_another_type_is_refused() {
        for (kind, text) in [
            (FieldType::Number, "1,5"),
            (FieldType::Date, "2021-02-30"),
            (FieldType::Date, "2021-03-081"),
            (FieldType::Time, "14"),
            (FieldType::DateTime, "2021-03-08T25:00:00"),
        ] {
            assert!(read(kind, text).unwrap_err().contains("is not a"), "{text}");
        }
    }

    #[test]
    fn a_number_that_would_lose_digits_is_refused() {
        for text in ["12345678901234567890", "12345678901234.567"] {
            let error = read(FieldType::Number, text).unwrap_err();
            assert!(error.contains("15 digits"), "{error}");
        }
    }

    #[test]
    fn a_stored_value_reads_as_itself() {
        let mut random = fastrand::Rng::with_seed(15);
        let pieces = [
            "2021-03-08",
            "T",
            "09:30",
            ":00",
            ".",
            "5",
            "0",
            "-",
            "+0100",
            "Z",
            "é",
        ];
        for _ in 0..5000 {
            let text: String = (0..random.usize(..6))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            for kind in FieldType::ALL {
                if let Ok(stored) = read(*kind, &text) {
                    assert_eq!(read(*kind, &stored).as_ref(), Ok(&stored), "{text}");
                }
            }
        }
    }

    #[test]
    fn a_heading_becomes_a_name() {
        assert_eq!(field_name("Pay rate ($)"), "PAY_RATE");
        assert_eq!(field_name("PAY_RATE_($)"), "PAY_RATE");
        assert_eq!(field_name("a.emplid"), "A.EMPLID");
    }
}
