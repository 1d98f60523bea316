//! Stubs, which stand for PeopleCode, and faults. This module matches and renders; the harness
//! keeps the counts and the state.

mod call;
mod condition;
mod delay;
mod fault;
mod json_path;
mod raw;
mod spec;
mod template;

pub use call::Call;
pub use condition::{Condition, without_values};
pub use delay::Delay;
pub use fault::{ConnectionFault, FaultSpec};
pub use raw::{CONNECTION_HEADERS, raw_bytes};
pub use spec::{Step, StubSpec, When};
pub use template::{EMPTY_VALUE, Escape, Template};

use crate::body::xml::XmlError;
use crate::body::{Payload, text};
use crate::model::{ErrorForm, MessageNumber, RawReply, Reason, Refusal};

/// What stubs have remembered, by key.
pub type State = std::collections::BTreeMap<String, String>;

/// A stub whose conditions and templates are known to parse.
pub struct Stub {
    pub spec: StubSpec,
    pub condition: Condition,
    /// Never empty. The last one repeats.
    steps: Vec<CompiledStep>,
}

/// A stub's answer to one call.
pub struct StubResponse {
    pub result: Result<Payload, Refusal>,
    /// Of a raw reply that is no error.
    pub raw: Option<Box<RawReply>>,
    pub status: Option<u16>,
    pub delay: Option<Delay>,
    /// Keys and values for the [`State`].
    pub remember: Vec<(String, String)>,
}

impl Stub {
    pub fn new(spec: StubSpec) -> Result<Self, String> {
        let mut steps = Vec::new();
        for step in spec.steps()? {
            steps.push(CompiledStep::new(step, spec.template)?);
        }

        Ok(Self {
            condition: Condition::new(&spec.when)?,
            steps,
            spec,
        })
    }

    /// The answer to the call that has `earlier` calls before it.
    pub fn react(&self, earlier: u64, call: &Call, state: &State) -> StubResponse {
        let last = self.steps.len() - 1;
        let compiled = &self.steps[earlier.min(last as u64) as usize];

        let response = compiled
            .render(earlier + 1, call, state)
            .unwrap_or_else(|cause| template_failure(call, &cause).into());
        StubResponse {
            status: compiled.step.status,
            delay: compiled.step.delay,
            ..response
        }
    }

    /// The bodies that are the same on every call, which can be checked without one.
    pub fn fixed_bodies(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter(|compiled| compiled.step.error.is_none() && compiled.raw.is_none())
            .filter_map(|compiled| compiled.body.fixed())
    }

    /// Its replies are whole ones. So it stands for the gateway, and not for a handler behind it.
    pub fn is_raw(&self) -> bool {
        self.steps.iter().all(|compiled| compiled.raw.is_some())
    }

    /// Rendering needs the state to stand still.
    pub fn uses_state(&self) -> bool {
        self.steps
            .iter()
            .any(|step| !step.set.is_empty() || step.body.reads_state())
    }
}

impl From<Refusal> for StubResponse {
    fn from(refusal: Refusal) -> Self {
        Self {
            result: Err(refusal),
            raw: None,
            status: None,
            delay: None,
            remember: Vec::new(),
        }
    }
}

/// A real PeopleSoft error, given on purpose by `who`. `text`, if any, is the handler's own.
pub fn staged_refusal(
    reason: Reason,
    who: &str,
    text: &str,
    node: &str,
    operation: &str,
) -> Refusal {
    let explanation = format!("{who} gave the error {reason} on purpose. {text}");
    let refusal = Refusal::new(reason, explanation.trim_end());

    match reason {
        _ if refusal.entry.text == "%1" && !text.is_empty() => refusal.with_parameters([text]),
        Reason::BadUser | Reason::BadPassword => refusal.with_parameters([node]),
        Reason::NotAuthorized => refusal.with_parameters([node, operation]),
        Reason::NoTransaction => refusal.with_parameters([operation]),
        Reason::BadXml => {
            let cause = "the document is not well-formed";
            let [function, detail] = XmlError::peoplesoft_parameters(1, 1, cause);
            refusal.with_parameters([&function, &detail])
        }
        _ => refusal,
    }
}

/// A [`Step`] with its templates.
struct CompiledStep {
    step: Step,
    body: Template,
    is_template: bool,
    raw: Option<RawReply>,
    /// Keys and values.
    set: Vec<(Template, Template)>,
}

impl CompiledStep {
    fn new(step: Step, is_template: bool) -> Result<Self, String> {
        step.check()?;

        let source = step.body.as_deref().unwrap_or_default();
        let body = match step.error {
            _ if !is_template => Ok(Template::literal(source)),
            Some(_) if step.raw.is_none() => Template::plain(source),
            _ => Template::for_body(source, step.content_type.as_deref()),
        };
        let body = body.map_err(|error| {
            format!("{error}. If the text is not a template, set template = false.")
        })?;

        let mut set = Vec::new();
        for (key, value) in &step.set {
            set.push((Template::plain(key)?, Template::plain(value)?));
        }
        Ok(Self {
            raw: raw::reply_of(&step)?,
            step,
            body,
            is_template,
            set,
        })
    }

    /// `number` is 1 for the stub's first call.
    fn render(&self, number: u64, call: &Call, state: &State) -> Result<StubResponse, String> {
        let render = |template: &Template| template.render(call, state, number);

        let mut remember = Vec::new();
        for (key, value) in &self.set {
            remember.push((render(key)?, render(value)?));
        }

        let body = render(&self.body)?;
        let raw = self.raw.clone().map(|mut raw| {
            if self.step.body_base64.is_none() {
                raw.body = raw_bytes(&body, &raw.headers);
            }
            raw
        });

        let (result, raw) = match (self.step.error, raw) {
            (None, raw) => (
                Ok(text::encode(body, self.step.content_type.as_deref())),
                raw,
            ),
            (Some(reason), None) => (Err(self.refusal(reason, &body, call)), None),
            (Some(reason), Some(raw)) => {
                let refusal = self.refusal(reason, "", call);
                (Err(refusal.with_form(ErrorForm::Raw(raw))), None)
            }
        };
        Ok(StubResponse {
            result,
            raw: raw.map(Box::new),
            status: None,
            delay: None,
            remember,
        })
    }

    /// A handler's text that was copied from a real error ends in its number, which then counts.
    fn refusal(&self, reason: Reason, text: &str, call: &Call) -> Refusal {
        let refusal = staged_refusal(reason, "A stub", text, call.node(), call.operation());
        let copied = MessageNumber::split_off(text)
            .filter(|_| self.is_template && reason == Reason::HandlerError);

        match self.step.number.or(copied.map(|(_, number)| number)) {
            Some(number) => refusal.with_number(number, text),
            None => refusal,
        }
    }
}

/// A limit on the request comes before what it did to the template.
fn template_failure(call: &Call, cause: &str) -> Refusal {
    if let Some(shortage) = call.shortage() {
        return shortage.clone();
    }
    let explanation = format!("The stub's template failed: {cause}");
    Refusal::new(Reason::HandlerError, explanation)
}
