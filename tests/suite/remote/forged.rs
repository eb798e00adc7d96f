//! Records that no honest machine would make, written straight into the remote.

use autocache_core::base::{Digest, Key, Path};
use autocache_core::front::cc::Template;
use autocache_core::record::{
    Blob, Made, Observation, Output, OutputTree, Part, Record, State, Step, label,
};
use autocache_core::remote::{
    Build, RemoteRecord, RemoteRecords, SharedSet, Variant, blob_name, key_name,
};

use super::mock::Mock;
use super::{machine, pull, push};
use crate::harness::{World, assert_holds};

const FORGED: &[u8] = b"forged";

fn blob(bytes: &[u8]) -> Blob {
    Blob {
        digest: Digest::of(bytes),
        size: bytes.len() as u64,
    }
}

fn file(mode: u32) -> Made {
    Made::File {
        blob: blob(FORGED),
        mode,
    }
}

fn link(target: &str) -> Made {
    Made::Link(target.into())
}

fn output(path: &str, made: Made) -> Output {
    Output::new(Path::new(path), made)
}

fn tree(named: &str, made: Made) -> OutputTree {
    OutputTree {
        named: Path::new(named),
        outputs: vec![output("", made)],
        ..OutputTree::default()
    }
}

/// An honest result of a command on a remote, to forge others from.
struct Forgery {
    remote: Mock,
    command: &'static str,
    honest: Record,
    inline: Vec<Vec<u8>>,
}

impl Forgery {
    fn new(command: &'static str) -> Self {
        let remote = Mock::start();
        let world = Self::world(&remote);
        world.checkout("app").sh(command);
        push(&world);
        let (name, object) = remote.only("key");
        let key: Key = name["/v1-key-".len()..].parse().unwrap();
        let plain = |object: &[u8]| zstd::decode_all(object).unwrap();
        let mut all = RemoteRecords::from_bytes(&plain(&object)).unwrap();
        for one in &mut all.0 {
            if let Some(digest) = one.shared_set() {
                let set = plain(&remote.state().objects[&format!("/{}", blob_name(digest))]);
                *one = one
                    .clone()
                    .expand(&SharedSet::from_bytes(set).unwrap())
                    .unwrap();
            }
        }
        // A step may also leave a record for a run over its own outputs, and the two are sent in any order.
        let is_of_first_run = |one: &&RemoteRecord| {
            let record = one.record(key).unwrap();
            let is_output = |path: &Path| record.trees.iter().any(|tree| tree.named == *path);
            let mut seen = record.observations.iter();
            !seen.any(|seen| seen.state.digest().is_some() && is_output(&seen.path))
        };
        let remote_record = all.0.iter().find(is_of_first_run).unwrap();
        let inline = remote_record
            .inline()
            .map(|(_, bytes)| bytes.to_vec())
            .chain([FORGED.into()])
            .collect();
        Self {
            honest: remote_record.record(key).unwrap(),
            remote,
            command,
            inline,
        }
    }

    fn world(remote: &Mock) -> World {
        let world = machine(&remote.url)
            .with_env("PATH", format!("{}:/usr/bin", super::built("").display()));
        let app = world.checkout("app");
        app.write("a.c", "int a;");
        app.sh("mkdir kept ../outside; ln -s ../../outside kept/away");
        world
    }

    /// Makes `record` the remote's only one under `key`, and all that the pushed build used.
    fn plant(&self, key: Key, record: &Record) {
        let remote_records = RemoteRecords::default()
            .with(record.key, RemoteRecord::new(record, self.inline.clone()));
        let (build, _) = self.remote.only("build");
        let list = Build(vec![(key, Variant::of(record))]).to_bytes();
        for (name, bytes) in [
            (
                format!("/{}", key_name(key)),
                remote_records.unwrap().to_bytes(),
            ),
            (build, list),
        ] {
            self.remote
                .state()
                .objects
                .insert(name, zstd::encode_all(&bytes[..], 1).unwrap());
        }
    }

    fn reader(&self) -> World {
        Self::world(&self.remote).with_env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
    }

    /// Neither a pull nor the step takes the changed record, and nothing of it is anywhere.
    #[track_caller]
    fn is_refused(&self, cause: &str, change: impl FnOnce(&mut Record)) {
        let mut record = self.honest.clone();
        change(&mut record);
        self.plant(self.honest.key, &record);
        let world = self.reader();
        assert_eq!(pull(&world)["entries"], 0, "{cause}");
        let app = world.checkout("app");
        app.sh(self.command);
        assert_eq!(world.stat("hits"), 0, "{cause}");
        assert_holds(&app.reasons(), cause);
        world.top().call("grep").words("-rx forged").exits(1);
    }

    /// Shows that the forging itself is sound.
    fn is_taken(&self, change: impl FnOnce(&mut Record), written: &str) {
        let mut record = self.honest.clone();
        change(&mut record);
        self.plant(self.honest.key, &record);
        let world = self.reader();
        let app = world.checkout("app");
        app.sh(self.command);
        assert_eq!(app.bytes(written), FORGED, "{}", app.reasons());
    }
}

#[test]
fn a_record_writes_only_plain_things_beneath_its_declared_output() {
    let forgery = Forgery::new(
        "autocache run --strict-env --relocatable --in a.c --out out -- sh -c 'mkdir out; echo made'",
    );
    let adding =
        |outputs: Vec<Output>| |record: &mut Record| record.trees[0].outputs.extend(outputs);
    forgery.is_taken(adding(vec![output("file", file(0o644))]), "out/file");
    let folder = || Made::Folder { mode: Some(0o755) };
    for (cause, outputs) in [
        ("leaves `out`", vec![output("../escaped", file(0o644))]),
        ("leaves `out`", vec![output("/escaped", file(0o644))]),
        (
            "under a symbolic link",
            vec![
                output("link", link("..")),
                output("link/escaped", file(0o644)),
            ],
        ),
        (
            "may never write",
            vec![output(".git", folder()), output(".git/config", file(0o644))],
        ),
        ("may never write", vec![output(".GIT.", file(0o644))]),
        ("mode 4755", vec![output("tool", file(0o4755))]),
        ("outside the root", vec![output("link", link("/outside"))]),
        (
            "outside the root",
            vec![output("link", link("../../outside"))],
        ),
        (
            "outside the root",
            vec![output("up", link("..")), output("link", link("up/.."))],
        ),
        (
            "outside the root",
            vec![output("link", link("../.git/hooks"))],
        ),
    ] {
        forgery.is_refused(cause, adding(outputs));
    }
    forgery.is_refused("does not name", |record| {
        record.trees.push(tree("a.c", file(0o644)))
    });
    forgery.is_refused("itself a link", |record| {
        record.trees = vec![tree("out", link("a.c"))]
    });
    forgery.is_refused("contradicts itself", |record| {
        record.transcript.order[0].length += 1
    });
    forgery.is_refused("not the record of a step", |record| {
        record
            .step
            .context
            .push(autocache_core::record::StepKind::Cc.rules_part().unwrap());
        record.trees = vec![tree("a.c", file(0o644))];
    });
    forgery.is_refused("not a record of this key", |record| {
        record.key = Key::from_bytes([1; 32])
    });
    forgery.is_refused("larger than the cache's limit", |record| {
        let blob = Blob {
            size: 1 << 50,
            ..blob(FORGED)
        };
        record.trees[0]
            .outputs
            .push(output("huge", Made::File { blob, mode: 0o644 }));
    });
}

#[test]
fn a_traced_record_cannot_name_outputs_of_its_own() {
    let forgery =
        Forgery::new("autocache run --strict-env --relocatable --out kept -- cp a.c kept/copy");
    let writing = |named| move |record: &mut Record| record.trees.push(tree(named, file(0o644)));
    forgery.is_taken(writing("kept/more"), "kept/more");
    for named in [
        "a.c",
        "../outside/file",
        "kept/../a.c",
        ".git/config",
        "\0folder/a.c",
    ] {
        forgery.is_refused("does not name", writing(named));
    }
    forgery.is_refused("may be a link", writing("kept/away/file"));
    forgery.is_refused("may be a link", |record| {
        let mut through = tree("kept/away", Made::Folder { mode: None });
        through.outputs.push(output("file", file(0o644)));
        through.deletions.push(autocache_core::record::Deletion {
            path: Path::new("other"),
            kind: autocache_core::base::Kind::File,
        });
        record.trees.push(through);
    });
    forgery.is_refused("lists `/dev/null` as an input", |record| {
        let state = State::File {
            digest: Digest::of(""),
            mode: 0o666,
        };
        record.observations.push(Observation {
            path: Path::new("/dev/null"),
            state,
        });
    });
}

#[test]
fn a_compiles_record_writes_only_its_object_and_its_dependency_file() {
    let mut forgery = Forgery::new("autocache cc gcc -MD -c a.c -o a.o");
    forgery.is_taken(
        |record| record.trees[0].outputs[0].made = file(0o644),
        "a.o",
    );
    forgery.is_refused("does not name", |record| {
        record.trees.push(tree("a.c", file(0o644)))
    });
    forgery.is_refused("does not name", |record| {
        record.trees = vec![tree("a.o", file(0o644))]
    });
    forgery.is_refused("other than a file", |record| {
        record.trees[0].outputs[0].made = link("a.c")
    });

    let mut template = forgery
        .inline
        .iter()
        .find_map(|bytes| Template::from_bytes(bytes))
        .unwrap();
    template.path = Path::new("Makefile");
    forgery.inline.push(template.to_bytes());
    forgery.is_refused("`Makefile`", |record| {
        record.artifacts[0].blob = blob(&template.to_bytes())
    });
}

#[test]
fn machine_code_for_a_plugin_never_comes_from_a_remote() {
    let forgery = Forgery::new("autocache put name a.c");
    let step = Step::of_context(vec![Part::new(label::FRONT_END, "compiled plugin")]);
    let record = Record {
        key: step.key(),
        step,
        ..forgery.honest.clone()
    };
    forgery.plant(record.key, &record);
    let world = forgery.reader();
    assert_eq!(pull(&world)["skipped"][0]["kind"], "remote-refused");
    assert_eq!(world.stat("entries"), 0);
}
