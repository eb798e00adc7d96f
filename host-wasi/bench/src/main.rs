//! Benchmark helper: runs a module in plain wasmtime for comparison, and times the core component.

use std::hint::black_box;
use std::time::Instant;

use autocache_core::base::InterfaceHash;
use autocache_core::record::{Dependency, DependencyHash, Part, label};
use autocache_core::{Core, Linked};
use autocache_wasi::{CORE_COMPONENT, ComponentCore};
use wasmtime::{Engine, Linker, Module, Result, Store, bail, ensure};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx, p1};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["compile", settings, wasm, compiled] => {
            let code = engine(settings)?.precompile_module(&std::fs::read(wasm)?)?;
            Ok(std::fs::write(compiled, code)?)
        }
        ["run", settings, ref arguments @ ..] if !arguments.is_empty() => {
            run(&engine(settings)?, arguments)
        }
        ["component"] => component(),
        _ => bail!(
            "usage: compile SETTINGS WASM COMPILED | run SETTINGS COMPILED [ARG]... | component"
        ),
    }
}

fn engine(settings: &str) -> Result<Engine> {
    match settings {
        "ours" => autocache_wasi::plugin_engine(),
        "default" => Ok(Engine::default()),
        _ => bail!("the settings are `ours` or `default`"),
    }
}

/// What `wasmtime run --allow-precompiled --dir .::/` does, with wasmtime's own WASI.
fn run(engine: &Engine, arguments: &[&str]) -> Result<()> {
    // SAFETY: the benchmark made the file with `compile`, in a folder of its own.
    #[allow(unsafe_code)]
    let module = unsafe { Module::deserialize_file(engine, arguments[0]) }?;
    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    let mut wasi = WasiCtx::builder();
    wasi.allow_blocking_current_thread(true)
        .inherit_stdio()
        .args(arguments);
    wasi.preopened_dir(".", "/", FsPerms::ReadWrite)?;
    let mut store = Store::new(engine, wasi.build_p1());
    store.set_epoch_deadline(1);
    let start = linker
        .instantiate(&mut store, &module)?
        .get_typed_func::<(), ()>(&mut store, "_start")?;
    start
        .call(&mut store, ())
        .or_else(|error| std::process::exit(error.downcast::<I32Exit>()?.0))
}

/// Prints the median nanoseconds of a fingerprint in the component and natively, and its size.
fn component() -> Result<()> {
    let source: Vec<u8> = (0..100_000u32).map(|at| at as u8).collect();
    let context = ["-O2", "-Wall", "-c"].map(|argument| Part::new(label::ARGUMENT, argument));
    let dependency = |index| Dependency {
        name: format!("module{index}").into(),
        hash: DependencyHash::Interface(InterfaceHash::from_bytes([index; 32])),
    };
    let dependencies: Vec<_> = (0..10).map(dependency).collect();
    let time = |core: &dyn Core| {
        let start = Instant::now();
        let key =
            core.key(&core.fingerprint(core.content(black_box(&source)), &context, &dependencies));
        (start.elapsed(), key)
    };
    let component = ComponentCore::compile()?;
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..5001 {
        let (inside, native) = (time(&component), time(&Linked));
        ensure!(inside.1 == native.1, "the two keys differ");
        samples[0].push(inside.0);
        samples[1].push(native.0);
    }
    let [inside, native] = samples.map(|mut samples| {
        samples.sort();
        samples[samples.len() / 2].as_nanos()
    });
    println!("{inside} {native} {}", CORE_COMPONENT.len());
    Ok(())
}
