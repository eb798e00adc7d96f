//! esbuild bundling RxJS in the sandbox, beside plain wasmtime; and the core component.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::esbuild::{self, ARGUMENTS, BUNDLE};

use super::Bench;
use super::measure::{self, FENCE_AGE, Rounds};
use super::table::{Row, Target};
use crate::cargo;
use crate::process::Run;

const HITS: Rounds = Rounds {
    warm_up: 10,
    timed: 201,
};
/// The warm-up fills the key with candidates, all of which a miss has to try.
const RUNS: Rounds = Rounds {
    warm_up: 16,
    timed: 41,
};

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    // `autocache` finds it in its own folder.
    cargo::build_release("autocache-wasi", "autocache-wasi")?;
    let helper = cargo::build_release("autocache-wasi-bench", "autocache-wasi-bench")?;
    let mut rows = bundle(bench, &helper)?;
    rows.extend(component(bench, &helper)?);
    Ok(rows)
}

fn bundle(bench: &Bench, helper: &Path) -> Result<Vec<Row>> {
    let wasm = esbuild::plugin()?;
    let [checkout, twin] = ["ours", "plain"].map(|name| bench.scratch.path(name));
    esbuild::checkout(&checkout)?;
    esbuild::checkout(&twin)?;
    let (bundle, twin_bundle) = (checkout.join(BUNDLE), twin.join(BUNDLE));
    let store = bench.store("store");
    let mut plugin = store.autocache(&checkout);
    plugin
        .args(["plugin", "--out", "dist"])
        .arg(&wasm)
        .arg("--")
        .args(ARGUMENTS);

    let plain = |settings: &str| -> Result<_> {
        let compiled = bench.scratch.path(&format!("{settings}.cwasm"));
        let mut compile = bench.scratch.command(helper, &twin);
        compile
            .args(["compile", settings])
            .arg(&wasm)
            .arg(&compiled)
            .read()?;
        let mut run = bench.scratch.command(helper, &twin);
        run.args(["run", settings]).arg(&compiled).args(ARGUMENTS);
        Ok(run)
    };
    // Ours can be interrupted, which the time limit needs, and gives the same NaNs everywhere.
    let (mut same_code, mut default_code) = (plain("ours")?, plain("default")?);

    // The cheapest `run` hit that restores the same file: it has one input, where the plugin has hundreds.
    let copied = bench.scratch.root("copy")?;
    let copy = copied.join("copy.js");
    let mut run = store.autocache(&copied);
    run.args("run --in app.js --out copy.js -- cp app.js copy.js".split(' '));

    plugin.read()?;
    fs::copy(&bundle, copied.join("app.js"))?;
    run.read()?;
    measure::settle(FENCE_AGE)?;
    let [hit, run_hit] = measure::interleave(
        HITS,
        [
            &mut || measure::time_making(&bundle, &mut plugin),
            &mut || measure::time_making(&copy, &mut run),
        ],
    )?;

    let edit = |checkout: &Path| {
        let main = checkout.join("src/main.ts");
        fs::write(&main, fs::read_to_string(&main)? + "console.log(1);\n")
    };
    let [miss, same_code, default_code] = measure::interleave(
        RUNS,
        [
            &mut || {
                edit(&checkout)?;
                edit(&twin)?;
                measure::time_making(&bundle, &mut plugin)
            },
            &mut || measure::time_making(&twin_bundle, &mut same_code),
            &mut || measure::time_making(&twin_bundle, &mut default_code),
        ],
    )?;

    store.expect(2 * HITS.total(), 2 + RUNS.total())?;
    ensure!(
        fs::read(bundle)? == fs::read(twin_bundle)?,
        "the two bundles differ"
    );
    let same_code = ("plain wasmtime, the same machine code", same_code);
    let default_code = ("plain wasmtime, its default code", default_code);
    Ok(vec![
        Row::time(
            "A plugin hit: esbuild on RxJS",
            hit,
            ("a `run` hit with one input", run_hit),
            Target::AtMost(6.0),
        ),
        Row::time("The same hit", hit, default_code, Target::TimesAsFast(20.0)),
        Row::time(
            "A plugin miss, after an edit",
            miss,
            same_code,
            Target::AtMost(1.1),
        ),
        Row::time("The same miss", miss, default_code, Target::AtMost(1.1)),
    ])
}

fn component(bench: &Bench, helper: &Path) -> Result<Vec<Row>> {
    let printed = bench
        .scratch
        .command(helper, &bench.scratch.path(""))
        .arg("component")
        .read()?;
    let numbers: Vec<u64> = printed
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let &[inside, native, size] = numbers.first_chunk().context("too few figures")?;
    Ok(vec![
        Row::time(
            "A fingerprint of 100 KB in the component",
            Duration::from_nanos(inside),
            ("native", Duration::from_nanos(native)),
            Target::AtMost(4.0),
        ),
        Row::size("The component's size", size, 300_000),
    ])
}
