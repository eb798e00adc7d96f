//! `prune --remote`, and the remote's part of `doctor`.

use std::time::SystemTime;

use autocache::Digest;
use autocache::internal::Reply;
use autocache_core::remote::{Expiry, Listed, blob_name};

use crate::batch::progress;
use crate::objects::Session;
use crate::{Fault, Result, parallel};

const REMOVALS_AT_ONCE: usize = 16;
const PROBE: &[u8] = b"autocache doctor";

impl Session<'_> {
    pub fn prune(&self, expiry: Expiry, is_dry_run: bool) -> Result<Reply> {
        let shelf = self.backend.listable().ok_or_else(|| {
            Fault("an HTTP server cannot be listed, so it has to remove old objects itself".into())
        })?;
        let [staying, going] = expiry.split(shelf.list()?, SystemTime::now());
        if !is_dry_run {
            let tick = progress(going.len());
            parallel::map(REMOVALS_AT_ONCE, &going, |object| {
                shelf.remove(&object.name).inspect(|()| tick())
            })?;
        }
        let size = |objects: &[Listed]| objects.iter().map(|object| object.size).sum();
        Ok(Reply::Pruned {
            objects: going.len() as u64,
            freed: size(&going),
            left: size(&staying),
        })
    }

    /// Reads from the remote and, unless it is read-only here, writes one small object and reads it back.
    pub fn check(&self) -> Result<Reply> {
        self.check_is_store()?;
        if let Some(reason) = self.missing_key()? {
            return Err(Fault(reason.message));
        }
        if !self.state.remote.read_only {
            self.sender()?;
            let name = blob_name(Digest::of(PROBE));
            self.put_and_confirm(&name, PROBE)?;
            let read_back = |bytes: &[u8]| (bytes == PROBE).then_some(());
            (self.get_document(&self.ciphers, &name, read_back)?).or_fault(&name)?;
        }
        Ok(Reply::Works)
    }
}
