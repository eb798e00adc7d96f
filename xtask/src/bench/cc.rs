//! `autocache cc` beside ccache and sccache: hits, a second checkout, and the disk that they take.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use xtask::lua;

use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, ccache, peers, sccache};
use crate::process::Run;
use crate::setup::programs::{MAKE, Program};
use crate::store::MAKE_ARGUMENTS;

const HITS: Rounds = Rounds {
    warm_up: 20,
    timed: 301,
};
const REBUILDS: Rounds = Rounds {
    warm_up: 1,
    timed: 15,
};
const HEADERS: usize = 400;
const PCH_SOURCES: usize = 20;
const CXX: Program = Program::new("g++", "g++");

pub fn hit_rows(bench: &Bench) -> Result<Vec<Row>> {
    let caches = Caches::start(bench)?;
    let checkout = bench.scratch.path("lua");
    lua::checkout(&checkout)?;
    let project = bench.scratch.root("cpp")?;
    write_cpp_project(bench, &project)?;
    measure::settle(PEER_AGE)?;

    let mut rows = Vec::new();
    let lua = (
        "cc: a hit on a Lua file",
        &checkout,
        "cc -DLUA_USE_POSIX -O2 -Wall -c src/lvm.c",
        0.5,
    );
    let cpp = (
        "cc: a hit on C++ with 400 headers",
        &project,
        "g++ -Iinclude -O2 -c main.cpp",
        0.3,
    );
    for (work, folder, compile, limit) in [lua, cpp] {
        let objects = ["ours.o", "ccache.o", "sccache.o"].map(|name| folder.join(name));
        let mut commands = [0, 1, 2].map(|side| {
            let mut command = caches.command(&caches.launchers[side][0], folder);
            command
                .args(&caches.launchers[side][1..])
                .args(compile.split(' '));
            command
                .arg("-o")
                .arg(objects[side].file_name().unwrap_or_default());
            command
        });
        commands
            .iter_mut()
            .try_for_each(|command| command.read().map(drop))?;
        measure::settle(FENCE_AGE)?;
        let [ours, ccache, sccache] = &mut commands;
        let mut least = least_hit(bench, folder, compile, &objects[0])?;
        let [ours, ccache, sccache, least] = measure::interleave(
            HITS,
            [
                &mut || measure::time_making(&objects[0], ours),
                &mut || measure::time_making(&objects[1], ccache),
                &mut || measure::time_making(&objects[2], sccache),
                &mut || measure::time_making(&folder.join("least.o"), &mut least),
            ],
        )?;
        ensure!(
            fs::read(&objects[0])? == fs::read(&objects[1])?,
            "the objects differ"
        );
        rows.push(Row::time(
            work,
            ours,
            ("ccache", ccache),
            Target::AtMost(limit),
        ));
        rows.push(Row::time(
            work,
            ours,
            ("sccache", sccache),
            Target::AtMost(1.0),
        ));
        let floor =
            format!("{work}: a C program that only stats the headers and copies the object");
        rows.push(Row::time(&floor, least, ("ccache", ccache), Target::None));
    }
    bench.store("store").expect(2 * HITS.total(), 2)?;
    caches.expect_ccache("direct_cache_hit", 2 * HITS.total())?;
    caches.expect_sccache_hits(2 * HITS.total())?;
    Ok(rows)
}

/// A static program that does the least that a sound hit could: it stats each header of `compile`, and copies the `object`.
fn least_hit(bench: &Bench, folder: &Path, compile: &str, object: &Path) -> Result<Command> {
    let mut words = compile.split(' ');
    let mut list = bench
        .scratch
        .command(words.next().unwrap_or_default(), folder);
    let rule = list.args(words).arg("-M").read()?;
    let files = rule.split_whitespace().skip(1).filter(|word| *word != "\\");
    let stats = String::from_iter(files.map(|file| format!("lstat({file:?}, &found);\n")));
    let source = format!(
        "#include <fcntl.h>\n#include <stdio.h>\n#include <sys/stat.h>\n#include <unistd.h>\n\
         static char bytes[1 << 22];\n\
         int main(void) {{\n struct stat found;\n {stats}\
         ssize_t length = read(open(\"stored.o\", O_RDONLY), bytes, sizeof bytes);\n\
         return write(creat(\"staged.o\", 0644), bytes, length) != length || rename(\"staged.o\", \"least.o\");\n}}\n"
    );
    fs::copy(object, folder.join("stored.o"))?;
    fs::write(folder.join("least.c"), source)?;
    let mut build = bench.scratch.command("cc", folder);
    build
        .args("-O2 -static least.c -o least".split(' '))
        .run()?;
    Ok(bench.scratch.command(folder.join("least"), folder))
}

pub fn build_rows(bench: &Bench) -> Result<Vec<Row>> {
    let caches = Caches::start(bench)?;
    let store = bench.store("store");
    let first = bench.scratch.path("first");
    let compiles = lua::checkout(&first)? - 1;
    measure::settle(PEER_AGE)?;

    for side in 0..caches.launchers.len() {
        caches.make(side, &first)?;
    }
    // `autocache cc` leaves the link alone, which counts as a bypass.
    ensure!(
        store.stats(["hits", "misses"])? == [0, compiles],
        "the first build did not miss"
    );
    caches.expect_ccache("cache_miss", compiles)?;

    let mut checkouts = Vec::new();
    for number in 0..REBUILDS.total() {
        checkouts.push(bench.scratch.path(&format!("checkout-{number}")));
        lua::checkout(&checkouts[number as usize])?;
    }
    measure::settle(PEER_AGE)?;
    let rebuild = |side| {
        let (caches, mut fresh) = (&caches, checkouts.iter());
        move || caches.make(side, fresh.next().expect("a checkout for each round"))
    };
    let (prefixed, mut fresh) = (bench.store("prefixed"), checkouts.iter());
    let with_prefix = |checkout: &Path| {
        let mut command = prefixed.autocache(checkout);
        command
            .arg(&caches.make)
            .args(MAKE_ARGUMENTS)
            .stdin(Stdio::null());
        measure::time_making(&checkout.join(lua::BUILD_FOLDER), &mut command)
    };
    with_prefix(&first)?;
    let [prefix, ours, ccache, sccache] = measure::interleave(
        REBUILDS,
        [
            &mut || with_prefix(fresh.next().expect("a checkout for each round")),
            &mut rebuild(0),
            &mut rebuild(1),
            &mut rebuild(2),
        ],
    )?;
    let hits = compiles * REBUILDS.total();
    ensure!(
        store.stats(["hits", "misses"])? == [hits, compiles],
        "a fresh checkout missed"
    );
    prefixed.expect(hits + REBUILDS.total(), compiles + 1)?;
    caches.expect_ccache("direct_cache_hit", hits)?;
    let mut rows = Vec::new();
    for (how, ours) in [("`autocache make`", prefix), ("`autocache cc`", ours)] {
        let work = format!("Lua rebuilt in a fresh checkout, with {how}");
        rows.extend([
            Row::time(
                &work,
                ours,
                ("ccache with base_dir", ccache),
                Target::AtMost(0.5),
            ),
            Row::time(&work, ours, ("sccache", sccache), Target::AtMost(1.0)),
        ]);
    }
    Ok(rows)
}

pub fn disk_rows(bench: &Bench) -> Result<Vec<Row>> {
    let (caches, project) = (Caches::start(bench)?, bench.scratch.root("cpp")?);
    fs::write(project.join("all.h"), "#include <bits/stdc++.h>\n")?;
    let mut compiles = vec!["-x c++-header all.h -o all.h.gch".to_owned()];
    for number in 0..PCH_SOURCES {
        let source = format!(
            "struct Item{number} {{ std::string name; std::vector<double> values; }};\n\
             std::string report{number}(std::map<std::string, std::shared_ptr<Item{number}>> items) {{\n\
                 std::ostringstream text;\n\
                 for (auto &[key, item] : items) std::sort(item->values.begin(), item->values.end()), text << key;\n\
                 items[text.str()] = std::make_shared<Item{number}>();\n\
                 return text.str();\n}}\n"
        );
        fs::write(project.join(format!("{number}.cpp")), source)?;
        compiles.push(format!(
            "-fpch-preprocess -include all.h {number}.cpp -o {number}.o"
        ));
    }
    let build = |side: usize| {
        let mut total = Duration::ZERO;
        for compile in &compiles {
            let mut command = caches.command(&caches.launchers[side][0], &project);
            command
                .args(&caches.launchers[side][1..])
                .args(["g++", "-g", "-c"]);
            // ccache leaves precompiled headers alone without this.
            command.env(
                "CCACHE_SLOPPINESS",
                "pch_defines,time_macros,include_file_mtime,include_file_ctime",
            );
            total += measure::time(command.args(compile.split(' ')))?;
        }
        Ok::<_, anyhow::Error>(total)
    };
    measure::settle(PEER_AGE)?;
    build(0).and_then(|_| build(1))?;
    let used = |cache| -> Result<u64> {
        let printed = Command::new("du")
            .arg("-sk")
            .arg(bench.scratch.path(cache))
            .read()?;
        Ok(printed
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .parse::<u64>()?
            * 1024)
    };
    let work = "A C++ debug build with a precompiled header";
    let disk = Row::memory_ratio(
        &format!("{work}: disk"),
        used("store")?,
        ("ccache", used("ccache")?),
        1.2,
    );
    let [ours, ccache] = measure::interleave(REBUILDS, [&mut || build(0), &mut || build(1)])?;
    let count = compiles.len() as u64;
    bench
        .store("store")
        .expect(count * REBUILDS.total(), count)?;
    caches.expect_ccache("cache_miss", count)?;
    Ok(vec![
        disk,
        Row::time(
            &format!("{work}: all hits"),
            ours,
            ("ccache", ccache),
            Target::None,
        ),
    ])
}

/// Part of the standard library, and as many headers of its own as make [`HEADERS`] in all.
fn write_cpp_project(bench: &Bench, project: &Path) -> Result<()> {
    let mut source = ["algorithm", "iostream", "map", "memory", "string", "vector"]
        .map(|name| format!("#include <{name}>\n"))
        .concat();
    fs::write(project.join("main.cpp"), &source)?;
    let rule = bench
        .scratch
        .command(bench.peers.program(CXX)?, project)
        .args(["-O2", "-M", "main.cpp"])
        .read()?;
    let standard: std::collections::BTreeSet<_> = rule
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .collect();
    fs::create_dir(project.join("include"))?;
    for number in standard.len()..HEADERS {
        let text = format!("inline std::string name{number}() {{ return \"{number}\"; }}\n");
        fs::write(project.join(format!("include/part{number}.h")), text)?;
        source += &format!("#include <part{number}.h>\n");
    }
    source += "int main() { std::map<std::string, int> counts; std::cout << ++counts[\"a\"]; }\n";
    Ok(fs::write(project.join("main.cpp"), source)?)
}

/// The three caches, each with a folder in the scratch folder. sccache's server lives as long as this does.
struct Caches<'a> {
    bench: &'a Bench<'a>,
    make: PathBuf,
    /// What goes before the compiler: for AutoCache, ccache and sccache.
    launchers: [Vec<OsString>; 3],
    server: Option<sccache::Server>,
}

impl<'a> Caches<'a> {
    fn start(bench: &'a Bench<'a>) -> Result<Self> {
        bench.peers.program(peers::CC)?;
        let launchers = [
            vec![bench.autocache.into(), "cc".into()],
            vec![bench.peers.ccache()?.into()],
            vec![sccache::program(bench)?.into()],
        ];
        let mut caches = Self {
            bench,
            make: bench.peers.program(MAKE)?,
            launchers,
            server: None,
        };
        let server = caches.command(&caches.launchers[2][0], &bench.scratch.path(""));
        caches.server = Some(sccache::Server::start(
            server,
            &bench.scratch.path("sccache.socket"),
        )?);
        Ok(caches)
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>, folder: &Path) -> Command {
        let scratch = &self.bench.scratch;
        let mut command = scratch.command(program, folder);
        for (name, path) in [
            ("AUTO_CACHE_DIR", "store"),
            ("CCACHE_DIR", "ccache"),
            ("CCACHE_CONFIGPATH", "ccache.conf"),
            ("CCACHE_BASEDIR", ""),
            ("SCCACHE_DIR", "sccache"),
            ("SCCACHE_SERVER_UDS", "sccache.socket"),
        ] {
            command.env(name, scratch.path(path));
        }
        command
    }

    /// Times a Lua build from nothing, through one of the caches.
    fn make(&self, side: usize, checkout: &Path) -> Result<Duration> {
        let mut compiler = OsString::from("CC=");
        for word in &self.launchers[side] {
            compiler.extend(["'".as_ref(), word.as_os_str(), "' ".as_ref()]);
        }
        compiler.push("cc");
        let mut make = self.command(&self.make, checkout);
        measure::time_making(
            &checkout.join(lua::BUILD_FOLDER),
            make.args(MAKE_ARGUMENTS).arg(compiler),
        )
    }

    fn itself(&self, side: usize) -> Command {
        self.command(&self.launchers[side][0], &self.bench.scratch.path(""))
    }

    fn expect_ccache(&self, counter: &str, count: u64) -> Result<()> {
        let [found] = ccache::counters(self.itself(1), [counter])?;
        ensure!(found == count, "ccache's {counter} is {found}, not {count}");
        Ok(())
    }

    fn expect_sccache_hits(&self, count: u64) -> Result<()> {
        let [hits, _] = sccache::hits_and_misses(self.itself(2))?;
        ensure!(hits == count, "sccache hit {hits} times, not {count}");
        Ok(())
    }
}
