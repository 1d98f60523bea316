//! The requests of one operation.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Uri, header};

use super::Envelope;
use super::connection::serialize;
use super::rows::{Rows, Variables};
use crate::body::Payload;
use crate::body::rowset::Definition;
use crate::connector::{Connector, PreparedRequest};
use crate::model::Field;
use crate::net::USER_AGENT;
use crate::stub::Template;

// Generated bodies differ, so that the server's caches do not flatter it, within these limits.
const MAX_GENERATED_BYTES: usize = 32 << 20;
const MAX_GENERATED_BODIES: usize = 64;

/// One operation of the mix, as the user describes it.
pub struct Call {
    pub envelope: Envelope,
    pub bodies: Bodies,
    /// Each request takes the next row.
    pub rows: Option<Arc<Rows>>,
    /// What the report calls it.
    pub label: String,
    pub weight: u32,
    /// Each body carries a mark, by which the receiver knows it.
    pub is_marked: bool,
}

/// Where an operation's bodies come from.
pub enum Bodies {
    Empty,
    File(Payload),
    /// Rowsets of about this many bytes.
    Generated(usize),
    Template {
        /// Names it in an error.
        file: String,
        text: String,
    },
}

/// Makes the requests of one operation, as bytes for the wire.
pub struct MessageSource {
    envelope: Envelope,
    /// The envelope, if it is the same for every request.
    prepared: Option<PreparedRequest>,
    content: Content,
    /// Made before the clock starts and used in turn. Empty if each must be made when it is due.
    ready_made: Vec<Bytes>,
    rows: Option<Arc<Rows>>,
    label: String,
    weight: u32,
    is_marked: bool,
    header_spellings: Vec<&'static str>,
}

enum Content {
    /// Used in turn.
    Fixed(Vec<Payload>),
    Template {
        file: String,
        template: Template,
    },
}

impl MessageSource {
    pub fn new(call: Call) -> Result<Self, String> {
        let content = match call.bodies {
            Bodies::Empty => Content::Fixed(vec![Payload::from_text("", None)]),
            Bodies::File(body) => Content::Fixed(vec![body]),
            Bodies::Generated(size) => {
                Content::Fixed(generate_rowsets(call.envelope.operation(), size))
            }
            Bodies::Template { file, text } => {
                let template = Template::for_body(&text, None)
                    .map_err(|cause| format!("{file} is not a valid template: {cause}"))?
                    .strict();
                Content::Template { file, template }
            }
        };
        let mut source = Self {
            envelope: call.envelope,
            prepared: None,
            content,
            ready_made: Vec::new(),
            rows: call.rows,
            label: call.label,
            weight: call.weight,
            is_marked: call.is_marked,
            header_spellings: Field::header_names().collect(),
        };

        // A mistake shows now, and not in the middle of a run.
        source.request(0, source.is_marked.then_some("psigw_load_mark"))?;
        if source.envelope.varies() {
            source.check_rows()?;
        } else {
            source.prepare()?;
        }
        Ok(source)
    }

    /// Where to connect.
    pub fn url(&self) -> &Uri {
        self.envelope.url()
    }

    pub fn connector(&self) -> Connector {
        self.envelope.connector()
    }

    pub(super) fn shown_url(&self) -> String {
        self.envelope.shown_url()
    }

    pub(super) fn operation(&self) -> &str {
        self.envelope.operation()
    }

    pub(super) fn label(&self) -> &str {
        &self.label
    }

    /// The operation's share of the mix.
    pub(super) fn weight(&self) -> u64 {
        self.weight.into()
    }

    pub(super) fn is_marked(&self) -> bool {
        self.is_marked
    }

    /// The operation's request of this number, counted from 0.
    pub(super) fn request(&self, number: u64, mark: Option<&str>) -> Result<Bytes, String> {
        if !self.ready_made.is_empty() {
            return Ok(in_turn(&self.ready_made, number).clone());
        }

        let variables = self.variables(number, mark);
        let body = self.body(&variables)?;
        Ok(match &self.prepared {
            Some(prepared) => self.write(prepared, body),
            None => self.write(&self.envelope.fill(&variables)?, body),
        })
    }

    fn check_rows(&self) -> Result<(), String> {
        for number in 0..self.rows.as_deref().map_or(0, Rows::count) {
            self.envelope.fill(&self.variables(number, None))?;
        }
        Ok(())
    }

    /// Does now what is the same for every request.
    fn prepare(&mut self) -> Result<(), String> {
        let prepared = self.envelope.fill(&self.variables(0, None))?;
        if let Content::Fixed(bodies) = &self.content
            && !self.is_marked
        {
            let write = |body: &Payload| self.write(&prepared, body.clone());
            self.ready_made = bodies.iter().map(write).collect();
        }
        self.prepared = Some(prepared);
        Ok(())
    }

    fn variables(&self, number: u64, mark: Option<&str>) -> Variables {
        Variables {
            rows: self.rows.clone(),
            number,
            mark: mark.map(Into::into),
        }
    }

    fn body(&self, variables: &Variables) -> Result<Payload, String> {
        let mut text = match &self.content {
            Content::Fixed(bodies) => {
                let body = in_turn(bodies, variables.number);
                if variables.mark.is_none() {
                    return Ok(body.clone());
                }
                body.in_utf8().text()
            }
            Content::Template { file, template } => variables.fill(template, file)?,
        };

        if let Some(mark) = &variables.mark {
            add_mark(&mut text, mark)?;
        }
        Ok(Payload::from_text(text, None))
    }

    fn write(&self, prepared: &PreparedRequest, body: Payload) -> Bytes {
        let mut request = prepared.request(&[body]);
        let user_agent = request.headers_mut().entry(header::USER_AGENT);
        user_agent.or_insert(HeaderValue::from_static(USER_AGENT));
        serialize(&request, &self.header_spellings)
    }
}

fn generate_rowsets(operation: &str, size: usize) -> Vec<Payload> {
    let definition = Definition::sample(operation);
    let count = (MAX_GENERATED_BYTES / size.max(1)).clamp(1, MAX_GENERATED_BODIES);
    (0..count as u64)
        .map(|seed| Payload::from_text(definition.generate_sized(size, seed), None))
        .collect()
}

/// `items` is not empty.
fn in_turn<T>(items: &[T], number: u64) -> &T {
    &items[(number % items.len() as u64) as usize]
}

/// Puts the mark in a comment before the last end tag, unless a template has placed it.
fn add_mark(text: &mut String, mark: &str) -> Result<(), String> {
    if text.contains(mark) {
        return Ok(());
    }

    let end_tag = text.rfind("</").ok_or(
        "the receiver knows a message by a mark in it. Use an XML body with an end tag, \
         or a template that has {{ mark }}.",
    )?;
    text.insert_str(end_tag, &format!("<!--{mark}-->"));
    Ok(())
}
