//! Replacing the body of an item that failed.

use std::borrow::Cow;

use super::{Acted, Monitor, MonitorError};
use crate::body::{self, Expect, Payload, Segment, redact};
use crate::cpu_pool;
use crate::model::{Action, TransactionId};
use crate::store::{Change, Item};

impl Monitor {
    /// Gives one segment of an item a new body. The original is kept.
    pub async fn edit(
        &self,
        id: TransactionId,
        segment: u32,
        text: String,
        by: String,
    ) -> Result<Acted, MonitorError> {
        let item = self.item(id).await?;
        let with_edits = false;
        let original = self.segment(&item, segment, with_edits).await?;
        if has_stars_for_password(&text) && has_password(&original.text()) {
            return Err(MonitorError::Refused(
                "the new body still has the stars that hide a password. Type the password in \
                 their place"
                    .into(),
            ));
        }

        let body = self.check_edit(&item, &original, text).await?;
        let change = Change {
            action: Action::Edit,
            by,
            body: Some((segment, body)),
        };
        self.act(&[id], change).await
    }

    /// Holds the new body to the rules that the original passed.
    async fn check_edit(
        &self,
        item: &Item,
        original: &Payload,
        text: String,
    ) -> Result<Payload, MonitorError> {
        let snapshot = self.broker.snapshot();
        let catalog = &snapshot.config.catalog;
        let destination = item.destination(catalog);
        let is_for_peoplesoft = destination.is_some_and(|to| catalog.is_peoplesoft(&to));
        let (start, _) = original.start(256);
        let expect = if is_for_peoplesoft && start.trim_start().starts_with('<') {
            Expect::Xml
        } else {
            Expect::AnyText
        };

        // The new text is UTF-8, so a Content-Type for another character set would mislabel it.
        let was_utf8 = original.encoding() == encoding_rs::UTF_8;
        let edited = Segment {
            bytes: text.into(),
            content_type: original.content_type().filter(|_| was_utf8).map(Into::into),
            from_envelope: true,
            ..Segment::default()
        };

        let limits = snapshot.config.settings.limits.for_bodies();
        let mut reservation = self.broker.memory().reservation();
        let checked = cpu_pool::run_if_large(edited.bytes.len(), move || {
            body::decode(&edited, expect, limits, &mut reservation, |_| Ok(()))
                .map(|body| body.compact())
        });
        checked
            .await
            .map_err(|refusal| MonitorError::Refused(refusal.explanation))
    }
}

fn has_password(text: &str) -> bool {
    matches!(redact(text), Cow::Owned(_))
}

/// The text has a password, and hiding it changes nothing.
fn has_stars_for_password(text: &str) -> bool {
    text.contains("***") && matches!(redact(text), Cow::Owned(hidden) if hidden == text)
}
