//! The ways in which a file may write its dates and numbers.

use crate::model::keywords;

keywords! {
    /// How to read 03/04/2019.
    pub enum DateOrder {
        MonthFirst = "mdy",
        DayFirst = "dmy",
    }
}

keywords! {
    /// Whether 1,500 is one and a half, or fifteen hundred.
    pub enum DecimalMark {
        Point = "point",
        Comma = "comma",
    }
}

/// What settles a value that could be read two ways. `None` leaves it to the file.
#[derive(Clone, Copy, Default)]
pub struct Notation {
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

impl Notation {
    pub fn or(self, other: Self) -> Self {
        Self {
            date_order: self.date_order.or(other.date_order),
            decimal_mark: self.decimal_mark.or(other.decimal_mark),
        }
    }
}
