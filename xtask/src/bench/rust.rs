//! `autocache cargo build` beside sccache, and beside kache if it is on the PATH.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use xtask::projects::write_rust_project;
use xtask::servers::Seaweed;

use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peak, remote, sccache, workloads};
use crate::process::Run;

const BUILDS: Rounds = Rounds {
    warm_up: 0,
    timed: 3,
};
const HITS: Rounds = Rounds {
    warm_up: 1,
    timed: 7,
};
const EDITS: Rounds = Rounds {
    warm_up: 2,
    timed: 31,
};
const DEPENDENCIES: usize = 500;

#[derive(Clone, Copy)]
enum Side<'a> {
    Bare,
    Ours,
    Remapping,
    Wrapper(&'a Path),
}

struct Builds<'a> {
    bench: &'a Bench<'a>,
    checkouts: Cell<usize>,
    /// Those that name a remote.
    variables: Vec<(&'static str, String)>,
}

impl Builds<'_> {
    fn command(&self, program: impl AsRef<Path>, folder: &Path) -> Command {
        let scratch = &self.bench.scratch;
        let mut command = scratch.command(program.as_ref(), folder);
        for (name, path) in [
            ("AUTO_CACHE_DIR", "store"),
            ("KACHE_CACHE_DIR", "kache"),
            ("SCCACHE_DIR", "sccache"),
            ("SCCACHE_SERVER_UDS", "sccache.socket"),
        ] {
            command.env(name, scratch.path(path));
        }
        command.envs(self.variables.clone());
        command.envs(std::env::var_os("CARGO_HOME").map(|home| ("CARGO_HOME", home)));
        command
    }

    /// A copy of the project at a path that no build has seen.
    fn checkout(&self) -> Result<PathBuf> {
        let number = self.checkouts.replace(self.checkouts.get() + 1);
        let root = self.bench.scratch.root(&format!("checkout-{number}"))?;
        write_rust_project(&root)?;
        measure::settle(PEER_AGE)?;
        Ok(root)
    }

    fn build(&self, side: Side, root: &Path) -> Result<Duration> {
        let mut command = match side {
            Side::Ours | Side::Remapping => self.command(self.bench.autocache, root),
            Side::Bare | Side::Wrapper(_) => self.command(env!("CARGO"), root),
        };
        match side {
            Side::Bare => &mut command,
            Side::Ours => command.arg(env!("CARGO")),
            Side::Remapping => command
                .arg(env!("CARGO"))
                .env("AUTO_CACHE_REMAP_PATHS", "1"),
            Side::Wrapper(program) => command.env("RUSTC_WRAPPER", program),
        };
        measure::time(command.args(["build", "--offline"]).stdin(Stdio::null()))
    }

    fn in_new_checkout(&self, side: Side) -> Result<Duration> {
        let root = self.checkout()?;
        let time = self.build(side, &root)?;
        self.command(root.join("target/debug/app"), &root).read()?;
        measure::discard(&root)?;
        Ok(time)
    }

    /// `cache` is the side's folder, which is emptied first.
    fn cold(&self, side: Side, cache: &str) -> Result<Duration> {
        measure::discard(&self.bench.scratch.path(cache))?;
        self.in_new_checkout(side)
    }

    fn start_sccache(&self, program: &Path) -> Result<sccache::Server> {
        let path = |name| self.bench.scratch.path(name);
        sccache::Server::start(self.command(program, &path("")), &path("sccache.socket"))
    }

    /// Our store is already warm, with and without `remap_paths`.
    fn kache_rows(&self, kache: &Path) -> Result<[Row; 2]> {
        let settings = self.bench.scratch.path("config/kache");
        fs::create_dir_all(&settings)?;
        fs::write(settings.join("config.toml"), "[cache]\nlocal_only = true\n")?;
        self.in_new_checkout(Side::Wrapper(kache))?;
        let times = measure::interleave(
            BUILDS,
            [
                &mut || self.in_new_checkout(Side::Ours),
                &mut || self.in_new_checkout(Side::Remapping),
                &mut || self.in_new_checkout(Side::Wrapper(kache)),
            ],
        );
        // It may have started a daemon. If it did not, this fails.
        let _ = self
            .command(kache, &settings)
            .args(["daemon", "stop"])
            .output();
        let [plain, remapped, peer] = times?;
        let row = |case, ours, target| Row::time(&work(case), ours, ("kache", peer), target);
        Ok([
            row("a second checkout, with no setting", plain, Target::None),
            row(
                "a second checkout, with `remap_paths`",
                remapped,
                Target::AtMost(1.0),
            ),
        ])
    }

    fn edit_row(&self) -> Result<Row> {
        let roots = [self.checkout()?, self.checkout()?];
        let turn = Cell::new(0);
        let edit = |side, root: &Path| {
            let (source, turn) = (root.join("src/main.rs"), turn.replace(turn.get() + 1));
            let text = fs::read_to_string(&source)?;
            let (before, after) = text.split_once("select ").unwrap_or_default();
            fs::write(&source, format!("{before}select {turn} + {after}"))?;
            self.build(side, root)
        };
        let [ours, bare] = measure::interleave(
            EDITS,
            [&mut || edit(Side::Ours, &roots[0]), &mut || {
                edit(Side::Bare, &roots[1])
            }],
        )?;
        Ok(Row::time(
            &work("an incremental build after one edit"),
            ours,
            ("bare cargo", bare),
            Target::AtMost(1.05),
        ))
    }
}

fn work(case: &str) -> String {
    format!("{}: {case}", workloads::RUST.name)
}

pub fn build_rows(bench: &Bench) -> Result<Vec<Row>> {
    let builds = Builds {
        bench,
        checkouts: Cell::new(0),
        variables: Vec::new(),
    };
    let sccache = sccache::program(bench)?;
    let server = builds.start_sccache(&sccache)?;
    for side in [Side::Ours, Side::Wrapper(&sccache)] {
        builds.in_new_checkout(side)?;
    }
    let [ours, peer, bare] = measure::interleave(
        BUILDS,
        [
            &mut || builds.in_new_checkout(Side::Ours),
            &mut || builds.in_new_checkout(Side::Wrapper(&sccache)),
            &mut || builds.in_new_checkout(Side::Bare),
        ],
    )?;
    let mut rows = vec![Row::time(
        &work("a second checkout, with no setting"),
        ours,
        ("sccache", peer),
        Target::AtMost(1.0),
    )];
    drop(server);

    builds.in_new_checkout(Side::Remapping)?;
    let store = bench.store("store");
    let before = store.stats(["misses", "bypasses"])?;
    let (remapped, mut hit) = (work("a second checkout, with `remap_paths`"), || {
        builds.in_new_checkout(Side::Remapping)
    });
    let [ours] = measure::interleave(HITS, [&mut hit])?;
    rows.push(Row::time(
        &remapped,
        ours,
        ("bare cargo", bare),
        Target::AtMost(0.05),
    ));
    ensure!(
        store.stats(["misses", "bypasses"])? == before,
        "a second checkout missed"
    );
    if let Ok(kache) = which::which("kache") {
        rows.extend(builds.kache_rows(&bench.peers.note_version(kache)?)?);
    }
    rows.push(builds.edit_row()?);
    Ok(rows)
}

/// Each build has an empty store and a new checkout, as a CI job does.
pub fn remote_rows(bench: &Bench) -> Result<Vec<Row>> {
    remote::prepare()?;
    let (seaweed, sccache) = (Seaweed::start()?, sccache::program(bench)?);
    let builds = Builds {
        bench,
        checkouts: Cell::new(0),
        variables: remote::over_s3(remote::relay(seaweed.port, false)?),
    };
    let transfer = |word, root: &Path| {
        measure::time(
            builds
                .command(bench.autocache, root)
                .args([word, "--project=app"]),
        )
    };
    let first = builds.checkout()?;
    fs::write(first.join("autocache.toml"), "project = 'app'")?;
    builds.build(Side::Remapping, &first)?;
    transfer("push", &first)?;
    let _server = builds.start_sccache(&sccache)?;
    builds.in_new_checkout(Side::Wrapper(&sccache))?;
    let all_hit = |time| {
        let ran = bench.store("store").stats(["misses", "bypasses"])?;
        ensure!(ran == [0, 0], "the misses and bypasses are {ran:?}");
        Ok(time)
    };
    let [ours, pulled, peer] = measure::interleave(
        BUILDS,
        [
            &mut || all_hit(builds.cold(Side::Remapping, "store")?),
            &mut || {
                measure::discard(&bench.scratch.path("store"))?;
                all_hit(transfer("pull", &first)? + builds.in_new_checkout(Side::Remapping)?)
            },
            &mut || builds.in_new_checkout(Side::Wrapper(&sccache)),
        ],
    )?;
    let row = |case, ours| Row::time(&work(case), ours, ("sccache", peer), Target::AtMost(0.5));
    Ok(vec![
        row("from S3 20 ms away, with `remap_paths`", ours),
        row("the same with `pull` first, both together", pulled),
    ])
}

pub fn memory_rows(bench: &Bench) -> Result<Vec<Row>> {
    let (root, store) = (bench.scratch.root("crate")?, bench.store("store"));
    let rustc = Path::new(env!("CARGO")).with_file_name("rustc");
    let (mut arguments, mut calls) = (
        vec!["main.rs".to_owned(), "--edition=2024".into()],
        String::new(),
    );
    for number in 0..DEPENDENCIES {
        let source = format!("dep{number}.rs");
        fs::write(
            root.join(&source),
            format!("pub fn value() -> u32 {{ {number} }}"),
        )?;
        bench
            .scratch
            .command(&rustc, &root)
            .args(["--crate-type=rlib", "--out-dir=deps", &source])
            .run()?;
        arguments.push(format!("--extern=dep{number}=deps/libdep{number}.rlib"));
        calls += &format!(" + dep{number}::value()");
    }
    let main =
        format!("#![recursion_limit = \"1000\"]\nfn main() {{ println!(\"{{}}\", 0{calls}); }}");
    fs::write(root.join("main.rs"), main)?;
    measure::settle(FENCE_AGE)?;
    let mut ours = store.autocache(&root);
    ours.arg(&rustc).args(&arguments);
    let peaks = [
        ("a miss", peak::of_process_alone(&mut ours)?),
        ("a hit", peak::measure(&ours)?.bytes),
    ];
    store.expect(1, 1)?;
    let bare = peak::measure(bench.scratch.command(&rustc, &root).args(&arguments))?.bytes;
    let row = |(case, ours)| {
        let work = format!("Peak memory, for a crate with {DEPENDENCIES} dependencies: {case}");
        Row::memory(&work, ours, ("rustc itself", bare), 64_000_000)
    };
    Ok(peaks.map(row).into())
}
