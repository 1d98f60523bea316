//! A routing's `transform`: stylesheets, templates and commands, each fed by the last.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde::de::IgnoredAny;

use super::job::{Job, Output, StepError};
use super::{Program, Stylesheet};
use crate::body::{self, Expect, Segment, text, xml};
use crate::cpu_pool;
use crate::model::{Reason, Refusal, clip};
use crate::stub::{Call, Escape, Template};

/// The extensions that can stand before `.jinja`, with the escaping and the Content-Type of each.
const TEMPLATE_KINDS: [(&str, Escape, &str); 6] = [
    ("xml", Escape::Xml, "text/xml; charset=UTF-8"),
    ("json", Escape::Json, "application/json; charset=UTF-8"),
    ("csv", Escape::Csv, "text/csv; charset=UTF-8"),
    (
        "tsv",
        Escape::Csv,
        "text/tab-separated-values; charset=UTF-8",
    ),
    ("html", Escape::Xml, "text/html; charset=UTF-8"),
    ("txt", Escape::None, "text/plain; charset=UTF-8"),
];
const MAX_REASON_CHARS: usize = 300;

/// Steps in their order. There may be none.
#[derive(Default)]
pub struct Steps(pub Vec<Step>);

/// One way of making a body from another.
#[derive(Clone)]
pub struct Step {
    /// Its file or its program, as the config gives it.
    name: String,
    kind: Kind,
    /// A template stops the steps only by a tag of its own, and never by a value that looks like one.
    may_stop: bool,
}

/// What steps made of a body.
pub enum Outcome {
    Kept(Call),
    /// A step gave only white space. The text names it.
    Empty(String),
    /// A step gave a `Filter`. The text names it, and its reason.
    Filtered(String),
}

#[derive(Clone)]
enum Kind {
    Stylesheet(Stylesheet),
    Template {
        template: Arc<Template>,
        content_type: Option<&'static str>,
    },
    Command(Program),
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there is a first step, and it does not need XML.
    pub fn take_any_text(&self) -> bool {
        let first = self.0.first();
        first.is_some_and(|step| !matches!(step.kind, Kind::Stylesheet(_)))
    }

    /// Whether a template reads the request's headers or its query.
    pub fn read_request(&self) -> bool {
        self.0.iter().any(
            |step| matches!(&step.kind, Kind::Template { template, .. } if template.reads_request()),
        )
    }

    /// `number` is the piece's or the segment's, which a template sees as `call`.
    pub async fn run(&self, job: &Job, mut body: Call, number: u32) -> Result<Outcome, Refusal> {
        for step in &self.0 {
            let result = step.run(job, body, number).await;
            match result.map_err(|error| step.explain(error))? {
                Outcome::Kept(result) => body = result,
                stopped => return Ok(stopped),
            }
        }
        Ok(Outcome::Kept(body))
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.0.iter().filter_map(|step| match &step.kind {
            Kind::Stylesheet(stylesheet) => Some(&stylesheet.program),
            Kind::Command(program) => Some(program),
            Kind::Template { .. } => None,
        })
    }
}

impl Step {
    pub fn stylesheet(file: &Path, stylesheet: Stylesheet) -> Self {
        Self {
            name: file.display().to_string(),
            kind: Kind::Stylesheet(stylesheet),
            may_stop: true,
        }
    }

    /// With no known extension before `.jinja`, it goes by how `source` starts, as a stub does.
    pub fn template(file: &Path, source: &str) -> Result<Self, String> {
        let stem = Path::new(file.file_stem().unwrap_or_default());
        let extension = stem.extension().unwrap_or_default();
        let known = TEMPLATE_KINDS
            .into_iter()
            .find(|(name, ..)| extension.eq_ignore_ascii_case(name));

        let escape = known.map_or_else(|| Escape::for_body(source, None), |(_, escape, _)| escape);
        let kind = Kind::Template {
            template: Template::new(source, escape)?.for_long_bodies().into(),
            content_type: known.map(|(.., content_type)| content_type),
        };
        Ok(Self {
            name: file.display().to_string(),
            kind,
            may_stop: source.contains("<Filter") || source.contains("<Error"),
        })
    }

    pub fn command(program: Program) -> Self {
        Self {
            name: program.name.clone(),
            kind: Kind::Command(program),
            may_stop: true,
        }
    }

    async fn run(&self, job: &Job, body: Call, number: u32) -> Result<Outcome, StepError> {
        let (output, segment) = match &self.kind {
            Kind::Stylesheet(stylesheet) => {
                require_xml(job, &body).await?;
                // With no declaration it is read as UTF-8, which is how it was checked.
                let input = xml::without_declaration(body.text());
                let output = job.children.run(job, &stylesheet.program, input).await?;
                (output, stylesheet.result_labels())
            }
            Kind::Command(program) => {
                let call = body.clone();
                cpu_pool::run_if_large(body.body_size(), move || call.text().len()).await;
                let input = text::declare_utf8(body.text().into());
                let output = job.children.run(job, program, &input).await?;
                (output, Segment::default())
            }
            Kind::Template {
                template,
                content_type,
            } => {
                let output = render(job, template.clone(), body.clone(), number).await?;
                let labels = Segment {
                    content_type: content_type.map(Into::into),
                    from_envelope: true,
                    ..Segment::default()
                };
                (output, labels)
            }
        };
        drop(body);

        let job = job.clone();
        let (name, may_stop) = (self.name.clone(), self.may_stop);
        let labelled = match self.kind {
            Kind::Template { content_type, .. } => content_type,
            _ => None,
        };
        cpu_pool::run_if_large(output.bytes.len(), move || {
            let result = read(&job, output, segment)?;
            check_form(result.text(), labelled.unwrap_or_default(), &job)?;
            judge(&name, may_stop, result)
        })
        .await
    }

    fn explain(&self, error: StepError) -> Refusal {
        let name = &self.name;
        match error {
            StepError::Failed(cause) => {
                let explanation = format!("The transform step {name} failed: {cause}");
                Refusal::new(Reason::HandlerError, explanation)
            }
            StepError::Shortage(refusal) => {
                let cause = &refusal.explanation;
                let explanation = format!("The transform step {name} cannot run. {cause}");
                Refusal::new(refusal.reason, explanation)
            }
        }
    }
}

/// A DOCTYPE could make xsltproc open a file of the sender's choice.
async fn require_xml(job: &Job, body: &Call) -> Result<(), StepError> {
    let call = body.clone();
    let max_depth = job.limits.bodies.xml_depth;
    let check = move || xml::check(call.text(), max_depth);

    let checked = cpu_pool::run_if_large(body.body_size(), check).await;
    checked.map_err(|error| {
        let cause = error.naming_the_setting();
        StepError::Failed(format!("it needs XML, and the body {cause}"))
    })
}

/// Always in the pool, since a small body says nothing of how long a template runs.
async fn render(
    job: &Job,
    template: Arc<Template>,
    body: Call,
    number: u32,
) -> Result<Output, StepError> {
    let time = job.limits.time.0;
    let own_job = job.clone();
    let render = move || {
        let mut output = own_job.output();
        let mut stopped = None;
        let write = |bytes: &[u8]| match output.push(bytes) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => {
                stopped = Some(error);
                ControlFlow::Break(())
            }
        };

        let started = Instant::now();
        let rendered = template.render_to(&body, number.into(), started.checked_add(time), write);
        match (rendered, stopped, body.shortage()) {
            (Ok(()), ..) => output.rewritten(|written| template.finish(written)),
            (_, Some(error), _) => Err(error),
            (_, _, Some(shortage)) => Err(shortage.clone().into()),
            _ if started.elapsed() >= time => Err(own_job.too_slow()),
            (Err(cause), ..) => Err(StepError::Failed(cause)),
        }
    };

    let rendered = tokio::time::timeout(time, cpu_pool::run(render)).await;
    rendered.unwrap_or_else(|_| Err(job.too_slow()))
}

/// `labels` says what the step knows of its result.
fn read(job: &Job, output: Output, labels: Segment) -> Result<Call, StepError> {
    let mut reservation = output.reservation;
    let segment = Segment {
        bytes: output.bytes.into(),
        ..labels
    };

    let limits = job.limits.bodies;
    let decoded = body::decode(&segment, Expect::AnyText, limits, &mut reservation, |_| {
        Ok(())
    });
    let body = decoded.map_err(|refusal| match refusal.reason {
        Reason::NotText => {
            StepError::Failed(format!("its result is not text. {}", refusal.explanation))
        }
        _ => refusal.into(),
    })?;
    Ok(job.adopt(body, reservation)?)
}

/// What a template began as JSON or as XML must end as that. Several JSON values are JSON Lines.
fn check_form(text: &str, content_type: &str, job: &Job) -> Result<(), StepError> {
    let cause = match text.trim_start().chars().next() {
        Some('{' | '[') if content_type.starts_with("application/json") => {
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
            let error = values.find_map(Result::err);
            error.map(|error| format!("its result is not JSON: {error}"))
        }
        // Some targets want a DOCTYPE, which psigw's parser refuses.
        Some('<') if content_type.starts_with("text/xml") && !text.contains("<!DOCTYPE") => {
            let error = xml::check(text, job.limits.bodies.xml_depth).err();
            error.map(|error| format!("its result {}", error.naming_the_setting()))
        }
        _ => None,
    };
    cause.map_or(Ok(()), |cause| Err(StepError::Failed(cause)))
}

/// As in PeopleSoft, a result whose root is `Filter` or `Error` stops the steps.
fn judge(step: &str, may_stop: bool, result: Call) -> Result<Outcome, StepError> {
    let text = result.text();
    if text.trim().is_empty() {
        return Ok(Outcome::Empty(format!("its step {step} gave nothing")));
    }

    let reason = || {
        let whole = result.tree().ok().map(xml::Tree::text).unwrap_or_default();
        match whole.trim() {
            "" => "no reason".into(),
            reason => clip(reason, MAX_REASON_CHARS).into_owned(),
        }
    };
    match xml::root_name(text).filter(|_| may_stop).as_deref() {
        Some("Filter") => {
            let cause = format!("its step {step} gave a Filter ({})", reason());
            Ok(Outcome::Filtered(cause))
        }
        Some("Error") => Err(StepError::Failed(format!(
            "it gave an Error ({})",
            reason()
        ))),
        _ => Ok(Outcome::Kept(result)),
    }
}
