use std::fmt;

/// The longest name of a node, an operation, a version or a queue.
pub const MAX_NAME_BYTES: usize = 200;

/// Whether a catalog can hold this name. The bar separates the nodes of a routing trail.
pub fn is_valid_name(name: &str) -> bool {
    let is_forbidden = |c: char| c.is_control() || c == '|';
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(is_forbidden)
}

/// An operation with or without its version, which is written `NAME` or `NAME.version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationName<'a> {
    pub operation: &'a str,
    pub version: Option<&'a str>,
}

impl<'a> OperationName<'a> {
    pub fn new(operation: &'a str, version: &'a str) -> Self {
        Self {
            operation,
            version: Some(version),
        }
    }

    pub fn unversioned(operation: &'a str) -> Self {
        Self {
            operation,
            version: None,
        }
    }

    /// Every way to read `text` as an operation and a version. Either may have dots of its own.
    pub fn readings(text: &'a str) -> impl Iterator<Item = Self> {
        text.match_indices('.')
            .map(|(dot, _)| Self::new(&text[..dot], &text[dot + 1..]))
    }

    /// The likeliest reading, where there is no catalog to ask. The dots of a URI, which a SOAP
    /// action may be, separate nothing.
    pub fn guess(text: &'a str) -> Self {
        let Some((operation, version)) = text.split_once('.') else {
            return Self::unversioned(text);
        };

        let is_uri = operation.contains(':') || text.contains('/');
        if is_uri || operation.is_empty() || version.is_empty() {
            return Self::unversioned(text);
        }
        Self::new(operation, version)
    }

    /// Whether `text` names this operation, alone or with this version.
    pub fn is_named_by(self, text: &str) -> bool {
        match text.strip_prefix(self.operation) {
            None => false,
            Some("") => true,
            Some(rest) => rest
                .strip_prefix('.')
                .is_some_and(|version| self.version == Some(version)),
        }
    }
}

impl fmt::Display for OperationName<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.operation)?;
        match self.version {
            Some(version) => write!(out, ".{version}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_starts_at_the_first_dot() {
        let name = OperationName::guess("ORDER.v1.0");
        assert_eq!(name, OperationName::new("ORDER", "v1.0"));
    }

    #[test]
    fn a_uri_has_no_version() {
        for uri in ["http://example.com/Order", "urn:orders.create", "a.b/c"] {
            assert_eq!(OperationName::guess(uri), OperationName::unversioned(uri));
        }
    }

    #[test]
    fn a_name_matches_alone_or_with_its_own_version() {
        let name = OperationName::new("ORDER", "v1");
        let texts = ["ORDER", "ORDER.v1", "ORDER.v2", "ORDERS", "ORDER."];
        let matches = texts.map(|text| name.is_named_by(text));
        assert_eq!(matches, [true, true, false, false, false]);
    }
}
