//! What people do through the monitor: changing items, and pausing.

use super::content::segments_present;
use super::database::Database;
use super::error::Result;
use super::lane::Lane;
use super::tables::{find_item, header_of};
use super::transaction::{NO_QUEUE, Tx};
use super::value::{read_all, values};
use super::{Item, Pause, Store};
use crate::body::Payload;
use crate::model::{Action, Kind, Status};

/// An action that someone asks for.
#[derive(Clone)]
pub struct Change {
    pub action: Action,
    pub by: String,
    /// For an edit: the segment's number, and its new body.
    pub body: Option<(u32, Payload)>,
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

    /// Pauses or resumes, and records who did.
    pub async fn set_paused(&self, pause: Pause, is_paused: bool, by: String) -> Result<()> {
        let job = move |tx: &mut Tx| tx.set_paused(&pause, is_paused, &by);
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }
}

impl Tx<'_> {
    fn change_all(&mut self, items: &[Item], change: &Change) -> Result<Vec<ChangeOutcome>> {
        let mut outcomes = Vec::new();
        for item in items {
            outcomes.push(self.change(item, change)?);
        }
        self.effects.made_work = true;

        // A node with nothing left to get is no longer known to be down.
        let sql = "DELETE FROM PSNODESDOWN WHERE NOT EXISTS \
                   (SELECT 1 FROM PSIGW_LANE WHERE KIND = ?1 AND TARGET = MSGNODENAME)";
        self.write(sql, values![Kind::Publication])?;
        Ok(outcomes)
    }

    fn change(&mut self, seen: &Item, change: &Change) -> Result<ChangeOutcome> {
        // It may have moved on, or into the archive, since it was read.
        let Some(mut item) = find_item(self.database, seen.kind, false, seen.id)? else {
            return Ok(Err(Status::Done));
        };
        let Some(mut status) = item.status.after(change.action) else {
            return Ok(Err(item.status));
        };

        let mut retries = item.retries;
        if change.action == Action::Resubmit {
            retries = 0;
            if item.kind == Kind::Instance && self.lacks_segments(&item)? {
                status = Status::Hold;
            }
        }

        let mut detail = format!("was {}", item.status.label());
        if let Some((number, body)) = &change.body {
            self.insert_edit(item.id, *number, body)?;
            if header_of(self.database, false, item.instance)?.segments > 1 {
                detail += &format!(", segment {number}");
            }
        }

        self.set_status(&mut item, status, retries)?;
        self.settle_lane(Lane::of(&item))?;
        let subject = item.id.to_string();
        self.record_action(&subject, &change.by, change.action.word(), &detail)?;
        Ok(Ok(status))
    }

    fn lacks_segments(&mut self, instance: &Item) -> Result<bool> {
        let present = segments_present(self.database, false, instance.id)?;
        let expected = header_of(self.database, false, instance.id)?.segments;
        Ok(present < expected)
    }

    fn set_paused(&mut self, pause: &Pause, is_paused: bool, by: &str) -> Result<()> {
        let sql = if is_paused {
            "INSERT INTO PSIGW_PAUSE (SCOPE, NAME) VALUES (?1, ?2) ON CONFLICT DO NOTHING"
        } else {
            "DELETE FROM PSIGW_PAUSE WHERE SCOPE = ?1 AND NAME = ?2"
        };
        self.write(sql, values![pause.scope.word(), &pause.name])?;

        // The jobs that follow in this transaction go by it too.
        self.pauses = read_pauses(self.database)?;
        self.effects.made_work = true;
        self.mirror_pauses()?;

        let action = if is_paused { "pause" } else { "resume" };
        self.record_action(&pause.to_string(), by, action, "")
    }
}

pub(super) fn read_pauses(database: &mut dyn Database) -> Result<Vec<Pause>> {
    let sql = "SELECT SCOPE, NAME FROM PSIGW_PAUSE ORDER BY SCOPE, NAME";
    let pauses = read_all(database.read(sql, &[])?, |row| {
        Ok(Pause {
            scope: row.parse("what is paused")?,
            name: row.text()?,
        })
    });
    pauses.map_err(|error| error.at("PSIGW_PAUSE"))
}
