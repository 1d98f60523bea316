//! Wording that explanations share: near misses, lists, and other people's text made safe to show.

use std::borrow::Cow;
use std::fmt::Display;

/// A sentence that points from `given` to the closest of `known`, if one is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let lower = clip(given, 100).to_lowercase();
    let allowed = (lower.len() / 3).max(2);
    let (distance, nearest) = known
        .into_iter()
        .filter(|name| *name != given && name.len().abs_diff(lower.len()) <= allowed)
        .map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name))
        .min()?;
    match distance {
        0 => Some(format!("Only the case differs: write {nearest}.")),
        _ if distance <= allowed => Some(format!("Did you mean {nearest}?")),
        _ => None,
    }
}

/// The first few items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(SHOWN)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    if items.next().is_some() {
        shown + " and more"
    } else {
        shown
    }
}

/// At most `most` characters, and an ellipsis if there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match (text.len() > most)
        .then(|| text.char_indices().nth(most))
        .flatten()
    {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// One line with no control characters, so that it can forge neither a log line nor a terminal command.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unwanted = |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    if !text.contains(unwanted) {
        return text.into();
    }
    text.chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .filter(|c| !unwanted(*c))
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
