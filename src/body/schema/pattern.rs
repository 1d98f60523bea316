//! Invents texts that match an XML Schema pattern.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

/// A text is cut off here, whatever its pattern asks for.
const MAX_TEXT_BYTES: usize = 20_000;

/// XML Schema's escapes that are unknown to other regular expressions, or mean more there.
const ESCAPES: [(&str, &str); 12] = [
    (r"\i", "[A-Za-z_]"),
    (r"\I", "[^A-Za-z_:]"),
    (r"\c", "[A-Za-z0-9_.-]"),
    (r"\C", "[^A-Za-z0-9_.:-]"),
    (r"\d", "[0-9]"),
    (r"\D", r"\P{Nd}"),
    (r"\w", "[A-Za-z0-9]"),
    (r"\W", r"[\p{P}\p{Z}]"),
    (r"\s", "[ ]"),
    (r"\S", r"[^ \t\r\n]"),
    (r"\p{IsBasicLatin}", "[ -~]"),
    (r"\p{IsLatin-1Supplement}", "[¡-ÿ]"),
];

/// A parsed `xs:pattern`.
pub(super) struct Pattern(Hir);

/// How a text's free choices are made.
enum Choices<'r> {
    /// The first alternative, the plainest character, and this many of each repetition.
    Plain {
        repeats: u32,
    },
    Random {
        rng: &'r mut Rng,
        max_repeats: u32,
    },
}

impl Pattern {
    pub fn parse(pattern: &str) -> Option<Self> {
        regex_syntax::parse(&translated(pattern)).ok().map(Self)
    }

    /// The plainest text, in which each repetition is taken as near to `repeats` times as it may.
    pub fn plain(&self, repeats: u32) -> String {
        self.text(Choices::Plain { repeats })
    }

    pub fn random(&self, rng: &mut Rng, max_repeats: u32) -> String {
        self.text(Choices::Random { rng, max_repeats })
    }

    fn text(&self, mut choices: Choices) -> String {
        let mut text = String::new();
        choices.write(&self.0, &mut text);
        text
    }
}

impl Choices<'_> {
    fn write(&mut self, pattern: &Hir, out: &mut String) {
        match pattern.kind() {
            HirKind::Literal(literal) => *out += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(class) => out.extend(self.pick(&members(class))),
            HirKind::Capture(group) => self.write(&group.sub, out),
            HirKind::Concat(parts) => {
                for part in parts {
                    self.write(part, out);
                }
            }
            HirKind::Alternation(alternatives) => {
                if let Some(alternative) = self.pick(alternatives) {
                    self.write(alternative, out);
                }
            }
            HirKind::Repetition(repetition) => {
                let max = repetition.max.unwrap_or(u32::MAX);
                for _ in 0..self.repeats().clamp(repetition.min, max) {
                    let before = out.len();
                    if before < MAX_TEXT_BYTES {
                        self.write(&repetition.sub, out);
                    }
                    if out.len() == before {
                        break;
                    }
                }
            }
            HirKind::Empty | HirKind::Look(_) => {}
        }
    }

    fn pick<'t, T>(&mut self, options: &'t [T]) -> Option<&'t T> {
        match self {
            Self::Plain { .. } => options.first(),
            Self::Random { rng, .. } => rng.choice(options),
        }
    }

    fn repeats(&mut self) -> u32 {
        match self {
            Self::Plain { repeats } => *repeats,
            Self::Random { rng, max_repeats } => rng.u32(0..=*max_repeats),
        }
    }
}

/// The letters and digits of ASCII that are in `class`, or else its first few visible characters.
fn members(class: &Class) -> Vec<char> {
    let Class::Unicode(class) = class else {
        return Vec::new();
    };
    let ranges = || class.iter().map(|range| range.start()..=range.end());

    let plain = "1Aa".chars().chain('0'..='z');
    let plain: Vec<char> = plain
        .filter(|c| c.is_ascii_alphanumeric() && ranges().any(|range| range.contains(c)))
        .collect();
    if !plain.is_empty() {
        return plain;
    }
    let others = ranges().flatten().filter(|c| !c.is_control());
    others.take(8).collect()
}

/// The same pattern in the syntax of the regex crate.
fn translated(pattern: &str) -> String {
    let mut out = String::new();
    let mut open_classes = 0_usize;
    let mut rest = pattern;

    while let Some(first) = rest.chars().next() {
        if let Some((escape, same)) = ESCAPES.iter().find(|(known, _)| rest.starts_with(known)) {
            out += same;
            rest = &rest[escape.len()..];
            continue;
        }

        let mut after = rest[first.len_utf8()..].chars();
        match first {
            '[' => open_classes += 1,
            ']' => open_classes = open_classes.saturating_sub(1),
            // One class is subtracted from another.
            '-' if open_classes > 0 && after.as_str().starts_with('[') => out.push('-'),
            // These are plain characters in XML Schema.
            '$' | '&' | '~' => out.push('\\'),
            '^' if open_classes == 0 => out.push('\\'),
            _ => {}
        }
        out.push(first);
        if first == '\\' {
            out.extend(after.next());
        }
        rest = after.as_str();
    }
    out
}
