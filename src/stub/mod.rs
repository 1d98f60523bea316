//! Stubs, which stand for PeopleCode, and faults. This room matches and renders; the harness keeps the counts and the state.

mod call;
mod condition;
mod fault;
mod spec;
mod template;

pub use call::Call;
pub use condition::Condition;
pub use fault::{ConnectionFault, FaultSpec};
pub use spec::{Delay, Step, StubSpec, When};
pub use template::Template;

use crate::body::Payload;
use crate::model::{Reason, Refusal};

/// What stubs have remembered, by key.
pub type State = std::collections::BTreeMap<String, String>;

/// A stub whose conditions and templates are known to parse.
pub struct Stub {
    pub spec: StubSpec,
    pub condition: Condition,
    /// Never empty. The last one repeats.
    steps: Vec<CompiledStep>,
}

struct CompiledStep {
    step: Step,
    body: Template,
    set: Vec<(Template, Template)>,
}

/// A stub's answer to one call.
pub struct StubResponse {
    pub result: Result<Payload, Refusal>,
    pub status: Option<u16>,
    pub delay: Option<Delay>,
    pub remember: Vec<(String, String)>,
}

impl From<Refusal> for StubResponse {
    fn from(refusal: Refusal) -> Self {
        Self {
            result: Err(refusal),
            status: None,
            delay: None,
            remember: Vec::new(),
        }
    }
}

impl Stub {
    pub fn new(spec: StubSpec) -> Result<Self, String> {
        let own = spec.step();
        if !spec.sequence.is_empty() && (own.body.is_some() || own.error.is_some()) {
            return Err(
                "a stub has a sequence, or a body or error of its own, but not both.".into(),
            );
        }
        let inherit = |step: &Step| Step {
            delay: step.delay.or(own.delay),
            status: step.status.or(own.status),
            content_type: step.content_type.clone().or(own.content_type.clone()),
            set: own
                .set
                .clone()
                .into_iter()
                .chain(step.set.clone())
                .collect(),
            ..step.clone()
        };
        let steps = if spec.sequence.is_empty() {
            vec![own.clone()]
        } else {
            spec.sequence.iter().map(inherit).collect()
        };
        let steps = steps
            .into_iter()
            .map(|step| CompiledStep::new(step, spec.template))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            condition: Condition::new(&spec.when)?,
            steps,
            spec,
        })
    }

    /// The answer to the call that has `earlier` calls before it.
    pub fn react(&self, earlier: u64, call: &Call, state: &State) -> StubResponse {
        let compiled = &self.steps[usize::try_from(earlier)
            .unwrap_or(usize::MAX)
            .min(self.steps.len() - 1)];
        let Step { status, delay, .. } = compiled.step;
        match compiled.render(earlier + 1, call, state) {
            Ok((result, remember)) => StubResponse {
                result,
                status,
                delay,
                remember,
            },
            Err(cause) => {
                let failed = || {
                    Refusal::new(
                        Reason::HandlerError,
                        format!("The stub's template failed: {cause}"),
                    )
                };
                StubResponse {
                    status,
                    delay,
                    ..call.shortage().cloned().unwrap_or_else(failed).into()
                }
            }
        }
    }

    /// The bodies that are the same on every call, which can be checked without one.
    pub fn fixed_bodies(&self) -> impl Iterator<Item = &str> {
        self.steps
            .iter()
            .filter(|compiled| compiled.step.error.is_none())
            .filter_map(|compiled| compiled.body.fixed())
    }

    /// Rendering needs the state to stand still.
    pub fn uses_state(&self) -> bool {
        self.steps
            .iter()
            .any(|step| !step.set.is_empty() || step.body.reads_state())
    }
}

type Rendered = (Result<Payload, Refusal>, Vec<(String, String)>);

impl CompiledStep {
    fn new(step: Step, is_template: bool) -> Result<Self, String> {
        if step
            .status
            .is_some_and(|status| !(200..600).contains(&status))
        {
            return Err("status is an HTTP status from 200 to 599.".into());
        }
        if step
            .content_type
            .as_deref()
            .is_some_and(|value| http::HeaderValue::from_str(value).is_err())
        {
            return Err("content_type is not a valid header value.".into());
        }
        let source = step.body.as_deref().unwrap_or_default();
        let body = match (is_template, step.error) {
            (false, _) => Ok(Template::Fixed(source.into())),
            (true, Some(_)) => Template::plain(source),
            (true, None) => Template::for_body(source, step.content_type.as_deref()),
        };
        let body = body.map_err(|error| {
            format!("{error}. If the text is not a template, set template = false.")
        })?;
        let pair =
            |(key, value): (&String, &String)| Ok((Template::plain(key)?, Template::plain(value)?));
        let set = step.set.iter().map(pair).collect::<Result<_, String>>()?;
        Ok(Self { step, body, set })
    }

    fn render(&self, number: u64, call: &Call, state: &State) -> Result<Rendered, String> {
        let render = |template: &Template| template.render(call, state, number);
        let remember = self
            .set
            .iter()
            .map(|(key, value)| Ok((render(key)?, render(value)?)))
            .collect::<Result<_, String>>()?;
        let body = render(&self.body)?;
        let result = match self.step.error {
            Some(reason) => Err(staged_refusal(
                reason,
                "A stub",
                &body,
                &call.0.node,
                &call.0.operation,
            )),
            None => Ok(Payload::from_text(
                body,
                self.step.content_type.as_deref().map(Into::into),
            )),
        };
        Ok((result, remember))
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
    let refusal = Refusal::new(
        reason,
        format!("{who} gave this {reason} on purpose. {text}").trim_end(),
    );
    match reason {
        _ if refusal.entry.text == "%1" && !text.is_empty() => refusal.with_parameters([text]),
        Reason::BadPassword => refusal.with_parameters([node]),
        Reason::NotAuthorized => refusal.with_parameters([node, operation]),
        Reason::NoTransaction => refusal.with_parameters([operation]),
        Reason::BadXml => {
            refusal.with_parameters(["at line 1, column 1:", "the document is not well-formed"])
        }
        _ => refusal,
    }
}
