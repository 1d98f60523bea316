//! A request as it came over HTTP.

use std::borrow::Cow;

use bytes::Bytes;
use compact_str::CompactString;
use http::request::Parts;
use http::{HeaderMap, Method, header};

use super::{is_base64_deflate, mime, soap};
use crate::body::zip::Container;
use crate::body::{Packing, Segment, base64};

/// An HTTP request whose body has been read.
pub struct Wire<'a> {
    pub method: &'a Method,
    /// What follows the connector's name in the path.
    pub tail: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: Bytes,
}

impl<'a> Wire<'a> {
    pub fn new(head: &'a Parts, tail: &'a str, body: Bytes) -> Self {
        Self {
            method: &head.method,
            tail,
            query: head.uri.query().unwrap_or_default(),
            headers: &head.headers,
            body,
        }
    }

    /// For a document that did not come as a request, such as a reply.
    pub(super) fn of_document(headers: &'a HeaderMap, body: Bytes) -> Self {
        Self {
            method: &Method::POST,
            tail: "",
            query: "",
            headers,
            body,
        }
    }

    pub(super) fn header(&self, name: impl header::AsHeaderName) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    pub(super) fn charset(&self) -> Option<&str> {
        mime::parameter(self.header(header::CONTENT_TYPE)?, "charset")
    }

    pub(super) fn packing(&self) -> Packing {
        let Some(list) = self.header(header::CONTENT_ENCODING) else {
            return Packing::Undeclared;
        };
        if is_base64_deflate(list) {
            return Packing::Base64Deflate;
        }

        let packing = |coding: &str| match coding.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => Some(Packing::Gzip),
            "deflate" => Some(Packing::Deflate),
            "br" | "zstd" | "compress" => Some(Packing::Unknown),
            // Senders also put "identity" and even character sets here.
            _ => None,
        };
        let mut layers = list.split(',').filter_map(packing);
        match (layers.next(), layers.next()) {
            (None, _) => Packing::Undeclared,
            (Some(only), None) => only,
            (Some(_), Some(_)) => Packing::Unknown,
        }
    }

    /// The compressed stream in the body. Of BASE64, only about `max_bytes` are decoded.
    pub(super) fn compressed(
        &self,
        packing: Packing,
        max_bytes: usize,
    ) -> Option<(Bytes, Container)> {
        let stream: Bytes = match packing {
            Packing::Undeclared | Packing::Unknown => return None,
            Packing::Base64Deflate if max_bytes < self.body.len() => {
                base64::decode_start(&self.body, max_bytes)?.into()
            }
            Packing::Base64Deflate => base64::decode(&self.body).ok()?.into(),
            Packing::Gzip | Packing::Deflate => self.body.clone(),
        };

        let container = Container::of(&stream).unwrap_or(Container::RawDeflate);
        (!stream.is_empty()).then_some((stream, container))
    }

    /// The whole HTTP body as one segment.
    pub(super) fn bare_segment(&self, packing: Packing) -> Segment {
        Segment {
            bytes: self.body.clone(),
            packing,
            charset: self.charset().map(Into::into),
            content_type: self.safe_content_type(),
            from_envelope: false,
        }
    }

    /// The type is stored and passed on, so an action with a password in it is left out.
    fn safe_content_type(&self) -> Option<CompactString> {
        let given = self.header(header::CONTENT_TYPE)?;
        if matches!(soap::without_password(given), Cow::Borrowed(_)) {
            return Some(given.into());
        }

        let media_type = given.split(';').next().unwrap_or_default();
        Some(match self.charset() {
            Some(charset) => format!("{media_type}; charset={charset}").into(),
            None => media_type.into(),
        })
    }
}
