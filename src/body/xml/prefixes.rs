//! The namespace prefixes that the scanner has seen declared.

/// With more in scope, the scanner gives up.
const MAX_DECLARATIONS: usize = 32;

/// Where an open element's name stands in the text.
#[derive(Clone, Copy, Default)]
pub(super) struct Name {
    pub start: u32,
    pub length: u32,
}

/// One `xmlns:prefix` attribute.
#[derive(Clone, Copy, Default)]
struct Declaration<'a> {
    prefix: &'a [u8],
    /// The element that made it: its depth, and where its name starts.
    depth: u32,
    start: u32,
}

/// The declarations that may be in scope. An end tag does not touch this list, which would slow
/// every document. A declaration simply stops counting when another element stands at its depth.
///
/// `open` is always the open elements, down to the one being read.
#[derive(Default)]
pub(super) struct Prefixes<'a> {
    declarations: [Declaration<'a>; MAX_DECLARATIONS],
    count: usize,
}

impl<'a> Prefixes<'a> {
    pub fn declare(&mut self, prefix: &'a [u8], open: &[Name]) -> Option<()> {
        self.count = self.in_scope(open).count();
        *self.declarations.get_mut(self.count)? = Declaration {
            prefix,
            depth: open.len() as u32 - 1,
            start: open.last()?.start,
        };
        self.count += 1;

        // These are reserved, and have rules of their own.
        (!prefix.starts_with(b"xml")).then_some(())
    }

    #[inline(always)]
    pub fn require(&self, prefix: &[u8], open: &[Name]) -> Option<()> {
        self.in_scope(open)
            .any(|declaration| declaration.prefix.iter().eq(prefix))
            .then_some(())
    }

    #[inline(always)]
    fn in_scope(&self, open: &[Name]) -> impl Iterator<Item = &Declaration<'a>> {
        let is_open = |made: &&Declaration| {
            open.get(made.depth as usize)
                .is_some_and(|element| element.start == made.start)
        };
        self.declarations[..self.count].iter().take_while(is_open)
    }
}
