//! PROCESSREQUEST: scheduling a process, and asking how it goes.

mod messages;
mod run;

use std::collections::BTreeMap;

use jiff::Timestamp;
use messages::FIND_TEXTS;
pub(super) use messages::offers;
use run::{Course, Run, Update};
pub use run::{Process, RunStatus};

use super::request::{Element, whole_number};
use super::{Call, Instance, failure, unknown, xml_reply};
use crate::body::Payload;
use crate::body::rowset::FieldType;
use crate::model::{ANONYMOUS, Reason, Refusal};
use crate::records::Field;

/// For one space. The oldest makes room.
const MAX_RUNS: usize = 10_000;
/// What a run takes besides the texts that its caller gave.
const RUN_OVERHEAD: usize = 512;

/// The ways to call the service.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Schedule,
    Get,
    Find,
    Update,
}

/// The runs of one space, by their instance numbers.
#[derive(Default)]
pub(super) struct Runs {
    by_instance: BTreeMap<usize, Run>,
    last_instance: usize,
}

impl Operation {
    pub(super) fn answer(self, instance: &Instance, call: &mut Call) -> Result<Payload, Refusal> {
        require_user(call)?;
        let names = self.names();
        let document = call.document(names.root)?;
        let request = Element::root(&document);

        let mut runs = instance.runs.lock();
        let now = Timestamp::now();
        let content = match self {
            Self::Schedule => {
                let run = new_run(instance, runs.last_instance + 1, request, call.user)?;
                format!("<ProcessInstance>{}</ProcessInstance>", runs.add(run))
            }
            Self::Get => runs.named_by(request)?.item(now),
            Self::Find => runs.find(request, now)?,
            Self::Update => {
                let is_done = runs.update(request, now)?;
                let status = if is_done { "Success" } else { "Failure" };
                format!("<RequestStatus>{status}</RequestStatus>")
            }
        };
        Ok(xml_reply(&names.reply(&content)))
    }
}

impl Runs {
    /// Returns its instance number.
    fn add(&mut self, run: Run) -> usize {
        if self.by_instance.len() >= MAX_RUNS {
            self.by_instance.pop_first();
        }

        self.last_instance = run.instance;
        self.by_instance.insert(run.instance, run);
        self.last_instance
    }

    fn named_by(&mut self, request: Element) -> Result<&mut Run, Refusal> {
        let number = whole_number("ProcessInstance", &required(request, "ProcessInstance")?)?;
        self.by_instance.get_mut(&number).ok_or_else(|| {
            failure(format!(
                "This space has no ProcessInstance {number}. A run goes when it is deleted, at a \
                 reset or a reload, and after {MAX_RUNS} later ones."
            ))
        })
    }

    /// The items of the runs that meet every condition, newest first.
    fn find(&self, request: Element, now: Timestamp) -> Result<String, Refusal> {
        let number = |name| whole_number(name, &request.value(name));
        let bound = |name| number(name).map(|count| if count == 0 { usize::MAX } else { count });
        let instances = number("ProcessInstanceFrom")?..=bound("ProcessInstanceTo")?;

        let mut conditions = FIND_TEXTS
            .map(|(name, element)| (element, request.value(name)))
            .to_vec();
        conditions.retain(|(_, wanted)| !wanted.is_empty());
        let is_match = |run: &&Run| {
            let mut conditions = conditions.iter();
            instances.contains(&run.instance)
                && conditions.all(|(element, wanted)| run.text_of(element, now) == *wanted)
        };

        let found = self.by_instance.values().rev().filter(is_match);
        let found = found.take(bound("ProcessRequestCount")?);
        Ok(found.map(|run| run.item(now)).collect())
    }

    /// Whether the run's status allowed it.
    fn update(&mut self, request: Element, now: Timestamp) -> Result<bool, Refusal> {
        let update = required(request, "RunStatus")?.parse::<Update>();
        let update = update.map_err(|cause| failure(format!("The RunStatus {cause}.")))?;
        let run = self.named_by(request)?;
        if !run.allows(update, now) {
            return Ok(false);
        }

        match update {
            Update::Hold => run.course = Course::Held,
            Update::Cancel => run.course = Course::CancelledAt(now),
            Update::Restart => run.course = Course::QueuedAt(now.max(run.due)),
            Update::Delete => {
                let instance = run.instance;
                self.by_instance.remove(&instance);
            }
        }
        Ok(true)
    }
}

fn require_user(call: &Call) -> Result<(), Refusal> {
    if !call.user.is_empty() {
        return Ok(());
    }

    let explanation = "A run belongs to a user, and the request names none. Send a \
                       UsernameToken, or HTTP Basic credentials.";
    let refusal = Refusal::new(Reason::NotAuthorized, explanation);
    Err(refusal.with_parameters([ANONYMOUS, call.operation]))
}

fn new_run(
    instance: &Instance,
    number: usize,
    request: Element,
    user: &str,
) -> Result<Run, Refusal> {
    let processes = &instance.application.processes;
    let name = required(request, "JobName").or_else(|_| required(request, "ProcessName"))?;
    let Some(process) = processes.get(&name) else {
        let known = processes.keys().map(String::as_str);
        return Err(unknown("This gateway", "process", &name, known));
    };

    let as_given = |name| (name, request.value(name));
    let details = vec![
        ("RunControlId", required(request, "RunControlId")?),
        ("ProcessType", required(request, "ProcessType")?),
        ("ServerNameRun", request.value("ServerName")),
        ("OperatorId", user.into()),
        as_given("OutputDestinationFormat"),
        as_given("OutputDestinationType"),
    ];
    let size: usize = details.iter().map(|(_, text)| text.len()).sum();

    let now = Timestamp::now();
    let due = run_time(request)?.unwrap_or(now);
    Ok(Run {
        instance: number,
        process: process.clone(),
        requested: now,
        due,
        course: Course::QueuedAt(now.max(due)),
        _room: instance.application.records.reserve(size + RUN_OVERHEAD)?,
        details,
    })
}

/// A time with no zone is in UTC.
fn run_time(request: Element) -> Result<Option<Timestamp>, Refusal> {
    let field = Field {
        name: "RunDateTime".into(),
        kind: FieldType::DateTime,
    };
    let in_utc = field.read(&request.value(&field.name));
    let in_utc = in_utc.map_err(|cause| failure(format!("In RunDateTime, {cause}.")))?;
    Ok(field.show(&in_utc).parse().ok())
}

fn required(request: Element, name: &str) -> Result<String, Refusal> {
    let text = Some(request.value(name)).filter(|text| !text.is_empty());
    text.ok_or_else(|| failure(format!("{} needs a {name}.", request.name())))
}
