//! All that an encrypted remote has in the clear: the id of the key that it is written with.
//!
//! Names are keyed, so without it a wrong key would look like an empty remote, and a machine with no key would upload in the clear.

use std::io::{Cursor, Read};

use autocache::Reason;
use autocache::internal::StateFile;
use autocache_core::base::Cause;
use autocache_core::remote::{ENCRYPTION_NOTICES, blob_name};

use crate::objects::Session;
use crate::{Fault, Result};

const START: &str = "This AutoCache remote is encrypted with the key ";
/// Enough for a web page, which is then told apart from a notice by a clearer error than its size.
const MAX_LENGTH: u64 = 16 << 20;

impl Session<'_> {
    /// The id in the notice. It is empty if the notice is damaged.
    fn noticed_key(&self) -> Result<Option<String>> {
        let mut notices = ENCRYPTION_NOTICES
            .iter()
            .map(|name| self.backend.get(name, MAX_LENGTH));
        let Some(notice) = notices.find_map(Result::transpose).transpose()? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        notice.body.take(256).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let id = text.strip_prefix(START).map(|id| id.trim().to_owned());
        if id.is_none() {
            self.check_is_store()?;
        }
        Ok(id.or(Some(String::new())))
    }

    /// Fails for a server that has an answer to every name.
    pub fn check_is_store(&self) -> Result<()> {
        let unused = autocache::Digest::of(fastrand::u128(..).to_le_bytes());
        match self.backend.has(&self.cipher().name(&blob_name(unused)))? {
            true => Err(Fault(
                "it answers 200 for objects that do not exist, as a sign-in page or a web site does".into(),
            )),
            false => Ok(()),
        }
    }

    /// What is wrong with our keys, for a remote whose notice has `id`.
    fn mismatch(&self, id: &str) -> Option<&'static str> {
        let mut ours = self.ciphers.iter().map(|cipher| cipher.id());
        match self.cipher().id() {
            None => Some("no key is set; see AUTO_CACHE_ENCRYPTION_KEY"),
            Some(_) if ours.any(|ours| ours.as_deref() == Some(id)) => None,
            Some(_) => Some("with another key than this machine has"),
        }
    }

    /// Why nothing is found, if that is for want of a key. The remote is asked once a minute.
    pub fn missing_key(&self) -> Result<Option<Reason>> {
        let why = match self.state.recent(StateFile::KeyMismatch) {
            Some(why) => why,
            None => {
                let why = self.noticed_key()?.and_then(|id| self.mismatch(&id));
                let why = why.unwrap_or_default();
                self.state.set(StateFile::KeyMismatch, why)?;
                why.into()
            }
        };
        Ok((!why.is_empty()).then(|| Cause::RemoteEncrypted.reason().because(why)))
    }

    /// Call it before sending results. It fails unless we have the remote's key, and then names our newest in the notice.
    ///
    /// The notice is written again with each minute's uploads, so that an expiry by age does not take it from a remote in use.
    pub fn prepare_upload(&self) -> Result<()> {
        let (noticed, ours) = (self.noticed_key()?, self.cipher().id());
        if let Some(why) = noticed.as_ref().and_then(|id| self.mismatch(id)) {
            return Err(Fault(format!(
                "it is encrypted ({why}); to start again with another key or none, delete its objects {}",
                ENCRYPTION_NOTICES.join(" and ")
            )));
        }
        let is_due = noticed != ours || self.state.recent(StateFile::NoticeWritten).is_none();
        if let Some(id) = ours.filter(|_| is_due) {
            for name in ENCRYPTION_NOTICES {
                self.backend
                    .put(name, &mut Cursor::new(format!("{START}{id}\n")))?;
            }
            self.state.set(StateFile::NoticeWritten, "")?;
        }
        Ok(())
    }
}
