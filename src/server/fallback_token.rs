//! PSIGW_TOKEN as the admin token of a config that has none.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::config::Access;
use crate::model::Secret;

/// The commands read the same variable, so it may well hold the token of whoever started the
/// gateway. Taking that token out of the config must not promote it.
#[derive(Clone)]
pub struct FallbackToken {
    token: Secret,
    /// Some config of this process has had it as an operator's token, or as the read-only one.
    was_lesser: Arc<AtomicBool>,
}

impl FallbackToken {
    pub fn new(token: Secret) -> Self {
        Self {
            token,
            was_lesser: Arc::default(),
        }
    }

    pub(super) fn apply_to(&self, access: &mut Access) {
        if self.is_lesser_in(access) && !self.was_lesser.swap(true, Relaxed) {
            tracing::warn!(
                "PSIGW_TOKEN is an operator's or the read-only token, so it does not stand in for \
                 admin.token. Start psigw serve without it: a gateway whose config has never had \
                 that token would take it for the admin token."
            );
        }

        if self.was_lesser.load(Relaxed) {
            access.is_never_open = true;
        } else if access.token.is_none() {
            access.token = Some(self.token.clone());
        }
    }

    fn is_lesser_in(&self, access: &Access) -> bool {
        // The config's secrets are trimmed.
        let text = self.token.reveal().trim();
        let of_operators = access.operators.iter().map(|operator| &operator.token);
        let mut lesser = of_operators.chain(&access.read_token);
        lesser.any(|token| token.matches(text))
    }
}
