//! Real file systems for a test, in a mount namespace that ends with it.

use std::io::Write;
use std::process::Command;

use super::{Folder, note};

const INSIDE: &str = "AUTOCACHE_TEST_HAS_PRIVATE_MOUNTS";

/// Proof that mounts made now are invisible to others, and vanish even if the test is killed.
pub struct PrivateMounts {
    pub as_real_root: bool,
}

/// Runs the calling test again in a new mount namespace, where `body` is called. A user who is
/// not root gets a user namespace too. Make this the test's only statement.
pub fn with_private_mounts(body: impl FnOnce(&PrivateMounts)) {
    if let Some(user) = std::env::var_os(INSIDE) {
        let as_real_root = user == "0";
        return body(&PrivateMounts { as_real_root });
    }
    let user = rustix::process::geteuid();
    let thread = std::thread::current();
    let output = Command::new("unshare")
        .arg("--mount")
        .args((!user.is_root()).then_some("--map-root-user"))
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", thread.name().unwrap()])
        .env(INSIDE, user.as_raw().to_string())
        .output()
        .expect("unshare, from util-linux");
    // Past the test runner's capture, so that a note about a missing privilege is seen.
    std::io::stderr().write_all(&output.stderr).unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains(" 1 passed"),
        "{report}"
    );
}

/// A mounted file system, unmounted when dropped.
pub struct Mount<'w>(Folder<'w>);

impl<'w> Mount<'w> {
    /// `size` is as for `mount`: `4m`.
    pub fn tmpfs(_: &PrivateMounts, at: &Folder<'w>, size: &str) -> Mount<'w> {
        let mount = at
            .call("mount")
            .words("-t tmpfs -o")
            .arg(format!("size={size}"));
        mount.arg("tmpfs").arg(at.path("")).succeeds();
        Mount(at.clone())
    }

    /// A file system with reflinks. Only root can mount one: others get `None` and a printed note.
    pub fn xfs(mounts: &PrivateMounts, at: &Folder<'w>) -> Option<Mount<'w>> {
        if !mounts.as_real_root {
            note("reflinks are not tested: mounting XFS needs root");
            return None;
        }
        let script = r#"truncate -s 300M "$0.xfs"; mkfs.xfs -q -m reflink=1 "$0.xfs"
            mount -o loop "$0.xfs" "$0""#;
        at.world.top().shell(script).arg(at.path("")).succeeds();
        Some(Mount(at.clone()))
    }

    /// Changes flags of the mount, such as `ro` or `rw`.
    pub fn remount(&self, options: &str) {
        let mount = self.0.world.top().call("mount").arg("-o");
        mount
            .arg(format!("remount,bind,{options}"))
            .arg(self.0.path(""))
            .succeeds();
    }
}

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        let umount = self.0.world.top().call("umount").arg("--lazy");
        umount.arg(self.0.path("")).run();
    }
}
