//! Seeded random cases. Each test also checks that its cases reached every kind of answer.

use std::collections::BTreeSet;

use autocache_core::base::{ContentHash, Digest, Files, InterfaceHash, Key, Kind, Path};
use autocache_core::check::{FenceKind, Snapshot};
use autocache_core::gc::{GcEntry, Limits, RECENT, Recent, Usage};
use autocache_core::lookup::Lookup;
use autocache_core::record::{
    Artifact, Blob, CurrentConditions, Dependency, DependencyHash, Labels, Made, Observation,
    Output, OutputTree, Part, Record, State, Stdin, Step, Stream, Transcript, Turn, listing,
};
use autocache_core::verification::{Entry, Owner};
use fastrand::Rng;

use crate::ask;
use crate::memory::{Memory, Node};

const NOW: i64 = 1_800_000_000_123_456_789;
const PATHS: [&[u8]; 7] = [
    b"a",
    b"b",
    b"src",
    b"src/a",
    b"src/\xff\xfe",
    b"src/\xc3\xa9 \"",
    b"gone",
];

fn cases(count: u64) -> impl Iterator<Item = Rng> {
    (0..count).map(Rng::with_seed)
}

fn several<T>(random: &mut Rng, most: usize, mut each: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(..=most)).map(|_| each(random)).collect()
}

fn pick<T: Copy>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())]
}

fn bytes(random: &mut Rng) -> Vec<u8> {
    several(random, 3, |random| pick(random, b"ab\0\xff/"))
}

fn text(random: &mut Rng) -> String {
    several(random, 4, |random| {
        pick(random, &['a', '\0', 'é', '😀', '"'])
    })
    .into_iter()
    .collect()
}

fn hash(random: &mut Rng) -> [u8; 32] {
    [random.u8(..3); 32]
}

fn blob(random: &mut Rng) -> Blob {
    Blob {
        digest: Digest::from_bytes(hash(random)),
        size: random.u64(..),
    }
}

fn step(random: &mut Rng) -> Step {
    let part = |random: &mut Rng| {
        let label = pick(
            random,
            &[
                "argument",
                "argument",
                "variable",
                "tool",
                "option",
                "one of a later release",
            ],
        );
        Part::named(label, bytes(random), bytes(random))
    };
    let dependency = |random: &mut Rng| Dependency {
        name: bytes(random),
        hash: if random.bool() {
            DependencyHash::Fingerprint(Key::from_bytes(hash(random)))
        } else {
            DependencyHash::Interface(InterfaceHash::from_bytes(hash(random)))
        },
    };
    let files = files(random);
    Step {
        content: ContentHash::from_bytes(hash(random)),
        inputs: several(random, 2, |random| observe(random, &files)),
        context: several(random, 6, part),
        dependencies: several(random, 4, dependency),
    }
}

fn change(random: &mut Rng, files: &mut Memory) {
    let path = Path::new(pick(random, &PATHS));
    let kind = pick(
        random,
        &[
            Kind::File,
            Kind::File,
            Kind::File,
            Kind::Folder,
            Kind::Link,
            Kind::Special,
        ],
    );
    let age = pick(random, &[1, 1_000_000_000_000, NOW + 5]) + random.i64(0..1000);
    let mut node = Node::new(kind, bytes(random), NOW - age);
    node.stat.mode = pick(random, &[0o644, 0o644, 0o755]);
    node.stat.ctime = node.stat.ctime.filter(|_| random.u8(..8) != 0);
    if random.u8(..6) == 0 {
        files.nodes.remove(&path);
    } else {
        files.nodes.insert(path, node);
    }
}

fn files(random: &mut Rng) -> Memory {
    let mut files = Memory::default();
    (0..12).for_each(|_| change(random, &mut files));
    files
}

/// An observation that holds in `files`.
fn observe(random: &mut Rng, files: &Memory) -> Observation {
    let path = Path::new(pick(random, &PATHS));
    let state = match (
        files.nodes.get(&path).map(|node| (node.stat.kind, node)),
        random.u8(..4),
    ) {
        (None | Some((Kind::File, _)), 0) => State::Replaceable,
        (None, _) => State::Absent,
        (Some((Kind::File, node)), _) => State::File {
            digest: Digest::of(&node.bytes),
            mode: node.stat.mode,
        },
        (Some((Kind::Folder, _)), 0) => State::Folder,
        (Some((Kind::Folder, _)), _) => {
            State::Listing(listing((files as &dyn Files).list_one(&path).unwrap()))
        }
        (Some((Kind::Link, node)), _) => State::Link(node.bytes.clone()),
        (Some((Kind::Special, node)), _) => State::Mode(node.stat.mode),
    };
    Observation { path, state }
}

fn record(random: &mut Rng, step: &Step, files: &Memory, outputs: &[Snapshot]) -> Record {
    let labels = Labels {
        name: text(random),
        project: text(random),
        kind: text(random),
        caller_key: text(random),
        source: text(random),
    };
    let mut record = Record::new(
        step.key(),
        step.clone(),
        labels,
        random.i64(..),
        random.u64(..),
    );
    record.observations = several(random, 6, |random| observe(random, files));
    record.conditions.stdin = pick(random, &[Stdin::Unread, Stdin::Unread, Stdin::Empty]);
    record.artifacts = several(random, 2, |random| Artifact {
        name: text(random),
        blob: blob(random),
        mode: random.u32(..),
    });
    let turn = |random: &mut Rng| Turn {
        stream: pick(random, &[Stream::Stdout, Stream::Stderr]),
        length: random.u64(..),
    };
    record.transcript = Transcript {
        stdout: random.bool().then(|| blob(random)),
        stderr: random.bool().then(|| blob(random)),
        order: several(random, 3, turn),
    };
    let tree = |snapshot: &Snapshot| OutputTree {
        named: snapshot.named.clone(),
        outputs: vec![Output::new(
            Path::default(),
            Made::File {
                blob: blob(random),
                mode: 0o600,
            },
        )],
        ..OutputTree::default()
    };
    record.trees = outputs.iter().map(tree).collect();
    record
}

/// Usually leaves `document` alone.
fn damage(random: &mut Rng, document: &mut Vec<u8>) {
    let at = random.usize(..=document.len());
    match random.u8(..12) {
        0 => document.truncate(at),
        1 if at < document.len() => document[at] ^= 1 << random.u8(..8),
        2 => document.splice(at..at, [0xff; 40]).for_each(drop),
        _ => {}
    }
}

#[test]
fn digests_agree_at_every_size_that_simd_treats_differently() {
    let mut source = vec![0; 300_000];
    Rng::with_seed(0).fill(&mut source);
    let edges = [0, 64, 1024, 2048, 4096, 8192, 16_384, 100_000, 262_144];
    let sizes = edges
        .into_iter()
        .flat_map(|edge| [edge, edge + 1, edge + 63]);
    let hashes: BTreeSet<_> = sizes
        .map(|size| ask(|core| (core.digest(&source[..size]), core.content(&source[..size]))))
        .collect();
    assert_eq!(hashes.len(), edges.len() * 3);
}

#[test]
fn keys_agree() {
    let mut keys = BTreeSet::new();
    for mut random in cases(500) {
        let step = step(&mut random);
        let fingerprint =
            ask(|core| core.fingerprint(step.content, &step.context, &step.dependencies));
        keys.insert(ask(|core| core.key(&fingerprint)));
        let names = several(&mut random, 5, bytes);
        ask(|core| core.listing(&names));
    }
    assert!(keys.len() > 450);
}

#[test]
fn documents_verdicts_and_reasons_agree() {
    let (mut hits, mut kinds) = (0, BTreeSet::new());
    for mut random in cases(300) {
        let (step, mut files) = (step(&mut random), files(&mut random));
        let (key, named) = (step.key(), Path::new("out"));
        let output = Snapshot {
            base: named.clone(),
            named,
            link: None,
            found: Vec::new(),
        };
        let outputs = Vec::from_iter(random.bool().then_some(output));
        let (mut document, mut fences, mut last_run) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..6 {
            let stdin = pick(&mut random, &[Stdin::Empty, Stdin::Unread]);
            let current = CurrentConditions {
                stdin,
                ..CurrentConditions::NONE
            };
            let lookup = Lookup {
                key,
                document: &document,
                current,
                outputs: &outputs,
                fences: &fences,
                now: NOW,
            };
            files.questions();
            let (verdict, _) = ask(|core| (core.select(&files, &lookup), files.questions()));
            let reasons = ask(|core| core.explain(&step, &last_run, &verdict.rejected));
            kinds.extend(reasons.into_iter().map(|reason| reason.kind));
            hits += usize::from(verdict.matched.is_some());
            fences = verdict.fences.unwrap_or(fences);

            let record = record(&mut random, &step, &files, &outputs);
            let admitted = ask(|core| core.admit(&document, &record));
            document = admitted.document;
            assert_eq!(
                ask(|core| core.candidates(key, &document)).intact[0].record,
                record
            );
            if random.u8(..5) == 0 {
                document = ask(|core| core.without(key, &document, &[admitted.id]));
            }
            let last = if random.bool() {
                step.clone()
            } else {
                self::step(&mut random)
            };
            let id = random.bool().then_some(admitted.id);
            last_run = ask(|core| core.last_run(&last, id));
            for bytes in [&mut document, &mut fences, &mut last_run] {
                damage(&mut random, bytes);
            }
            several(&mut random, 3, |random| change(random, &mut files));
        }
    }
    assert!(hits > 300, "{hits} hits");
    let expected = "argument-added damaged dependency-changed evicted file-added file-changed file-removed first-run \
        mode-changed names-changed source-changed stdin-not-empty tool-changed unreadable variable-changed";
    for kind in expected.split(' ') {
        assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
    }
}

#[test]
fn verification_agrees() {
    let mut seen = BTreeSet::new();
    for mut random in cases(500) {
        let mut files = files(&mut random);
        let entries = several(&mut random, 5, |random| {
            let paths = several(random, 2, |random| Path::new(pick(random, &PATHS)));
            let kind = pick(random, &[FenceKind::Source, FenceKind::SizeAndMtime]);
            let fences = ask(|core| core.fence(&files, &paths, kind, NOW));
            Entry {
                name: text(random),
                result: bytes(random),
                fences,
            }
        });
        let owner = Owner {
            root: Path::new("/root"),
            identity: text(&mut random),
        };
        let mut document = ask(|core| core.encode_verification(&owner, &entries));
        damage(&mut random, &mut document);
        let stranger = Owner {
            identity: "another".into(),
            ..owner.clone()
        };
        assert_eq!(
            ask(|core| core.parse_verification(&stranger, &document)),
            []
        );
        let parsed = ask(|core| core.parse_verification(&owner, &document));
        change(&mut random, &mut files);
        let fences: Vec<_> = parsed.iter().map(|entry| &entry.fences[..]).collect();
        seen.extend(ask(|core| core.current(&files, &fences)));
    }
    assert_eq!(seen.len(), 2, "some entries were current, and some not");
}

#[test]
fn gc_plans_agree() {
    let mut evicted = 0;
    for mut random in cases(500) {
        // Sizes past 32 bits, which is all that the component's `usize` has.
        let scale = pick(&mut random, &[1, 1 << 33]);
        let blobs = several(&mut random, 20, |random| random.u64(..100) * scale);
        let entries = several(&mut random, 40, |random| {
            let mut entry = GcEntry::default();
            entry.kind = text(random).into();
            entry.last_used = NOW - random.i64(-1..6) * (RECENT / 3);
            entry.record_size = random.u64(..10);
            entry.blobs = BTreeSet::from_iter(several(random, 3, |random| random.u32(..21)))
                .into_iter()
                .collect();
            entry
        });
        let usage = Usage { entries, blobs };
        let recent = pick(&mut random, &[Recent::Yield, Recent::Protected]);
        let limits = Limits {
            max_size: random.u64(..800) * scale,
            recent,
            now: NOW,
        };
        evicted += ask(|core| core.plan_gc(&usage, &limits)).evict.len();
    }
    assert!(evicted > 1000, "{evicted} evicted");
}
