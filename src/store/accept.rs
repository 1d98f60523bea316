//! Taking a message in, and making its contracts.

use bytes::Bytes;

use super::destination::PlannedContract;
use super::query::{find_in, segments_present};
use super::sql::{Result, StoreError, values};
use super::tables::table;
use super::transaction::{Lane, MACHINE, Tx};
use super::{Header, Item, Store};
use crate::body::Payload;
use crate::model::{Chunk, Kind, RoutingType, Status, TransactionId};

pub struct NewMessage {
    pub id: TransactionId,
    pub operation: String,
    pub version: String,
    pub sender: String,
    pub queue: String,
    pub subqueue: String,
    pub is_ordered: bool,
    /// Sets its lane and its key apart from those of other scopes. Empty for real traffic.
    pub scope: String,
    pub header: Header,
    /// Already compact, so that the writer does not deflate.
    pub segments: Vec<Payload>,
    /// Segment n of m, when the message comes in several requests.
    pub chunk: Option<Chunk>,
    /// What tells a repeat, and a digest of the body.
    pub key: Option<(String, Bytes)>,
}

impl NewMessage {
    /// A lane's name or a key, as it is stored.
    fn in_scope(&self, name: &str) -> String {
        if self.scope.is_empty() {
            name.to_owned()
        } else {
            format!("{}\u{1F}{name}", self.scope)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// Stored now, or earlier: the id is the first request's.
    As(TransactionId),
    /// The key belongs to this message, which the request contradicts in the way given.
    Conflict(TransactionId, &'static str),
}

impl Store {
    /// Returns once the message is on disk.
    pub async fn accept(&self, message: NewMessage) -> Result<Accepted> {
        let mut reservation = self.waiting.reservation();
        let size = message
            .segments
            .iter()
            .map(Payload::footprint)
            .sum::<usize>()
            + 1024;
        reservation
            .grow(size.min(self.waiting.limit()))
            .map_err(|_| StoreError::new("more is waiting to be written than its queue holds"))?;
        let plan = serde_json::to_string(&message.header.plan).map_err(StoreError::new)?;
        let job = self.writer.run(vec![message.queue.clone()], move |tx| {
            let _held_until_written = &reservation;
            tx.accept(&message, &plan)
        });
        job.await
    }
}

impl Tx<'_> {
    fn accept(&mut self, message: &NewMessage, plan: &str) -> Result<Accepted> {
        let Some((key, digest)) = &message.key else {
            return self
                .insert_instance(message, plan)
                .map(|()| Accepted::As(message.id));
        };
        let key = &message.in_scope(key);
        let Chunk {
            number: chunk,
            count: chunks,
        } = message.chunk.unwrap_or_default();
        let seen = "SELECT IBTRANSACTIONID, DATACHUNKCOUNT, DIGEST FROM PSIGW_SEEN WHERE PUBNODE = ?1 AND IB_OPERATIONNAME = ?2 AND MESSAGEKEY = ?3";
        let names = values![&message.sender, &message.operation, key];
        let id = match self.database.read_one(&format!("{seen} LIMIT 1"), names)? {
            None => self.insert_instance(message, plan).map(|()| message.id)?,
            Some(mut sibling) => {
                let id = sibling.id()?;
                if sibling.count() != chunks {
                    return Ok(Accepted::Conflict(id, "it has another number of segments"));
                }
                if let Some(mut same) = self.database.read_one(
                    &format!("{seen} AND DATACHUNK = ?4"),
                    &[names, values![chunk] as &[_]].concat(),
                )? {
                    let (_, _, first_digest) = (same.text(), same.int(), same.blob());
                    return Ok(if first_digest == digest {
                        Accepted::As(id)
                    } else {
                        Accepted::Conflict(id, "its body is different")
                    });
                }
                if let Some(conflict) = self.add_segment(id, message)? {
                    return Ok(Accepted::Conflict(id, conflict));
                }
                id
            }
        };
        self.write(
            "INSERT INTO PSIGW_SEEN VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            values![
                &message.sender,
                &message.operation,
                key,
                chunk,
                chunks,
                id,
                digest.clone()
            ],
        )?;
        Ok(Accepted::As(id))
    }

    fn insert_instance(&mut self, message: &NewMessage, plan: &str) -> Result<()> {
        let NewMessage { id, header, .. } = message;
        let sequence = self.next_sequence(&message.queue);
        let mut item = Item {
            id: *id,
            kind: Kind::Instance,
            instance: *id,
            operation: message.operation.clone(),
            version: message.version.clone(),
            sender: message.sender.clone(),
            target: String::new(),
            routing: String::new(),
            queue: message.queue.clone(),
            subqueue: message.subqueue.clone(),
            sequence,
            status: Status::Hold,
            retries: 0,
            created: self.now,
            updated: self.now,
            machine: String::new(),
            archived: false,
            lane: if message.is_ordered {
                message.in_scope(&message.subqueue)
            } else {
                format!("#{sequence}")
            },
        };
        if header.segments as usize == message.segments.len() {
            // With nothing in its way, the broker's work is done in this same commit.
            item.status = if self.is_clear(Lane::of(&item))? {
                Status::Done
            } else {
                Status::New
            };
        }
        self.count(&item, 1);
        self.effects.wrote = true;
        self.database.write(
            "INSERT INTO PSAPMSGPUBHDR VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 'IA', ?13, ?14, ?15, ?16, ?16, ?16, 0, ?17, ?18, ?19, ?20)",
            values![
                *id, &item.operation, &item.version, &header.external_name, &header.external_message_id, &item.sender,
                &header.original_node, &header.destination, &header.publisher, &item.queue, sequence, &item.subqueue, item.status,
                &header.trail, item.status.in_tables(), &self.stamp, &*MACHINE, &item.lane, header.segments, plan,
            ],
        )?;
        for (segment, number) in message
            .segments
            .iter()
            .zip(message.chunk.map_or(1, |chunk| chunk.number)..)
        {
            self.insert_segment(*id, number, 0, segment)?;
        }
        match item.status {
            Status::Done => self.make_contracts(item, &header.plan.destinations),
            Status::New => self.join_lane(Lane::of(&item)),
            _ => self.settle_lane(Lane::of(&item)),
        }
    }

    /// Adds a later segment, and releases the message with its last. Returns what is wrong, if anything is.
    fn add_segment(
        &mut self,
        id: TransactionId,
        message: &NewMessage,
    ) -> Result<Option<&'static str>> {
        let waiting = find_in(self.database, Kind::Instance, false, id)?
            .filter(|instance| instance.status == Status::Hold);
        let Some(mut instance) = waiting else {
            return Ok(Some("it was released or cancelled without this segment"));
        };
        if instance.version != message.version || instance.queue != message.queue {
            return Ok(Some("it has another version or queue"));
        }
        let Chunk { number, count } = message.chunk.unwrap_or_default();
        message
            .segments
            .iter()
            .try_for_each(|segment| self.insert_segment(id, number, 0, segment))?;
        if segments_present(self.database, false, id)? == count {
            self.set_status(&mut instance, Status::New, 0)?;
            self.settle_lane(Lane::of(&instance))?;
            self.effects.made_work = true;
        }
        Ok(None)
    }

    /// A message that goes nowhere still gets one subscription contract.
    pub(super) fn make_contracts(
        &mut self,
        mut item: Item,
        destinations: &[PlannedContract],
    ) -> Result<()> {
        if destinations.is_empty() {
            self.insert_contract(&mut item, &PlannedContract::discard())?;
        }
        destinations
            .iter()
            .try_for_each(|destination| self.insert_contract(&mut item, destination))
    }

    /// Turns `item`, the instance or another of its contracts, into a new contract.
    pub(super) fn insert_contract(
        &mut self,
        item: &mut Item,
        destination: &PlannedContract,
    ) -> Result<()> {
        (item.id, item.kind) = (TransactionId::generate(), destination.kind);
        item.target.clone_from(&destination.target);
        let has_nothing_to_do = destination.is_discard();
        item.status = if has_nothing_to_do && self.is_clear(Lane::of(item))? {
            Status::Done
        } else {
            Status::New
        };
        let kind = if item.kind == Kind::Publication {
            RoutingType::OutboundAsync
        } else {
            RoutingType::InboundAsync
        };
        self.count(item, 1);
        self.database.write(
            &table(item.kind).statements().insert_contract,
            values![
                item.id,
                item.instance,
                &item.operation,
                &item.version,
                &item.sender,
                &item.target,
                &destination.routing,
                &item.queue,
                item.sequence,
                &item.subqueue,
                kind.word(),
                item.status,
                item.status.in_tables(),
                &self.stamp,
                &*MACHINE,
                &item.lane,
            ],
        )?;
        if item.status == Status::New {
            self.join_lane(Lane::of(item))
        } else {
            Ok(())
        }
    }
}
