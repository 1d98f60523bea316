//! Numbers as spreadsheets and reports write them.
//!
//! They are respelled as text, never through a float, so no digit is lost or added.

use super::DecimalMark;

/// Why a text gives no number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberError {
    NotANumber,
    /// A long number that a spreadsheet has shortened, as 1.23457E+11.
    Rounded,
}

const CURRENCY_SIGNS: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// Past this, the plain form would be longer than any database's number.
const MAX_EXPONENT: u32 = 40;

/// The number as digits with an optional sign and decimal point.
pub fn read_number(text: &str, mark: DecimalMark) -> Result<String, NumberError> {
    let text: String = text.chars().map(to_ascii).collect();
    let (sign, unsigned) = split_sign(&text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent)),
        None => (unsigned, None),
    };

    let mut digits = Digits::parse(mantissa, mark).ok_or(NumberError::NotANumber)?;
    if let Some(exponent) = exponent {
        digits = digits.shifted(exponent)?;
    }

    let Digits { whole, fraction } = digits;
    let point = if fraction.is_empty() { "" } else { "." };
    Ok(format!("{sign}{whole}{point}{fraction}"))
}

/// The mark that this number settles, as 1,200.50 and 0,5 do, and 12 and 1,500 do not.
pub fn evident_mark(text: &str) -> Option<DecimalMark> {
    let fits = |mark| read_number(text, mark) != Err(NumberError::NotANumber);
    match (fits(DecimalMark::Point), fits(DecimalMark::Comma)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// The digits before and after the decimal mark.
struct Digits {
    whole: String,
    fraction: String,
}

impl Digits {
    fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let (decimal, thousands) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
        let whole = ungrouped(whole, thousands)?;

        let mut all = whole.chars().chain(fraction.chars()).peekable();
        if all.peek().is_none() || !all.all(|c| c.is_ascii_digit()) {
            return None;
        }
        Some(Self {
            whole,
            fraction: fraction.into(),
        })
    }

    /// Moves the decimal mark by `exponent` places.
    fn shifted(self, exponent: &str) -> Result<Self, NumberError> {
        let places = match exponent.parse::<i32>() {
            Ok(places) if places.unsigned_abs() <= MAX_EXPONENT => places as isize,
            _ => return Err(NumberError::NotANumber),
        };
        let mut digits = self.whole.clone() + &self.fraction;
        let point = self.whole.len() as isize + places;

        // From twelve digits on, Excel saves only the first six, less any zeros at their end.
        let length = digits.len() as isize;
        if point >= 12 && (5..=6).contains(&length) {
            return Err(NumberError::Rounded);
        }

        let zeros = |count: isize| "0".repeat(count.max(0).unsigned_abs());
        digits = zeros(-point) + &digits + &zeros(point - length);
        let (whole, fraction) = digits.split_at(point.max(0).unsigned_abs());
        let whole = match whole.trim_start_matches('0') {
            "" => "0",
            significant => significant,
        };
        Ok(Self {
            whole: whole.into(),
            fraction: fraction.into(),
        })
    }
}

/// The whole part without its separators, if they stand where those of thousands do.
fn ungrouped(whole: &str, thousands: char) -> Option<String> {
    let Some(separator) = [thousands, ' ', '\'']
        .into_iter()
        .find(|separator| whole.contains(*separator))
    else {
        return Some(whole.into());
    };

    let groups: Vec<_> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else {
        return None;
    };
    let all_have = |length| middle.iter().all(|group| group.len() == length);
    // India groups by two, but for the last three.
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (all_have(3) || (all_have(2) && first.len() < 3))
        && last.len() == 3;
    is_grouped.then(|| groups.concat())
}

/// Splits off a sign before or behind the digits, or an accountant's brackets, and drops any
/// currency sign.
fn split_sign(text: &str) -> (&'static str, &str) {
    let text = without_currency(text);
    let bracketed = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let negative = bracketed
        .or_else(|| text.strip_prefix('-'))
        .or_else(|| text.strip_suffix('-'));

    match (negative, text.strip_prefix('+')) {
        (Some(digits), _) => ("-", without_currency(digits)),
        (None, Some(digits)) => ("+", digits),
        (None, None) => ("", text),
    }
}

fn without_currency(text: &str) -> &str {
    let text = text.trim();
    let amount = text
        .strip_prefix(CURRENCY_SIGNS)
        .or_else(|| text.strip_suffix(CURRENCY_SIGNS));
    amount.unwrap_or(text).trim()
}

/// The typographic and full-width forms of what a number is made of.
fn to_ascii(c: char) -> char {
    const FULL_WIDTH_OFFSET: u32 = '！' as u32 - '!' as u32;
    match c {
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET).unwrap_or(c),
        '\u{2212}' | '\u{2013}' => '-',
        '\u{A0}' | '\u{2009}' | '\u{202F}' => ' ',
        '\u{2019}' => '\'',
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;
    use crate::body::rowset::FieldType;

    #[test]
    fn every_usual_spelling_is_the_same_number() {
        let spellings = [
            ("-1200.50", Point),
            ("-1,200.50", Point),
            ("(1,200.50)", Point),
            ("($1,200.50)", Point),
            ("-$1,200.50", Point),
            ("1200.50-", Point),
            ("\u{2212}1'200.50", Point),
            ("－１２００．５０", Point),
            ("-1.20050E+03", Point),
            ("-120050e-2", Point),
            ("-1200,50", Comma),
            ("-1.200,50 €", Comma),
            ("-1\u{202F}200,50", Comma),
            ("-1,20050E+03", Comma),
        ];
        for (text, mark) in spellings {
            assert_eq!(read_number(text, mark).as_deref(), Ok("-1200.50"), "{text}");
        }
    }

    #[test]
    fn an_exponent_is_written_out_with_zeros() {
        for (text, plain) in [("2.5E-03", "0.0025"), ("1.5e+12", "1500000000000")] {
            assert_eq!(read_number(text, Point).as_deref(), Ok(plain));
        }
    }

    #[test]
    fn a_number_that_lost_digits_is_refused() {
        assert_eq!(read_number("1.23457E+11", Point), Err(NumberError::Rounded));
    }

    #[test]
    fn separators_in_the_wrong_places_make_no_number() {
        let texts = [
            "", "-", ".", "1,2", "0,500", "1234,567", "1,234,56", "1.2.3", "--1", "(1", "1e",
            "1e999", "12%", "NaN",
        ];
        for text in texts {
            let number = read_number(text, Point);
            assert_eq!(number, Err(NumberError::NotANumber), "{text}");
        }
    }

    #[test]
    fn a_grouped_number_reads_back_as_its_digits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let groups: Vec<_> = (0..random.usize(..5))
                .map(|_| format!("{:03}", random.u16(..1000)))
                .collect();
            let groups = [vec![random.u16(1..1000).to_string()], groups].concat();
            let fraction = format!("{:02}", random.u8(..100));
            let plain = format!("{}.{fraction}", groups.concat());

            for (thousands, decimal, mark) in [(",", '.', Point), (".", ',', Comma)] {
                let text = format!("{}{decimal}{fraction}", groups.join(thousands));
                assert_eq!(evident_mark(&text), Some(mark), "{text}");
                assert_eq!(read_number(&text, mark).as_ref(), Ok(&plain), "{text}");
            }
        }
    }

    #[test]
    fn whatever_is_read_is_a_valid_field() {
        let alphabet: Vec<_> = "00112.,eE+-() '$€５é".chars().collect();
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..8))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            if let Ok(number) = read_number(&text, Comma) {
                assert!(!number.is_empty(), "{text}");
                assert!(FieldType::Number.takes(&number), "{text} gives {number}");
            }
        }
    }
}
