/// A SOAPAction that carries credentials: `http://peoplesoft.com/OPERATION/FROM/PASSWORD/TO`, or the same with `#`.
pub struct LongAction<'a> {
    /// What stands before the operation.
    start: &'a str,
    separator: char,
    pub operation: &'a str,
    pub node: &'a str,
    pub password: &'a str,
    pub to: &'a str,
}

impl<'a> LongAction<'a> {
    /// Finds it anywhere in `text`, which may be a whole header value.
    pub fn find(text: &'a str) -> Option<Self> {
        const HOST: &[u8] = b"peoplesoft.com/";
        let after_host = memchr::memchr_iter(b'/', text.as_bytes())
            .map(|at| at + 1)
            .find(|end| {
                end.checked_sub(HOST.len())
                    .is_some_and(|start| text.as_bytes()[start..*end].eq_ignore_ascii_case(HOST))
            });
        let after_hash = || {
            memchr::memchr(b'#', text.as_bytes())
                .filter(|at| *at == 0 || text[..*at].ends_with(['"', '\'', '=']))
                .map(|at| at + 1)
        };
        let (at, separator) = after_host
            .map(|at| (at, '/'))
            .or_else(|| Some((after_hash()?, '#')))?;
        let mut parts = text[at..].splitn(3, separator);
        let [operation, node, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (password, to) = rest.rsplit_once(separator).unwrap_or((rest, ""));
        Some(Self {
            start: &text[..at],
            separator,
            operation,
            node,
            password,
            to,
        })
    }

    pub fn with_stars(&self) -> String {
        let Self {
            start,
            separator,
            operation,
            node,
            to,
            ..
        } = self;
        format!("{start}{operation}{separator}{node}{separator}***{separator}{to}")
    }
}
