//! What people do through the monitor.

use super::query::{find_in, header_of, segments_present};
use super::sql::{Result, values};
use super::transaction::{Lane, NO_QUEUE, Tx};
use super::{Item, Pause, Store};
use crate::body::Payload;
use crate::model::{Action, Kind, Status};

#[derive(Clone)]
pub struct Change {
    pub action: Action,
    pub by: String,
    /// For an edit: the segment's number, and its new body.
    pub body: Option<(u32, Payload)>,
}

impl Store {
    /// For each item, its new status, or the status that does not allow the action.
    pub async fn change(
        &self,
        items: Vec<Item>,
        change: Change,
    ) -> Result<Vec<std::result::Result<Status, Status>>> {
        let queues = items.iter().map(|item| item.queue.clone()).collect();
        let job = self.writer.run(queues, move |tx| {
            let results = items.iter().map(|item| tx.change(item, &change)).collect();
            tx.effects.made_work = true;
            // A node with nothing left to get is no longer known to be down.
            tx.write("DELETE FROM PSNODESDOWN WHERE NOT EXISTS (SELECT 1 FROM PSIGW_LANE WHERE KIND = 1 AND TARGET = MSGNODENAME)", &[])?;
            results
        });
        job.await
    }

    pub async fn set_paused(&self, pause: Pause, is_paused: bool, by: String) -> Result<()> {
        let job = self.writer.run(vec![NO_QUEUE.into()], move |tx| {
            let sql = match is_paused {
                true => "INSERT INTO PSIGW_PAUSE VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                false => "DELETE FROM PSIGW_PAUSE WHERE SCOPE = ?1 AND NAME = ?2",
            };
            tx.write(sql, values![pause.scope.word(), &pause.name])?;
            tx.pauses.retain(|other| *other != pause);
            tx.pauses.extend(is_paused.then(|| pause.clone()));
            tx.effects.made_work = true;
            tx.mirror_pauses()?;
            tx.record_action(
                &pause.to_string(),
                &by,
                if is_paused { "pause" } else { "resume" },
                "",
            )
        });
        job.await
    }

    /// Records an action that has no item.
    pub async fn note_action(
        &self,
        subject: String,
        by: String,
        action: &'static str,
        detail: String,
    ) -> Result<()> {
        self.writer
            .run(Vec::new(), move |tx| {
                tx.record_action(&subject, &by, action, &detail)
            })
            .await
    }
}

impl Tx<'_> {
    fn change(
        &mut self,
        seen: &Item,
        change: &Change,
    ) -> Result<std::result::Result<Status, Status>> {
        // It may have moved on, or into the archive, since it was read.
        let Some(mut item) = find_in(self.database, seen.kind, false, seen.id)? else {
            return Ok(Err(Status::Done));
        };
        let Some(status) = item.status.after(change.action) else {
            return Ok(Err(item.status));
        };
        let is_instance_again = item.kind == Kind::Instance && change.action == Action::Resubmit;
        let lacks_segments = is_instance_again
            && segments_present(self.database, false, item.id)?
                < header_of(self.database, false, item.id)?.segments;
        let status = if lacks_segments { Status::Hold } else { status };
        let mut detail = format!("was {}", item.status.label());
        if let Some((number, body)) = &change.body {
            let sql = "SELECT MAX(DATASEQNO) FROM PSAPMSGPUBDATA WHERE IBTRANSACTIONID = ?1 AND IB_SEGMENTINDEX = ?2";
            let latest = self
                .database
                .read_one(sql, values![item.id, *number])?
                .map_or(0, |mut row| row.int());
            self.insert_segment(item.id, *number, latest + 1, body)?;
            if header_of(self.database, false, item.instance)?.segments > 1 {
                detail += &format!(", segment {number}");
            }
        }
        let retries = if change.action == Action::Resubmit {
            0
        } else {
            item.retries
        };
        self.set_status(&mut item, status, retries)?;
        self.settle_lane(Lane::of(&item))?;
        self.record_action(
            &item.id.to_string(),
            &change.by,
            change.action.word(),
            &detail,
        )?;
        Ok(Ok(status))
    }
}
