//! Handing out the work that is due: contracts to workers, and waiting instances to be routed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::content::{Content, usual_content, usual_content_query};
use super::error::{Cause, Result, StoreError};
use super::lane::{Lane, THIS_LANE};
use super::tables::{header_of, item_table};
use super::transaction::Tx;
use super::value::{Row, read_all, values};
use super::{DispatchBatch, Item, TargetId};
use crate::model::{Kind, Status, TransactionId};

/// How many instances of one queue get their contracts in one turn.
const MAX_ROUTED_PER_TURN: usize = 256;

/// How long a lane whose head cannot be read waits for the next look.
pub const DAMAGED_LANE_DELAY: Duration = Duration::from_secs(3);

/// The right to work on the head of one lane. It lasts while it is renewed.
#[derive(Clone, Debug)]
pub struct Claim {
    pub item: Arc<Item>,
    pub(super) token: TransactionId,
}

/// A contract for a worker.
pub struct Assignment {
    pub claim: Claim,
    /// If it was small enough to be read along with the claim.
    pub content: Option<Content>,
}

/// The work that one turn hands out.
#[derive(Default)]
pub struct Claims {
    pub assignments: Vec<Assignment>,
    /// Work was passed over because another process had its queue.
    pub was_contended: bool,
    /// What is wrong with the head of a lane that was passed over.
    pub damage: Option<StoreError>,
    /// The time of the turn's statements, without any wait for the writer.
    pub took: Duration,
}

/// The lanes that one queue has for one target's name.
struct Channel {
    kind: Kind,
    target: String,
    queue: String,
}

/// What is left to hand out in a turn, and what has been.
struct Turn<'b> {
    batch: &'b DispatchBatch,
    capacities: HashMap<TargetId, usize>,
    claims: Claims,
}

impl Tx<'_> {
    pub(super) fn hand_out(&mut self, batch: &DispatchBatch) -> Result<Claims> {
        if batch.default_capacity == 0 {
            return Ok(Claims::default());
        }

        let mut channels = self.due_channels()?;
        // So that one busy queue does not take all of a target's workers for good.
        fastrand::shuffle(&mut channels);

        let mut turn = Turn {
            batch,
            capacities: batch.capacity.clone(),
            claims: Claims::default(),
        };
        for channel in &channels {
            if self.is_paused(channel.kind, &channel.queue, &channel.target) {
                continue;
            }

            if channel.kind != Kind::Instance {
                self.claim_in(channel, &mut turn)?;
            } else if self.try_lock(&channel.queue)? {
                self.route_instances(channel, &mut turn.claims)?;
            } else {
                turn.claims.was_contended = true;
            }
        }
        Ok(turn.claims)
    }

    /// The counts name every channel, and are far fewer than the lanes.
    fn due_channels(&mut self) -> Result<Vec<Channel>> {
        let sql = "SELECT KIND, TARGET, QUEUENAME \
                   FROM (SELECT DISTINCT KIND, TARGET, QUEUENAME FROM PSIGW_COUNT) C \
                   WHERE (SELECT MIN(DUE) FROM PSIGW_LANE L WHERE L.KIND = C.KIND \
                   AND L.TARGET = C.TARGET AND L.QUEUENAME = C.QUEUENAME) <= ?1";
        read_all(self.database.read(sql, values![self.now])?, |row| {
            Ok(Channel {
                kind: row.kind()?,
                target: row.text()?,
                queue: row.text()?,
            })
        })
    }

    fn claim_in(&mut self, channel: &Channel, turn: &mut Turn) -> Result<()> {
        let targets = self.targets_in(channel)?;
        for target in &targets {
            let capacity = turn.capacities.entry(target.clone());
            let capacity = capacity.or_insert(turn.batch.default_capacity);
            if *capacity == 0 {
                continue;
            }
            if !self.try_lock(&channel.queue)? {
                turn.claims.was_contended = true;
                break;
            }

            let operation = match target {
                TargetId::Handler { operation, .. } if targets.len() > 1 => {
                    Some(operation.as_str())
                }
                _ => None,
            };
            let names = self.due_lanes(channel, operation, *capacity)?;
            let lanes: Vec<_> = names.iter().map(|name| channel.lane(name)).collect();
            let claims = self.claim_heads(&lanes, turn.batch.lease, &mut turn.claims)?;
            *capacity -= claims.len();

            let mut assignments: Vec<_> = claims.into_iter().map(Assignment::new).collect();
            if turn.batch.reads_contents {
                self.read_contents(&mut assignments)?;
            }
            turn.claims.assignments.extend(assignments);
        }
        Ok(())
    }

    /// A node has a channel to itself. Handlers of one name share it if they share a queue.
    fn targets_in(&mut self, channel: &Channel) -> Result<Vec<TargetId>> {
        let Channel {
            kind,
            target,
            queue,
        } = channel;
        if *kind == Kind::Publication {
            return Ok(vec![TargetId::Node(target.clone())]);
        }

        let sql = "SELECT DISTINCT IB_OPERATIONNAME FROM PSIGW_COUNT WHERE KIND = ?1 \
                   AND TARGET = ?2 AND QUEUENAME = ?3 AND STATUS IN (?4, ?5, ?6, ?7) AND ITEMS > 0";
        let parameters = values![
            *kind,
            target,
            queue,
            Status::New,
            Status::Retry,
            Status::Started,
            Status::Working,
        ];
        read_all(self.database.read(sql, parameters)?, |row| {
            Ok(TargetId::new(*kind, target, &row.text()?))
        })
    }

    /// The names of the lanes that are due, or only of those that `operation` heads.
    fn due_lanes(
        &mut self,
        channel: &Channel,
        operation: Option<&str>,
        limit: usize,
    ) -> Result<Vec<String>> {
        let mut parameters = values![
            channel.kind,
            &channel.target,
            &channel.queue,
            self.now,
            limit
        ]
        .to_vec();
        let mut of_operation = String::new();
        if let Some(operation) = operation {
            let table = item_table(channel.kind);
            parameters.push(operation.into());
            of_operation = format!(
                "AND ?6 = (SELECT IB_OPERATIONNAME FROM {} C WHERE {} = L.TARGET \
                 AND C.QUEUENAME = L.QUEUENAME AND PSIGW_LANE = L.LANE AND {} \
                 ORDER BY QUEUESEQID LIMIT 1)",
                table.name,
                table.target,
                table.is_unfinished()
            );
        }

        let sql = format!(
            "SELECT LANE FROM PSIGW_LANE L WHERE KIND = ?1 AND TARGET = ?2 AND QUEUENAME = ?3 \
             AND DUE <= ?4 {of_operation} ORDER BY DUE LIMIT ?5"
        );
        read_all(self.database.read(&sql, &parameters)?, Row::text)
    }

    /// Takes the heads of due lanes. One that is Started or Working has lost its worker, and is
    /// taken over.
    fn claim_heads(
        &mut self,
        lanes: &[Lane],
        lease: Duration,
        outcome: &mut Claims,
    ) -> Result<Vec<Claim>> {
        let queries: Vec<_> = lanes.iter().map(|lane| lane.front_query(1)).collect();
        let heads = self.database.read_together(&queries)?;

        let mut claims = Vec::new();
        for (&lane, rows) in lanes.iter().zip(heads) {
            let claimed = rows.and_then(|rows| {
                let head = item_table(lane.kind).items(false, rows)?.pop();
                self.claim(lane, head, lease)
            });
            claims.extend(self.pass_over_damage(claimed, lane, outcome)?);
        }
        Ok(claims)
    }

    fn claim(&mut self, lane: Lane, head: Option<Item>, lease: Duration) -> Result<Option<Claim>> {
        static TAKE: LazyLock<String> = LazyLock::new(|| {
            format!("UPDATE PSIGW_LANE SET CLAIM = ?5, DUE = ?6 WHERE {THIS_LANE}")
        });

        let Some(mut item) = head.filter(|head| !head.status.is_blocked()) else {
            self.release(&[(lane, Duration::ZERO)])?;
            return Ok(None);
        };

        let token = TransactionId::generate();
        self.write(&TAKE, &lane.key_and(values![token, self.now + lease]))?;

        self.set_status(&mut item, Status::Started)?;
        Ok(Some(Claim {
            item: item.into(),
            token,
        }))
    }

    /// Reading here spares each worker a transaction of its own, on another thread.
    fn read_contents(&mut self, assignments: &mut [Assignment]) -> Result<()> {
        let query = |assignment: &Assignment| usual_content_query(&assignment.claim.item);
        let queries: Vec<_> = assignments.iter().map(query).collect();

        let contents = self.database.read_together(&queries)?;
        for (assignment, rows) in assignments.iter_mut().zip(contents) {
            assignment.content = usual_content(rows);
        }
        Ok(())
    }

    /// Makes the contracts of the instances that wait at the fronts of a queue's lanes.
    fn route_instances(&mut self, channel: &Channel, claims: &mut Claims) -> Result<()> {
        let mut remaining = MAX_ROUTED_PER_TURN;
        for name in self.due_lanes(channel, None, remaining)? {
            let lane = channel.lane(&name);
            let routed = self.route_lane(lane, remaining);
            remaining -= self.pass_over_damage(routed, lane, claims)?;
            if remaining == 0 {
                break;
            }
        }
        Ok(())
    }

    /// A row that cannot be read holds up its own lane, and no other.
    fn pass_over_damage<T: Default>(
        &mut self,
        result: Result<T>,
        lane: Lane,
        claims: &mut Claims,
    ) -> Result<T> {
        match result {
            Err(error) if error.cause == Cause::Damaged => {
                self.set_due(lane, (self.now + DAMAGED_LANE_DELAY).into())?;
                claims.damage = Some(error);
                Ok(T::default())
            }
            other => other,
        }
    }

    /// Returns how many instances it routed.
    fn route_lane(&mut self, lane: Lane, limit: usize) -> Result<usize> {
        let mut routed = 0;
        for mut instance in lane.front(self.database, limit)? {
            if instance.status.is_blocked() {
                break;
            }

            let plan = header_of(self.database, false, instance.id)?.plan;
            self.set_status(&mut instance, Status::Done)?;
            self.make_contracts(instance, &plan)?;
            self.effects.made_work = true;
            routed += 1;
        }

        self.settle_lane(lane)?;
        Ok(routed)
    }
}

impl Assignment {
    fn new(claim: Claim) -> Self {
        Self {
            claim,
            content: None,
        }
    }
}

impl Channel {
    fn lane<'a>(&'a self, name: &'a str) -> Lane<'a> {
        Lane {
            kind: self.kind,
            target: &self.target,
            queue: &self.queue,
            name,
        }
    }
}
