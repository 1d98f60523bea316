//! What people do to items through the monitor.

use super::audit::actions_on;
use super::content::segments_present;
use super::error::Result;
use super::lane::Lane;
use super::tables::{find_live, header_of};
use super::transaction::Tx;
use super::value::values;
use super::{ActionRecord, Bulk, Item, Store};
use crate::body::Payload;
use crate::body::search::Terms;
use crate::model::{Action, Kind, Status};

/// An action that someone asks for.
#[derive(Clone)]
pub struct Change {
    pub action: Action,
    pub by: String,
    /// Set if it is on many items.
    pub bulk: Option<Bulk>,
}

/// A new body for one segment of an item.
pub struct Edit {
    pub segment: u32,
    pub body: Payload,
    /// The values of its `search_by` fields.
    pub terms: Terms,
    /// How many edits the item had when its editor read it, if that is known.
    pub earlier_edits: Option<usize>,
    pub by: String,
}

/// What became of an [`Edit`].
pub enum EditOutcome {
    Saved,
    /// The item has this status, which does not allow it.
    Refused(Status),
    /// Somebody else has edited it since it was read.
    Overtaken(ActionRecord),
}

/// An item's new status, or the status that does not allow the action.
pub type ChangeOutcome = std::result::Result<Status, Status>;

impl Store {
    /// Applies one action to each of `items`.
    pub async fn change(&self, items: Vec<Item>, change: Change) -> Result<Vec<ChangeOutcome>> {
        let queues = items.iter().map(|item| item.queue.clone()).collect();
        let job = move |tx: &mut Tx| tx.change_all(&items, &change);
        self.writer.run(queues, job).await
    }

    pub async fn edit(&self, item: Item, edit: Edit) -> Result<EditOutcome> {
        let queues = vec![item.queue.clone()];
        self.writer
            .run(queues, move |tx| tx.edit(&item, &edit))
            .await
    }
}

impl Tx<'_> {
    fn change_all(&mut self, items: &[Item], change: &Change) -> Result<Vec<ChangeOutcome>> {
        let mut outcomes = Vec::new();
        for item in items {
            outcomes.push(self.change(item, change)?);
        }
        self.effects.made_work = true;
        if let Some(bulk) = &change.bulk {
            let changed = outcomes.iter().flatten().count();
            self.record_bulk(bulk, &change.by, change.action.word(), changed)?;
        }

        // A node with nothing left to get is no longer known to be down.
        let sql = "DELETE FROM PSNODESDOWN WHERE NOT EXISTS \
                   (SELECT 1 FROM PSIGW_LANE WHERE KIND = ?1 AND TARGET = MSGNODENAME)";
        self.write(sql, values![Kind::Publication])?;
        Ok(outcomes)
    }

    fn change(&mut self, seen: &Item, change: &Change) -> Result<ChangeOutcome> {
        // It may have moved on, or into the archive, since it was read.
        let Some(mut item) = find_live(self.database, seen.kind, seen.id)? else {
            return Ok(Err(Status::Done));
        };
        let Some(mut status) = item.status.after(change.action) else {
            return Ok(Err(item.status));
        };

        if change.action == Action::Resubmit {
            item.retries = 0;
            if item.kind == Kind::Instance && self.lacks_segments(&item)? {
                status = Status::Hold;
            }
        }

        let detail = format!("was {}", item.status.label());
        if change.action == Action::Retry {
            self.set_due(Lane::of(&item), self.now.into())?;
        } else {
            self.set_status(&mut item, status)?;
            self.settle_lane(Lane::of(&item))?;
        }

        let action = change.action.word();
        self.record_action(
            &item.id.text(),
            &change.by,
            action,
            &detail,
            change.bulk.as_ref(),
        )?;
        Ok(Ok(status))
    }

    fn edit(&mut self, seen: &Item, edit: &Edit) -> Result<EditOutcome> {
        let action = Action::Edit.word();
        let Some(mut item) = find_live(self.database, seen.kind, seen.id)? else {
            return Ok(EditOutcome::Refused(Status::Done));
        };
        let Some(status) = item.status.after(Action::Edit) else {
            return Ok(EditOutcome::Refused(item.status));
        };

        let mut edits = actions_on(self.database, item.id)?;
        edits.retain(|record| record.action == action);
        if edit.earlier_edits.is_some_and(|count| count != edits.len())
            && let Some(last) = edits.pop()
        {
            return Ok(EditOutcome::Overtaken(last));
        }

        let mut detail = format!("was {}", item.status.label());
        if header_of(self.database, false, item.instance)?.segments > 1 {
            detail += &format!(", segment {}", edit.segment);
        }

        self.insert_edit(item.id, edit.segment, &edit.body)?;
        self.index_more(item.instance, &edit.terms)?;
        self.set_status(&mut item, status)?;
        self.settle_lane(Lane::of(&item))?;
        self.record_action(&item.id.text(), &edit.by, action, &detail, None)?;
        Ok(EditOutcome::Saved)
    }

    fn lacks_segments(&mut self, instance: &Item) -> Result<bool> {
        let present = segments_present(self.database, false, instance.id)?;
        let expected = header_of(self.database, false, instance.id)?.segments;
        Ok(present < expected)
    }
}
