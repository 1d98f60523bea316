//! Why an item is where it is.
//!
//! What waits is held up by things that stop its whole lane, such as a pause or an outage, and by
//! the item at the head of that lane. Every item of the lane is told both.

use super::finding::{describe, is_in_outage, pause_in_words};
use super::{Finding, Fix, Monitor, MonitorError, Side, without_cause_of_filtering};
use crate::catalog::today;
use crate::model::{Action, Destination, Kind, Mode, RoutingType, Status};
use crate::store::{Filter, Item, ItemHistory, LaneState, Message, Overview};
use crate::transform::TurnedAway;

/// So many of a handler's contracts in Retry are read to see whether it is down.
const MAX_RETRIES_EXAMINED: usize = 10;

impl Monitor {
    /// For an instance that has contracts, the findings are those of its contracts. One follows for
    /// each routing that turned it away.
    pub async fn why(&self, item: &Item, message: &Message) -> Result<Vec<Finding>, MonitorError> {
        let overview = self.needed_store()?.overview().await?;
        let subjects = if item.kind == Kind::Instance && !message.contracts.is_empty() {
            message.contracts.as_slice()
        } else {
            std::slice::from_ref(message.history_of(item.id))
        };

        let mut findings = Vec::new();
        for history in subjects {
            findings.extend(self.findings(history, message, &overview).await?);
        }
        if item.kind == Kind::Instance {
            let routings = &message.header.plan.screening.turned_away;
            findings.extend(routings.iter().map(|routing| no_contract(item, routing)));
        }
        Ok(findings)
    }

    async fn findings(
        &self,
        history: &ItemHistory,
        message: &Message,
        overview: &Overview,
    ) -> Result<Vec<Finding>, MonitorError> {
        let item = &history.item;
        let destination = item.destination(&self.broker.catalog());
        match item.status {
            Status::New | Status::Retry => self.why_it_waits(history, message, overview).await,
            Status::Done if destination == Some(Destination::Discard) => {
                Ok(vec![self.went_nowhere(item)])
            }
            Status::Cancelled if !item.archived => {
                let mut finding = Finding::from_record(history, message);
                if self.overtaken_by(item).await?.is_some() {
                    finding.explanation += " Later items of its lane are Done, so a resubmit would \
                                            deliver it out of order.";
                }
                Ok(vec![finding])
            }
            _ => Ok(vec![Finding::from_record(history, message)]),
        }
    }

    async fn why_it_waits(
        &self,
        history: &ItemHistory,
        message: &Message,
        overview: &Overview,
    ) -> Result<Vec<Finding>, MonitorError> {
        let item = &history.item;
        let mut findings = self.lane_stoppages(item, overview).await?;
        let is_lane_stopped = !findings.is_empty();

        findings.extend(self.routing_problem(item));

        match self.needed_store()?.lane(item).await? {
            Some(lane) if lane.head.id != item.id => {
                findings.push(self.behind_head(item, &lane, is_lane_stopped).await?);
            }
            Some(lane) if item.status == Status::Retry => {
                findings.push(head_state(history, message, &lane));
            }
            _ if findings.is_empty() => findings.push(Finding::from_record(history, message)),
            _ => {}
        }
        Ok(findings)
    }

    /// What keeps every item of this one's lane from starting.
    async fn lane_stoppages(
        &self,
        item: &Item,
        overview: &Overview,
    ) -> Result<Vec<Finding>, MonitorError> {
        let mut findings = Vec::new();
        for trouble in self.delivery_troubles() {
            let cause = format!("this gateway delivers nothing just now. {trouble}");
            findings.push(waits_because(item, &cause, None));
        }

        for pause in &overview.pauses {
            if pause.stops(item.kind, &item.queue, &item.target) {
                let cause = format!(
                    "{}. It flows on by itself after that is resumed, with no resubmit.",
                    pause_in_words(pause)
                );
                findings.push(Finding {
                    fix: Some(Fix::Resume(pause.clone())),
                    ..waits_because(item, &cause, None)
                });
            }
        }

        // An item in Retry has met the outage itself, and its own record tells of it.
        if item.status == Status::New {
            findings.extend(self.outage(item, overview).await?);
        }
        Ok(findings)
    }

    async fn outage(
        &self,
        item: &Item,
        overview: &Overview,
    ) -> Result<Option<Finding>, MonitorError> {
        let target = &item.target;
        let (what, side) = match item.kind {
            Kind::Publication if overview.nodes_down.contains(target) => ("node", Side::Outward),
            Kind::Subscription if self.is_handler_down(item).await? => ("handler", Side::Inward),
            _ => return Ok(None),
        };

        let cause =
            format!("the {what} {target} is down. It goes out by itself when the {what} is back.");
        Ok(Some(waits_because(item, &cause, Some(side))))
    }

    /// The store has no table of handlers that are down, but their contracts in Retry show it.
    async fn is_handler_down(&self, item: &Item) -> Result<bool, MonitorError> {
        let store = self.needed_store()?;
        let filter = Filter {
            kind: Some(Kind::Subscription),
            statuses: vec![Status::Retry],
            operation: Some(item.operation.clone()),
            target: Some(item.target.clone()),
            limit: MAX_RETRIES_EXAMINED,
            ..Filter::default()
        };

        for other in store.list(filter).await? {
            if let Some(message) = store.message(&other).await?
                && is_in_outage(message.history_of(other.id))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Why today's config has no way to send a contract, if it has none.
    fn routing_problem(&self, item: &Item) -> Option<Finding> {
        let snapshot = self.broker.snapshot();
        let destination = item.destination(&snapshot.config.catalog)?;
        let target = snapshot
            .targets
            .find(&destination, item.name(), Mode::Async);
        let problem = target.err()?.into_refusal().explanation;

        let cause = format!("it will fail when its turn comes. {problem}");
        Some(waits_because(item, &cause, Some(Side::Inward)))
    }

    async fn behind_head(
        &self,
        item: &Item,
        lane: &LaneState,
        is_lane_stopped: bool,
    ) -> Result<Finding, MonitorError> {
        let message = self.message_of(&lane.head).await?;
        let history = message.history_of(lane.head.id);
        let head = &history.item;

        let state = if head.status != Status::New {
            head_state(history, &message, lane)
        } else if let Some(problem) = self.routing_problem(head) {
            problem
        } else if is_lane_stopped {
            waits_because(head, "it waits for the same reason.", None)
        } else {
            Finding::from_record(history, &message)
        };

        let cause = format!(
            "the queue {} is ordered, and an older item heads its lane. {}",
            item.queue, state.explanation
        );
        Ok(Finding {
            fix: state.fix,
            quote: state.quote,
            ..waits_because(item, &cause, state.side)
        })
    }

    fn went_nowhere(&self, item: &Item) -> Finding {
        let catalog = &self.broker.catalog();
        let outbound = RoutingType::OutboundAsync;
        let mut problems = Vec::new();
        for routing in catalog.outbound(item.name(), outbound, today()) {
            if let Err(refusal) = catalog.routing_to(&routing.node, item.name(), outbound) {
                problems.push(refusal.explanation);
            }
        }

        let advice = if problems.is_empty() {
            "To send such messages on, add a [[transaction]] of type OA for a node that they have \
             not been at."
                .into()
        } else {
            problems.join(" ")
        };
        let explanation = format!(
            "{} is Done, and the message went nowhere: when it came, it had no handler and no \
             active outbound routing. {advice}",
            describe(item)
        );
        Finding {
            side: (!problems.is_empty()).then_some(Side::Inward),
            ..Finding::about(item, explanation)
        }
    }
}

fn waits_because(item: &Item, cause: &str, side: Option<Side>) -> Finding {
    let explanation = format!("{} is {}: {cause}", describe(item), item.status.label());
    Finding {
        side,
        ..Finding::about(item, explanation)
    }
}

/// The record of the item that heads a lane, and when it is tried next.
fn head_state(history: &ItemHistory, message: &Message, lane: &LaneState) -> Finding {
    let mut finding = Finding::from_record(history, message);
    if history.item.status == Status::Retry {
        finding.explanation += &format!(" The next try is due at {:.0}.", lane.due);
        finding.fix = Some(Fix::Act(Action::Retry, history.item.id));
    }
    finding
}

fn no_contract(instance: &Item, routing: &TurnedAway) -> Finding {
    let whom = routing.node.as_deref().unwrap_or("anybody");
    let explanation = format!(
        "{} has no contract for {whom}. {}",
        describe(instance),
        routing.explanation
    );
    let finding = Finding::about(instance, explanation);
    Finding {
        node: routing.node.clone().or(finding.node),
        quote: Some((
            routing.explanation.clone(),
            without_cause_of_filtering(&routing.explanation),
        )),
        ..finding
    }
}
