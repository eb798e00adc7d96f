//! The limits on one run's time, memory and output.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::PluginError;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub time: Duration,
    pub memory: u64,
    pub output: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(60),
            memory: 2_000_000_000,
            output: 500_000_000,
        }
    }
}

/// The memory charged for each path or part, on top of its bytes. It stops a guest that makes endless
/// empty files or parts.
const OVERHEAD: u64 = 256;

/// What a run has used so far.
pub(super) struct Budget {
    limits: Limits,
    memory: u64,
    on_loan: Arc<AtomicU64>,
    output: u64,
}

/// Memory that counts towards the limit until this is dropped. All other memory counts until the run ends.
pub(super) struct Loan(Arc<AtomicU64>, u64);

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            memory: 0,
            on_loan: Arc::default(),
            output: 0,
        }
    }

    pub fn spend_memory(&mut self, bytes: u64) -> Result<(), PluginError> {
        self.memory = self.memory.saturating_add(bytes);
        if self
            .memory
            .saturating_add(self.on_loan.load(Ordering::Relaxed))
            > self.limits.memory
        {
            return Err(PluginError::MemoryLimit(self.limits.memory));
        }
        Ok(())
    }

    pub fn borrow_memory(&mut self, bytes: u64) -> Result<Loan, PluginError> {
        self.on_loan.fetch_add(bytes, Ordering::Relaxed);
        let loan = Loan(self.on_loan.clone(), bytes);
        self.spend_memory(0).map(|()| loan)
    }

    pub fn spend_output(&mut self, bytes: u64) -> Result<(), PluginError> {
        self.output = self.output.saturating_add(bytes);
        if self.output > self.limits.output {
            return Err(PluginError::OutputLimit(self.limits.output));
        }
        Ok(())
    }

    /// Charges the memory that the host needs to keep an entry called `name`.
    pub fn spend_entry(&mut self, name: &[u8]) -> Result<(), PluginError> {
        self.spend_memory(OVERHEAD + name.len() as u64)
    }
}
