//! Wording that explanations share: near misses, lists, and others' text made safe to show.

use std::borrow::Cow;
use std::fmt::Display;

/// A sentence that points from `given` to the closest of `known`, if one is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let lower = clip(given, 100).to_lowercase();
    let max_distance = (lower.len() / 3).max(2);
    let (distance, nearest) = known
        .into_iter()
        .filter(|name| *name != given && name.len().abs_diff(lower.len()) <= max_distance)
        .map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name))
        .min()?;

    match distance {
        0 => Some(format!("Only the case differs: write {nearest}.")),
        _ if distance <= max_distance => Some(format!("Did you mean {nearest}?")),
        _ => None,
    }
}

/// The first few items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_SHOWN: usize = 8;

    let mut items = items.into_iter().map(|item| item.to_string());
    let shown: Vec<_> = items.by_ref().take(MAX_SHOWN).collect();
    let ending = if items.next().is_some() {
        " and more"
    } else {
        ""
    };
    shown.join(", ") + ending
}

/// At most `max_chars` characters, and an ellipsis if there were more.
pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars {
        return text.into();
    }

    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// One line with no control characters, so that it can forge neither a log line nor a terminal
/// command.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unwanted = |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    if !text.contains(is_unwanted) {
        return text.into();
    }

    text.chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .filter(|c| !is_unwanted(*c))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_named_and_far_ones_are_not() {
        let known = ["PERSON_SYNC", "ORDER"];
        assert_eq!(
            did_you_mean("person_sync", known).unwrap(),
            "Only the case differs: write PERSON_SYNC."
        );
        assert_eq!(
            did_you_mean("PERSON_SNYC", known).unwrap(),
            "Did you mean PERSON_SYNC?"
        );
        assert_eq!(did_you_mean("INVOICE", known), None);
    }

    #[test]
    fn control_characters_are_dropped() {
        assert_eq!(printable("a\r\nb\u{1b}[0m\0"), "a  b[0m");
    }
}
