use std::borrow::Cow;

use bytes::Bytes;
use compact_str::CompactString;
use encoding_rs::{Encoding, UTF_8};

use super::{base64, text, zip};

/// A body that is known to be text. One that came as zlib stays so, and is inflated when somebody
/// reads it.
#[derive(Clone, Debug)]
pub struct Payload {
    form: Form,
    encoding: &'static Encoding,
    content_type: Option<CompactString>,
}

#[derive(Clone, Debug)]
enum Form {
    Plain(Bytes),
    Zlib {
        zlib: Bytes,
        length: usize,
        /// Its BASE64, if that was made ahead.
        packed: Option<Bytes>,
    },
}

impl Payload {
    pub fn from_text(text: impl Into<String>, content_type: Option<CompactString>) -> Self {
        Self::plain(text.into().into(), UTF_8, content_type)
    }

    pub fn empty() -> Self {
        Self::plain(Bytes::new(), UTF_8, None)
    }

    pub(super) fn plain(
        bytes: Bytes,
        encoding: &'static Encoding,
        content_type: Option<CompactString>,
    ) -> Self {
        Self {
            form: Form::Plain(bytes),
            encoding,
            content_type,
        }
    }

    /// `zlib` must inflate to `length` bytes.
    pub fn zipped(
        zlib: Bytes,
        length: usize,
        encoding: &'static Encoding,
        content_type: Option<CompactString>,
    ) -> Self {
        let form = Form::Zlib {
            zlib,
            length,
            packed: None,
        };
        Self {
            form,
            encoding,
            content_type,
        }
    }

    /// The same body, whose clones all share what [`Self::bytes`] gives.
    pub fn unzipped(mut self) -> Self {
        if let Some(bytes) = self.bytes() {
            self.form = Form::Plain(bytes);
        }
        self
    }

    /// The same body, whose clones all share what [`Self::packed`] gives.
    pub fn prepacked(self) -> Self {
        let form = Form::Zlib {
            zlib: self.zlib(),
            length: self.size(),
            packed: Some(self.packed()),
        };
        Self { form, ..self }
    }

    /// The length of the plain bytes.
    pub fn size(&self) -> usize {
        match &self.form {
            Form::Plain(bytes) => bytes.len(),
            Form::Zlib { length, .. } => *length,
        }
    }

    /// The memory that it holds.
    pub fn footprint(&self) -> usize {
        self.held().len()
    }

    /// The bytes as they are held, zipped or not. Enough to tell that a body was sent twice.
    pub fn held(&self) -> &Bytes {
        let (Form::Plain(bytes) | Form::Zlib { zlib: bytes, .. }) = &self.form;
        bytes
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// The Content-Type that its sender gave.
    pub fn content_type(&self) -> Option<&str> {
        self.content_type.as_deref()
    }

    /// The sender's Content-Type, or else one that fits the text.
    pub fn media_type(&self) -> Cow<'_, str> {
        if let Some(given) = self.content_type() {
            return given.into();
        }

        let kind = match self.start(256).0.trim_start().chars().next() {
            Some('<') | None => "text/xml",
            Some('{' | '[') => "application/json",
            Some(_) => "text/plain",
        };
        // Other character sets are named inside the body, by its BOM or declaration.
        if self.encoding == UTF_8 {
            format!("{kind}; charset=UTF-8").into()
        } else {
            kind.into()
        }
    }

    /// The plain bytes, in their own character set. `None` if stored zlib has been damaged.
    pub fn bytes(&self) -> Option<Bytes> {
        match &self.form {
            Form::Plain(bytes) => Some(bytes.clone()),
            Form::Zlib { zlib, length, .. } => zip::inflate_known(zlib, *length).map(Bytes::from),
        }
    }

    /// BASE64 of zlib, in lines, as PeopleSoft systems send it.
    pub fn packed(&self) -> Bytes {
        match &self.form {
            Form::Zlib {
                packed: Some(packed),
                ..
            } => packed.clone(),
            _ => base64::encode_wrapped(&self.zlib()).into(),
        }
    }

    pub fn zlib(&self) -> Bytes {
        match &self.form {
            Form::Plain(bytes) => zip::deflate(bytes, zip::Effort::Fast).into(),
            Form::Zlib { zlib, .. } => zlib.clone(),
        }
    }

    /// The same body, held as zlib.
    pub fn compact(&self) -> Self {
        Self::zipped(
            self.zlib(),
            self.size(),
            self.encoding,
            self.content_type.clone(),
        )
    }

    /// The same text, in UTF-8.
    pub fn in_utf8(&self) -> Self {
        if self.encoding == UTF_8 {
            return self.clone();
        }
        Self::from_text(text::declare_utf8(self.text().into()), None)
    }

    /// For a copy that is only kept to be looked at.
    pub fn without_passwords(&self) -> Self {
        match super::redact(&self.text()) {
            Cow::Borrowed(_) => self.clone(),
            Cow::Owned(text) => Self::from_text(text, None),
        }
    }

    pub fn text(&self) -> String {
        let bytes = self.bytes().unwrap_or_default();
        self.encoding.decode(&bytes).0.into_owned()
    }

    /// The text of the first `max_bytes` bytes, and whether there is more.
    pub fn start(&self, max_bytes: usize) -> (String, bool) {
        if self.size() <= max_bytes {
            return (self.text(), false);
        }

        let bytes = match &self.form {
            Form::Plain(bytes) => Cow::Borrowed(&bytes[..max_bytes]),
            Form::Zlib { zlib, .. } => zip::peek(zlib, zip::Container::Zlib, max_bytes).into(),
        };
        // The cut may have gone through a letter.
        let text = self.encoding.decode(&bytes).0;
        (
            text.trim_end_matches(char::REPLACEMENT_CHARACTER)
                .to_owned(),
            true,
        )
    }
}
