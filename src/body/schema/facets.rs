//! Restates as patterns the facets that the validator gets wrong.
//!
//! It wants all the patterns of one restriction to match, where the standard wants one. It counts
//! a length in bytes, counts zeros that do not matter as digits, and compares enumerated values as
//! trimmed text. Because of the first fault, any number of patterns can be added side by side.

use std::collections::HashMap;
use std::fmt::Write;

use super::simple_type::{BOUNDS, Facets, Family, values_of};
use crate::body::xml::escape_attribute;

/// The prefix of XML Schema's namespace in all that is written for the validator.
pub(super) const XS: &str = "psigw-xs";

/// A pattern has an alternative for each place of the decimal point.
const MAX_RESTATED_DIGITS: usize = 100;

/// Writes facets, and remembers what each pattern of its own making stands for.
#[derive(Default)]
pub(super) struct FacetWriter {
    /// By pattern, the end of a sentence about a value that does not match it.
    rules: HashMap<String, String>,
}

impl FacetWriter {
    /// Writes the facets of one restriction of a type in `family`.
    pub fn write(&mut self, family: Family, facets: &Facets, out: &mut String) {
        let is_text = matches!(family, Family::String | Family::Token);
        let mut restated = Vec::new();

        for &(name, value) in facets {
            match (name, value.trim().parse::<usize>()) {
                ("pattern" | "enumeration", _) => {}
                ("length", Ok(length)) if is_text => restated.push((
                    format!(r"[\s\S]{{{length}}}"),
                    format!("does not have the length {length}"),
                )),
                // One character and one byte are the same minimum.
                ("minLength", Ok(length @ 2..)) if is_text => restated.push((
                    format!(r"[\s\S]{{{length},}}"),
                    format!("is shorter than minLength {length}"),
                )),
                ("maxLength", Ok(length)) if is_text => restated.push((
                    format!(r"[\s\S]{{0,{length}}}"),
                    format!("is longer than maxLength {length}"),
                )),
                ("totalDigits", Ok(digits @ ..=MAX_RESTATED_DIGITS)) => restated.push((
                    total_digits(digits, max_fraction_digits(family, facets)),
                    format!("has more digits than totalDigits {digits}"),
                )),
                _ if family == Family::Float && BOUNDS.contains(&name) => {
                    write_facet(name, &without_exponent(value), out);
                }
                _ => write_facet(name, value, out),
            }
        }

        let patterns = values_of(facets, "pattern");
        if !patterns.is_empty() {
            let any = patterns.join("|");
            let rule = format!("does not match pattern '{any}'");
            self.write_pattern(with_true_word_classes(&any), rule, out);
        }
        self.write_enumeration(family, &values_of(facets, "enumeration"), out);
        for (pattern, rule) in restated {
            self.write_pattern(pattern, rule, out);
        }
    }

    pub fn write_pattern(&mut self, pattern: String, rule: String, out: &mut String) {
        write_facet("pattern", &pattern, out);
        self.rules.insert(pattern, rule);
    }

    pub fn into_rules(self) -> HashMap<String, String> {
        self.rules
    }

    fn write_enumeration(&mut self, family: Family, values: &[&str], out: &mut String) {
        let spellings: fn(&str) -> String = match family {
            _ if values.is_empty() => return,
            Family::String => literal,
            Family::Integer | Family::Decimal => number_spellings,
            Family::Float => |value| number_spellings(&without_exponent(value)),
            Family::Boolean => boolean_spellings,
            Family::Token | Family::Other => {
                for value in values {
                    write_facet("enumeration", value, out);
                }
                return;
            }
        };

        let alternatives: Vec<_> = values.iter().map(|value| spellings(value)).collect();
        let rule = format!("is not one of the allowed values: {values:?}");
        self.write_pattern(alternatives.join("|"), rule, out);
    }
}

/// A float as a decimal, which is all that the validator can compare. Other text stays as it is.
pub(super) fn without_exponent(text: &str) -> String {
    match text.trim().parse::<f64>() {
        Ok(number) if number.is_finite() => number.to_string(),
        _ => text.into(),
    }
}

fn write_facet(name: &str, value: &str, out: &mut String) {
    let _ = write!(out, "<{XS}:{name} value=\"{}\"/>", escape_attribute(value));
}

/// The validator reads `\w` as Perl does, with the underscore and without symbols such as `+`.
fn with_true_word_classes(pattern: &str) -> String {
    let mut out = String::new();
    let mut open_classes = 0;
    let mut characters = pattern.chars();

    while let Some(character) = characters.next() {
        match character {
            '[' => open_classes += 1,
            ']' => open_classes -= 1,
            _ => {}
        }
        if character != '\\' {
            out.push(character);
            continue;
        }

        let categories = match characters.next() {
            Some('w') => r"\p{L}\p{M}\p{N}\p{S}",
            Some('W') => r"\p{P}\p{Z}\p{C}",
            other => {
                out.push(character);
                out.extend(other);
                continue;
            }
        };
        if open_classes > 0 {
            out += categories;
        } else {
            out.extend(["[", categories, "]"]);
        }
    }
    out
}

fn max_fraction_digits(family: Family, facets: &Facets) -> usize {
    if family == Family::Integer {
        return 0;
    }
    let given = values_of(facets, "fractionDigits").pop();
    given
        .and_then(|digits| digits.parse().ok())
        .unwrap_or(usize::MAX)
}

fn total_digits(total: usize, max_fraction: usize) -> String {
    let splits: Vec<_> = (0..=total.min(max_fraction))
        .map(|fraction| format!(r"\d{{0,{}}}(\.\d{{0,{fraction}}}0*)?", total - fraction))
        .collect();
    format!(r"[+\-]?0*({})", splits.join("|"))
}

/// A pattern that matches just `text`.
fn literal(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        if r"\|.-^?*+{}()[]".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

/// A pattern for one number, with any zeros before and after it.
fn number_spellings(number: &str) -> String {
    let number = number.trim();
    let unsigned = number.trim_start_matches(['+', '-']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let whole = literal(whole.trim_start_matches('0'));
    let fraction = literal(fraction.trim_end_matches('0'));

    let sign = if whole.is_empty() && fraction.is_empty() {
        r"[+\-]?"
    } else if number.starts_with('-') {
        r"\-"
    } else {
        r"\+?"
    };
    if fraction.is_empty() {
        format!(r"{sign}0*{whole}(\.0*)?")
    } else {
        format!(r"{sign}0*{whole}\.{fraction}0*")
    }
}

fn boolean_spellings(value: &str) -> String {
    match value.trim() {
        "true" | "1" => "true|1".into(),
        _ => "false|0".into(),
    }
}
