//! Splits an expression into tokens.
//!
//! Whether `*`, `div`, `mod`, `and` and `or` are operators or names is left to the parser, which
//! knows whether an operand is due.

use std::fmt;

/// Those of two characters come first, so that they are found first.
const SYMBOLS: [&str; 21] = [
    "//", "..", "::", "!=", "<=", ">=", "/", ".", "(", ")", "[", "]", "@", ",", "|", "+", "-", "=",
    "<", ">", "*",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Symbol(&'static str),
    /// A name without its prefix.
    Name(&'a str),
    /// What stood between quotes.
    Literal(&'a str),
    Number(f64),
    End,
}

pub(super) fn tokenize(expression: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    let mut rest = expression.trim_ascii_start();
    while let Some(first) = rest.chars().next() {
        let (token, after) = next_token(first, rest)?;
        tokens.push(token);
        rest = after.trim_ascii_start();
    }
    Ok(tokens)
}

/// The token that `text` starts with, and what follows it.
fn next_token(first: char, text: &str) -> Result<(Token<'_>, &str), String> {
    if first == '"' || first == '\'' {
        let (literal, rest) = text[1..]
            .split_once(first)
            .ok_or_else(|| format!("a string has no closing {first}"))?;
        return Ok((Token::Literal(literal), rest));
    }
    if first == '$' {
        return Err("there are no variables".into());
    }
    if starts_name(first) {
        return Ok(name(text));
    }
    if let Some(number) = number(text) {
        return Ok(number);
    }

    match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        Some(symbol) => Ok((Token::Symbol(symbol), &text[symbol.len()..])),
        None => Err(format!("'{first}' cannot stand outside a string")),
    }
}

fn name(text: &str) -> (Token<'_>, &str) {
    let (first_part, rest) = split_while(text, continues_name);
    match rest.strip_prefix(':') {
        Some(local) if local.starts_with('*') => (Token::Symbol("*"), &local[1..]),
        Some(local) if local.starts_with(starts_name) => {
            let (local, rest) = split_while(local, continues_name);
            (Token::Name(local), rest)
        }
        _ => (Token::Name(first_part), rest),
    }
}

fn number(text: &str) -> Option<(Token<'_>, &str)> {
    let is_digit = |c: char| c.is_ascii_digit();

    let mut rest = text.trim_start_matches(is_digit);
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = fraction.trim_start_matches(is_digit);
    }

    let number = text[..text.len() - rest.len()].parse().ok()?;
    Some((Token::Number(number), rest))
}

fn split_while(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// XML's NameStartChar, without the colon. It leaves out typographic quotes and spaces.
fn starts_name(c: char) -> bool {
    matches!(c,
        'A'..='Z' | '_' | 'a'..='z' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}'
        | '\u{F8}'..='\u{2FF}' | '\u{370}'..='\u{37D}' | '\u{37F}'..='\u{1FFF}'
        | '\u{200C}'..='\u{200D}' | '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}'
        | '\u{3001}'..='\u{D7FF}' | '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}'
        | '\u{10000}'..='\u{EFFFF}')
}

fn continues_name(c: char) -> bool {
    starts_name(c) || crate::body::xml::is_only_inside_names(c)
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Symbol(symbol) => write!(out, "'{symbol}'"),
            Self::Name(name) => write!(out, "'{name}'"),
            Self::Literal(_) => out.write_str("a string"),
            Self::Number(number) => write!(out, "the number {number}"),
            Self::End => out.write_str("the end"),
        }
    }
}
