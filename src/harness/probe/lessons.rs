//! From what a gateway and psigw each said of the same causes, to the profile between them.

use std::collections::BTreeMap;

use http::StatusCode;

use crate::model::{Cause, Connector, Profile, RefusalTable, Words};

/// How one cause was worded on one connector. What the reply's form does not show is `None`.
pub(super) struct Lesson {
    pub cause: Cause,
    pub connector: Connector,
    pub gateway: Words,
    pub psigw: Words,
    /// The gateway's, if it is not psigw's.
    pub status: Option<StatusCode>,
}

/// The first lesson of each cause and connector counts.
pub(super) fn profile(lessons: Vec<Lesson>) -> Profile {
    let mut by_cause: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for lesson in lessons {
        let by_connector = by_cause.entry(lesson.cause).or_default();
        by_connector.entry(lesson.connector).or_insert(lesson);
    }

    let tables = by_cause.into_iter().map(|(cause, by_connector)| {
        let lessons: Vec<_> = by_connector.into_values().collect();
        (cause, table(&lessons))
    });
    Profile {
        refusal: tables
            .filter(|(_, table)| *table != RefusalTable::default())
            .collect(),
    }
}

/// What most connectors share is said once, and the others' exceptions follow.
fn table(lessons: &[Lesson]) -> RefusalTable {
    // A text for all would also appear where the gateway gives none.
    let all_have_text = lessons.iter().all(|lesson| lesson.gateway.text.is_some());
    let text = common(lessons, |words| &words.text).filter(|_| all_have_text);
    // Parameters stand beside the text that they belong to.
    let has_one_text = text.is_some() || lessons.iter().all(|it| it.gateway.text == it.psigw.text);
    let common = Words {
        number: common(lessons, |words| &words.number),
        text,
        parameters: common(lessons, |words| &words.parameters).filter(|_| has_one_text),
    };

    let mut table = RefusalTable::new(common.clone());
    for Lesson {
        connector,
        gateway,
        psigw,
        status,
        ..
    } in lessons
    {
        // REST shows a number only if its own table gives one.
        let common_number = common.number.filter(|_| psigw.number.is_some());
        let own = Words {
            number: exception(&gateway.number, &common_number, &psigw.number),
            text: exception(&gateway.text, &common.text, &psigw.text),
            parameters: exception(&gateway.parameters, &common.parameters, &psigw.parameters),
        };
        table.set(*connector, own, *status);
    }
    table
}

/// The change that more than half of the connectors show.
fn common<T: Clone + PartialEq>(
    lessons: &[Lesson],
    part: impl Fn(&Words) -> &Option<T>,
) -> Option<T> {
    let shown = || {
        lessons
            .iter()
            .filter_map(|lesson| part(&lesson.gateway).as_ref())
    };
    let is_in_most =
        |value: &&T| shown().filter(|other| other == value).count() * 2 > shown().count();

    let changed = lessons
        .iter()
        .filter(|it| part(&it.psigw).is_some() && part(&it.gateway) != part(&it.psigw));
    let mut values = changed.filter_map(|lesson| part(&lesson.gateway).as_ref());
    values.find(is_in_most).cloned()
}

fn exception<T: Clone + PartialEq>(
    gateway: &Option<T>,
    common: &Option<T>,
    psigw: &Option<T>,
) -> Option<T> {
    gateway
        .clone()
        .filter(|value| Some(value) != common.as_ref().or(psigw.as_ref()))
}
