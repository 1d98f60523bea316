//! The names that a value goes by.

/// Deeper values show the name at this depth. A sought name is noticed at any depth.
const MAX_NAMES: usize = 1000;
/// A name is cut off here, because it may be copied for each of the values that go by it.
pub(super) const MAX_NAME_BYTES: usize = 1000;

/// The elements, members or column that a walk is in, in bounded memory.
#[derive(Default)]
pub(super) struct Path {
    depth: usize,
    /// The outermost first.
    names: Vec<String>,
    /// Each with a lower index than the one before.
    matches: Vec<Match>,
}

/// A sought name on a path.
struct Match {
    /// The number of names around it.
    depth: usize,
    /// Among the sought names.
    index: usize,
}

impl Path {
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn name(&self) -> Option<&String> {
        self.names.last()
    }

    /// The index of the first sought name that is on it.
    pub fn found(&self) -> Option<usize> {
        self.matches.last().map(|found| found.index)
    }

    pub fn enter(&mut self, name: &str, sought: &[String]) {
        let earlier = &sought[..self.found().unwrap_or(sought.len())];
        if let Some(index) = earlier.iter().position(|it| it.eq_ignore_ascii_case(name)) {
            let depth = self.depth;
            self.matches.push(Match { depth, index });
        }

        if self.depth < MAX_NAMES {
            let end = name.floor_char_boundary(MAX_NAME_BYTES);
            self.names.push(name[..end].into());
        }
        self.depth += 1;
    }

    /// Leaves all but the outermost `depth` names.
    pub fn truncate(&mut self, depth: usize) {
        self.depth = self.depth.min(depth);
        self.names.truncate(depth);
        self.matches.retain(|found| found.depth < depth);
    }
}
