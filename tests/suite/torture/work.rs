//! What the torture test's workers build.

use std::path::Path;

use fastrand::Rng;

use crate::harness::{Call, Folder, noise};

pub const VERSIONS: usize = 12;

/// Makes `out`, and leaves the same files whatever a killed run left before it.
pub struct Work {
    /// AutoCache's arguments. They are followed by the script, and for `run` and a build by a shell that runs it.
    pub options: &'static str,
    /// It has `$CACHE` where it calls AutoCache itself. The bare command leaves that empty.
    pub script: &'static str,
    /// How many steps it has when they all miss.
    pub steps: u64,
    /// How often it is chosen. The slow kinds are the rare ones.
    weight: usize,
}

const fn work(weight: usize, steps: u64, options: &'static str, script: &'static str) -> Work {
    Work {
        options,
        script,
        steps,
        weight,
    }
}

const DECLARED: &str = "run --relocatable --in in --out out";
const TRACED: &str = "run --relocatable";
const BUILD: &str = "--";

#[rustfmt::skip]
pub const WORK: [Work; 10] = [
    work(20, 1, DECLARED, "rm -rf out; cp in out"),
    work(20, 1, DECLARED, "rm -rf out; mkdir -p out/a out/empty; cp in out/a/1; head -c 99 in >out/2; chmod 700 out/2; ln -s 2 out/link"),
    work(20, 1, DECLARED, "rm -rf out; : >out; cat in; head -c 9 in >&2"),
    work(20, 1, TRACED, "rm -rf out; head -c 5000 in >out"),
    work(8, 1, "cc", "gcc -c in.c -o out"),
    // Steps inside a step.
    work(16, 3, TRACED, "rm -rf out; mkdir out; ${CACHE:+$CACHE run --in in --out out/1 --} cp in out/1; ${CACHE:+$CACHE run --} cp out/1 out/2"),
    work(4, 2, TRACED, "rm -rf out; ${CACHE:+$CACHE cc} gcc -c in.c -o out"),
    // Whole builds.
    work(6, 6, BUILD, "mkdir out; make -s -j2; out/program"),
    work(2, 1, BUILD, "mkdir out; rustc --crate-type=lib --emit=link,dep-info src/lib.rs --out-dir out"),
    work(1, 3, BUILD, "cargo build -q --offline; cp target/debug/libapp.rlib out; rm -r target Cargo.lock"),
];

/// `compile` is a step with a compile inside it, as libtool is.
const MAKEFILE: &str = "\
out/program: out/main.o out/libin.a\n\tgcc -o $@ $^
out/libin.a: out/in.o\n\tar rcs $@ $^
out/main.o: out/name.h\n\tgcc -c main.c -o $@
out/name.h:\n\tsh generate $@
out/in.o:\n\tsh compile $@
";

#[rustfmt::skip]
const FILES: [(&str, &str); 8] = [
    ("Makefile", MAKEFILE),
    ("autocache.toml", "[[step]]\nprogram = '{generate,compile}'\n"),
    ("generate", "echo \"#define SIZE $(wc -c <in)\" >$1"),
    ("compile", "gcc -c in.c -o $1"),
    ("main.c", "#include \"out/name.h\"\nextern int version;\nint printf(const char *, ...);\nint main(void) { printf(\"%d %d\", version, SIZE); }\n"),
    ("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[profile.dev]\nincremental = false\n"),
    // With the standard library linked in, the build script would be larger than the whole store.
    (".cargo/config.toml", "build.rustflags = ['-Cprefer-dynamic']\n"),
    ("build.rs", "fn main() { println!(\"cargo::rustc-env=SIZE={}\", std::fs::read(\"in\").unwrap().len()); }\n"),
];

pub fn write_project(checkout: &Folder) {
    for (name, text) in FILES {
        checkout.write(name, text);
    }
}

pub fn write_inputs(checkout: &Folder, version: usize) {
    checkout.write("in", noise(&version.to_string(), 1000 + version * 9000));
    checkout.write("in.c", format!("int version = {version};\n"));
    let constant = "pub const ALL: (u8, Option<&str>)";
    let source = format!("{constant} = ({version}, option_env!(\"SIZE\"));\n");
    checkout.write("src/lib.rs", source);
}

/// The PATH, with the toolchain's own programs before rustup's.
pub fn search_path(bin: &Path) -> String {
    let toolchain = Path::new(env!("CARGO")).with_file_name("");
    format!("{}:{}:/usr/bin:/bin", bin.display(), toolchain.display())
}

/// A position in [`WORK`].
pub fn choose(random: &mut Rng) -> usize {
    let chances = (0..WORK.len()).flat_map(|at| vec![at; WORK[at].weight]);
    random.choice(Vec::from_iter(chances)).unwrap()
}

impl Work {
    pub fn is_build(&self) -> bool {
        self.options == BUILD
    }

    /// Whether the script can start with the last run's `out` in place.
    pub fn removes_out(&self) -> bool {
        self.script.starts_with("rm -rf out")
    }

    pub fn cached(&self, checkout: &Folder, random: &mut Rng) -> Call {
        let call = checkout.autocache(self.options).env("CACHE", "autocache");
        match self.options {
            "cc" => call.words(self.script),
            BUILD => call.words("sh -ec").arg(self.script),
            _ if random.u8(..10) == 0 => call.words("--force -- sh -ec").arg(self.script),
            _ => call.words("-- sh -ec").arg(self.script),
        }
    }
}
