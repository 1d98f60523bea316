//! Everything about a request but its body, filled from a row where it has `{{ COLUMN }}`.

use http::Uri;

use super::rows::Variables;
use crate::connector::{Connector, PreparedRequest, RequestSpec, whole_url};
use crate::model::percent_decoded;
use crate::stub::{EMPTY_VALUE, Escape, Template};

/// An operation's address, credentials and headers, any of which may differ by request.
pub struct Envelope {
    url: String,
    spec: RequestSpec,
    templates: Vec<(Part, Template)>,
    /// As it is written, without its headers. It says where and how every request goes.
    outline: PreparedRequest,
}

/// A part of an envelope that can be a template.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Url,
    Path,
    From,
    Password,
    User,
    UserPassword,
    Header(usize),
}

impl Envelope {
    pub fn new(url: &str, mut spec: RequestSpec) -> Result<Self, String> {
        let mut url = whole_url(url)?;
        let host = url.split(['/', '?']).nth(2).unwrap_or_default();
        if host.contains("{{") {
            return Err("the URL's host cannot be filled in. Write it out.".into());
        }

        let mut templates = Vec::new();
        let headers = (0..spec.headers.len()).map(Part::Header);
        for part in Part::SINGLE.into_iter().chain(headers) {
            if let Some(text) = part.text_in(&mut url, &mut spec)
                && let Some(template) = part.template(text)?
            {
                templates.push((part, template));
            }
        }

        let outline = Self::outline(&url, &spec)?;
        let fills_path = templates.iter().any(|(part, _)| *part == Part::Path);
        if fills_path && outline.connector != Connector::Rest {
            return Err("only a REST call has a path to fill. Use --connector rest.".into());
        }

        if templates.is_empty() {
            spec.address(&url)?;
        }
        Ok(Self {
            url,
            spec,
            templates,
            outline,
        })
    }

    /// Whether it differs from one request to the next.
    pub fn varies(&self) -> bool {
        !self.templates.is_empty()
    }

    /// Whether its requests have a body if none is given.
    pub fn needs_a_body(&self) -> bool {
        self.outline.connector != Connector::Rest || self.outline.sends_a_body()
    }

    pub(super) fn connector(&self) -> Connector {
        self.outline.connector
    }

    pub(super) fn url(&self) -> &Uri {
        &self.outline.url
    }

    /// Without a query or a user, either of which may hold a password.
    pub(super) fn shown_url(&self) -> String {
        let url = self.url();
        let scheme = url.scheme_str().unwrap_or_default();
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let host = authority.rsplit('@').next().unwrap_or_default();

        if self.varies() {
            return format!("{scheme}://{host}{}", percent_decoded(url.path()));
        }
        format!("{scheme}://{host}{}", url.path())
    }

    pub(super) fn operation(&self) -> &str {
        self.spec.operation.as_deref().unwrap_or_default()
    }

    pub(super) fn fill(&self, variables: &Variables) -> Result<PreparedRequest, String> {
        let (mut url, mut spec) = (self.url.clone(), self.spec.clone());
        for (part, template) in &self.templates {
            let filled = variables.fill(template, part.name())?;
            if filled.contains(['\r', '\n']) {
                let problem = format!("{} would have a line break. Remove it.", part.name());
                return Err(variables.locate(problem));
            }
            if let Some(text) = part.text_in(&mut url, &mut spec) {
                *text = filled.replace(EMPTY_VALUE, "");
            }
        }
        spec.address(&url).map_err(|cause| variables.locate(cause))
    }

    fn outline(url: &str, spec: &RequestSpec) -> Result<PreparedRequest, String> {
        let without_headers = RequestSpec {
            headers: Vec::new(),
            ..spec.clone()
        };
        without_headers.address(url)
    }
}

impl Part {
    const SINGLE: [Self; 6] = [
        Self::Url,
        Self::Path,
        Self::From,
        Self::Password,
        Self::User,
        Self::UserPassword,
    ];

    fn text_in<'a>(self, url: &'a mut String, spec: &'a mut RequestSpec) -> Option<&'a mut String> {
        match self {
            Self::Url => Some(url),
            Self::Path => spec.path.as_mut(),
            Self::From => spec.from.as_mut(),
            Self::Password => spec.password.as_mut(),
            Self::User => spec.user.as_mut(),
            Self::UserPassword => spec.user_password.as_mut(),
            Self::Header(index) => spec.headers.get_mut(index),
        }
    }

    /// `None` if the text is to be sent as it is.
    fn template(self, text: &str) -> Result<Option<Template>, String> {
        let (is_template, escape) = match self {
            // Any character may be in a real password.
            Self::Password | Self::UserPassword => {
                (text.starts_with("{{") && text.ends_with("}}"), Escape::None)
            }
            Self::Url | Self::Path => (text.contains("{{"), Escape::Url),
            Self::From | Self::User | Self::Header(_) => (text.contains("{{"), Escape::None),
        };
        if !is_template {
            return Ok(None);
        }

        let template = Template::new(text, escape)
            .map_err(|cause| format!("{} is not a valid template: {cause}", self.name()))?;
        Ok(Some(template.strict()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Url => "the URL",
            Self::Path => "the path",
            Self::From => "the requesting node",
            Self::Password => "the node's password",
            Self::User => "the user",
            Self::UserPassword => "the user's password",
            Self::Header(_) => "a header",
        }
    }
}
