//! `cargo xtask bench`: AutoCache beside its peers, in one run, as a Markdown table.
//!
//! A group of rows is one file with a `rows` function, named in [`GROUPS`]. It gets a scratch
//! folder of its own, times its sides with [`measure`], and fails unless each side did the work
//! that its row claims.

mod browser;
mod build;
mod builder;
mod cc;
mod ccache;
mod cold;
mod fingerprint;
mod gc;
mod hit;
mod library;
mod lookup;
mod machine;
mod measure;
mod memory;
mod miss;
pub mod peak;
mod peers;
mod plugin;
mod probe;
mod put;
mod rebuild;
mod remote;
mod restore;
mod rival;
mod rust;
mod scale;
mod sccache;
mod table;
mod tree;
mod verification;
mod week;
mod workloads;
mod workspace;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::scratch::Scratch;
use crate::store::{self, Store};
use peers::Peers;
use table::Row;

type Group = fn(&Bench) -> Result<Vec<Row>>;

const GROUPS: &[(&str, Group)] = &[
    ("hit", hit::rows),
    ("tree", tree::rows),
    ("cold", cold::rows),
    ("workspace", workspace::rows),
    ("lookup", lookup::rows),
    ("put", put::rows),
    ("restore", restore::rows),
    ("miss-libffi", miss::builds::libffi_rows),
    ("miss-configure", miss::builds::configure_rows),
    ("miss-find", miss::builds::find_rows),
    ("miss-lua", miss::builds::lua_rows),
    ("miss-cjson", miss::builds::cjson_rows),
    ("miss-rust", miss::builds::rust_rows),
    ("miss-busybox", miss::builds::busybox_rows),
    ("miss-getcwd", miss::builds::getcwd_rows),
    ("miss-trivial", miss::steps::trivial_rows),
    ("miss-nested", miss::steps::nested_rows),
    ("miss-cores", miss::cores::rows),
    ("week-libffi", |bench| {
        week::rows(bench, &week::projects::LIBFFI)
    }),
    ("week-cjson", |bench| {
        week::rows(bench, &week::projects::CJSON)
    }),
    ("week-xkbcommon", |bench| {
        week::rows(bench, &week::projects::XKBCOMMON)
    }),
    ("week-rust", |bench| {
        week::rows(bench, &week::projects::RUST)
    }),
    ("week-typescript", |bench| {
        week::rows(bench, &week::projects::TYPESCRIPT)
    }),
    ("week-pytest", |bench| {
        week::rows(bench, &week::projects::PYTHON)
    }),
    ("rebuild-redis", rebuild::redis_rows),
    ("rebuild-busybox", rebuild::busybox_rows),
    ("fingerprint", fingerprint::rows),
    ("gc", gc::rows),
    ("memory", memory::rows),
    ("memory-of-tracer", memory::tracer_rows),
    ("library", library::rows),
    ("verification", verification::rows),
    ("build-libffi", build::libffi_rows),
    ("build-size", build::size_rows),
    ("cc-hit", cc::hit_rows),
    ("cc-build", cc::build_rows),
    ("cc-disk", cc::disk_rows),
    ("rust-build", rust::build_rows),
    ("rust-memory", rust::memory_rows),
    ("plugin", plugin::rows),
    ("browser", browser::rows),
    ("remote-hit", remote::hit_rows),
    ("remote-build", remote::build_rows),
    ("remote-encryption", remote::encryption_rows),
    ("remote-rust", rust::remote_rows),
    ("remote-memory", remote::memory_rows),
    ("scale-store", scale::store_rows),
    ("scale-step", scale::step_rows),
];

/// What a group works with.
struct Bench<'a> {
    autocache: &'a Path,
    peers: &'a Peers,
    scratch: Scratch,
}

impl Bench<'_> {
    fn store(&self, name: &str) -> Store<'_> {
        Store::new(self.autocache, &self.scratch, name)
    }
}

/// Runs the groups whose name holds one of the words in `filter`, which has commas between them. A missed target is a result; a group that could not
/// be measured is an error, reported once the others have run.
pub fn run(filter: &str) -> Result<()> {
    let groups: Vec<_> = GROUPS
        .iter()
        .filter(|(name, _)| filter.split(',').any(|part| name.contains(part)))
        .collect();
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    ensure!(
        !groups.is_empty(),
        "no group matches {filter:?}; there are {}",
        names.join(", ")
    );

    let autocache = store::build_program()?;
    let peers = Peers::default();
    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    for (name, group) in groups {
        eprintln!("xtask: measuring {name}");
        let start = Instant::now();
        let scratch = Scratch::new()?;
        let result = group(&Bench {
            autocache: &autocache,
            peers: &peers,
            scratch,
        });
        match result {
            Ok(measured) => {
                eprintln!("xtask: {name} took {:.1?}", start.elapsed());
                eprint!("{}", table::render(&measured));
                rows.extend(measured);
            }
            Err(error) => {
                eprintln!("xtask: error: {name}: {error:#}");
                failed.push(*name);
            }
        }
    }

    println!("{}", table::render(&rows));
    println!("Machine: {}.", machine::describe());
    if let Some(versions) = peers.versions() {
        println!("Programs: {versions}.");
    }
    ensure!(failed.is_empty(), "could not measure {}", failed.join(", "));
    Ok(())
}
