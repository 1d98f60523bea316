//! The templates of stubs and routings. What a sender wrote reaches them only as values, and values
//! are escaped.

mod chains;
mod csv;
mod escape;
mod functions;
mod names;
mod tags;

#[cfg(test)]
mod tests;

use std::io;
use std::ops::ControlFlow;
use std::time::Instant;

use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context};

use super::{Call, State};
use crate::model::{Pairs, TransactionId};
pub use escape::{EMPTY_VALUE, Escape};
use functions::{Bound, bound_to};

/// Bounds the work of one rendering.
const MAX_STEPS: u64 = 1_000_000;
/// The same, for a template that may go through every row of a large body.
const MAX_STEPS_FOR_LONG_BODIES: u64 = 50_000_000;
/// The engine counts this much of a value or of the output as one step.
const BYTES_PER_STEP: usize = 64;

/// Each environment holds one template, under this name.
const NAME: &str = "template";

/// A text in MiniJinja's dialect that is known to parse, and to call only what exists.
pub struct Template(Form);

enum Form {
    /// It has no tags, so it needs no engine.
    Fixed(String),
    Dynamic {
        environment: Box<Environment<'static>>,
        escape: Escape,
        reads_state: bool,
        reads_body: bool,
        reads_request: bool,
    },
}

/// Hands a rendering on as it is made, until its taker has had enough.
struct Sink<F>(F);

impl Template {
    pub fn new(source: &str, escape: Escape) -> Result<Self, String> {
        if !Self::has_tags(source) {
            return Ok(Self::literal(source));
        }

        let codes = tags::codes(source);
        chains::with_stack_for(&codes, || Self::compile(source, &codes, escape))?
    }

    fn compile(source: &str, codes: &[&[u8]], escape: Escape) -> Result<Self, String> {
        let mut environment = environment(escape);
        let added = environment.add_template_owned(NAME, source.to_owned());
        let explain = |error| explain(error, &environment);
        added.map_err(explain)?;

        let template = environment.get_template(NAME).map_err(explain)?;
        let free_names = template.undeclared_variables(false);
        names::check(&environment, codes, &free_names)?;
        Ok(Self(Form::Dynamic {
            reads_state: free_names.contains("state"),
            reads_body: free_names.contains("body"),
            reads_request: free_names.contains("headers") || free_names.contains("query"),
            environment: environment.into(),
            escape,
        }))
    }

    /// Whether `text` would be read as more than itself.
    pub fn has_tags(text: &str) -> bool {
        ["{{", "{%", "{#"]
            .iter()
            .any(|opening| text.contains(opening))
    }

    /// Text that is sent as it is, whatever it holds.
    pub fn literal(text: &str) -> Self {
        Self(Form::Fixed(text.into()))
    }

    /// Escapes nothing.
    pub fn plain(source: &str) -> Result<Self, String> {
        Self::new(source, Escape::None)
    }

    /// Escapes as the content type says, or else as the source's first character does.
    pub fn for_body(source: &str, content_type: Option<&str>) -> Result<Self, String> {
        Self::new(source, Escape::for_body(source, content_type))
    }

    /// Makes a name that is not defined an error, where it would be empty.
    pub fn strict(mut self) -> Self {
        if let Form::Dynamic { environment, .. } = &mut self.0 {
            environment.set_undefined_behavior(UndefinedBehavior::Strict);
        }
        self
    }

    pub fn for_long_bodies(mut self) -> Self {
        if let Form::Dynamic { environment, .. } = &mut self.0 {
            environment.set_fuel(Some(MAX_STEPS_FOR_LONG_BODIES));
        }
        self
    }

    /// Its text, if that is the same on every call.
    pub fn fixed(&self) -> Option<&str> {
        match &self.0 {
            Form::Fixed(text) => Some(text),
            Form::Dynamic { .. } => None,
        }
    }

    pub fn reads_state(&self) -> bool {
        matches!(self.0, Form::Dynamic { reads_state, .. } if reads_state)
    }

    /// Whether it names the request's headers or its query.
    pub fn reads_request(&self) -> bool {
        matches!(self.0, Form::Dynamic { reads_request, .. } if reads_request)
    }

    /// `number` is 1 for a stub's first call.
    pub fn render(&self, call: &Call, state: &State, number: u64) -> Result<String, String> {
        self.render_values(self.values(call, state, number, Bound::XPathSteps))
    }

    /// Renders with no state, and gives the text to `write` as it is made. Past the `deadline`, it
    /// fails when it next writes or reads the body.
    pub fn render_to(
        &self,
        call: &Call,
        number: u64,
        deadline: Option<Instant>,
        mut write: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<(), String> {
        let environment = match &self.0 {
            Form::Dynamic { environment, .. } => environment,
            Form::Fixed(text) if write(text.as_bytes()).is_continue() => return Ok(()),
            Form::Fixed(_) => return Err("its text was not taken".into()),
        };

        let bound = Bound::Deadline(deadline);
        let sink = Sink(|bytes: &[u8]| {
            if bound.is_overdue() {
                return ControlFlow::Break(());
            }
            write(bytes)
        });

        let values = self.values(call, &State::new(), number, bound);
        let explain = |error| explain(error, environment);
        let template = environment.get_template(NAME).map_err(explain)?;
        let rendered = template.render_captured_to(values, sink);
        rendered.map(drop).map_err(explain)
    }

    /// The finished text of all that [`Self::render_to`] wrote.
    pub fn finish(&self, written: Vec<u8>) -> Vec<u8> {
        match self.0 {
            Form::Dynamic {
                escape: Escape::Csv,
                ..
            } => csv::resolve(&String::from_utf8_lossy(&written)).into(),
            _ => written,
        }
    }

    /// Renders with the keys of `values` as its only variables.
    pub fn render_values(&self, values: Value) -> Result<String, String> {
        let environment = match &self.0 {
            Form::Fixed(text) => return Ok(text.clone()),
            Form::Dynamic { environment, .. } => environment,
        };

        let explain = |error| explain(error, environment);
        let template = environment.get_template(NAME).map_err(explain)?;
        template.render(values).map_err(explain)
    }

    fn values(&self, call: &Call, state: &State, number: u64, bound: Bound) -> Value {
        let Form::Dynamic {
            reads_state,
            reads_body,
            ..
        } = self.0
        else {
            return Value::UNDEFINED;
        };

        // These two are copied, so only a template that names them gets them.
        let body = if reads_body { call.text() } else { "" };
        let state = if reads_state {
            Value::from_pairs(state.clone())
        } else {
            Value::UNDEFINED
        };
        let [xpath, xpath_all, xpath_rows, json, json_all, csv_rows] = bound_to(call, bound);

        context! {
            node => call.node(),
            operation => call.operation(),
            version => call.version(),
            call => number,
            path => first_of_each_name(&call.context().variables),
            query => first_of_each_name(&call.context().query),
            headers => first_of_each_name(&call.context().headers),
            body, state, xpath, xpath_all, xpath_rows, json, json_all, csv_rows,
        }
    }
}

impl<F: FnMut(&[u8]) -> ControlFlow<()>> io::Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0(bytes) {
            ControlFlow::Continue(()) => Ok(bytes.len()),
            ControlFlow::Break(()) => Err(io::ErrorKind::StorageFull.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn environment(escape: Escape) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_unknown_method_callback(names::call_method);
    escape.install(&mut environment);

    environment.add_function("uuid", || TransactionId::generate().to_string());
    environment.add_function("now", || format!("{:.3}", jiff::Timestamp::now()));
    environment.add_function("today", || crate::catalog::today().to_string());
    environment
}

fn explain(error: Error, environment: &Environment) -> String {
    // Inside a macro or a filter, the first error only points to its cause.
    let first: &dyn std::error::Error = &error;
    let passed_the_limit = std::iter::successors(Some(first), |error| error.source())
        .filter_map(|cause| cause.downcast_ref::<Error>())
        .any(|cause| cause.kind() == ErrorKind::OutOfFuel);

    if passed_the_limit {
        let max_steps = environment.fuel().unwrap_or_default();
        return format!(
            "it passes the limit of {max_steps} steps for one rendering, where each \
             {BYTES_PER_STEP} bytes of values and output are a step too. Loop over less, or make \
             less text"
        );
    }
    error.to_string()
}

/// In a map, the last value of a name would win.
fn first_of_each_name(pairs: &Pairs) -> Value {
    Value::from_pairs(pairs.iter().rev().cloned())
}
