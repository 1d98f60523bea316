//! Replacing the body of an item that failed.

use serde::de::IgnoredAny;

use super::{Acted, Monitor, MonitorError};
use crate::body::search::{Terms, collect_terms};
use crate::body::{self, Expect, Payload, Segment, find_passwords, xml};
use crate::config::Config;
use crate::cpu_pool;
use crate::model::{Action, MemoryReservation, Status, TransactionId};
use crate::store::{Edit, EditOutcome, Item, Revision};

/// What somebody wants in place of one segment.
pub struct NewBody {
    pub segment: u32,
    pub text: String,
    /// How many edits the item had when they read it, if they say.
    pub earlier_edits: Option<usize>,
    pub by: String,
}

impl Monitor {
    /// Gives one segment of an item a new body. The original is kept.
    pub async fn edit(
        &self,
        id: TransactionId,
        new: NewBody,
        is_dry_run: bool,
    ) -> Result<Acted, MonitorError> {
        let item = self.item(id).await?;
        let overwriting = self.warn_of_overwriting(&item, &new).await?;

        let original = self.segment(&item, new.segment, Revision::Original).await?;

        let snapshot = self.broker.snapshot();
        let reservation = self.broker.memory().reservation();
        let subject = item.clone();
        let size = original.size() + new.text.len();
        let check = move || check(&snapshot.config, &subject, &original, new, reservation);
        let (edit, warning) = cpu_pool::run_if_large(size, check)
            .await
            .map_err(MonitorError::Refused)?;

        let outcome = match item.status.after(Action::Edit) {
            None => EditOutcome::Refused(item.status),
            Some(_) if is_dry_run => EditOutcome::Saved,
            Some(_) => self.needed_store()?.edit(item.clone(), edit).await?,
        };

        let mut acted = Acted::default();
        match outcome {
            EditOutcome::Saved => {
                acted.add(&item, Status::Edited);
                acted
                    .warnings
                    .extend(warning.into_iter().chain(overwriting));
            }
            EditOutcome::Refused(status) => {
                acted.refuse(
                    id,
                    self.why_not(&Item { status, ..item }, Action::Edit).await,
                );
            }
            EditOutcome::Overtaken(edit) => {
                return Err(MonitorError::Refused(format!(
                    "{} edited this body at {:.0}, after you had read it. Nothing was saved. Read \
                     it again, and make your change to that",
                    edit.by, edit.at
                )));
            }
        }
        Ok(acted)
    }

    /// An editor who does not say which body they read cannot be refused for a stale one. They
    /// learn of somebody else's unsent edit while there is still time to put it back.
    async fn warn_of_overwriting(
        &self,
        item: &Item,
        new: &NewBody,
    ) -> Result<Option<String>, MonitorError> {
        if item.status != Status::Edited || new.earlier_edits.is_some() {
            return Ok(None);
        }

        let message = self.message_of(item).await?;
        let last = message.history_of(item.id).last_action(Action::Edit);
        Ok(last.filter(|edit| edit.by != new.by).map(|edit| {
            format!(
                "{} edited this item too, at {:.0}. Check that its body still has their change \
                 before you resubmit it.",
                edit.by, edit.at
            )
        }))
    }
}

/// Holds the new body to the rules that the original passed. Also returns any warning.
fn check(
    config: &Config,
    item: &Item,
    original: &Payload,
    new: NewBody,
    mut reservation: MemoryReservation,
) -> Result<(Edit, Option<String>), String> {
    let before = original.text();
    if has_stars_for_a_password(&new.text) && !has_stars_for_a_password(&before) {
        return Err(
            "the new body still has the stars that hide a password. Type the password in \
                    their place"
                .into(),
        );
    }

    let catalog = &config.catalog;
    let limits = config.settings.limits.for_bodies();
    let warning = damage(&before, &new.text, limits.xml_depth);
    let is_for_peoplesoft = item
        .destination(catalog)
        .is_some_and(|to| catalog.is_peoplesoft(&to));
    let expect = if is_for_peoplesoft && before.trim_start().starts_with('<') {
        Expect::Xml
    } else {
        Expect::AnyText
    };

    let mut terms = Terms::new();
    if let Some(operation) = catalog.operation(&item.operation) {
        collect_terms(&new.text, &operation.search_by, &mut terms);
    }

    // The new text is UTF-8, so a Content-Type for another character set would mislabel it.
    let was_utf8 = original.encoding() == encoding_rs::UTF_8;
    let edited = Segment {
        bytes: new.text.into(),
        content_type: original.content_type().filter(|_| was_utf8).map(Into::into),
        from_envelope: true,
        ..Segment::default()
    };
    let body = body::decode(&edited, expect, limits, &mut reservation, |_| Ok(()));

    let edit = Edit {
        segment: new.segment,
        body: body.map_err(|refusal| refusal.explanation)?.compact(),
        terms,
        earlier_edits: new.earlier_edits,
        by: new.by,
    };
    Ok((edit, warning))
}

fn has_stars_for_a_password(text: &str) -> bool {
    let bytes = text.as_bytes();
    find_passwords(bytes).any(|place| bytes[place].windows(3).any(|three| three == b"***"))
}

/// What is wrong with `after` that was not with `before`. A target may want any text, so it is only
/// a warning.
fn damage(before: &str, after: &str, max_depth: u32) -> Option<String> {
    let read_json =
        |text: &str| serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{FEFF}'));

    if after.trim().is_empty() {
        return (!before.trim().is_empty()).then(|| "The new body is empty.".into());
    }
    if xml::check(before, max_depth).is_ok() {
        let refusal = xml::check(after, max_depth).err()?.in_body(after);
        return Some(format!(
            "The original is well-formed XML. {}",
            refusal.explanation
        ));
    }
    if before.trim_start().starts_with(['{', '[']) && read_json(before).is_ok() {
        let error = read_json(after).err()?;
        return Some(format!(
            "The original is JSON, and the new body is not: {error}."
        ));
    }
    None
}
