//! The buffers that bodies are inflated into.

use std::cell::RefCell;

use parking_lot::Mutex;

/// libdeflate is the fastest inflater, but needs all of its room up front. Each thread keeps this
/// much address space for it; only the pages that a message reaches become memory.
const WINDOW_BYTES: usize = 32 << 20;
/// A window that was filled past this point leaves its thread.
const MAX_THREAD_WINDOW_FILL: usize = 4 << 20;
const MAX_SHARED_WINDOWS: usize = 2;

/// Fresh pages cost more than inflating into them, so a few well-used windows wait here for the
/// next large message.
static SHARED_WINDOWS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

thread_local! {
    static THREAD_WINDOW: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// Room to inflate into, which is used again for later messages.
pub(super) struct Window {
    bytes: Vec<u8>,
    is_shared: bool,
}

impl Window {
    pub fn take(packed_bytes: usize) -> Self {
        let may_fill_much = packed_bytes > MAX_THREAD_WINDOW_FILL / 32;
        if may_fill_much && let Some(bytes) = SHARED_WINDOWS.lock().pop() {
            let is_shared = true;
            return Self { bytes, is_shared };
        }

        let own = THREAD_WINDOW.take();
        Self {
            bytes: own.unwrap_or_else(|| vec![0; WINDOW_BYTES]),
            is_shared: false,
        }
    }

    /// As much of it as there is, up to `max_bytes`.
    pub fn room(&mut self, max_bytes: usize) -> &mut [u8] {
        &mut self.bytes[..max_bytes.min(WINDOW_BYTES)]
    }

    pub fn put_back(self, filled: usize) {
        if !self.is_shared && filled <= MAX_THREAD_WINDOW_FILL {
            THREAD_WINDOW.set(Some(self.bytes));
            return;
        }

        let mut shared = SHARED_WINDOWS.lock();
        if shared.len() < MAX_SHARED_WINDOWS {
            shared.push(self.bytes);
        }
    }
}
