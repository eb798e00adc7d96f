//! Converts between the types of `autocache-core` and those of the WIT. `lower` goes to the WIT's type,
//! and `lift` comes back.
//!
//! The component and the host both compile this file, each with its own generated bindings as `wit`.

use autocache_core::base::{
    ContentHash, Digest, FileError, InterfaceHash, Key, Kind, Links, Path, Reason, RecordId, Stat,
};
use autocache_core::check::{Fence, FenceKind};
use autocache_core::gc::{GcEntry, GcPlan, Limits, Recent, Usage};
use autocache_core::lookup::{Match, Rejection, Verdict};
use autocache_core::record::{
    Admitted, Artifact, Blob, Candidate, Candidates, Dependency, DependencyHash, Fingerprint,
    Labels, Observation, Part, Record, State, Step, Stream, Transcript, Turn,
};
use autocache_core::verification::{Entry, FileFence, Owner};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wit::{files, gc, keys, records, types, verification};

pub trait Convert {
    type Wit;

    fn lower(self) -> Self::Wit;
    fn lift(wit: Self::Wit) -> Self;
}

pub fn lift<T: Convert>(wit: T::Wit) -> T {
    T::lift(wit)
}

/// Encodes what the WIT carries as bytes.
pub fn pack(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data can be encoded")
}

/// Decodes what [`pack`] encoded. Empty bytes give `None`.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    (!bytes.is_empty())
        .then(|| postcard::from_bytes(bytes).expect("opaque bytes are passed back unchanged"))
}

macro_rules! convert {
    ($ours:ty, $wit:ty, |$this:ident| $lower:expr, |$that:ident| $lift:expr) => {
        impl Convert for $ours {
            type Wit = $wit;

            fn lower(self) -> $wit {
                let $this = self;
                $lower
            }

            fn lift($that: $wit) -> Self {
                $lift
            }
        }
    };
}

/// Converts structures field by field. The groups between semicolons are: fields that need converting,
/// fields of the same type on both sides, and optionally fields that the WIT names differently.
macro_rules! fields {
    ($($ours:ident = $module:ident::$wit:ident {
        $($field:ident),* ; $($same:ident),* $(; $from:ident = $to:ident)?
    })*) => {$(
        convert!(
            $ours,
            $module::$wit,
            |this| $module::$wit { $($field: this.$field.lower(),)* $($same: this.$same,)* $($to: this.$from.lower())? },
            |wit| Self { $($field: lift(wit.$field),)* $($same: wit.$same,)* $($from: lift(wit.$to))? }
        );
    )*};
}

macro_rules! cases {
    ($($ours:ident = $module:ident::$wit:ident { $($case:ident $(($value:ident))?),* })*) => {$(
        convert!(
            $ours,
            $module::$wit,
            |this| match this { $(Self::$case $(($value))? => $module::$wit::$case $(($value.lower()))?,)* },
            |wit| match wit { $($module::$wit::$case $(($value))? => Self::$case $((lift($value)))?,)* }
        );
    )*};
}

macro_rules! hashes {
    ($($ours:ident),*) => {$(
        convert!($ours, Vec<u8>, |this| this.as_bytes().to_vec(), |wit| {
            Self::from_bytes(wit.try_into().expect("a hash is 32 bytes"))
        });
    )*};
}

impl<T: Convert> Convert for Vec<T> {
    type Wit = Vec<T::Wit>;

    fn lower(self) -> Self::Wit {
        self.into_iter().map(T::lower).collect()
    }

    fn lift(wit: Self::Wit) -> Self {
        wit.into_iter().map(T::lift).collect()
    }
}

impl<T: Convert, E: Convert> Convert for Result<T, E> {
    type Wit = Result<T::Wit, E::Wit>;

    fn lower(self) -> Self::Wit {
        self.map(T::lower).map_err(E::lower)
    }

    fn lift(wit: Self::Wit) -> Self {
        wit.map(T::lift).map_err(E::lift)
    }
}

impl<T: Convert> Convert for Option<T> {
    type Wit = Option<T::Wit>;

    fn lower(self) -> Self::Wit {
        self.map(T::lower)
    }

    fn lift(wit: Self::Wit) -> Self {
        wit.map(T::lift)
    }
}

convert!(u8, u8, |this| this, |wit| wit);
convert!(String, String, |this| this, |wit| wit);
hashes!(Digest, Key, ContentHash, InterfaceHash, RecordId);

fields! {
    Part = types::Part { ; label, name, value }
    Dependency = types::Dependency { hash ; name }
    Observation = types::Observation { path, state ; }
    Step = types::Step { content, inputs, context, dependencies ; }
    Fingerprint = keys::Levels { content, context, dependencies ; }
    Labels = records::Labels { ; name, project, kind, caller_key, source }
    Blob = records::Blob { digest ; size }
    Artifact = records::Artifact { blob ; name, mode }
    Turn = records::Turn { ; length ; stream = channel }
    Transcript = records::Transcript { stdout, stderr, order ; }
    Candidate = records::Candidate { id ; size ; record = run }
    Candidates = records::Contents { intact ; damaged }
    Admitted = records::Admitted { id ; document, size }
    Rejection = records::Rejection { id, reasons ; }
    Verdict = records::Verdict { matched, rejected ; fences }
    Owner = verification::Owner { root ; identity }
    Entry = verification::Entry { fences ; name ; result = outcome }
    Usage = gc::Usage { entries ; blobs }
    GcPlan = gc::Eviction { ; evict, size_before, size_after }
}

cases! {
    DependencyHash = types::DependencyHash { Fingerprint(key), Interface(hash) }
    FileError = files::FileError { Absent, Other(why) }
    Kind = files::FileKind { File, Folder, Link, Special }
    Links = files::Links { Follow, Keep }
    Stream = records::Channel { Stdout, Stderr }
}

// In the WIT, a host leaves out a ctime that cannot be relied on.
convert!(
    Stat,
    files::FileStat,
    |this| files::FileStat {
        kind: this.kind.lower(),
        mode: this.mode,
        size: this.size,
        mtime: this.mtime,
        ctime: this.ctime.filter(|_| this.is_reliable),
        birth: this.birth,
        inode: this.inode,
        device: this.device,
    },
    |wit| Self {
        kind: lift(wit.kind),
        mode: wit.mode,
        size: wit.size,
        mtime: wit.mtime,
        ctime: wit.ctime,
        birth: wit.birth,
        inode: wit.inode,
        device: wit.device,
        is_reliable: true,
    }
);

convert!(Path, Vec<u8>, |this| this.into_bytes(), |wit| Self::new(
    wit
));

convert!(
    Reason,
    types::Reason,
    |this| types::Reason {
        kind: this.kind,
        subject: this.subject,
        message: this.message
    },
    |wit| Self::from_parts(wit.kind, wit.subject, wit.message)
);

convert!(
    State,
    types::State,
    |this| match this {
        Self::File { digest, mode } => types::State::File(types::FileState {
            digest: digest.lower(),
            mode
        }),
        Self::Absent => types::State::Absent,
        Self::Folder => types::State::Folder,
        Self::Listing(names) => types::State::Listing(names.lower()),
        Self::Link(target) => types::State::Link(target),
        other => types::State::Other(pack(&other)),
    },
    |wit| match wit {
        types::State::File(file) => Self::File {
            digest: lift(file.digest),
            mode: file.mode
        },
        types::State::Absent => Self::Absent,
        types::State::Folder => Self::Folder,
        types::State::Listing(names) => Self::Listing(lift(names)),
        types::State::Link(target) => Self::Link(target),
        types::State::Other(bytes) =>
            unpack(&bytes).expect("opaque bytes are passed back unchanged"),
    }
);

convert!(
    Record,
    records::Run,
    |this| records::Run {
        effects: if this.trees.is_empty()
            && this.conditions == Default::default()
            && this.provenance.is_none()
        {
            Vec::new()
        } else {
            pack(&(this.conditions, this.trees, this.provenance))
        },
        key: this.key.lower(),
        labels: this.labels.lower(),
        created: this.created,
        duration: this.duration,
        step: this.step.lower(),
        observations: this.observations.lower(),
        artifacts: this.artifacts.lower(),
        transcript: this.transcript.lower(),
    },
    |wit| {
        let (conditions, trees, provenance) = unpack(&wit.effects).unwrap_or_default();
        Self {
            key: lift(wit.key),
            labels: lift(wit.labels),
            created: wit.created,
            duration: wit.duration,
            step: lift(wit.step),
            conditions,
            observations: lift(wit.observations),
            trees,
            artifacts: lift(wit.artifacts),
            transcript: lift(wit.transcript),
            provenance,
        }
    }
);

convert!(
    Match,
    records::Selection,
    |this| records::Selection {
        id: this.id.lower(),
        run: this.record.lower(),
        plans: if this.plans.is_empty() {
            Vec::new()
        } else {
            pack(&this.plans)
        },
    },
    |wit| Self {
        id: lift(wit.id),
        record: lift(wit.run),
        plans: unpack(&wit.plans).unwrap_or_default(),
    }
);

convert!(
    FenceKind,
    verification::FenceKind,
    |this| match this {
        Self::SizeAndMtime => verification::FenceKind::SizeAndMtime,
        _ => verification::FenceKind::Source,
    },
    |wit| match wit {
        verification::FenceKind::Source => Self::Source,
        verification::FenceKind::SizeAndMtime => Self::SizeAndMtime,
    }
);

convert!(
    FileFence,
    verification::FileFence,
    |this| verification::FileFence {
        path: this.path.lower(),
        size: this.fence.size,
        mtime: this.fence.mtime,
        ctime: this.fence.ctime,
        inode: this.fence.inode,
        device: this.fence.device,
    },
    |wit| Self {
        path: lift(wit.path),
        fence: Fence {
            size: wit.size,
            mtime: wit.mtime,
            ctime: wit.ctime,
            inode: wit.inode,
            device: wit.device,
        },
    }
);

convert!(
    GcEntry,
    gc::Stored,
    |this| gc::Stored {
        kind: (*this.kind).into(),
        created: this.created,
        last_used: this.last_used,
        uses: this.uses,
        duration: this.duration,
        size: this.size,
        record_size: this.record_size,
        blobs: this.blobs,
    },
    |wit| {
        let mut entry = Self::default();
        entry.kind = wit.kind.into();
        entry.created = wit.created;
        entry.last_used = wit.last_used;
        entry.uses = wit.uses;
        entry.duration = wit.duration;
        entry.size = wit.size;
        entry.record_size = wit.record_size;
        entry.blobs = wit.blobs;
        entry
    }
);

convert!(
    Limits,
    gc::Limits,
    |this| gc::Limits {
        max_size: this.max_size,
        protect_recent: this.recent == Recent::Protected,
        now: this.now,
    },
    |wit| Self {
        max_size: wit.max_size,
        recent: if wit.protect_recent {
            Recent::Protected
        } else {
            Recent::Yield
        },
        now: wit.now,
    }
);
