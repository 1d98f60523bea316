//! Dates and times as database tools and spreadsheets write them.

use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time, date};
use regex::Regex;

use super::DateOrder;
use crate::model::clip;

/// Why a text gives no date.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DateError {
    #[error(
        "the date \"{}\" could be {month_first} or {day_first}",
        clip(text, 60)
    )]
    Ambiguous {
        text: String,
        month_first: Date,
        day_first: Date,
    },
    #[error("\"{}\" is not a date", clip(.0, 60))]
    NotADate(String),
    #[error("\"{}\" is not a date in the order {order}", clip(text, 60))]
    NotInOrder { text: String, order: DateOrder },
}

/// A date, and what follows it.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub date: Date,
    /// Midnight if nothing follows, and `None` if what follows is no time of day.
    pub time: Option<Time>,
    pub has_zone: bool,
}

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
/// PeopleSoft's date for "since always".
const START_OF_1900: Date = date(1900, 1, 1);

/// Reads one date, and ignores any time after it. With no `order`, one that could be read two ways
/// is an error.
pub fn read_date(text: &str, order: Option<DateOrder>) -> Result<Date, DateError> {
    Moment::read(text, order).map(|moment| moment.date)
}

/// The order that some date of a column settles for all of it, as 03/25/2019 does.
pub fn evident_order<'a>(mut column: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
    column.find_map(|text| match Moment::parse_both_ways(text) {
        [Some(_), None] => Some(DateOrder::MonthFirst),
        [None, Some(_)] => Some(DateOrder::DayFirst),
        _ => None,
    })
}

/// Reads a time of day such as 14:30, 2:30:00 PM or 14.30.00.000000.
pub(super) fn read_time(text: &str) -> Option<Time> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            "^([0-9]{1,2})[:.]([0-9]{2})(?:[:.]([0-9]{2})(?:[.,:]([0-9]{1,9}))?)? *([ap]m)?$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let text = text.to_ascii_lowercase();
    let parts = CLOCK.captures(&text)?;
    let part = |index| parts.get(index).map_or("0", |part| part.as_str());

    let hour = match (part(1).parse().ok()?, part(5)) {
        (12, "am") => 0,
        (hour @ ..12, "pm") => hour + 12,
        (hour, _) => hour,
    };
    let nanoseconds = format!("{:0<9}", part(4)).parse().ok()?;
    Time::new(
        hour,
        part(2).parse().ok()?,
        part(3).parse().ok()?,
        nanoseconds,
    )
    .ok()
}

impl Moment {
    pub fn read(text: &str, order: Option<DateOrder>) -> Result<Self, DateError> {
        if let Some(order) = order {
            return Self::parse(text, order).ok_or_else(|| DateError::NotInOrder {
                text: text.into(),
                order,
            });
        }

        match Self::parse_both_ways(text) {
            [Some(one), Some(other)] if one.date != other.date => Err(DateError::Ambiguous {
                text: text.into(),
                month_first: one.date,
                day_first: other.date,
            }),
            [Some(moment), _] | [_, Some(moment)] => Ok(moment),
            [None, None] => Err(DateError::NotADate(text.into())),
        }
    }

    /// With the month first, and with the day first.
    pub fn parse_both_ways(text: &str) -> [Option<Self>; 2] {
        [DateOrder::MonthFirst, DateOrder::DayFirst].map(|order| Self::parse(text, order))
    }

    fn parse(text: &str, order: DateOrder) -> Option<Self> {
        if let Some(serial) = from_serial(text) {
            return Some(Self {
                date: serial.date(),
                time: Some(serial.time()),
                has_zone: false,
            });
        }

        let text = text.to_ascii_lowercase();
        let mut words = Words(&text);
        let mut date = take_date(&mut words, order)?;
        // How Oracle's tools print PeopleSoft's 1900-01-01.
        if text.starts_with("01-jan-00") {
            date = START_OF_1900;
        }

        let rest = words.rest();
        let clock = without_zone(rest.strip_prefix('t').unwrap_or(rest));
        let time = match rest {
            "" => Some(Time::midnight()),
            _ => read_time(clock),
        };
        Some(Self {
            date,
            time,
            has_zone: !rest.ends_with(clock),
        })
    }
}

/// A spreadsheet's count of days, whose fraction is the time.
///
/// One of three or four digits is far more likely a year or no date at all, and is not read.
fn from_serial(text: &str) -> Option<DateTime> {
    const SECONDS_A_DAY: f64 = 86_400.0;
    const END_OF_9999: i32 = 2_958_465;

    let (days, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(days) || !is_digits(fraction) {
        return None;
    }

    match days.parse().ok()? {
        // Excel counts that day as 1, and LibreOffice as 2.
        1 | 2 if fraction == "0" => Some(START_OF_1900.into()),
        days @ (10_000..=99_999 | END_OF_9999) => {
            let fraction: f64 = format!("0.{fraction}").parse().ok()?;
            let seconds = (fraction * SECONDS_A_DAY).round() as i64;
            let epoch = DateTime::from(date(1899, 12, 30));
            epoch.checked_add(days.days().seconds(seconds)).ok()
        }
        _ => None,
    }
}

fn take_date(words: &mut Words, order: DateOrder) -> Option<Date> {
    let is_weekday = |word: &&str| word.ends_with("day") || WEEKDAYS.contains(word);
    let first = words.find(|word| !is_weekday(word))?;
    let is_number = first.starts_with(|c: char| c.is_ascii_digit());
    if is_number && first.len() == 8 {
        return date_of(&first[..4], &first[4..6], &first[6..]);
    }

    let second = words.next()?;
    let third = words.next()?;
    if !is_number {
        date_of(third, first, second)
    } else if first.len() == 4 {
        date_of(first, second, third)
    } else if order == DateOrder::DayFirst || month_named(second).is_some() {
        date_of(third, second, first)
    } else {
        date_of(third, first, second)
    }
}

fn date_of(year: &str, month: &str, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (2, short @ ..50) => 2000 + short,
        (2, short) => 1900 + short,
        (4, full) => full,
        _ => return None,
    };
    let month = month_named(month).or_else(|| month.parse().ok())?;
    Date::new(year, month, day.parse().ok()?).ok()
}

fn month_named(word: &str) -> Option<i8> {
    let mut months = (1..).zip(MONTHS);
    months.find_map(|(number, name)| word.starts_with(name).then_some(number))
}

/// A time without the `z`, `utc` or `+01:00` behind it.
fn without_zone(time: &str) -> &str {
    let named = ["z", "utc", "gmt"]
        .into_iter()
        .find_map(|zone| time.strip_suffix(zone));
    let clock = named.or_else(|| time.split(['+', '-']).next());
    clock.unwrap_or(time).trim_end()
}

/// The runs of digits and of letters in a lower-case text. The "th" of "25th" is passed over.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    /// The text from the next word on.
    fn rest(&self) -> &'a str {
        self.0
            .trim_start_matches(|c: char| !c.is_ascii_alphanumeric())
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest();
        let is_number = text.chars().next()?.is_ascii_digit();
        let ends_word = |c: char| !c.is_ascii_alphanumeric() || c.is_ascii_digit() != is_number;
        let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));

        let after_ordinal = ["st", "nd", "rd", "th"]
            .into_iter()
            .find_map(|ending| rest.strip_prefix(ending));
        self.0 = after_ordinal.unwrap_or(rest);
        Some(word)
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::time;

    use super::*;

    #[test]
    fn every_usual_spelling_is_the_same_day() {
        let spellings = [
            "25-MAR-19",
            "03/25/2019",
            "2019-03-25 00:00:00.000",
            "25.03.2019",
            "3/25/19 12:00 AM",
            "3/25/2019 0:00",
            "2019-03-25T00:00:00Z",
            "2019-03-25 00:00:00 -07:00",
            "20190325",
            "43549",
            "43549.0",
            "Monday, March 25th, 2019",
            "25 Mar 2019",
            "25MAR2019",
            "2019/3/25",
            "25-MAR-19 12.00.00.000000000 AM",
        ];
        for text in spellings {
            let moment = Moment::read(text, None).unwrap();
            assert_eq!(moment.date, date(2019, 3, 25), "{text}");
            assert_eq!(moment.time, Some(Time::midnight()), "{text}");
        }
    }

    #[test]
    fn every_usual_spelling_is_the_same_time() {
        for text in [
            "3/25/2019 14:30",
            "25-MAR-19 02.30.00.000000 PM",
            "2019-03-25-14.30.00.000000",
            "43549,6041667",
        ] {
            let moment = Moment::read(text, None).unwrap();
            assert_eq!(moment.time, Some(time(14, 30, 0, 0)), "{text}");
        }
    }

    #[test]
    fn since_always_is_read_as_every_tool_saves_it() {
        for text in ["01/01/1900", "01-JAN-00", "1", "2"] {
            assert_eq!(read_date(text, None), Ok(date(1900, 1, 1)), "{text}");
        }
    }

    #[test]
    fn two_readings_need_an_order() {
        let error = read_date("03/04/2019", None).unwrap_err();
        assert!(error.to_string().contains("2019-03-04 or 2019-04-03"));

        let day_first = read_date("03/04/2019", Some(DateOrder::DayFirst));
        assert_eq!(day_first, Ok(date(2019, 4, 3)));
    }

    #[test]
    fn one_date_settles_the_order_of_its_column() {
        let column = ["03/04/2019", "13/04/2019"];
        assert_eq!(evident_order(column.into_iter()), Some(DateOrder::DayFirst));
    }

    #[test]
    fn what_is_no_day_is_refused() {
        for text in ["2019-02-30", "soon", "2019", "53706-1234", "12345 Main"] {
            assert_eq!(read_date(text, None), Err(DateError::NotADate(text.into())));
        }
    }

    #[test]
    fn any_day_reads_back_from_any_format() {
        let formats = [
            ("%Y-%m-%d", None),
            ("%Y%m%d", None),
            ("%d-%b-%Y", None),
            ("%A, %B %-d, %Y", None),
            ("%-m/%-d/%Y", Some(DateOrder::MonthFirst)),
            ("%d.%m.%Y", Some(DateOrder::DayFirst)),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let day = START_OF_1900 + random.i32(0..70_000).days();
            for (format, order) in formats {
                let text = day.strftime(format).to_string();
                assert_eq!(read_date(&text, order), Ok(day), "{text}");
            }
        }
    }
}
