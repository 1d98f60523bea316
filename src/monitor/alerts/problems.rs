//! What is worth an alert. A text has names from the config, counts and ids, and nothing that a
//! sender or a target wrote.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ledger::age_at;
use crate::model::{Kind, keywords};
use crate::monitor::Fix;
use crate::monitor::backlog::{Backlog, Channel};
use crate::monitor::finding::{pause_in_words, target_in_words};
use crate::monitor::health::SEGMENT_GRACE;
use crate::store::Pause;

keywords! {
    pub enum Trouble {
        Blocked = "blocked",
        Down = "down",
        Backlog = "backlog",
        Reload = "reload",
        Store = "store",
    }
}

/// What tells one problem from another.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Subject {
    problem: Trouble,
    kind: Option<Kind>,
    /// A node or a handler.
    target: Option<String>,
    queue: Option<String>,
    /// What is paused, for a backlog behind a pause.
    pause: Option<String>,
}

/// A problem as it is now.
#[derive(Clone)]
pub(super) struct Problem {
    pub subject: Subject,
    pub text: String,
}

impl Subject {
    pub fn of_gateway(problem: Trouble) -> Self {
        Self {
            problem,
            kind: None,
            target: None,
            queue: None,
            pause: None,
        }
    }

    fn of_target(problem: Trouble, kind: Kind, target: &str) -> Self {
        Self {
            kind: Some(kind),
            target: (kind != Kind::Instance).then(|| target.into()),
            ..Self::of_gateway(problem)
        }
    }

    fn of_channel(problem: Trouble, channel: &Channel) -> Self {
        Self {
            queue: Some(channel.queue.clone()),
            ..Self::of_target(problem, channel.kind, &channel.target)
        }
    }

    /// For the notice of its end.
    pub fn in_the_past(&self) -> String {
        let name = self.target.as_deref().unwrap_or_default();
        let target = target_in_words(self.kind.unwrap_or(Kind::Instance), name);
        let queue = self.queue.as_deref().unwrap_or_default();

        match (self.problem, &self.pause) {
            (Trouble::Blocked, _) => format!("a lane to {target} was blocked in the queue {queue}"),
            (Trouble::Down, _) => format!("{target} was down or failing"),
            (Trouble::Backlog, Some(pause)) => format!("messages waited behind the paused {pause}"),
            (Trouble::Backlog, None) => format!("{target} had an old backlog in the queue {queue}"),
            (Trouble::Reload, _) => "a changed config was refused".into(),
            (Trouble::Store, _) => "the store had trouble".into(),
        }
    }
}

pub(super) fn refused_reload(gateways: &[String]) -> Option<Problem> {
    let text = format!(
        "A changed config was refused by {}, and the old one stays in force. A restart would fail. \
         The gateway's log has each mistake.",
        gateways.join(" and ")
    );
    (!gateways.is_empty()).then(|| Problem {
        subject: Subject::of_gateway(Trouble::Reload),
        text,
    })
}

/// What waits behind a blocked lane or a target that is down is part of that problem.
pub(super) fn in_backlog(backlog: &Backlog, max_age: Duration, now: Timestamp) -> Vec<Problem> {
    let failing = backlog.failing.iter();
    let mut problems: Vec<_> = failing
        .map(|(kind, target)| down(backlog, *kind, target))
        .collect();
    let mut behind_pauses: BTreeMap<String, (&Pause, i64)> = BTreeMap::new();

    for channel in &backlog.channels {
        // An instance is on Hold while its segments are on their way.
        let is_in_grace = channel.kind == Kind::Instance
            && channel
                .oldest
                .is_some_and(|oldest| oldest + SEGMENT_GRACE > now);
        if channel.blocked > 0 && !is_in_grace {
            problems.push(blocked(channel));
        }

        let is_old = |oldest: &Timestamp| *oldest + max_age <= now;
        let Some(oldest) = channel.oldest_in_open_lane.filter(is_old) else {
            continue;
        };
        if backlog
            .failing
            .contains(&(channel.kind, channel.target.clone()))
        {
            continue;
        }

        let overview = &backlog.overview;
        match overview.pause_of(channel.kind, &channel.queue, &channel.target) {
            Some(pause) => {
                behind_pauses
                    .entry(pause.to_string())
                    .or_insert((pause, 0))
                    .1 += channel.unfinished;
            }
            None => problems.push(old_backlog(channel, oldest, now)),
        }
    }

    let paused = behind_pauses.into_values();
    problems.extend(paused.map(|(pause, waiting)| behind_pause(pause, waiting)));
    problems
}

fn down(backlog: &Backlog, kind: Kind, target: &str) -> Problem {
    let own = backlog
        .channels
        .iter()
        .filter(|it| it.kind == kind && it.target == target);
    let waiting: i64 = own.map(|channel| channel.unfinished).sum();
    let whom = target_in_words(kind, target);

    let state = if backlog.overview.is_down(kind, target) {
        format!("Nothing is delivered, because {whom} is down")
    } else {
        format!("Deliveries to {whom} keep failing")
    };
    Problem {
        subject: Subject::of_target(Trouble::Down, kind, target),
        text: format!(
            "{state}. Messages that wait for it: {waiting}. They are tried again by themselves."
        ),
    }
}

fn blocked(channel: &Channel) -> Problem {
    let lanes = match channel.blocked_lanes {
        0 | 1 => "A lane".into(),
        count => format!("Each of {count} lanes"),
    };
    let text = format!(
        "{lanes} to {} is blocked in the queue {}. Items that need a person: {}, of {} unfinished. \
         `psigw monitor health` gives the cause and the fix.",
        target_in_words(channel.kind, &channel.target),
        channel.queue,
        channel.blocked,
        channel.unfinished,
    );
    Problem {
        subject: Subject::of_channel(Trouble::Blocked, channel),
        text,
    }
}

fn old_backlog(channel: &Channel, oldest: Timestamp, now: Timestamp) -> Problem {
    let text = format!(
        "The oldest message for {} in the queue {} has waited for {}. Unfinished: {}.",
        target_in_words(channel.kind, &channel.target),
        channel.queue,
        age_at(oldest, now),
        channel.unfinished,
    );
    Problem {
        subject: Subject::of_channel(Trouble::Backlog, channel),
        text,
    }
}

fn behind_pause(pause: &Pause, waiting: i64) -> Problem {
    let text = format!(
        "The backlog is old, because {}. Unfinished: {waiting}. `{}` ends the pause.",
        pause_in_words(pause),
        Fix::Resume(pause.clone()).command()
    );
    let subject = Subject {
        pause: Some(pause.to_string()),
        ..Subject::of_gateway(Trouble::Backlog)
    };
    Problem { subject, text }
}
