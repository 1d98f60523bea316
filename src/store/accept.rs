//! Taking a message in, and making its contracts.

use bytes::Bytes;

use super::content::segments_present;
use super::destination::PlannedContract;
use super::error::{Result, StoreError};
use super::lane::Lane;
use super::tables::{find_live, item_table};
use super::transaction::{MACHINE, Tx};
use super::value::{columns, values};
use super::{BacklogFull, BacklogLimits, Header, Item, Plan, Store, waiting_bytes};
use crate::body::Payload;
use crate::body::search::Terms;
use crate::model::{Chunk, Kind, RoutingType, Status, TransactionId};

/// Stands between a scope and a name in a stored lane or key.
const SCOPE_SEPARATOR: char = '\u{1F}';

/// An asynchronous message, or one segment of it, that is to be stored.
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
    /// The values of its `search_by` fields.
    pub terms: Terms,
    pub backlog_limits: BacklogLimits,
}

/// What became of a [`NewMessage`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// Stored now, or earlier: the id is the first request's.
    As(TransactionId),
    /// The key belongs to this message, which the request contradicts in the way given.
    Conflict(TransactionId, &'static str),
    /// Not stored. A repeat, and a later segment of a message, never get this.
    NoRoom(BacklogFull),
}

impl Store {
    /// Returns once the message is on disk.
    pub async fn accept(&self, message: NewMessage) -> Result<Accepted> {
        // A message that is larger than the writer's whole queue may have it to itself.
        let bytes = waiting_bytes(&message.segments).min(self.waiting.limit());
        let mut reservation = self.waiting.reservation();
        reservation
            .grow(bytes)
            .map_err(|_| StoreError::new("more is waiting to be written than its queue holds"))?;

        let full = self.make_room(&message).await?;
        let plan = serde_json::to_string(&message.header.plan).map_err(StoreError::new)?;
        let queues = vec![message.queue.clone()];
        let job = move |tx: &mut Tx| {
            let _held_until_written = &reservation;
            match full {
                Some(full) if !tx.has_key_of(&message)? => Ok(Accepted::NoRoom(full)),
                _ => tx.accept(&message, &plan),
            }
        };
        self.writer.run(queues, job).await
    }
}

impl Tx<'_> {
    /// Makes an instance's contracts. A message that goes nowhere still gets one, unless routings
    /// turned it away.
    pub(super) fn make_contracts(&mut self, mut instance: Item, plan: &Plan) -> Result<()> {
        if plan.destinations.is_empty() && plan.screening.turned_away.is_empty() {
            self.insert_contract(&mut instance, &PlannedContract::discard())?;
        }
        for contract in &plan.destinations {
            self.insert_contract(&mut instance, contract)?;
        }
        Ok(())
    }

    /// Takes a new instance its first step: one that is Done gets its contracts, and any other its
    /// place in its lane.
    pub(super) fn start_instance(&mut self, instance: Item, plan: &Plan) -> Result<()> {
        match instance.status {
            Status::Done => self.make_contracts(instance, plan),
            Status::New => self.join_lane(Lane::of(&instance)),
            _ => self.settle_lane(Lane::of(&instance)),
        }
    }

    /// Turns `item`, the instance or another of its contracts, into a new contract.
    pub(super) fn insert_contract(
        &mut self,
        item: &mut Item,
        planned: &PlannedContract,
    ) -> Result<()> {
        item.id = TransactionId::generate();
        item.kind = planned.kind;
        item.target.clone_from(&planned.target);
        item.routing.clone_from(&planned.routing);
        item.status = if planned.is_discard() && self.is_clear(Lane::of(item))? {
            Status::Done
        } else {
            Status::New
        };

        self.insert_contract_row(item)?;
        self.count(item, 1);
        if item.status == Status::New {
            self.join_lane(Lane::of(item))?;
        }
        Ok(())
    }

    /// `plan` is the message's own, as JSON.
    fn accept(&mut self, message: &NewMessage, plan: &str) -> Result<Accepted> {
        let Some((key, digest)) = &message.key else {
            self.insert_instance(message, plan)?;
            return Ok(Accepted::As(message.id));
        };
        let key = message.in_scope(key);
        let chunk = message.chunk.unwrap_or_default();

        let id = match self.look_up_key(message, &key, digest)? {
            Seen::Before(answer) => return Ok(answer),
            Seen::Never => {
                self.insert_instance(message, plan)?;
                message.id
            }
            Seen::OtherSegmentOf(id) => match self.add_segment(id, message)? {
                Accepted::As(id) => id,
                conflict => return Ok(conflict),
            },
        };

        let row = columns![
            "PUBNODE" => &message.sender,
            "IB_OPERATIONNAME" => &message.operation,
            "MESSAGEKEY" => &key,
            "DATACHUNK" => chunk.number,
            "DATACHUNKCOUNT" => chunk.count,
            "IBTRANSACTIONID" => id,
            "DIGEST" => digest.clone(),
        ];
        self.insert("PSIGW_SEEN", row)?;
        Ok(Accepted::As(id))
    }

    /// Whether it is a repeat, or a later segment of a message that is stored.
    fn has_key_of(&mut self, message: &NewMessage) -> Result<bool> {
        let Some((key, digest)) = &message.key else {
            return Ok(false);
        };
        let seen = self.look_up_key(message, &message.in_scope(key), digest)?;
        Ok(!matches!(seen, Seen::Never))
    }

    fn look_up_key(&mut self, message: &NewMessage, key: &str, digest: &Bytes) -> Result<Seen> {
        const THIS_KEY: &str =
            "FROM PSIGW_SEEN WHERE PUBNODE = ?1 AND IB_OPERATIONNAME = ?2 AND MESSAGEKEY = ?3";
        let chunk = message.chunk.unwrap_or_default();
        let names = values![&message.sender, &message.operation, key];

        let sql = format!("SELECT IBTRANSACTIONID, DATACHUNKCOUNT {THIS_KEY} LIMIT 1");
        let Some(mut any_segment) = self.database.read_one(&sql, names)? else {
            return Ok(Seen::Never);
        };
        let id = any_segment.id()?;
        if any_segment.int::<u32>()? != chunk.count {
            let conflict = Accepted::Conflict(id, "it has another number of segments");
            return Ok(Seen::Before(conflict));
        }

        let sql = format!("SELECT DIGEST {THIS_KEY} AND DATACHUNK = ?4");
        let parameters = [&names[..], values![chunk.number]].concat();
        let Some(mut same_segment) = self.database.read_one(&sql, &parameters)? else {
            return Ok(Seen::OtherSegmentOf(id));
        };
        Ok(Seen::Before(if same_segment.blob()? == digest {
            Accepted::As(id)
        } else {
            Accepted::Conflict(id, "its body is different")
        }))
    }

    fn insert_instance(&mut self, message: &NewMessage, plan: &str) -> Result<()> {
        let mut instance = self.new_instance(message);
        let is_whole = message.header.segments as usize == message.segments.len();
        instance.status = if !is_whole {
            Status::Hold
        } else if self.is_clear(Lane::of(&instance))? {
            // With nothing in its way, it gets its contracts in this same commit.
            Status::Done
        } else {
            Status::New
        };

        self.insert_instance_row(&instance, &message.header, plan)?;
        self.count(&instance, 1);
        self.insert_segments(instance.id, message)?;
        self.index_new(message)?;

        self.start_instance(instance, &message.header.plan)
    }

    /// The message's instance, with the next number of its queue.
    fn new_instance(&mut self, message: &NewMessage) -> Item {
        let sequence = self.next_sequence(&message.queue);
        let lane = if message.is_ordered {
            message.in_scope(&message.subqueue)
        } else {
            message.in_scope(&format!("#{sequence}"))
        };

        Item {
            id: message.id,
            kind: Kind::Instance,
            instance: message.id,
            operation: message.operation.clone(),
            version: message.version.clone(),
            sender: message.sender.clone(),
            target: String::new(),
            routing: String::new(),
            queue: message.queue.clone(),
            subqueue: message.subqueue.clone(),
            sequence,
            status: Status::New,
            retries: 0,
            created: self.now,
            updated: self.now,
            machine: String::new(),
            archived: false,
            lane,
        }
    }

    /// Adds a later segment to the instance `id`, and releases that with its last.
    fn add_segment(&mut self, id: TransactionId, message: &NewMessage) -> Result<Accepted> {
        let instance = find_live(self.database, Kind::Instance, id)?;
        let Some(mut instance) = instance.filter(|instance| instance.status == Status::Hold) else {
            let conflict = "it was released or cancelled without this segment";
            return Ok(Accepted::Conflict(id, conflict));
        };
        if instance.version != message.version || instance.queue != message.queue {
            return Ok(Accepted::Conflict(id, "it has another version or queue"));
        }

        self.insert_segments(id, message)?;
        self.index_more(id, &message.terms)?;
        let expected = message.chunk.unwrap_or_default().count;
        if segments_present(self.database, false, id)? == expected {
            self.set_status(&mut instance, Status::New)?;
            self.settle_lane(Lane::of(&instance))?;
            self.effects.made_work = true;
        }
        Ok(Accepted::As(id))
    }

    fn insert_segments(&mut self, instance: TransactionId, message: &NewMessage) -> Result<()> {
        let first = message.chunk.map_or(1, |chunk| chunk.number);
        for (number, body) in (first..).zip(&message.segments) {
            self.insert_original(instance, number, body)?;
        }
        Ok(())
    }

    pub(super) fn insert_instance_row(
        &mut self,
        instance: &Item,
        header: &Header,
        plan: &str,
    ) -> Result<()> {
        let now = self.now_text.clone();
        let row = columns![
            "IBTRANSACTIONID" => instance.id,
            "IB_OPERATIONNAME" => &instance.operation,
            "VERSIONNAME" => &instance.version,
            "EXTOPERATIONNAME" => &header.external_name,
            "EXTERNALMESSAGEID" => &header.external_message_id,
            "PUBNODE" => &instance.sender,
            "ORIGPUBNODE" => &header.original_node,
            "DESTPUBNODE" => &header.destination,
            "PUBLISHER" => &header.publisher,
            "QUEUENAME" => &instance.queue,
            "QUEUESEQID" => instance.sequence,
            "SUBQUEUE" => &instance.subqueue,
            "TRXTYPE" => RoutingType::InboundAsync.word(),
            "PUBSTATUS" => instance.status,
            "PUBROUTINGTRAIL" => &header.trail,
            "STATUSSTRING" => instance.status.in_tables(),
            "CREATEDTTM" => &now,
            "PUBLISHTIMESTAMP" => &now,
            "LASTUPDDTTM" => &now,
            "RETRYCOUNT" => 0,
            "MACHINENAME" => &*MACHINE,
            "PSIGW_LANE" => &instance.lane,
            "PSIGW_SEGMENTS" => header.segments,
            "PSIGW_PLAN" => plan,
        ];
        self.insert(item_table(Kind::Instance).name, row)
    }

    fn insert_contract_row(&mut self, contract: &Item) -> Result<()> {
        let table = item_table(contract.kind);
        let direction = match contract.kind {
            Kind::Publication => RoutingType::OutboundAsync,
            Kind::Subscription | Kind::Instance => RoutingType::InboundAsync,
        };

        let now = self.now_text.clone();
        let row = columns![
            "IBTRANSACTIONID" => contract.id,
            "IBPUBTRANSACTID" => contract.instance,
            "IB_SEGMENTINDEX" => 1,
            "IB_OPERATIONNAME" => &contract.operation,
            "VERSIONNAME" => &contract.version,
            "PUBNODE" => &contract.sender,
            table.target => &contract.target,
            "ROUTINGDEFNNAME" => &contract.routing,
            "QUEUENAME" => &contract.queue,
            "QUEUESEQID" => contract.sequence,
            "SUBQUEUE" => &contract.subqueue,
            "TRXTYPE" => direction.word(),
            table.status => contract.status,
            "STATUSSTRING" => contract.status.in_tables(),
            "CREATEDTTM" => &now,
            "PUBLISHTIMESTAMP" => &now,
            "LASTUPDDTTM" => &now,
            "RETRYCOUNT" => 0,
            "MACHINENAME" => &*MACHINE,
            "PSIGW_LANE" => &contract.lane,
        ];
        self.insert(table.name, row)
    }
}

/// Whether a request's key has come before.
enum Seen {
    Never,
    /// With another segment of this instance.
    OtherSegmentOf(TransactionId),
    /// In a way that leaves nothing to store.
    Before(Accepted),
}

impl NewMessage {
    /// How many contracts it leaves for the dispatcher.
    pub fn deliveries(&self) -> usize {
        self.header.plan.destinations.len()
    }

    /// A lane's name or a key, as it is stored.
    fn in_scope(&self, name: &str) -> String {
        in_scope(&self.scope, name)
    }
}

pub(super) fn in_scope(scope: &str, name: &str) -> String {
    match scope {
        "" => name.to_owned(),
        _ => format!("{scope}{SCOPE_SEPARATOR}{name}"),
    }
}
