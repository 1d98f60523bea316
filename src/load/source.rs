//! The requests of one operation.

use bytes::Bytes;
use http::{HeaderValue, Uri, header};
use minijinja::Value;

use super::connection::serialize;
use crate::body::Payload;
use crate::body::rowset::Definition;
use crate::config::sheet::Sheet;
use crate::connector::PreparedRequest;
use crate::model::Field;
use crate::net::USER_AGENT;
use crate::stub::Template;

// Generated bodies differ, so that the server's caches do not flatter it, within these limits.
const MAX_GENERATED_BYTES: usize = 32 << 20;
const MAX_GENERATED_BODIES: usize = 64;

/// Where an operation's bodies come from.
pub enum Bodies {
    Empty,
    File(Payload),
    /// Rowsets of about this many bytes.
    Generated(usize),
    /// Each request takes the next row.
    Template {
        text: String,
        rows: Option<Sheet>,
    },
}

/// Makes the requests of one operation, as bytes for the wire.
pub struct MessageSource {
    weight: u32,
    writer: RequestWriter,
    content: Content,
}

enum Content {
    /// Used in turn.
    Fixed(Vec<FixedBody>),
    Template {
        template: Template,
        rows: Option<Sheet>,
    },
}

/// A body, and its request, which is made before the clock starts.
struct FixedBody {
    body: Payload,
    request: Bytes,
}

/// Everything about a request but its body.
struct RequestWriter {
    prepared: PreparedRequest,
    header_spellings: Vec<&'static str>,
}

impl MessageSource {
    /// With `is_marked`, each body must be able to carry a mark by which the receiver knows it.
    pub fn new(
        prepared: PreparedRequest,
        bodies: Bodies,
        weight: u32,
        is_marked: bool,
    ) -> Result<Self, String> {
        let writer = RequestWriter {
            prepared,
            header_spellings: Field::header_names().collect(),
        };
        let content = match bodies {
            Bodies::Empty => writer.fixed(vec![Payload::from_text("", None)]),
            Bodies::File(body) => writer.fixed(vec![body]),
            Bodies::Generated(size) => writer.fixed(generate_rowsets(writer.operation(), size)),
            Bodies::Template { text, rows } => Content::Template {
                template: Template::for_body(&text, None)?.strict(),
                rows,
            },
        };
        let source = Self {
            weight,
            writer,
            content,
        };

        // A mistake shows now, and not in the middle of a run.
        source.request(0, is_marked.then_some("mark"))?;
        Ok(source)
    }

    pub fn url(&self) -> &Uri {
        &self.writer.prepared.url
    }

    pub(super) fn operation(&self) -> &str {
        self.writer.operation()
    }

    /// The operation's share of the mix.
    pub(super) fn weight(&self) -> u64 {
        self.weight.into()
    }

    /// The operation's request of this number, counted from 0.
    pub(super) fn request(&self, number: u64, mark: Option<&str>) -> Result<Bytes, String> {
        let mut text = match &self.content {
            Content::Fixed(bodies) => {
                let fixed = in_turn(bodies, number);
                if mark.is_none() {
                    return Ok(fixed.request.clone());
                }
                fixed.body.in_utf8().text()
            }
            Content::Template { template, rows } => render(template, rows.as_ref(), number, mark)?,
        };

        if let Some(mark) = mark {
            add_mark(&mut text, mark)?;
        }
        Ok(self.writer.write(Payload::from_text(text, None)))
    }
}

impl RequestWriter {
    fn operation(&self) -> &str {
        let ib_info = &self.prepared.ib_info;
        ib_info.get(Field::Operation).unwrap_or_default()
    }

    fn write(&self, body: Payload) -> Bytes {
        let mut request = self.prepared.request(&[body]);
        let user_agent = request.headers_mut().entry(header::USER_AGENT);
        user_agent.or_insert(HeaderValue::from_static(USER_AGENT));
        serialize(&request, &self.header_spellings)
    }

    fn fixed(&self, bodies: Vec<Payload>) -> Content {
        let with_request = |body: Payload| FixedBody {
            request: self.write(body.clone()),
            body,
        };
        Content::Fixed(bodies.into_iter().map(with_request).collect())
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

fn render(
    template: &Template,
    rows: Option<&Sheet>,
    number: u64,
    mark: Option<&str>,
) -> Result<String, String> {
    let mut values = vec![
        ("n".to_owned(), Value::from(number + 1)),
        ("mark".to_owned(), Value::from(mark.unwrap_or_default())),
    ];
    if let Some(sheet) = rows {
        let row = in_turn(sheet.rows(), number);
        for (column, name) in sheet.header().iter().enumerate() {
            let cell = Value::from(row.cell(column));
            values.push((name.clone(), cell.clone()));
            values.push((name.to_lowercase(), cell));
        }
    }

    template
        .render_values(Value::from_pairs(values))
        .map_err(|cause| {
            format!("the template failed: {cause}. It can use n, mark and the CSV's columns.")
        })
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
