/// A SOAPAction that carries credentials: `http://peoplesoft.com/OPERATION/FROM/PASSWORD/TO`, or
/// `#OPERATION#FROM#PASSWORD#TO`.
pub struct LongAction<'a> {
    /// What stands before the operation.
    prefix: &'a str,
    separator: char,
    pub operation: &'a str,
    pub node: &'a str,
    pub password: &'a str,
    pub to: &'a str,
}

impl<'a> LongAction<'a> {
    /// Finds it anywhere in `text`, which may be a whole header value.
    pub fn find(text: &'a str) -> Option<Self> {
        let (start, separator) = match after_host(text) {
            Some(start) => (start, '/'),
            None => (after_hash(text)?, '#'),
        };

        let mut parts = text[start..].splitn(3, separator);
        let operation = parts.next().unwrap_or_default();
        let node = parts.next().unwrap_or_default();
        // A password may have the separator in it.
        let rest = parts.next().unwrap_or_default();
        let (password, to) = rest.rsplit_once(separator).unwrap_or((rest, ""));

        Some(Self {
            prefix: &text[..start],
            separator,
            operation,
            node,
            password,
            to,
        })
    }

    /// The whole text, with stars for the password.
    pub fn with_stars(&self) -> String {
        let parts = [self.operation, self.node, "***", self.to];
        self.prefix.to_owned() + &parts.join(&self.separator.to_string())
    }
}

fn after_host(text: &str) -> Option<usize> {
    const HOST: &[u8] = b"peoplesoft.com/";

    let bytes = text.as_bytes();
    memchr::memchr_iter(b'/', bytes)
        .map(|slash| slash + 1)
        .find(|end| bytes[end.saturating_sub(HOST.len())..*end].eq_ignore_ascii_case(HOST))
}

/// A `#` counts only at the start of the action. Elsewhere it begins a URI's fragment.
fn after_hash(text: &str) -> Option<usize> {
    let hash = memchr::memchr(b'#', text.as_bytes())?;
    let starts_action = hash == 0 || text[..hash].ends_with(['"', '\'', '=']);
    starts_action.then_some(hash + 1)
}
