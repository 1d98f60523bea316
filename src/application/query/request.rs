//! What a caller asks of a query, in a URL or in a body.

use crate::application::failure;
use crate::application::request::{Element, whole_number};
use crate::model::{Pairs, Refusal, RequestContext, clip};

/// Its parts as they were written. [`Self::check`] finds those that cannot be served.
#[derive(Default)]
pub(super) struct QueryRequest {
    pub query: String,
    /// The columns to return. None is all.
    pub fields: Vec<String>,
    owner: String,
    result_type: String,
    delivery: String,
    is_connected: String,
    max_rows: String,
    prompt_names: Vec<String>,
    prompt_values: Vec<String>,
}

/// How a result is written.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    Xml(Layout),
}

/// The two forms of a result in XML.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Xmlp,
    WebRowSet,
}

impl QueryRequest {
    /// The path's parts go by their order, since a config may give them names of its own.
    pub fn of_url(context: &RequestContext) -> Self {
        let part = |position: usize| context.variables.get(position).map(|(_, value)| value);
        let first = |name| parameters(context, name).next().unwrap_or_default();
        let prompt_names = split_lists(parameters(context, "prompt_uniquepromptname"));

        Self {
            owner: part(0).cloned().unwrap_or_default(),
            query: part(1).cloned().unwrap_or_default(),
            result_type: part(2).cloned().unwrap_or_default(),
            delivery: part(3).cloned().unwrap_or_default(),
            is_connected: first("isconnectedquery").into(),
            max_rows: first("maxrows").into(),
            fields: split_lists(parameters(context, "filterfields")),
            prompt_values: prompt_values(context, prompt_names.len()),
            prompt_names,
        }
    }

    pub fn of_body(root: Element) -> Self {
        let max_rows = root.all("MaxRow").chain(root.all("MaxRows")).next();
        let fields = root.all("FilterFieldName").map(Element::text);
        // A client that fills in a template leaves an empty prompt in it.
        let (prompt_names, prompt_values) = root
            .all("PROMPT")
            .map(|prompt| (prompt.value("UniquePromptName"), prompt.value("FieldValue")))
            .filter(|(name, value)| !name.is_empty() || !value.is_empty())
            .unzip();

        Self {
            owner: root.value("OwnerType"),
            query: root.value("QueryName"),
            result_type: root.value("OutResultType"),
            delivery: root.value("OutResultFormat"),
            is_connected: root.value("isConnectedQuery"),
            max_rows: max_rows.map(Element::text).unwrap_or_default(),
            fields: fields.filter(|name| !name.is_empty()).collect(),
            prompt_names,
            prompt_values,
        }
    }

    pub fn format(&self) -> Result<Format, Refusal> {
        match self.result_type.to_uppercase().as_str() {
            "JSON" => Ok(Format::Json),
            "XMLP" => Ok(Format::Xml(Layout::Xmlp)),
            "WEBROWSET" => Ok(Format::Xml(Layout::WebRowSet)),
            _ => Err(failure(format!(
                "The result type is \"{}\". psigw writes JSON, XMLP and WEBROWSET.",
                clip(&self.result_type, 60)
            ))),
        }
    }

    pub fn check(&self) -> Result<(), Refusal> {
        require("The owner", &self.owner, &["PUBLIC", "PRIVATE"])?;
        require("The result format", &self.delivery, &["NONFILE"])?;
        require("isconnectedquery", &self.is_connected, &["N"])?;

        let (names, values) = (self.prompt_names.len(), self.prompt_values.len());
        if names != values {
            return Err(failure(format!(
                "The numbers of prompt names and of values differ: {names} and {values}. \
                 If a value has a comma in it, repeat prompt_uniquepromptname and \
                 prompt_fieldvalue for each prompt."
            )));
        }
        Ok(())
    }

    pub fn max_rows(&self) -> Result<Option<usize>, Refusal> {
        let count = whole_number("maxrows", &self.max_rows)?;
        Ok((count > 0).then_some(count))
    }

    pub fn prompts(&self) -> Pairs {
        let names = self.prompt_names.iter().cloned();
        names.zip(self.prompt_values.iter().cloned()).collect()
    }
}

/// The values of a query parameter, whose name may be in any case.
pub(super) fn parameters<'a>(
    context: &'a RequestContext,
    name: &'a str,
) -> impl Iterator<Item = &'a str> {
    let pairs = context.query.iter();
    pairs
        .filter(move |(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}

fn split_lists<'a>(lists: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names = lists.flat_map(|list| list.split(',')).map(str::trim);
    names
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// With a parameter for each prompt, a comma is part of a value.
fn prompt_values(context: &RequestContext, prompt_count: usize) -> Vec<String> {
    let given: Vec<_> = parameters(context, "prompt_fieldvalue").collect();
    if given.len() == prompt_count {
        return given.into_iter().map(String::from).collect();
    }
    if prompt_count == 0 && given.concat().trim_matches(',').is_empty() {
        return Vec::new();
    }

    let values = given.into_iter().flat_map(|list| list.split(','));
    values.map(String::from).collect()
}

/// An absent value is the usual one.
fn require(what: &str, given: &str, allowed: &[&str]) -> Result<(), Refusal> {
    if given.is_empty() || allowed.iter().any(|it| it.eq_ignore_ascii_case(given)) {
        return Ok(());
    }
    Err(failure(format!(
        "{what} is \"{}\". psigw serves only {}.",
        clip(given, 60),
        allowed.join(" and ")
    )))
}
