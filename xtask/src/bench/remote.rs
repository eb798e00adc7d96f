//! A remote's cost to a local hit, a build from one beside ccache's and sccache's, and a large blob's memory.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use xtask::lua;
use xtask::servers::{Nginx, Seaweed};

use super::measure::{self, FENCE_AGE, PEER_AGE, Rounds};
use super::table::{Row, Target};
use super::{Bench, peak, sccache};
use crate::process::Run;
use crate::setup::programs::MAKE;
use crate::store::MAKE_ARGUMENTS;
use crate::{cargo, setup};

const HITS: Rounds = Rounds {
    warm_up: 20,
    timed: 501,
};
const BUILDS: Rounds = Rounds {
    warm_up: 1,
    timed: 5,
};
const ROUND_TRIP: Duration = Duration::from_millis(20);
const BLOB_BYTES: u64 = 1_000_000_000;

pub(super) fn prepare() -> Result<()> {
    setup::servers::provide()?;
    cargo::build_release("autocache-remote", "autocache-remote").map(drop)
}

/// A command with no variable of the user's but PATH, so that no proxy or credential of theirs has a part.
fn command(bench: &Bench, program: impl AsRef<OsStr>, folder: &Path, store: &str) -> Command {
    let mut command = bench.scratch.command(program, folder);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name != "PATH") {
        command.env_remove(name);
    }
    command
        .env("HOME", bench.scratch.path(""))
        .env("AUTO_CACHE_DIR", bench.scratch.path(store));
    command
}

fn over_http(port: u16) -> Vec<(&'static str, String)> {
    let token = Nginx::WRITE_TOKEN;
    vec![
        ("AUTO_CACHE_REMOTE", format!("http://127.0.0.1:{port}/ours")),
        ("AUTO_CACHE_REMOTE_TOKEN", token.into()),
        (
            "CCACHE_REMOTE_STORAGE",
            format!("http://127.0.0.1:{port}/ccache|bearer-token={token}"),
        ),
    ]
}

pub(super) fn over_s3(port: u16) -> Vec<(&'static str, String)> {
    let mut variables = Vec::from(Seaweed::variables(port));
    variables.extend([
        (
            "AUTO_CACHE_REMOTE",
            format!("s3://{}/ours", Seaweed::BUCKET),
        ),
        // SeaweedFS's first write takes 15 seconds.
        ("AUTO_CACHE_REMOTE_TIMEOUT", "60".into()),
        ("SCCACHE_BUCKET", Seaweed::BUCKET.into()),
        ("SCCACHE_ENDPOINT", format!("http://127.0.0.1:{port}")),
        ("SCCACHE_REGION", "us-east-1".into()),
        ("SCCACHE_S3_KEY_PREFIX", "sccache".into()),
    ]);
    variables
}

/// The variable that encrypts a remote with a new key.
fn encryption(bench: &Bench) -> Result<(&'static str, String)> {
    let mut keygen = command(bench, bench.autocache, &bench.scratch.path(""), "store");
    keygen.args(["keygen", "--encryption", "key"]).read()?;
    let key = fs::read_to_string(bench.scratch.path("key"))?;
    Ok(("AUTO_CACHE_ENCRYPTION_KEY", key))
}

pub fn hit_rows(bench: &Bench) -> Result<Vec<Row>> {
    prepare()?;
    let (nginx, checkout) = (Nginx::start(None)?, bench.scratch.path("lua"));
    lua::checkout(&checkout)?;
    let object = checkout.join("lvm.o");
    let [mut with, mut without, mut compressed] = ["with", "without", "compressed"].map(|store| {
        let mut compile = command(bench, bench.autocache, &checkout, store);
        compile.args("cc cc -O2 -c src/lvm.c -o lvm.o".split(' '));
        compile
    });
    with.envs(over_http(nginx.port)).envs([encryption(bench)?]);
    with.env("AUTO_CACHE_REMOTE_LOCK", "1");
    compressed.env("AUTO_CACHE_COMPRESS", "1");
    measure::settle(FENCE_AGE)?;
    let [with, without, compressed] = measure::interleave(
        HITS,
        [
            &mut || measure::time_making(&object, &mut with),
            &mut || measure::time_making(&object, &mut without),
            &mut || measure::time_making(&object, &mut compressed),
        ],
    )?;
    for store in ["with", "without", "compressed"] {
        bench.store(store).expect(HITS.total() - 1, 1)?;
    }
    let [small, plain] =
        ["compressed/blobs", "without/blobs"].map(|blobs| size_of(&bench.scratch.path(blobs)));
    Ok(vec![
        Row::time(
            "A local hit with an encrypted remote and its lock set",
            with,
            ("none set", without),
            Target::AtMost(1.05),
        ),
        Row::time(
            "A local hit with `compress`",
            compressed,
            ("without it", without),
            Target::None,
        ),
        Row::memory_ratio(
            "An object on the disk with `compress`",
            small?,
            ("without it", plain?),
            1.0,
        ),
    ])
}

fn size_of(path: &Path) -> io::Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?
            .map(|entry| size_of(&entry?.path()))
            .sum(),
        false => Ok(path.metadata()?.len()),
    }
}

/// Passes connections on to `port` a round trip away. With `handshake`, a new connection costs one more, as TCP's does.
pub(super) fn relay(port: u16, handshake: bool) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let connect = move |client: TcpStream| -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", port))?;
        let open = Instant::now()
            + if handshake {
                ROUND_TRIP
            } else {
                Duration::ZERO
            };
        delay(client.try_clone()?, server.try_clone()?, open)?;
        delay(server, client, open)
    };
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|client| drop(connect(client)))
    });
    Ok(address.port())
}

/// Each piece arrives half a round trip after it was sent, and none is sent before `open`.
fn delay(mut from: TcpStream, mut to: TcpStream, open: Instant) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (pieces, arrivals) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = pieces.send((
                Instant::now().max(open) + ROUND_TRIP / 2,
                buffer[..length].to_vec(),
            ));
        }
    });
    thread::spawn(move || {
        for (due, piece) in arrivals {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let _ = to.write_all(&piece);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
    Ok(())
}

/// Builds of one Lua checkout, with one set of remote settings.
struct Builds<'a> {
    bench: &'a Bench<'a>,
    checkout: &'a Path,
    variables: Vec<(&'static str, String)>,
}

impl Builds<'_> {
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command(self.bench, program, self.checkout, "store");
        command.envs(self.variables.clone());
        command.env("CCACHE_DIR", self.bench.scratch.path("ccache"));
        command.env(
            "SCCACHE_SERVER_UDS",
            self.bench.scratch.path("sccache.socket"),
        );
        command
    }

    fn make(&self, launcher: &str) -> Result<Duration> {
        let mut make = self.command(MAKE.provide()?);
        make.args(MAKE_ARGUMENTS).arg(format!("CC={launcher} cc"));
        measure::time_making(&self.checkout.join(lua::BUILD_FOLDER), &mut make)
    }

    fn ours(&self) -> Result<Duration> {
        self.make(&format!("'{}' cc", self.bench.autocache.display()))
    }

    fn empty(&self, cache: &str) -> Result<&Self> {
        measure::discard(&self.bench.scratch.path(cache))?;
        Ok(self)
    }

    fn autocache(&self, word: &str) -> Result<Duration> {
        measure::time(self.command(self.bench.autocache).arg(word))
    }

    fn expect(&self, remote_hits: u64, local_hits: u64) -> Result<()> {
        let counted = self
            .bench
            .store("store")
            .stats(["remote_hits", "local_hits", "misses"])?;
        ensure!(
            counted == [remote_hits, local_hits, 0],
            "remote hits, local hits and misses are {counted:?}"
        );
        Ok(())
    }

    fn start_sccache(&self, program: &Path) -> Result<sccache::Server> {
        sccache::Server::start(
            self.command(program),
            &self.bench.scratch.path("sccache.socket"),
        )
    }
}

pub fn build_rows(bench: &Bench) -> Result<Vec<Row>> {
    prepare()?;
    let (nginx, seaweed) = (Nginx::start(None)?, Seaweed::start()?);
    let (ccache, sccache) = (bench.peers.ccache()?, sccache::program(bench)?);
    let quoted = |program: &PathBuf| format!("'{}'", program.display());
    let checkout = bench.scratch.path("lua");
    let compiles = lua::checkout(&checkout)? - 1;
    let builds = |variables| Builds {
        bench,
        checkout: &checkout,
        variables,
    };
    measure::settle(PEER_AGE)?;

    let (http, s3) = (builds(over_http(nginx.port)), builds(over_s3(seaweed.port)));
    http.ours()?;
    http.autocache("push")?;
    s3.autocache("push")?;
    http.make(&quoted(&ccache))?;
    let server = s3.start_sccache(&sccache)?;
    s3.make(&quoted(&sccache))?;
    // Its uploads end after the build does.
    measure::settle(PEER_AGE)?;
    drop(server);
    let (work, ours) = ("Lua's bytes on the remote", seaweed.bytes("ours")?);
    let mut rows = vec![
        Row::memory_ratio(work, ours, ("sccache", seaweed.bytes("sccache")?), 1.1),
        Row::memory_ratio(
            work,
            ours,
            ("ccache", size_of(&nginx.objects().join("ccache"))?),
            1.0,
        ),
    ];

    for (handshake, delayed) in [
        (false, "20 ms a request"),
        (true, "20 ms a request and a connection"),
    ] {
        let http = builds(over_http(relay(nginx.port, handshake)?));
        let s3 = builds(over_s3(relay(seaweed.port, handshake)?));
        let _server = s3.start_sccache(&sccache)?;
        let from_empty = |builds: &Builds| {
            let time = builds.empty("store")?.ours()?;
            builds.expect(compiles, 0).map(|()| time)
        };
        let [
            ours_http,
            with_ccache,
            ours_s3,
            with_sccache,
            pull,
            pulled,
            local,
        ] = measure::interleave(
            BUILDS,
            [
                &mut || from_empty(&http),
                &mut || http.empty("ccache")?.make(&quoted(&ccache)),
                &mut || from_empty(&s3),
                &mut || s3.make(&quoted(&sccache)),
                &mut || s3.empty("store")?.autocache("pull"),
                &mut || {
                    s3.ours()
                        .and_then(|time| s3.expect(0, compiles).map(|()| time))
                },
                // The same entries, in a store that has not yet met this checkout either, and no remote.
                &mut || {
                    measure::discard(&bench.scratch.path("store/steps"))?;
                    builds(Vec::new()).ours()
                },
            ],
        )?;
        let counters = http.command(&ccache).arg("--print-stats").read()?;
        ensure!(
            counters.contains(&format!("\nremote_storage_hit\t{compiles}\n")),
            "ccache missed:\n{counters}"
        );
        let report = s3
            .command(&sccache)
            .args(["--show-stats", "--stats-format=json"])
            .read()?;
        let report: serde_json::Value = serde_json::from_str(&report)?;
        ensure!(
            report["stats"]["cache_hits"]["counts"]["C/C++"] == compiles * BUILDS.total(),
            "sccache missed"
        );
        let work = |how| format!("Lua {how}, {delayed}");
        rows.extend([
            Row::time(
                &work("from an empty store over HTTP"),
                ours_http,
                ("ccache", with_ccache),
                Target::AtMost(1.0),
            ),
            Row::time(
                &work("from an empty store over S3"),
                ours_s3,
                ("sccache", with_sccache),
                Target::AtMost(1.0),
            ),
            Row::time(
                &work("with `pull` first, both together"),
                pull + pulled,
                ("sccache", with_sccache),
                Target::None,
            ),
            Row::time(
                &work("after `pull`"),
                pulled,
                ("local hits", local),
                Target::AtMost(1.05),
            ),
        ]);
    }
    Ok(rows)
}

pub fn encryption_rows(bench: &Bench) -> Result<Vec<Row>> {
    prepare()?;
    let (seaweed, checkout) = (Seaweed::start()?, bench.scratch.path("lua"));
    let compiles = lua::checkout(&checkout)? - 1;
    let builds = |variables| Builds {
        bench,
        checkout: &checkout,
        variables,
    };
    let s3 = over_s3(relay(seaweed.port, false)?);
    let elsewhere = (
        "AUTO_CACHE_REMOTE",
        format!("s3://{}/encrypted", Seaweed::BUCKET),
    );
    let encrypted = builds([s3.clone(), vec![elsewhere, encryption(bench)?]].concat());
    let plain = builds(s3);
    measure::settle(PEER_AGE)?;
    plain.ours()?;
    plain.autocache("push")?;
    encrypted.autocache("push")?;
    let from_empty = |builds: &Builds| {
        let time = builds.empty("store")?.ours()?;
        builds.expect(compiles, 0).map(|()| time)
    };
    let [encrypted, plain] = measure::interleave(
        Rounds {
            warm_up: 1,
            timed: 21,
        },
        [&mut || from_empty(&encrypted), &mut || from_empty(&plain)],
    )?;
    let work = "Lua from an empty store over S3, encrypted";
    Ok(vec![Row::time(
        work,
        encrypted,
        ("not encrypted", plain),
        Target::AtMost(1.05),
    )])
}

pub fn memory_rows(bench: &Bench) -> Result<Vec<Row>> {
    prepare()?;
    let (nginx, root) = (Nginx::start(None)?, bench.scratch.root("project")?);
    fs::write(root.join("input"), "")?;
    let variables = [over_http(nginx.port), vec![encryption(bench)?]].concat();
    let autocache = |store, words: &[&str]| {
        let mut command = command(bench, bench.autocache, &root, store);
        command.args(words).envs(variables.clone());
        command
    };
    let script = format!("head -c {BLOB_BYTES} /dev/urandom >output");
    let step = [
        "run",
        "--strict-env",
        "--in",
        "input",
        "--out",
        "output",
        "--",
        "sh",
        "-c",
        &script,
    ];
    // So that `push` does the sending, in a child whose peak counts as its own.
    autocache("first", &step)
        .env("AUTO_CACHE_REMOTE_READ_ONLY", "1")
        .read()?;
    let up = peak::measure(&autocache("first", &["push"]))?.bytes;
    measure::discard(&bench.scratch.path("first"))?;
    measure::discard(&root.join("output"))?;
    let down = peak::measure(&autocache("second", &step))?.bytes;
    ensure!(
        bench.store("second").stats(["remote_hits"])? == [1],
        "the blob did not travel"
    );
    let idle = peak::measure(&autocache("second", &["--version"]))?.bytes;
    let row = |work, bytes| Row::memory(work, bytes, ("autocache --version", idle), 64_000_000);
    Ok(vec![
        row(
            "Peak memory of a process, sending a 1 GB blob encrypted",
            up,
        ),
        row(
            "Peak memory of a process, fetching a 1 GB blob encrypted",
            down,
        ),
    ])
}
