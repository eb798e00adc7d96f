//! A host name that only this thread and the processes that it starts can see.

use std::process::Command;

use anyhow::Result;

use crate::process::Run;

/// Puts the machine's own name back when it is dropped.
pub struct HostName(String);

impl HostName {
    /// Moves this thread into a new UTS namespace. Returns nothing where that is not permitted.
    pub fn isolate() -> Result<Option<Self>> {
        let original = Command::new("hostname").read()?;
        Ok(enter_namespace().then(|| Self(original.trim().into())))
    }

    pub fn set(&self, name: &str) -> Result<()> {
        Command::new("hostname").arg(name).run()
    }
}

impl Drop for HostName {
    fn drop(&mut self) {
        let _ = self.set(&self.0);
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn enter_namespace() -> bool {
    use std::ffi::c_int;
    const CLONE_NEWUTS: c_int = 0x0400_0000;
    unsafe extern "C" {
        fn unshare(flags: c_int) -> c_int;
    }
    // SAFETY: The call takes no pointer, and this flag affects neither memory nor descriptors.
    unsafe { unshare(CLONE_NEWUTS) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn enter_namespace() -> bool {
    false
}
