//! An invented value of the same shape as a real one. It takes nothing else from the real one.

use fastrand::Rng;
use jiff::civil::Date;

/// Each with the length of its text.
const DATE_FORMATS: [(&str, usize); 9] = [
    ("%Y-%m-%d", 10),
    ("%Y/%m/%d", 10),
    ("%m/%d/%Y", 10),
    ("%d/%m/%Y", 10),
    ("%m-%d-%Y", 10),
    ("%d-%m-%Y", 10),
    ("%d.%m.%Y", 10),
    ("%d-%b-%Y", 11),
    ("%Y%m%d", 8),
];

/// Digits for digits and letters for letters. A date stays a date, and a number a number.
pub(super) fn invent(value: &str, random: &mut Rng) -> String {
    if value.parse::<bool>().is_ok() {
        return random.bool().to_string();
    }
    if is_clock(value) {
        return clock(value, random);
    }
    date(value, random).unwrap_or_else(|| scrambled(value, random))
}

fn date(value: &str, random: &mut Rng) -> Option<String> {
    let (format, given, time) = DATE_FORMATS.into_iter().find_map(|(format, length)| {
        let (given, time) = value.split_at_checked(length)?;
        let year = Date::strptime(format, given).ok()?.year();
        let ends_well = time.is_empty() || time.get(1..).is_some_and(is_clock);
        ((1800..=9999).contains(&year) && ends_well).then_some((format, given, time))
    })?;

    // With a day up to 12, it is a date in either order.
    let invented = Date::new(random.i16(1950..2010), random.i8(1..=12), random.i8(1..=12)).ok()?;
    let mut text = invented.strftime(format).to_string();
    if !given.contains(char::is_lowercase) {
        text.make_ascii_uppercase();
    }
    Some(text + &clock(time, random))
}

/// As 13:45, 13:45:00.5+01:00 or PeopleSoft's 13.45.00.000000.
fn is_clock(text: &str) -> bool {
    let is_in_clock = |c: char| c.is_ascii_digit() || ":.+-Z".contains(c);
    let has_minutes = matches!(
        text.as_bytes(),
        [_, _, b':', _, _, ..] | [_, _, b'.', _, _, b'.', _, _, b'.', ..]
    );
    has_minutes && text.len() != 10 && text.chars().all(is_in_clock)
}

/// Any time of day, and any offset, can be written in ones and noughts.
fn clock(time: &str, random: &mut Rng) -> String {
    let invent = |c: char| {
        if c.is_ascii_digit() {
            random.digit(2)
        } else {
            c
        }
    };
    time.chars().map(invent).collect()
}

fn scrambled(value: &str, random: &mut Rng) -> String {
    let is_number = value.parse::<serde_json::Number>().is_ok();
    let (value, exponent) = match value.find(['e', 'E']) {
        Some(at) if is_number => value.split_at(at),
        _ => (value, ""),
    };
    // JSON takes no nought before another digit.
    let first_digit = value
        .find(|c: char| c.is_ascii_digit())
        .filter(|_| is_number);

    let invent = |(at, c): (usize, char)| match c {
        _ if Some(at) == first_digit => random.char('1'..='9'),
        _ if c.is_numeric() => random.digit(10),
        _ if c.is_uppercase() => random.uppercase(),
        _ if c.is_alphabetic() => random.lowercase(),
        _ => c,
    };
    value
        .char_indices()
        .map(invent)
        .chain(exponent.chars())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(value: &str) -> impl Iterator<Item = String> {
        let mut random = Rng::with_seed(20);
        (0..200).map(move |_| invent(value, &mut random))
    }

    #[test]
    fn letters_digits_and_marks_keep_their_places() {
        let shape =
            regex::bytes::Regex::new(r"(?-u)^[A-Z][a-z]{2} [A-Z]{2}\d\d-\d@[a-z]$").unwrap();
        assert!(samples("Zoë KU07-1@x").all(|it| shape.is_match(it.as_bytes())));
    }

    #[test]
    fn a_date_stays_a_date_in_its_own_format() {
        for (format, value) in [
            ("%Y-%m-%d", "1971-12-31"),
            ("%d/%m/%Y", "31/12/1971"),
            ("%d.%m.%Y", "31.12.1971"),
            ("%d-%b-%Y", "31-DEC-1971"),
            ("%Y%m%d", "19711231"),
        ] {
            assert!(
                samples(value).all(|it| Date::strptime(format, it).is_ok()),
                "{value}"
            );
        }
    }

    #[test]
    fn a_timestamp_stays_one() {
        let mut invented = samples("2019-03-04T23:59:58.123456-05:00");
        assert!(invented.all(|it| it.parse::<jiff::Timestamp>().is_ok()));
    }

    #[test]
    fn a_number_stays_a_json_number() {
        for value in ["0", "-12.50", "1.5e3", "1000"] {
            assert!(samples(value).all(|it| it.parse::<serde_json::Number>().is_ok()));
        }
    }
}
