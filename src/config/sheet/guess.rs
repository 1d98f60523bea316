//! Guesses a column's type from its name and its cells.

use std::ops::RangeInclusive;

use jiff::civil::Time;

use super::date::Moment;
use super::{Column, DecimalMark, ValueError, read_number};
use crate::body::rowset::FieldType;
use crate::model::clip;

/// A spreadsheet's day numbers for the years 1950 to 2049.
const LIKELY_SERIALS: RangeInclusive<u32> = 18_264..=54_788;

/// The type that a column most likely has.
pub struct Guess {
    pub kind: FieldType,
    pub doubt: Option<Doubt>,
}

/// Why a person should look at a guess.
pub struct Doubt {
    /// A clause that starts with "because" or "though".
    pub reason: String,
    /// The type that the column may have in truth.
    pub alternative: FieldType,
}

impl Column<'_> {
    /// The narrowest type that takes all of the cells.
    pub fn guess(&self) -> Guess {
        let Some(first) = self.filled_cells().next() else {
            return Guess::sure(FieldType::Char);
        };

        if self.filled_cells().all(|cell| self.is_number(cell)) {
            self.guess_among_numbers(first)
        } else if self.filled_cells().all(is_day) {
            Guess::sure(FieldType::Date)
        } else {
            Guess {
                kind: FieldType::Char,
                doubt: self.odd_cell(),
            }
        }
    }

    /// Digits may also be dates, keys or codes.
    fn guess_among_numbers(&self, first: &str) -> Guess {
        let name = self.heading();
        if names_a_date(name)
            && let Some(kind) = self.kind_of_numeric_dates()
        {
            let reason = format!("because its name says that numbers such as {first} are dates");
            return Guess::doubtful(kind, reason, FieldType::Number);
        }

        // Reading the column as numbers tells the person of the lost digits.
        let is_rounded = |cell| matches!(self.number(cell), Err(ValueError::Rounded(_)));
        if self.filled_cells().any(is_rounded) {
            return Guess::sure(FieldType::Number);
        }
        if names_a_key(name) || self.filled_cells().any(has_leading_zero) {
            return Guess::sure(FieldType::Char);
        }

        if let Some(code) = self.cell_like_a_code() {
            let reason = format!("because \"{}\" may be a code", clip(code, 60));
            return Guess::doubtful(FieldType::Char, reason, FieldType::Number);
        }
        if self.filled_cells().all(is_likely_serial) {
            let reason = format!("though numbers such as {first} may be a spreadsheet's dates");
            return Guess::doubtful(FieldType::Number, reason, FieldType::Date);
        }
        Guess::sure(FieldType::Number)
    }

    /// DATE or DATETIME, if the numbers are all like 43549 or 20190325.
    fn kind_of_numeric_dates(&self) -> Option<FieldType> {
        // Ones and twos alone are no evidence, though each can be 1900-01-01.
        if self.filled_cells().all(|cell| cell.len() < 5) {
            None
        } else if self.filled_cells().all(is_day) {
            Some(FieldType::Date)
        } else if self.filled_cells().all(|cell| time_in(cell).is_some()) {
            Some(FieldType::DateTime)
        } else {
            None
        }
    }

    /// A room such as 12E3, an account of 16 digits or more, or among whole numbers a telephone's
    /// such as 555 123 456 or +15550100.
    fn cell_like_a_code(&self) -> Option<&str> {
        let has_fractions = self.filled_cells().any(|cell| cell.contains(['.', ',']));
        let is_spaced = |cell: &str| cell.contains(' ') && !has_fractions;
        let is_dialled = |cell: &str| cell.starts_with('+') && cell.len() > 7 && !has_fractions;
        let is_long = |cell: &str| cell.len() > 15 && cell.bytes().all(|it| it.is_ascii_digit());
        let has_bare_exponent = |cell: &str| {
            cell.contains(['e', 'E']) && cell.chars().all(|c| c.is_ascii_alphanumeric())
        };
        self.filled_cells().find(|cell| {
            is_spaced(cell) || is_dialled(cell) || is_long(cell) || has_bare_exponent(cell)
        })
    }

    /// The first cell that keeps a column of mostly numbers or dates from being one.
    fn odd_cell(&self) -> Option<Doubt> {
        if names_a_key(self.heading()) {
            return None;
        }

        let is_quantity = |cell: &str| self.is_number(cell) && !has_leading_zero(cell);
        self.exception_to(FieldType::Number, is_quantity)
            .or_else(|| self.exception_to(FieldType::Date, is_day))
    }

    fn exception_to(&self, kind: FieldType, fits: impl Fn(&str) -> bool) -> Option<Doubt> {
        let fitting = self.filled_cells().filter(|cell| fits(cell)).count();
        if 2 * fitting < self.filled_cells().count() {
            return None;
        }

        let row = self.filled_rows().find(|row| !fits(self.cell(row)))?;
        let cell = clip(self.cell(row), 60);
        Some(Doubt {
            reason: format!("because \"{cell}\" on line {} is no {kind}", row.line()),
            alternative: kind,
        })
    }
}

impl Guess {
    fn sure(kind: FieldType) -> Self {
        Self { kind, doubt: None }
    }

    fn doubtful(kind: FieldType, reason: String, alternative: FieldType) -> Self {
        Self {
            kind,
            doubt: Some(Doubt {
                reason,
                alternative,
            }),
        }
    }
}

/// The type that all of these values have, if it does not sort as their text does.
pub fn evident_type(values: &[&str]) -> Option<FieldType> {
    let is_quantity = |cell: &str| {
        let fits = |mark| read_number(cell, mark).is_ok();
        !has_leading_zero(cell) && (fits(DecimalMark::Point) || fits(DecimalMark::Comma))
    };
    let filled = || values.iter().copied().filter(|value| !value.is_empty());

    filled().next()?;
    if filled().all(is_quantity) {
        Some(FieldType::Number)
    } else if filled().any(|cell| cell.bytes().all(|byte| byte.is_ascii_digit())) {
        // Codes, though some would pass for a spreadsheet's dates.
        None
    } else if filled().all(is_day) {
        Some(FieldType::Date)
    } else {
        filled()
            .all(|cell| time_in(cell).is_some())
            .then_some(FieldType::DateTime)
    }
}

/// The time of day, if the cell is a date in either order, with at most a time behind it.
fn time_in(cell: &str) -> Option<Time> {
    let [month_first, day_first] = Moment::parse_both_ways(cell);
    month_first.or(day_first)?.time
}

/// Tools that have no type for a bare date write midnight behind it.
fn is_day(cell: &str) -> bool {
    time_in(cell) == Some(Time::midnight())
}

fn is_likely_serial(cell: &str) -> bool {
    cell.parse()
        .is_ok_and(|days| LIKELY_SERIALS.contains(&days))
}

/// As 007, whose zeros a number would lose.
fn has_leading_zero(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// As EMPLID and DEPTID.
fn names_a_key(name: &str) -> bool {
    name.ends_with("ID") && !name.ends_with("PAID")
}

/// As EFFDT, BIRTHDATE, DATE_OF_HIRE and LASTUPDDTTM.
fn names_a_date(name: &str) -> bool {
    name.split('_').any(|word| {
        let has_ending = ["DT", "DATE", "DTTM"].iter().any(|end| word.ends_with(end));
        word == "DOB" || (has_ending && !matches!(word, "CANDIDATE" | "MANDATE"))
    })
}
