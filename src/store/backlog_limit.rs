//! The optional bounds on what waits to be delivered.
//!
//! Measuring the backlog for each message would cost more than storing it. So new messages are
//! added to the last measurement, and the store is asked again only when that sum nears a bound.

use std::time::Instant;

use super::database::Database;
use super::error::Result;
use super::tables::ITEM_TABLES;
use super::value::values;
use super::{NewMessage, Store};
use crate::model::Status;

/// Other gateways add to the backlog too, so it is measured after each such part of a bound.
const MEASUREMENTS_PER_BOUND: u64 = 16;
/// A full backlog is left alone for this many times as long as measuring it took.
const REST_FACTOR: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub struct BacklogLimits {
    /// Unfinished instances and contracts.
    pub items: Option<u64>,
    /// The stored bodies of their messages.
    pub bytes: Option<u64>,
}

/// A bound that has been reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BacklogFull {
    Items(u64),
    Bytes(u64),
}

/// What this process knows of the backlog.
pub(super) struct BacklogGauge {
    limits: BacklogLimits,
    measured: Amount,
    /// Since it was measured.
    added: Amount,
    rests_until: Instant,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    items: u64,
    bytes: u64,
}

impl Store {
    /// The bound that the backlog has reached, if any.
    pub async fn backlog_full(&self, limits: BacklogLimits) -> Result<Option<BacklogFull>> {
        self.add_to_backlog(limits, Amount::default()).await
    }

    /// Counts the message in, unless the backlog is full.
    pub(super) async fn make_room(&self, message: &NewMessage) -> Result<Option<BacklogFull>> {
        // A message that goes nowhere is done at once.
        if message.deliveries() == 0 {
            return Ok(None);
        }

        let bodies = message.segments.iter();
        let amount = Amount {
            items: message.deliveries() as u64,
            bytes: bodies.map(|body| body.zlib().len() as u64).sum(),
        };
        self.add_to_backlog(message.backlog_limits, amount).await
    }

    async fn add_to_backlog(
        &self,
        limits: BacklogLimits,
        amount: Amount,
    ) -> Result<Option<BacklogFull>> {
        if limits.items.is_none() && limits.bytes.is_none() {
            return Ok(None);
        }

        let mut known = self.backlog.lock().await;
        let gauge = match &mut *known {
            Some(gauge) if gauge.limits == limits && !gauge.is_stale() => gauge,
            unknown => unknown.insert(self.measure_backlog(limits).await?),
        };

        let full = limits.reached_by(gauge.measured);
        if full.is_none() {
            gauge.added = gauge.added.plus(amount);
        }
        Ok(full)
    }

    async fn measure_backlog(&self, limits: BacklogLimits) -> Result<BacklogGauge> {
        let started = Instant::now();
        let measure = move |database: &mut dyn Database| {
            Ok(Amount {
                items: unfinished_items(database)?,
                bytes: limits.bytes.map_or(Ok(0), |_| unfinished_bytes(database))?,
            })
        };
        let measured = self.read(&self.deliveries, measure).await?;

        Ok(BacklogGauge {
            limits,
            measured,
            added: Amount::default(),
            rests_until: Instant::now() + started.elapsed() * REST_FACTOR,
        })
    }
}

impl BacklogGauge {
    fn is_stale(&self) -> bool {
        if self.limits.reached_by(self.measured).is_some() {
            return Instant::now() >= self.rests_until;
        }

        let scaled = Amount {
            items: self.added.items * MEASUREMENTS_PER_BOUND,
            bytes: self.added.bytes * MEASUREMENTS_PER_BOUND,
        };
        let estimate = self.measured.plus(self.added);
        self.limits.reached_by(estimate).is_some() || self.limits.reached_by(scaled).is_some()
    }
}

impl BacklogLimits {
    fn reached_by(self, amount: Amount) -> Option<BacklogFull> {
        let items = self.items.filter(|limit| amount.items >= *limit);
        let bytes = self.bytes.filter(|limit| amount.bytes >= *limit);
        items
            .map(BacklogFull::Items)
            .or(bytes.map(BacklogFull::Bytes))
    }
}

impl Amount {
    fn plus(self, other: Self) -> Self {
        Self {
            items: self.items + other.items,
            bytes: self.bytes + other.bytes,
        }
    }
}

/// As what follows "The backlog has reached".
impl std::fmt::Display for BacklogFull {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Items(limit) => write!(out, "{limit} items (limits.backlog)"),
            Self::Bytes(limit) => {
                write!(out, "{} (limits.backlog_size)", bytesize::ByteSize(limit))
            }
        }
    }
}

fn unfinished_items(database: &mut dyn Database) -> Result<u64> {
    let sql = "SELECT CAST(COALESCE(SUM(ITEMS), 0) AS BIGINT) FROM PSIGW_COUNT \
               WHERE STATUS NOT IN (?1, ?2)";
    Ok(database.read_count(sql, values![Status::Done, Status::Cancelled])? as u64)
}

/// It reads every unfinished item, and no body.
fn unfinished_bytes(database: &mut dyn Database) -> Result<u64> {
    let instances = ITEM_TABLES.each_ref().map(|table| {
        let unfinished = table.is_unfinished();
        format!(
            "SELECT {} FROM {} WHERE {unfinished}",
            table.instance, table.name
        )
    });
    let sql = format!(
        "SELECT CAST(COALESCE(SUM(LENGTH(MIMEDATALONG)), 0) AS BIGINT) FROM PSAPMSGPUBDATA \
         WHERE IBTRANSACTIONID IN ({})",
        instances.join(" UNION ALL ")
    );
    Ok(database.read_count(&sql, &[])? as u64)
}
