//! A routing's `request`: the method, path, headers and file name of what is sent.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;

use super::Job;
use crate::body::{Payload, text};
use crate::cpu_pool;
use crate::model::{
    Reason, Refusal, clip, extra_header_name, percent_decoded, printable, rest_method,
};
use crate::stub::{Call, EMPTY_VALUE, Escape, State, Template};

/// What a URL cannot hold, even where the config's own text has it.
const NOT_IN_URLS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
/// For a path or a header. Few servers take more.
const MAX_VALUE_BYTES: usize = 8 * 1024;
/// Common file systems take 255, and a segment's number may be added.
const MAX_FILE_NAME_BYTES: usize = 240;

/// How an outbound routing addresses each request. Its templates see the body as it was before
/// `transform`.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RequestSpec {
    /// A template for POST, PUT, PATCH, DELETE, GET or HEAD. By default POST.
    pub method: Option<String>,
    /// A template for what is appended to the node's url, after a slash. It may end in a query.
    pub path: Option<String>,
    /// Extra HTTP headers. The values are templates.
    pub headers: IndexMap<String, String>,
    /// In place of the body's own Content-Type.
    pub content_type: Option<String>,
    /// A template for the file's name, where the node takes files.
    pub file_name: Option<String>,
}

/// A [`RequestSpec`] whose templates are known to parse.
#[derive(Clone)]
pub struct RequestTemplate(Arc<Templates>);

/// What one request has in place of its target's defaults.
#[derive(Clone, Default)]
pub struct RequestOverrides {
    pub method: Option<Method>,
    /// Encoded, and with no slash in front. None of its segments is `.` or `..`.
    pub path: Option<String>,
    pub headers: HeaderMap,
    /// Relative. None of its segments is empty, `.` or `..`.
    pub file_name: Option<String>,
}

struct Templates {
    method: Option<Template>,
    path: Option<Template>,
    headers: Vec<(HeaderName, Template)>,
    content_type: Option<String>,
    file_name: Option<Template>,
    /// The config itself starts the file's name with a dot.
    hides_files: bool,
}

impl RequestTemplate {
    pub fn new(spec: &RequestSpec) -> Result<Self, String> {
        let template = |key: &str, source: &Option<String>, escape| {
            let template = source.as_ref().map(|source| Template::new(source, escape));
            template.transpose().map_err(|cause| at(key, &cause))
        };

        let mut headers = Vec::new();
        for (name, source) in &spec.headers {
            let name = extra_header_name(name)
                .ok_or_else(|| format!("the header \"{name}\" cannot be sent as it is"))?;
            let value = Template::plain(source).map_err(|cause| at("headers", &cause))?;
            headers.push((name, value));
        }
        if let Some(content_type) = &spec.content_type
            && (!content_type.contains('/') || HeaderValue::try_from(content_type).is_err())
        {
            return Err(at("content_type", "write it like \"application/json\""));
        }

        let templates = Templates {
            method: template("method", &spec.method, Escape::None)?,
            path: template("path", &spec.path, Escape::Url)?,
            file_name: template("file_name", &spec.file_name, Escape::FileName)?,
            hides_files: spec.file_name.as_deref().is_some_and(has_hidden_segment),
            content_type: spec.content_type.clone(),
            headers,
        };
        // What is the same for every message is checked now.
        templates.fill(|template| Ok(template.fixed().map(String::from)))?;
        Ok(Self(templates.into()))
    }

    /// `piece` is the body before `transform`, and a template sees `number` as `call`.
    pub async fn render(&self, piece: Call, number: u32) -> Result<RequestOverrides, Refusal> {
        let templates = self.0.clone();
        cpu_pool::run_if_large(piece.body_size(), move || {
            let render = |template: &Template| {
                let text = template.render(&piece, &State::new(), number.into());
                text.map(Some)
            };
            templates.fill(render).map_err(|cause| {
                let explanation = format!("The request cannot be made: {cause}");
                let shortage = piece.shortage().cloned();
                shortage.unwrap_or_else(|| Refusal::new(Reason::HandlerError, explanation))
            })
        })
        .await
    }

    /// `body` under the routing's Content-Type, and in the character set that this names.
    pub async fn label(&self, job: &Job, body: Call) -> Result<Call, Refusal> {
        let Some(mut content_type) = self.0.content_type.clone() else {
            return Ok(body);
        };
        let encoding = body.body().encoding();
        if encoding != encoding_rs::UTF_8 && !content_type.to_lowercase().contains("charset=") {
            content_type += &format!("; charset={}", encoding.name());
        }

        let mut reservation = job.memory.reservation();
        reservation.grow(body.body_size())?;
        let size = body.body_size();
        let relabel = move || -> Payload { text::encode(body.text().into(), Some(&content_type)) };
        job.adopt(cpu_pool::run_if_large(size, relabel).await, reservation)
    }
}

impl RequestOverrides {
    /// A GET or a HEAD has no body.
    pub fn sends_body(&self) -> bool {
        !matches!(self.method, Some(Method::GET | Method::HEAD))
    }
}

impl Templates {
    /// A template for which `render` gives `None` is left out.
    fn fill(
        &self,
        render: impl Fn(&Template) -> Result<Option<String>, String>,
    ) -> Result<RequestOverrides, String> {
        let text = |key: &str, template: Option<&Template>| {
            let text = template.map_or(Ok(None), &render);
            match text.map_err(|cause| at(key, &cause))? {
                Some(text) if text.len() > MAX_VALUE_BYTES => Err(at(
                    key,
                    &format!("it is longer than {MAX_VALUE_BYTES} bytes"),
                )),
                text => Ok(text),
            }
        };

        let mut overrides = RequestOverrides::default();
        if let Some(name) = text("method", self.method.as_ref())? {
            overrides.method = Some(method(&name).map_err(|cause| at("method", &cause))?);
        }
        if let Some(given) = text("path", self.path.as_ref())? {
            overrides.path = Some(path(&given).map_err(|cause| at("path", &cause))?);
        }
        if let Some(given) = text("file_name", self.file_name.as_ref())? {
            let name = file_name(&given, self.hides_files);
            overrides.file_name = Some(name.map_err(|cause| at("file_name", &cause))?);
        }
        for (name, template) in &self.headers {
            if let Some(value) = text("headers", Some(template))? {
                let value = HeaderValue::from_bytes(printable(&value).trim().as_bytes());
                let value = value.map_err(|error| at("headers", &error.to_string()))?;
                overrides.headers.append(name, value);
            }
        }
        Ok(overrides)
    }
}

fn at(key: &str, cause: &str) -> String {
    format!("request.{key}: {cause}")
}

fn method(name: &str) -> Result<Method, String> {
    rest_method(name).ok_or_else(|| {
        let name = clip(name, 40);
        format!("\"{name}\" is not POST, PUT, PATCH, DELETE, GET or HEAD")
    })
}

/// A server decodes a segment before it resolves dots, so no encoding makes those safe.
fn path(marked: &str) -> Result<String, String> {
    let given = marked.replace(EMPTY_VALUE, "");
    let encoded = utf8_percent_encode(given.trim_start_matches('/'), NOT_IN_URLS).to_string();

    let before_query = encoded.split('?').next().unwrap_or_default();
    for segment in before_query.split('/') {
        // Java's servers drop what follows a semicolon.
        let name = segment.split(';').next().unwrap_or_default();
        refuse_dots(&percent_decoded(name), "the node's url")?;
    }
    refuse_empty_values(marked.split('?').next().unwrap_or_default())?;
    Ok(encoded)
}

/// Those who read a folder skip hidden files, so only the config can start a name with a dot.
fn file_name(given: &str, may_hide: bool) -> Result<String, String> {
    refuse_empty_values(given)?;
    let given = &given.replace(EMPTY_VALUE, "");

    let mut segments = Vec::new();
    for segment in given.split('/') {
        refuse_dots(segment, "the node's folder")?;
        if segment.trim().is_empty() {
            return Err(format!("\"{}\" has an empty name", clip(given, 80)));
        }
        if segment.contains(|c: char| c.is_control() || c == '\\') {
            return Err("it has a backslash or a control character".into());
        }
        if segment.len() > MAX_FILE_NAME_BYTES {
            return Err(format!("it is longer than {MAX_FILE_NAME_BYTES} bytes"));
        }

        segments.push(match segment.strip_prefix('.') {
            Some(rest) if !may_hide => format!("%2E{rest}"),
            _ => segment.into(),
        });
    }
    Ok(segments.join("/"))
}

fn has_hidden_segment(source: &str) -> bool {
    source.starts_with('.') || source.contains("/.")
}

/// `people/` is another address than `people/7`, and all files named `.xml` replace each other.
fn refuse_empty_values(address: &str) -> Result<(), String> {
    let stems = address.split('/').filter_map(|it| it.split('.').next());
    let mut with_values = stems.filter(|stem| stem.contains(EMPTY_VALUE));
    if with_values.any(|stem| stem.replace(EMPTY_VALUE, "").is_empty()) {
        let shown = address.replace(EMPTY_VALUE, "{}");
        return Err(format!(
            "a value is empty, and so leaves a name out of \"{}\"",
            clip(&shown, 80)
        ));
    }
    Ok(())
}

fn refuse_dots(segment: &str, home: &str) -> Result<(), String> {
    if matches!(segment, "." | "..") {
        return Err(format!(
            "it has the segment \"{segment}\", which could lead out of {home}"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_segment_is_refused_in_every_spelling() {
        for given in ["..", "a/./b", "a/%2e%2E", "a/.%2e?x=1", "a/..;x/b"] {
            assert!(path(given).is_err(), "{given}");
        }
    }

    #[test]
    fn dots_are_allowed_inside_a_segment_and_in_the_query() {
        for given in ["a/...", "..%2Fx", "a.b/c?up=/../"] {
            assert_eq!(path(given).unwrap(), given);
        }
    }

    #[test]
    fn a_file_name_stays_below_its_folder() {
        for given in ["", "/etc/x", "a//b", "../x", "a/..", "a\\b", "a\0"] {
            assert!(file_name(given, true).is_err(), "{given}");
        }
    }
}
