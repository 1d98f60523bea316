use super::Monitor;

impl Monitor {
    /// Learns that the config file changed, and whether it was taken.
    pub async fn note_reload(&self, result: Result<(), String>) {
        *self.refused_reload.lock() = result.err();
    }
}
