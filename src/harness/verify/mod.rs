//! Checks what arrived against what a test expects, waiting if it may.

mod expectation;
mod matcher;

use std::sync::Arc;
use std::time::Duration;

pub use expectation::Expectation;
use expectation::VerifyFailure;
use indexmap::IndexSet;
use matcher::{Matcher, NOTHING_CAME, Seen};
use serde::Serialize;
use tokio::time::Instant;

use super::{Harness, Space};
use crate::broker::Broker;
use crate::cpu_pool;
use crate::model::{Reason, Status, TransactionId, list};

const POLL: Duration = Duration::from_millis(10);

#[derive(Serialize)]
pub struct Verdict {
    pub ok: bool,
    pub count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    pub warning: Option<String>,
}

impl Harness {
    /// The error is a mistake in the expectation itself.
    pub async fn verify(
        &self,
        space: &Arc<Space>,
        broker: &Broker,
        expected: Expectation,
    ) -> Result<Verdict, String> {
        let status = expected.status;
        let wait = expected.within.unwrap_or_default().0;
        expected.check(wait, status.is_some() && broker.store().is_none())?;
        let matchers = [&expected]
            .into_iter()
            .chain(&expected.order)
            .map(|own| Matcher::new(own, &expected, broker.memory()));
        let matchers = Arc::new(matchers.collect::<Result<Vec<_>, _>>()?);
        let (deadline, mut seen) = (Instant::now() + wait, Vec::<Seen>::new());
        // What was evicted after it was read here is no loss.
        let lost = self.journal.read(space, u64::MAX).1;
        let mut settled = IndexSet::new();
        loop {
            let is_over = Instant::now() >= deadline;
            let (fresh, evictions) = self
                .journal
                .read(space, seen.last().map_or(0, |last| last.number));
            let missed_some = evictions.count > lost.count + seen.len() as u64;
            let (work, all) = (
                fresh
                    .iter()
                    .flat_map(|(_, entry)| &entry.bodies)
                    .map(|body| body.size() + 500)
                    .sum(),
                matchers.clone(),
            );
            let examine = move |(number, entry)| Seen::new(number, entry, &all);
            seen.extend(
                cpu_pool::run_if_large(work, || fresh.into_iter().map(examine).collect::<Vec<_>>())
                    .await,
            );
            let found_no_room = |seen: &Seen| {
                seen.shortage
                    .as_ref()
                    .is_some_and(|refusal| refusal.reason == Reason::Busy)
            };
            if let Some(first) = seen.iter().position(found_no_room).filter(|_| !is_over) {
                seen.truncate(first);
                tokio::time::sleep_until(deadline.min(Instant::now() + POLL * 10)).await;
                continue;
            }

            let counted: Vec<_> = seen
                .iter()
                .filter(|seen| seen.matches[0] && seen.entry.is_accepted())
                .collect();
            let mut result = expected.judge(
                &counted,
                &seen,
                &matchers[0],
                if missed_some || lost.count > 0 {
                    &evictions
                } else {
                    &lost
                },
            );
            if let (Ok(()), Some(status)) = (&result, status) {
                result = reached(broker, &counted, status, &mut settled).await;
            }
            // That nothing comes can only be known at the deadline.
            let awaits_silence = expected.count == Some(0)
                || expected.messages == Some(0)
                || !expected.wants_requests();
            let count = counted.len();
            match result {
                Ok(()) if is_over || !awaits_silence => {
                    let warning = (seen.is_empty() && lost.count == 0).then(|| NOTHING_CAME.into());
                    return Ok(Verdict {
                        ok: true,
                        count,
                        explanation: None,
                        warning,
                    });
                }
                Err(VerifyFailure {
                    problem,
                    may_change,
                    step,
                }) if is_over || !may_change => {
                    let if_matching = if step > 1 {
                        "it matches, but came too early"
                    } else {
                        "it matches"
                    };
                    let shown =
                        cpu_pool::run(move || matchers[step].describe(&seen, if_matching)).await;
                    return Ok(Verdict {
                        ok: false,
                        count,
                        explanation: Some(format!("{problem}\n{shown}")),
                        warning: None,
                    });
                }
                _ => tokio::time::sleep_until(deadline.min(Instant::now() + POLL)).await,
            }
            space.touch();
        }
    }
}

/// Done means all of a message's contracts. Any other status means one of them, or the instance.
async fn reached(
    broker: &Broker,
    counted: &[&Seen],
    wanted: Status,
    settled: &mut IndexSet<TransactionId>,
) -> Result<(), VerifyFailure> {
    for seen in counted {
        let id = seen.entry.message();
        if settled.contains(&id) {
            continue;
        }
        let unknown = |error| {
            VerifyFailure::so_far(format!(
                "{} has no status, as only stored asynchronous messages do: {error}.",
                seen.label()
            ))
        };
        let message = broker
            .message_of(&broker.item(id).await.map_err(unknown)?)
            .await
            .map_err(unknown)?;
        let items = if message.contracts.is_empty() {
            std::slice::from_ref(&message.instance)
        } else {
            &message.contracts
        };
        let has_it = |history: &crate::store::ItemHistory| history.item.status == wanted;
        if !(if wanted == Status::Done {
            items.iter().all(has_it)
        } else {
            items.iter().any(has_it)
        }) {
            let findings = broker
                .why(&message.instance.item, &message)
                .await
                .unwrap_or_default();
            let why: Vec<_> = findings
                .into_iter()
                .map(|finding| finding.explanation)
                .collect();
            let actual = list(items.iter().map(|history| history.item.status.label()));
            return Err(VerifyFailure::so_far(format!(
                "Expected {} to be {}, and it is {actual}. {}",
                seen.label(),
                wanted.label(),
                why.join(" ")
            )));
        }
        settled.insert(id);
    }
    Ok(())
}
