//! The folders that a guest may use (its grants), joined into the one tree that it sees before it writes anything.
//!
//! Both a run and the check of a record reach the disk through this module, so both use guest paths.
//! These have no leading `/` here, and the guest's `/` is the empty path.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use autocache::internal::{FileSystems, native_path};
pub(super) use autocache_core::base::Kind;
use autocache_core::base::{STAGED_PREFIX, Stat};
use autocache_core::front::plugin::MOUNT_STAT;
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, OpenOptions};

use super::path::{self, GuestPath};
use super::stat;
use crate::PluginError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A folder that the caller named.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    pub folder: PathBuf,
    /// Where the guest sees it, if not under the name that the caller used.
    pub seen_as: Option<PathBuf>,
    pub access: Access,
    pub is_whole: bool,
}

pub(crate) type Listing = BTreeMap<Vec<u8>, Kind>;

/// A granted folder, or an ancestor of one. The guest sees a folder here whatever is on the disk.
pub(crate) struct Mount {
    /// `None` if there is no real folder, as before the first write to an output.
    dir: Option<Dir>,
    pub real: PathBuf,
    pub access: Access,
    /// Whether the guest's `..` here is also the parent on disk. Only then may a link lead up out of this mount.
    pub is_in_place: bool,
    /// Whether all of it is in the key, so that reads of it are not observations.
    pub is_whole: bool,
}

/// Guests must not see the store: it holds the entries of other plugins and projects.
struct HiddenStore {
    real: PathBuf,
    stat: Stat,
}

pub(crate) struct Grants {
    mounts: BTreeMap<GuestPath, Mount>,
    store: Option<HiddenStore>,
    file_systems: FileSystems,
}

impl Grants {
    /// Resolves every named folder, once. `folder` becomes the guest's `/`.
    pub fn open(
        folder: &Path,
        grants: &[Grant],
        store: Option<&Path>,
    ) -> Result<Self, PluginError> {
        let mut this = Self {
            mounts: BTreeMap::new(),
            store: store.and_then(HiddenStore::find),
            file_systems: FileSystems::default(),
        };
        let top = Grant {
            folder: ".".into(),
            seen_as: None,
            access: Access::Read,
            is_whole: false,
        };
        for grant in std::iter::once(&top).chain(grants) {
            this.mount(folder, grant)
                .map_err(|error| PluginError::grant(&grant.folder, error))?;
        }
        for path in this.mounts.keys().cloned().collect::<Vec<_>>() {
            this.mount_ancestors(&path)?;
        }
        Ok(this)
    }

    fn mount(&mut self, base: &Path, grant: &Grant) -> io::Result<()> {
        let refuse = |why: &str| Err(io::Error::other(why));
        let real = resolve(&base.join(&grant.folder))?;
        if let Some(store) = &self.store {
            if real.starts_with(&store.real) {
                return refuse("it is inside the cache");
            }
            if grant.access == Access::Write && store.real.starts_with(&real) {
                return refuse("the cache is inside it, and no plugin may write there");
            }
        }
        let dir = match Dir::open_ambient_dir(&real, ambient_authority()) {
            Err(error) if is_absence(&error) && grant.access == Access::Write => None,
            opened => Some(opened?),
        };
        let path = path::seen_from_top(grant.seen_as.as_ref().unwrap_or(&grant.folder));
        let is_duplicate = |(at, mount): (&GuestPath, &Mount)| *at != path && mount.real == real;
        if grant.access == Access::Write && self.outputs().any(is_duplicate) {
            return refuse("the plugin can already write there under another name");
        }
        if let Some(mount) = self.mounts.get_mut(&path) {
            if mount.real != real {
                return refuse(
                    "the plugin already sees another folder there; rename it with FOLDER::NAME",
                );
            }
            mount.access = mount.access.max(grant.access);
            mount.is_whole |= grant.is_whole;
            if mount.is_whole && mount.access == Access::Write {
                return refuse("a folder that is in the key as a whole cannot also be an output");
            }
            return Ok(());
        }
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let mount = Mount {
            dir,
            real,
            access: grant.access,
            is_in_place: !path.is_empty()
                && grant.seen_as.is_none()
                && grant.folder.components().all(descends),
            is_whole: grant.is_whole,
        };
        self.mounts.insert(path, mount);
        Ok(())
    }

    fn mount_ancestors(&mut self, path: &[u8]) -> Result<(), PluginError> {
        let Some((above, name)) = path::split(path) else {
            return Ok(());
        };
        self.mount_ancestors(above)?;
        if self.mounts.contains_key(path) {
            return Ok(());
        }
        let parent = &self.mounts[above];
        let refuse = |why: io::Error| PluginError::grant(&*String::from_utf8_lossy(path), why);
        let name = path::to_real(name).map_err(refuse)?;
        let dir = match (&parent.dir, self.kind(path)) {
            (Some(dir), Ok(Some(Kind::Folder))) => {
                Some(dir.open_dir_nofollow(name).map_err(refuse)?)
            }
            (_, Ok(Some(_))) if parent.access == Access::Write => {
                let why = "it leads to another grant, but is not a folder";
                return Err(refuse(io::Error::other(why)));
            }
            _ => None,
        };
        let mount = Mount {
            dir,
            real: parent.real.join(name),
            access: parent.access,
            is_in_place: true,
            is_whole: false,
        };
        self.mounts.insert(path.to_vec(), mount);
        Ok(())
    }

    /// Every mount, parents first.
    pub fn mounts(&self) -> &BTreeMap<GuestPath, Mount> {
        &self.mounts
    }

    pub fn outputs(&self) -> impl Iterator<Item = (&GuestPath, &Mount)> {
        self.mounts
            .iter()
            .filter(|(_, mount)| mount.access == Access::Write)
    }

    /// Finds the innermost mount that holds `path`. Returns the mount's path, the mount, and `path`
    /// relative to the mount.
    pub fn locate<'p>(&self, path: &'p [u8]) -> (&[u8], &Mount, &'p [u8]) {
        let mut mounts = self.mounts.iter().rev();
        let found = mounts.find_map(|(at, mount)| Some((&at[..], mount, path::within(at, path)?)));
        found.expect("the guest's `/` is always mounted")
    }

    pub fn is_writable(&self, path: &[u8]) -> bool {
        self.locate(path).1.access == Access::Write
    }

    fn dir_and_path<'p>(&self, path: &'p [u8]) -> io::Result<(&Dir, &'p Path)> {
        let (_, mount, rest) = self.locate(path);
        let dir = mount.dir.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let rest = path::to_real(if rest.is_empty() { b"." } else { rest })?;
        Ok((dir, rest))
    }

    pub fn stat_reader(&self) -> StatReader<'_> {
        StatReader {
            grants: self,
            folder: None,
        }
    }

    /// Sets whether a fence can rely on `stat`, which is of `path`.
    pub fn judge(&self, stat: Stat, path: &[u8]) -> Stat {
        if stat.device.is_none() {
            return stat;
        }
        self.file_systems.judge(stat, || {
            let (_, mount, rest) = self.locate(path);
            mount.real.join(native_path(rest))
        })
    }

    pub fn kind(&self, path: &[u8]) -> io::Result<Option<Kind>> {
        Ok(self.stat_reader().stat(path)?.map(|found| found.kind))
    }

    pub fn read_link(&self, path: &[u8]) -> io::Result<Vec<u8>> {
        let (dir, rest) = self.dir_and_path(path)?;
        Ok(path::from_real(dir.read_link_contents(rest)?.as_os_str()))
    }

    /// Lists a folder. It is an error if `path` is a link, even to a folder.
    pub fn list(&self, path: &[u8]) -> io::Result<Listing> {
        let mut listing = Listing::new();
        let mount = self.mounts.get(path);
        if mount.is_none_or(|mount| mount.dir.is_some()) {
            let (dir, rest) = self.dir_and_path(path)?;
            let store_name = self.store.as_ref().and_then(|store| store.real.file_name());
            for entry in dir.open_dir_nofollow(rest)?.entries()? {
                let entry = entry?;
                let real_name = entry.file_name();
                let name = path::from_real(&real_name);
                let kind = match stat::kind(entry.file_type()?) {
                    // Another step is in the middle of a restore.
                    _ if name.starts_with(STAGED_PREFIX.as_bytes()) => None,
                    kind if kind != Kind::Special && Some(&*real_name) != store_name => Some(kind),
                    // Some file systems leave kinds out of their listings.
                    _ => self.kind(&path::join(path, &name))?,
                };
                listing.extend(kind.map(|kind| (name, kind)));
            }
        }
        for (above, name) in self.mounts.keys().filter_map(|at| path::split(at)) {
            if above == path {
                listing.insert(name.to_vec(), Kind::Folder);
            }
        }
        Ok(listing)
    }

    /// Opens a regular file. If something else has replaced it, such as a FIFO, this fails instead of blocking.
    pub fn open_file(&self, path: &[u8]) -> io::Result<(File, Stat)> {
        let (dir, rest) = self.dir_and_path(path)?;
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = dir.open_with(rest, &options)?;
        let stat = stat::of_open(&file)?;
        if stat.kind != Kind::File {
            return Err(io::Error::other("not a regular file"));
        }
        Ok((file, stat))
    }
}

/// Reads the stat data of many paths. It keeps the last folder open, so it is fastest when paths are
/// grouped by folder.
pub(crate) struct StatReader<'a> {
    grants: &'a Grants,
    folder: Option<(GuestPath, Dir)>,
}

impl StatReader<'_> {
    /// What is at `path`. A link at its end is not followed.
    pub fn stat(&mut self, path: &[u8]) -> io::Result<Option<Stat>> {
        let is_mount = self.grants.mounts.contains_key(path);
        let Some((above, name)) = path::split(path).filter(|_| !is_mount) else {
            return Ok(Some(MOUNT_STAT));
        };
        let store = self.grants.store.as_ref();
        let found = self
            .enter(above)
            .and_then(|dir| stat::at(dir, path::to_real(name)?));
        match found {
            Ok(found) if store.is_some_and(|store| store.is(&found)) => Ok(None),
            Ok(found) => Ok(Some(found)),
            Err(error) if is_absence(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn enter(&mut self, folder: &[u8]) -> io::Result<&Dir> {
        let (dir, rest) = self.grants.dir_and_path(folder)?;
        if rest == Path::new(".") {
            return Ok(dir);
        }
        let entered = match self.folder.take().filter(|(path, _)| path == folder) {
            Some(entered) => entered,
            None => (folder.to_vec(), dir.open_dir(rest)?),
        };
        Ok(&self.folder.insert(entered).1)
    }
}

impl HiddenStore {
    fn find(store: &Path) -> Option<Self> {
        let real = std::fs::canonicalize(store).ok()?;
        let dir = Dir::open_ambient_dir(&real, ambient_authority()).ok()?;
        let stat = stat::of(&dir.dir_metadata().ok()?);
        Some(Self { real, stat })
    }

    fn is(&self, found: &Stat) -> bool {
        (found.device, found.inode) == (self.stat.device, self.stat.inode)
    }
}

fn is_absence(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// Resolves the links in the part of `path` that exists, and appends the rest.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (std::fs::canonicalize(path), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if is_absence(&error) => {
            Ok(resolve(parent)?.join(name))
        }
        (resolved, ..) => resolved,
    }
}
