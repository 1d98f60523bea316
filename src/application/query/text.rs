//! Where SQLite would read a SELECT otherwise than PeopleSoft's databases do, and the small changes
//! to its text that mend that.
//!
//! SQLite divides whole numbers without a fraction. And it converts a bound value to the type of the
//! field that it is compared with, but beside an expression it never finds a text equal to a number.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::body::Edits;

const COMPARISONS: [&str; 8] = ["=", "==", "<>", "!=", "<", "<=", ">", ">="];
const BY_ORDER: [&str; 5] = ["<", "<=", ">", ">=", "BETWEEN"];
/// These bind more tightly than a comparison.
const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "|"];

/// A statement, with the places that are rewritten for each run.
pub(super) struct SqlText {
    sql: String,
    divisions: Vec<Range<usize>>,
    pub parameters: Vec<Parameter>,
}

/// One place where a parameter stands.
pub(super) struct Parameter {
    /// As it was written, such as `:1`. A bare `?` is given its number.
    pub name: String,
    /// The name, without its alias, of the column that it is directly compared with.
    pub column: Option<String>,
    /// That comparison asks which value comes first.
    pub is_by_order: bool,
    place: Range<usize>,
}

/// How one place of a parameter is read.
pub(super) enum Reading {
    /// As the field beside it has it.
    Field,
    /// A text beside it is compared as a number too.
    Number,
    /// An empty one equals `' '`.
    Text,
}

impl SqlText {
    pub fn parse(sql: &str) -> Self {
        let places = token_places(sql);
        let tokens: Vec<_> = places
            .iter()
            .map(|it| sql[it.clone()].to_uppercase())
            .collect();

        let mut text = Self {
            sql: sql.into(),
            divisions: Vec::new(),
            parameters: Vec::new(),
        };
        for (index, place) in places.into_iter().enumerate() {
            if tokens[index] == "/" {
                text.divisions.push(place);
            } else if is_parameter(&tokens[index]) {
                let name = match &sql[place.clone()] {
                    "?" => format!("?{}", text.parameters.len() + 1),
                    name => name.into(),
                };
                let (column, operator) = comparison(&tokens, index).unzip();
                text.parameters.push(Parameter {
                    name,
                    column,
                    is_by_order: operator.is_some_and(|it| BY_ORDER.contains(&it)),
                    place,
                });
            }
        }
        text
    }

    pub fn names_table(&self, table: &str) -> bool {
        let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
        self.sql.to_uppercase().split(is_gap).any(|it| it == table)
    }

    /// The statement to run. Its parameters keep their names and their order.
    pub fn rewritten(&self, reading: impl Fn(&Parameter) -> Reading) -> String {
        let divisions = self
            .divisions
            .iter()
            .map(|place| (place, " * 1.0 / ".into()));
        let parameters = self.parameters.iter().map(|parameter| {
            let written = &self.sql[parameter.place.clone()];
            let replacement = match reading(parameter) {
                Reading::Field => written.into(),
                Reading::Number => format!(" CAST({written} AS NUMERIC) "),
                Reading::Text => format!("({written} COLLATE RTRIM)"),
            };
            (&parameter.place, replacement)
        });
        let mut replacements: Vec<_> = divisions.chain(parameters).collect();
        replacements.sort_by_key(|(place, _)| place.start);

        let mut sql = Edits::new(&self.sql);
        for (place, replacement) in replacements {
            sql.replace(place.clone(), Some(replacement));
        }
        sql.finish()
    }
}

/// Without comments. A quoted text or name is one token.
fn token_places(sql: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let quoted = r#"'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]"#;
        let pattern =
            format!(r"(?s-u)--[^\n]*|/\*.*?(\*/|$)|{quoted}|[:@$?]?[\w.\x80-\xFF]+|[<>=!]+|\S");
        Regex::new(&pattern).expect("the pattern is valid")
    });

    let tokens = TOKEN.find_iter(sql.as_bytes());
    let is_comment = |token: &[u8]| token.starts_with(b"--") || token.starts_with(b"/*");
    tokens
        .filter(|token| !is_comment(token.as_bytes()))
        .map(|token| token.range())
        .collect()
}

fn is_parameter(token: &str) -> bool {
    token.starts_with([':', '@', '$', '?'])
}

/// The column and the operator in `C = :1`, `:1 = C`, `C BETWEEN :1 AND :2` or `C IN (:1, :2)`.
fn comparison(tokens: &[String], index: usize) -> Option<(String, &str)> {
    let token = |at: usize| tokens.get(at).map_or("", String::as_str);
    let before = |distance: usize| token(index.wrapping_sub(distance));
    let stands_alone = |at: usize| {
        let (left, right) = (token(at.wrapping_sub(1)), token(at + 1));
        !ARITHMETIC.contains(&left) && !ARITHMETIC.contains(&right) && right != "("
    };

    let mut list_start = 1;
    while before(list_start) == "," {
        list_start += 2;
    }
    let to_operator = match before(1) {
        "BETWEEN" => Some(1),
        "AND" if before(3) == "BETWEEN" => Some(3),
        operator if COMPARISONS.contains(&operator) => Some(1),
        _ if before(list_start) == "(" && before(list_start + 1) == "IN" => Some(list_start + 1),
        _ => None,
    };

    let at = match to_operator {
        Some(distance) if before(distance + 1) == "NOT" => index.checked_sub(distance + 2)?,
        Some(distance) => index.checked_sub(distance + 1)?,
        None if COMPARISONS.contains(&token(index + 1)) => index + 2,
        None => return None,
    };
    let operator = to_operator.map_or(token(index + 1), before);
    let name = token(at).trim_matches('"').rsplit('.').next()?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    (is_name && stands_alone(index) && stands_alone(at)).then(|| (name.into(), operator))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(condition: &str) -> Vec<String> {
        let parameters = SqlText::parse(condition).parameters.into_iter();
        parameters.map(|it| it.column.unwrap_or_default()).collect()
    }

    #[test]
    fn a_parameter_knows_the_column_that_it_is_compared_with() {
        assert_eq!(columns("a.n>=:1 AND :2 <> M"), ["N", "M"]);
        assert_eq!(columns("N not between :1 and :2"), ["N", "N"]);
        assert_eq!(columns("N IN (:1, 'x', :2)"), ["N", "N"]);
    }

    #[test]
    fn a_parameter_beside_an_expression_has_no_column() {
        for condition in [
            "f(N) = :1",
            "2 * N = :1",
            "N = :1 + 1",
            ":1 = f(N)",
            "f(N, :1)",
            ":1 = ' '",
        ] {
            assert_eq!(columns(condition), [""], "{condition}");
        }
    }

    #[test]
    fn quotes_and_comments_are_not_rewritten() {
        let sql = "SELECT 'a/b :1', \"c/d\" /* e/:2 */ -- f/:3";
        assert_eq!(SqlText::parse(sql).rewritten(|_| Reading::Number), sql);
    }

    #[test]
    fn any_text_is_rewritten_without_losing_its_parameters() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = [
            ":1", "?", "/", "'", "é", " ", ",", "(", "IN", "=", "N", "\n", "AND", "BETWEEN",
        ];
        for _ in 0..3000 {
            let sql: String = (0..random.usize(..12))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let text = SqlText::parse(&sql);
            let rewritten = SqlText::parse(&text.rewritten(|_| Reading::Text));
            assert_eq!(rewritten.parameters.len(), text.parameters.len(), "{sql}");
        }
    }
}
