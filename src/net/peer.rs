//! A connection's other end, and when it was last active.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Up to this size, one buffer is sent faster than its pieces are.
const MAX_JOINED_BYTES: usize = 1024;

/// The other end of a connection.
pub struct Peer {
    pub address: SocketAddr,
    pub is_tls: bool,
    /// Every connection that the limit allows is busy, so this one's request is to be refused.
    pub is_past_limit: bool,
    pub(super) certificate: OnceLock<Vec<u8>>,
    opened: Instant,
    /// Microseconds from `opened`.
    last_active: AtomicU64,
    requests: AtomicUsize,
    pub(super) reset_on_close: AtomicBool,
    pub(super) evicted: CancellationToken,
}

impl Peer {
    pub(super) fn new(address: SocketAddr, is_tls: bool, is_past_limit: bool) -> Self {
        Self {
            address,
            is_tls,
            is_past_limit,
            certificate: OnceLock::new(),
            opened: Instant::now(),
            last_active: AtomicU64::new(0),
            requests: AtomicUsize::new(0),
            reset_on_close: AtomicBool::new(false),
            evicted: CancellationToken::new(),
        }
    }

    /// The DER of the certificate whose key the client proved to hold.
    pub fn certificate(&self) -> Option<&[u8]> {
        self.certificate.get().map(Vec::as_slice)
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        (self.requests.load(Relaxed) == 0)
            .then(|| self.opened + Duration::from_micros(self.last_active.load(Relaxed)))
    }

    pub(super) fn evict(&self) {
        self.evicted.cancel();
    }

    fn touch(&self) {
        self.last_active
            .store(self.opened.elapsed().as_micros() as u64, Relaxed);
    }

    /// Returns once nothing has happened for `duration`, counted from now at the earliest.
    pub(super) async fn idle_for(&self, duration: Duration) {
        let mut deadline = Instant::now() + duration;
        loop {
            tokio::time::sleep_until(deadline).await;
            deadline = self.idle_since().unwrap_or_else(Instant::now) + duration;
            if deadline <= Instant::now() {
                return;
            }
        }
    }
}

/// Counts a request for as long as it is being handled.
pub(super) struct InProgress(pub Arc<Peer>);

impl InProgress {
    pub fn new(peer: Arc<Peer>) -> Self {
        peer.requests.fetch_add(1, Relaxed);
        Self(peer)
    }
}

impl Drop for InProgress {
    fn drop(&mut self) {
        self.0.touch();
        self.0.requests.fetch_sub(1, Relaxed);
    }
}

/// A stream on which writing counts as activity, and which can end in a reset.
pub(super) struct Socket {
    pub stream: TcpStream,
    pub peer: Arc<Peer>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.peer.reset_on_close.load(Relaxed) {
            let _ = self.stream.set_zero_linger();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        let length: usize = slices.iter().map(|slice| slice.len()).sum();
        let stream = Pin::new(&mut self.stream);
        let written = if length <= MAX_JOINED_BYTES {
            let mut joined = [0; MAX_JOINED_BYTES];
            let mut end = 0;
            for slice in slices {
                joined[end..][..slice.len()].copy_from_slice(slice);
                end += slice.len();
            }
            stream.poll_write(context, &joined[..length])
        } else {
            stream.poll_write_vectored(context, slices)
        };

        if matches!(written, Poll::Ready(Ok(_))) {
            self.peer.touch();
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
