//! The key of a call: the plugin's file, its options, and the folders that count as a whole.

use std::collections::BTreeMap;

use autocache::internal::{Fences, Hint, core_path, now};
use autocache_core::base::{Cause, Digest, Fields, Path, Reason};
use autocache_core::front::plugin::{Invocation, Mount, scan_whole};
use autocache_core::record::Step;

use super::PluginStep;
use super::files::GuestFiles;
use crate::sandbox::{self, Access};

/// The digests of the files that are in a key.
#[derive(PartialEq, Eq)]
pub(super) struct Hashed {
    pub plugin: Digest,
    wholes: BTreeMap<Path, Digest>,
}

impl PluginStep<'_> {
    pub(super) fn hash(&self) -> Result<Hashed, Reason> {
        Ok(Hashed {
            plugin: self.source.digest(self.engine, self.reporter)?,
            wholes: self.hash_wholes()?,
        })
    }

    fn hash_wholes(&self) -> Result<BTreeMap<Path, Digest>, Reason> {
        let mounts = self.grants.mounts();
        let paths = Vec::from_iter(mounts.keys().map(|path| Path::new(&path[..])));
        let hash = |(path, mount): (&Path, &sandbox::Mount)| {
            let mut id = Fields::default();
            let id = id.push(path).push(core_path(&mount.real));
            let id = id.digest("autocache 1 whole folder's fences");
            let mut fences = Fences::load(self.engine, id, Hint::InputFences);
            let files = GuestFiles(&self.grants);
            let whole = scan_whole(&files, path, &paths, &fences.document, now())?;
            fences.update(whole.fences, self.reporter);
            Ok((path.clone(), whole.digest))
        };
        let all = paths.iter().zip(mounts.values());
        all.filter(|(_, mount)| mount.is_whole).map(hash).collect()
    }

    /// Names a folder that has changed since the key was made.
    pub(super) fn check_wholes(&self, hashed: &Hashed) -> Result<(), Reason> {
        let now = self.hash_wholes()?;
        let mut wholes = hashed.wholes.iter();
        let changed = wholes.find(|(path, digest)| now.get(path) != Some(digest));
        changed.map_or(Ok(()), |(path, _)| Err(Cause::InputDisturbed.about(path)))
    }

    pub(super) fn step(&self, hashed: &Hashed) -> Step {
        let mount = |(path, mount): (&Vec<u8>, &sandbox::Mount)| {
            let path = Path::new(path.clone());
            Mount {
                whole: hashed.wholes.get(&path).copied(),
                path,
                is_writable: mount.access == Access::Write,
                is_in_place: mount.is_in_place,
            }
        };
        let invocation = Invocation {
            plugin: hashed.plugin,
            name: &self.source.name(),
            arguments: &self.plugin.arguments,
            variables: &self.plugin.variables,
            stdin: self.plugin.stdin.as_ref().map(Digest::of),
            mounts: &self.grants.mounts().iter().map(mount).collect::<Vec<_>>(),
            umask: self.host.umask,
        };
        invocation.step()
    }
}
