//! The four types of value, and numbers as text.

use std::borrow::Cow;
use std::rc::Rc;

use super::tree::Node;

/// In document order, and each node once.
pub(super) type NodeSet = Rc<[Node]>;

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Nodes(NodeSet),
    Boolean(bool),
    Number(f64),
    String(Cow<'a, str>),
}

impl Value<'_> {
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Boolean(value) => *value,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::String(text) => !text.is_empty(),
        }
    }
}

/// Digits with an optional minus and decimal point. All else is NaN, also `+1` and `1e3`.
pub(super) fn parse_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let digits = text.strip_prefix('-').unwrap_or(text);
    if !digits.bytes().all(|c| c.is_ascii_digit() || c == b'.') {
        return f64::NAN;
    }
    text.parse().unwrap_or(f64::NAN)
}

/// With no exponent, and with just enough digits to tell it from every other number.
pub(super) fn format_number(number: f64) -> String {
    if number == f64::INFINITY {
        "Infinity".into()
    } else if number == f64::NEG_INFINITY {
        "-Infinity".into()
    } else if number == 0.0 {
        // Also for negative zero.
        "0".into()
    } else {
        number.to_string()
    }
}

/// Halves go up, so -2.5 becomes -2.
pub(super) fn round(number: f64) -> f64 {
    let floor = number.floor();
    let rounded = if number - floor >= 0.5 {
        floor + 1.0
    } else {
        floor
    };
    rounded.copysign(number)
}
