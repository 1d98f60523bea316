//! Reply templates. What a sender wrote reaches them only as values, and values are escaped.

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value, context};

use super::{Call, State};
use crate::body::xml::{self, XPath};
use crate::model::{Pairs, TransactionId};

/// Bounds the work of one rendering: about a million steps.
const FUEL: u64 = 1_000_000;
const NAME: &str = "template";

pub enum Template {
    Fixed(String),
    Dynamic {
        environment: Box<Environment<'static>>,
        reads_state: bool,
        reads_body: bool,
    },
}

#[derive(Clone, Copy)]
enum Escape {
    Xml,
    Json,
    None,
}

impl Template {
    pub fn plain(source: &str) -> Result<Self, String> {
        Self::new(source, Escape::None)
    }

    /// Escapes as the content type says, or else as the source's first character does.
    pub fn for_body(source: &str, content_type: Option<&str>) -> Result<Self, String> {
        let escape = match (content_type, first_literal(source)) {
            (Some(kind), _) if kind.contains("json") => Escape::Json,
            (Some(kind), _) if kind.contains("xml") || kind.contains("html") => Escape::Xml,
            (Some(_), _) => Escape::None,
            (None, Some('{' | '[')) => Escape::Json,
            (None, Some('<')) => Escape::Xml,
            (None, _) => Escape::None,
        };
        Self::new(source, escape)
    }

    fn new(source: &str, escape: Escape) -> Result<Self, String> {
        if !["{{", "{%", "{#"]
            .iter()
            .any(|opening| source.contains(opening))
        {
            return Ok(Self::Fixed(source.into()));
        }
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        // The formatter below does the escaping. This only marks what macros and blocks capture as escaped already.
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.set_formatter(move |out, _, value| {
            let text = match value.kind() {
                ValueKind::None | ValueKind::Undefined => String::new(),
                ValueKind::Bool => value.is_true().to_string(),
                _ => value.to_string(),
            };
            let text = match escape {
                _ if value.is_safe() => text,
                Escape::Xml => xml::escape(&text).into_owned(),
                Escape::Json => json_text(value),
                Escape::None => text,
            };
            Ok(out.write_str(&text)?)
        });
        environment.add_function("uuid", || TransactionId::generate().to_string());
        environment.add_function("now", || format!("{:.3}", jiff::Timestamp::now()));
        environment.add_function("today", || crate::catalog::today().to_string());
        environment
            .add_template_owned(NAME, source.to_owned())
            .map_err(|error| error.to_string())?;
        let names = environment
            .get_template(NAME)
            .map(|template| template.undeclared_variables(false))
            .unwrap_or_default();
        Ok(Self::Dynamic {
            environment: environment.into(),
            reads_state: names.contains("state"),
            reads_body: names.contains("body"),
        })
    }

    /// Makes a name that is not defined an error, where it would be empty.
    pub fn strict(mut self) -> Self {
        if let Self::Dynamic { environment, .. } = &mut self {
            environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        }
        self
    }

    pub fn render_values(&self, values: Value) -> Result<String, String> {
        match self {
            Self::Fixed(text) => Ok(text.clone()),
            Self::Dynamic { environment, .. } => environment
                .get_template(NAME)
                .and_then(|template| template.render(values))
                .map_err(|error| error.to_string()),
        }
    }

    pub fn fixed(&self) -> Option<&str> {
        if let Self::Fixed(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn reads_state(&self) -> bool {
        matches!(
            self,
            Self::Dynamic {
                reads_state: true,
                ..
            }
        )
    }

    pub fn render(&self, call: &Call, state: &State, number: u64) -> Result<String, String> {
        let Self::Dynamic {
            reads_state,
            reads_body,
            ..
        } = *self
        else {
            return self.render_values(Value::UNDEFINED);
        };
        let facts = &call.0;
        let map = |pairs: &Pairs| Value::from_pairs(pairs.iter().rev().cloned());
        let values = context! {
            node => facts.node.clone(),
            operation => facts.operation.clone(),
            version => facts.version.clone(),
            call => number,
            path => map(&facts.context.variables),
            query => map(&facts.context.query),
            headers => map(&facts.context.headers),
            body => if reads_body { call.text() } else { "" },
            state => if reads_state { Value::from_pairs(state.clone()) } else { Value::UNDEFINED },
            xpath => function(call, |call, text| call.with_tree(|tree| XPath::new(text)?.string(tree).map_err(|limit| limit.to_string())).map(Value::from)),
            xpath_all => function(call, |call, text| call.with_tree(|tree| XPath::new(text)?.strings(tree).map_err(|limit| limit.to_string())).map(Value::from)),
            json => function(call, |call, path| Ok(call.json(path)?.map_or(Value::UNDEFINED, |value| Serde(value).into()))),
        };
        self.render_values(values)
    }
}

fn function(call: &Call, answer: fn(&Call, &str) -> Result<Value, String>) -> Value {
    let call = call.clone();
    Value::from_function(move |argument: String| {
        answer(&call, &argument).map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))
    })
}

/// A string as it stands between JSON quotes, and anything else as JSON.
fn json_text(value: &Value) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    match json
        .strip_prefix('"')
        .and_then(|json| json.strip_suffix('"'))
    {
        _ if value.is_undefined() => String::new(),
        Some(inside) => inside.into(),
        None => json,
    }
}

/// The first character that the template itself writes, past any leading statements and comments.
fn first_literal(source: &str) -> Option<char> {
    let mut rest = source.trim_start();
    loop {
        let closing = match rest.get(..2) {
            Some("{%") => "%}",
            Some("{#") => "#}",
            Some("{{") => "}}",
            _ => return rest.chars().next(),
        };
        rest = rest.split_once(closing)?.1.trim_start();
    }
}
