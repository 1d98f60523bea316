//! Chains of `elif` and of operators. The engine limits how brackets and blocks nest, but it also
//! recurses once for each link of a chain, and a stack that overflows ends the process.

use std::{panic, thread};

use super::tags::tokens;

pub(super) const MAX_LINKS: usize = 2000;
/// Any thread has the stack for these.
const FEW_LINKS: usize = 100;
/// Many times what the longest chains take, even in a build that is not optimised.
const STACK_BYTES: usize = 64 << 20;

/// Runs `compile` on a stack that is deep enough for the tags with these `codes`.
pub(super) fn with_stack_for<T: Send>(
    codes: &[&[u8]],
    compile: impl FnOnce() -> T + Send,
) -> Result<T, String> {
    let branches = most_branches(codes);
    if branches > MAX_LINKS {
        return Err(format!(
            "an if has more than the limit of {MAX_LINKS} elif. Look the value up in a map"
        ));
    }
    let operators = codes.iter().map(|code| most_operators(code)).max();
    let operators = operators.unwrap_or_default();
    if operators > MAX_LINKS {
        return Err(format!(
            "an expression has more than the limit of {MAX_LINKS} operators. Divide it with set"
        ));
    }

    if branches + operators <= FEW_LINKS {
        return Ok(compile());
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let spawned = builder.spawn_scoped(scope, compile);
        let joined = spawned
            .map_err(|error| format!("no thread can read it: {error}"))?
            .join();
        Ok(joined.unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

/// The most `elif` that lead to one place, with those of the `if`s around it.
fn most_branches(codes: &[&[u8]]) -> usize {
    let mut before_open_ifs = Vec::new();
    let mut count = 0;
    let mut most = 0;

    for keyword in codes.iter().filter_map(|code| tokens(code).next()) {
        match keyword.as_bytes() {
            b"if" => before_open_ifs.push(count),
            b"elif" => count += 1,
            b"endif" => count = before_open_ifs.pop().unwrap_or_default(),
            _ => {}
        }
        most = most.max(count);
    }
    most
}

/// A filter, a test, a dot and an opening bracket each count as one. Items and arguments stand side
/// by side, so of those only the longest counts.
fn most_operators(code: &[u8]) -> usize {
    // For the tag and each open bracket: the count at its start, and after its longest item.
    let mut outer = Vec::new();
    let (mut start, mut longest) = (0, 0);
    let mut count = 0;

    for token in tokens(code) {
        match token.as_bytes() {
            b"(" | b"[" | b"{" => {
                outer.push((start, longest));
                count += 1;
                start = count;
                longest = count;
            }
            b"," => {
                longest = longest.max(count);
                count = start;
            }
            b")" | b"]" | b"}" => {
                count = longest.max(count);
                (start, longest) = outer.pop().unwrap_or((start, longest));
            }
            b"+" | b"-" | b"*" | b"/" | b"%" | b"~" | b"|" | b"." => count += 1,
            b"and" | b"or" | b"not" | b"if" | b"is" => count += 1,
            _ => {}
        }
        if count > MAX_LINKS {
            break;
        }
    }

    let unclosed = outer.into_iter().map(|(_, longest)| longest);
    unclosed.fold(longest.max(count), usize::max)
}
