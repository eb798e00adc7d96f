//! Which file systems keep stat data that a fence can rely on.
//!
//! A fence assumes that this machine's kernel stamps every change with its own clock. An image holds whatever times its maker
//! chose, so two images at one path can agree in all their stat data and differ in their bytes.

use crate::base::{Kind, Stat};
use crate::record::SECOND;

/// The `statfs` types whose ctime the kernel keeps.
const LINUX_NATIVE: [u32; 12] = [
    0x0000_ef53, // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0xf2f5_2010, // F2FS
    0x3153_464a, // JFS
    0x5265_4973, // ReiserFS
    0x0000_3434, // NILFS
    0x2405_1905, // UBIFS
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
];
/// The `statfs` types of file systems that several machines mount at once.
pub const LINUX_NETWORK: [u32; 8] = [
    0x0000_6969, // NFS
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0x00c3_6400, // Ceph
    0x0bd0_0bd0, // Lustre
    0x4750_4653, // GPFS
    0x5346_414f, // OpenAFS
    0x1983_0326, // BeeGFS
];
const LINUX_OVERLAY: u32 = 0x794c_7630;
/// The major numbers of loop and network block devices, which show a file as a disk.
const LINUX_IMAGE_DEVICES: [u32; 2] = [7, 43];
/// The major number of a file system that does not name its disk, as Btrfs does not.
const LINUX_UNNAMED_DEVICE: u32 = 0;

/// A kind of file system, by how far its stat data can be believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileSystem {
    /// This kernel stamps every change.
    Native,
    /// A native kind that may be an image, into which a tool such as `mke2fs -d` put files.
    MaybeImage,
    /// Layers of other file systems. A folder has the stat data of one layer, and the names of all.
    Layered,
    /// An image, a network or user-space file system, one with no true ctime, or an unknown one.
    Foreign,
}

impl FileSystem {
    /// From the type and the flags that `statfs` gives, and the device's major number.
    pub fn of_linux(magic: u32, is_read_only: bool, major: u32) -> Self {
        let is_image = LINUX_IMAGE_DEVICES.contains(&major);
        match magic {
            LINUX_OVERLAY => Self::Layered,
            _ if !LINUX_NATIVE.contains(&magic) || is_image && is_read_only => Self::Foreign,
            _ if is_image || is_read_only || major == LINUX_UNNAMED_DEVICE => Self::MaybeImage,
            _ => Self::Native,
        }
    }

    /// From the name that `statfs` gives. Any volume may be a disk image.
    pub fn of_macos(name: &[u8]) -> Self {
        match name {
            b"apfs" | b"hfs" => Self::MaybeImage,
            _ => Self::Foreign,
        }
    }

    /// From the name that `GetVolumeInformation` gives.
    pub fn of_windows(name: &str, is_remote: bool) -> Self {
        match name {
            "NTFS" | "ReFS" if !is_remote => Self::MaybeImage,
            _ => Self::Foreign,
        }
    }

    /// The value of [`Stat::is_reliable`] for a file that is on this file system.
    pub fn vouches_for(self, stat: &Stat) -> bool {
        // The tools that fill images write whole seconds, and a kernel writes nanoseconds.
        let is_stamped = stat.ctime.is_some_and(|time| time % SECOND != 0);
        match self {
            Self::Native => true,
            Self::MaybeImage => is_stamped,
            // A file shows the stat data of its layer, and a layer that is a squashfs or EROFS image has no birth times.
            Self::Layered => stat.kind != Kind::Folder && stat.birth.is_some() && is_stamped,
            Self::Foreign => false,
        }
    }
}
