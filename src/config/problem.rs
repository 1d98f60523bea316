//! What is wrong with a config, as it is shown to a person.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use crate::model::did_you_mean;

/// How many known names are searched for one like a mistyped name, so that a large config with
/// many mistakes is still checked quickly.
pub(super) const MAX_NAMES_COMPARED: usize = 2000;

/// A mistake or a warning, with its fix.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The file and line.
    pub place: Option<(PathBuf, usize)>,
    pub message: String,
}

/// The mistakes that keep a config from being used, shown one to a line.
#[derive(Debug)]
pub struct Problems(pub Vec<Problem>);

impl Problem {
    /// A problem that belongs to no line.
    pub(super) fn new(message: String) -> Self {
        Self {
            place: None,
            message,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(out, "{}:{line}: ", file.display())?;
        }
        out.write_str(&self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        out.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Words in a parser's message, and the fix for them. The first that matches is given.
const FIXES: [(&str, &str); 9] = [
    (
        "carriage return",
        "Save the file with LF or CR LF line ends.",
    ),
    ("missing field", "Add it."),
    ("expected a string", QUOTE_THE_VALUE),
    ("must be quoted", QUOTE_THE_VALUE),
    ("expected a boolean", "Write true or false, without quotes."),
    (
        "map, expected a sequence",
        "Write the table's name in double brackets, as in [[node]].",
    ),
    ("expected a sequence", "Write a list, as in [\"A\", \"B\"]."),
    ("escape", QUOTE_THE_PATH),
    ("unicode", QUOTE_THE_PATH),
];
const QUOTE_THE_VALUE: &str = "Put the value in straight double quotes.";
const QUOTE_THE_PATH: &str = "Write a Windows path in 'single quotes'.";

/// Turns serde's and TOML's messages into ones with a fix.
pub fn friendlier(message: &str) -> String {
    let message = message.trim();
    if let Some((_, names)) = message.split_once("unknown field `") {
        return unknown_key(names);
    }

    // Where a table belongs, as in basic = "user:password", the text may be a secret.
    if let Some(rest) = message.strip_prefix("invalid type: string \"")
        && let Some((_, expected)) = rest.rsplit_once("\", expected ")
        && (expected.starts_with("struct ") || expected == "a map")
    {
        return "this takes a table, and not a text. Write it as { key = \"value\" }.".into();
    }

    match FIXES.iter().find(|(symptom, _)| message.contains(symptom)) {
        Some((_, fix)) => format!("{message}. {fix}"),
        None => message.into(),
    }
}

/// What is wrong at `span` of `text`, if it is something that copying from a page or a word
/// processor leaves. The parser's own message would not name it, and a reader may not see it.
pub(super) fn copying_mistake(text: &str, span: Range<usize>) -> Option<String> {
    let line_start = text.get(..span.start)?.rfind('\n').map_or(0, |end| end + 1);
    if text[line_start..].trim_start().starts_with("```") {
        return Some("this line belongs to Markdown. Remove the lines that start with ```.".into());
    }

    // Inside proper quotes or a comment, these characters are no mistake.
    let suspect = &text[line_start..text.ceil_char_boundary(span.end + 1)];
    let code = suspect.split(['#', '\n']).next()?;
    let mut unquoted = code.split(['"', '\'']).step_by(2).flat_map(str::chars);
    unquoted.find_map(|c| match c {
        '“' | '”' | '„' | '‘' | '’' => {
            Some(format!("{c} is a curly quote. {QUOTE_THE_VALUE}"))
        }
        '\u{A0}' | '\u{2000}'..='\u{200D}' | '\u{202F}' | '\u{3000}' | '\u{FEFF}' => Some(format!(
            "this line has the invisible character U+{:04X}, such as a no-break space. Type its \
             spaces again.",
            u32::from(c)
        )),
        _ => None,
    })
}

/// `names` is the rest of serde's message: the given key and then the known ones, in backticks.
fn unknown_key(names: &str) -> String {
    let mut names = names.split('`').step_by(2);
    let given = names.next().unwrap_or_default();
    let known: Vec<_> = names
        .filter(|name| !name.is_empty() && !name.contains(' '))
        .collect();

    let fix = did_you_mean(given, known.iter().copied())
        .unwrap_or_else(|| format!("The keys here are {}.", known.join(", ")));
    format!("unknown key \"{given}\". {fix}")
}
