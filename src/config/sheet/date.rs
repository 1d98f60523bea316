//! Dates as database tools and spreadsheets write them.

use jiff::ToSpan;
use jiff::civil::{Date, date};

use crate::model::keywords;

keywords! {
    /// How to read 03/04/2019.
    pub enum DateOrder {
        MonthFirst = "mdy",
        DayFirst = "dmy",
    }
}

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// Why a text gives no date.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DateError {
    #[error("the date \"{text}\" could be {month_first} or {day_first}")]
    Ambiguous {
        text: String,
        month_first: Date,
        day_first: Date,
    },
    #[error("\"{0}\" is not a date")]
    NotADate(String),
    #[error("\"{0}\" is not a date in the order {1}")]
    NotInOrder(String, DateOrder),
}

/// Reads one date, and ignores any time after it. With no `order`, one that could be read two ways
/// is an error.
pub fn read_date(text: &str, order: Option<DateOrder>) -> Result<Date, DateError> {
    if let Some(order) = order {
        return parse(text, order).ok_or_else(|| DateError::NotInOrder(text.into(), order));
    }

    let month_first = parse(text, DateOrder::MonthFirst);
    let day_first = parse(text, DateOrder::DayFirst);
    match (month_first, day_first) {
        (Some(month_first), Some(day_first)) if month_first != day_first => {
            Err(DateError::Ambiguous {
                text: text.into(),
                month_first,
                day_first,
            })
        }
        (Some(date), _) | (_, Some(date)) => Ok(date),
        (None, None) => Err(DateError::NotADate(text.into())),
    }
}

/// The order that some date of a column settles for all of it, as 03/25/2019 does.
pub fn evident_order<'a>(mut column: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
    column.find_map(|text| {
        match (
            parse(text, DateOrder::MonthFirst),
            parse(text, DateOrder::DayFirst),
        ) {
            (Some(_), None) => Some(DateOrder::MonthFirst),
            (None, Some(_)) => Some(DateOrder::DayFirst),
            _ => None,
        }
    })
}

fn parse(text: &str, order: DateOrder) -> Option<Date> {
    let text = text.to_ascii_lowercase();
    let month_named = |word: &str| {
        MONTHS
            .iter()
            .position(|month| word.starts_with(month))
            .map(|index| index as i16 + 1)
    };
    // How Oracle's tools print PeopleSoft's 1900-01-01.
    if text.starts_with("01-jan-00") {
        return Some(date(1900, 1, 1));
    }
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut words = words.skip_while(|word| {
        word.ends_with("day") || ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].contains(word)
    });
    // The digits that a word starts with: "25t00" in an ISO timestamp, or "25th".
    let digits = |word: &'_ str| word.bytes().take_while(u8::is_ascii_digit).count();
    let number = |word: &str| word[..digits(word)].parse::<i16>().ok();
    let year = |word: &str| match (digits(word), number(word)?) {
        (2, short) => Some(short + if short < 50 { 2000 } else { 1900 }),
        (4, full) => Some(full),
        _ => None,
    };
    let first = words.next()?;
    let (year, month, day) = match (digits(first), words.next(), words.next()) {
        // A spreadsheet's day number.
        (5, _, None) => {
            return date(1899, 12, 30)
                .checked_add(first.parse::<i32>().ok()?.days())
                .ok();
        }
        (8, ..) => (
            number(&first[..4])?,
            number(&first[4..6])?,
            number(&first[6..8])?,
        ),
        (4, Some(month), Some(day)) => (
            year(first)?,
            month_named(month).or(number(month))?,
            number(day)?,
        ),
        (0, Some(day), Some(last)) => (year(last)?, month_named(first)?, number(day)?),
        (_, Some(second), Some(last)) => match (month_named(second), order) {
            (Some(month), _) => (year(last)?, month, number(first)?),
            (None, DateOrder::MonthFirst) => (year(last)?, number(first)?, number(second)?),
            (None, DateOrder::DayFirst) => (year(last)?, number(second)?, number(first)?),
        },
        _ => return None,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_is_the_same_day() {
        let spellings = [
            "25-MAR-19",
            "03/25/2019",
            "2019-03-25 00:00:00.000",
            "25.03.2019",
            "3/25/19 12:00 AM",
            "2019-03-25T00:00:00Z",
            "20190325",
            "43549",
            "Monday, March 25, 2019",
            "25 Mar 2019",
            "2019/3/25",
            "25-MAR-19 12.00.00.000000000 AM",
        ];
        for text in spellings {
            assert_eq!(read_date(text, None), Ok(date(2019, 3, 25)), "{text}");
        }
    }

    #[test]
    fn two_readings_need_an_order() {
        assert!(
            read_date("03/04/2019", None)
                .unwrap_err()
                .to_string()
                .contains("2019-03-04 or 2019-04-03")
        );
        assert_eq!(
            read_date("03/04/2019", Some(DateOrder::DayFirst)),
            Ok(date(2019, 4, 3))
        );
        assert_eq!(read_date("01/01/1900", None), Ok(date(1900, 1, 1)));
        assert_eq!(
            evident_order(["03/04/2019", "13/04/2019"].into_iter()),
            Some(DateOrder::DayFirst)
        );
        assert!(read_date("2019-02-30", None).is_err() && read_date("soon", None).is_err());
    }
}
