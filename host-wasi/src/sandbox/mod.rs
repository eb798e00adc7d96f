//! Runs a WebAssembly program (the guest) so that its result depends only on its arguments and on its logged reads.
//!
//! This module does not use the cache. Any change that a guest could notice needs a new
//! [`autocache_core::front::plugin::SANDBOX_VERSION`].

mod clock;
mod fault;
mod grants;
mod limits;
mod path;
mod preview1;
mod preview2;
mod program;
mod recorder;
mod stat;
mod streams;
mod tree;

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use autocache_core::record::Stream;
use wasmtime::{Config, Engine, ResourceLimiter, Store, Trap, UpdateDeadline, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use self::clock::{Clock, Random};
use self::fault::Outcome;
pub(crate) use self::grants::{Access, Grant, Grants, Listing, Mount};
use self::limits::Budget;
pub(crate) use self::limits::Limits;
use self::path::GuestPath;
pub(crate) use self::program::{Program, check_interface};
pub(crate) use self::recorder::{Log, Observed, Problem, observe};
use self::streams::Streams;
pub(crate) use self::streams::{Printed, StdinUse};
pub(crate) use self::tree::Change;
use self::tree::Tree;
use crate::PluginError;

/// The same as the stack of a native program's main thread.
const GUEST_STACK: usize = 8 << 20;
/// Extra stack for the host functions that the guest calls.
const HOST_STACK: usize = 2 << 20;

/// Finds what an earlier run of the plugin put under a key.
pub(crate) type FindPart = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send>;

pub(crate) struct Setup {
    /// The program's name first.
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// If set, the guest reads this instead of this process's standard input.
    pub stdin: Option<Arc<[u8]>>,
    pub grants: Arc<Grants>,
    pub limits: Limits,
    pub find_part: FindPart,
    /// Set if the guest's `stat` of an old output is no input, unless this search finds something in the files that it read.
    pub ignores_old_outputs: Option<autocache_core::base::Search>,
}

/// A run that reached its end. Its changes are not on the disk yet.
pub(crate) struct Finished {
    pub status: u8,
    pub log: Log,
    pub changes: Vec<(GuestPath, Change)>,
    pub printed: Printed,
    pub stdin: StdinUse,
    pub parts: BTreeMap<Vec<u8>, Vec<u8>>,
    pub parts_reused: usize,
}

pub(crate) enum Failure {
    /// The guest lacks an export, or needs an import that the sandbox does not provide.
    Start(wasmtime::Error),
    Stopped(PluginError),
}

/// Everything that a guest can reach, through either version of WASI.
struct System {
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    tree: Tree,
    streams: Streams,
    clock: Clock,
    random: Random,
    find_part: FindPart,
    parts: BTreeMap<Vec<u8>, Vec<u8>>,
    reused_parts: HashSet<Vec<u8>>,
}

impl System {
    fn print(&mut self, stream: Stream, bytes: &[u8]) -> Outcome<()> {
        if !bytes.is_empty() {
            self.tree.budget.spend_output(bytes.len() as u64)?;
            self.streams.write(stream, bytes)?;
        }
        Ok(())
    }
}

/// A shared handle to the system. Each stream of preview 2 is a separate object that needs one.
#[derive(Clone)]
struct Shared(Arc<Mutex<System>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, System> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The data of a wasmtime store. `api` is the state of one version of WASI.
struct Guest<T> {
    system: Shared,
    api: T,
}

impl<T: Send> ResourceLimiter for Guest<T> {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>() as u64)
    }

    /// The machine is out of memory. Stop the run, because a guest that was told so might produce a
    /// different result.
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(error)
    }
}

impl<T> Guest<T> {
    fn grow(
        &self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: u64,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let bytes = (desired.saturating_sub(current) as u64).saturating_mul(unit);
        self.system.lock().tree.budget.spend_memory(bytes)?;
        Ok(true)
    }
}

/// The wasmtime engine for guests. Its code can be interrupted, and gives the same results on every processor.
pub fn engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Atomic instructions stay available. Without shared memory there is only one thread to run them.
        .shared_memory(false)
        .native_unwind_info(cfg!(windows))
        .generate_address_map(false)
        .max_wasm_stack(GUEST_STACK)
        .async_stack_size(GUEST_STACK + HOST_STACK);
    Engine::new(&config)
}

pub(crate) fn run(program: &Program, setup: Setup) -> Result<Finished, Failure> {
    let system = Shared(Arc::new(Mutex::new(System {
        arguments: setup.arguments,
        variables: setup.variables,
        tree: Tree::new(setup.grants, Budget::new(setup.limits)),
        streams: Streams::new(setup.stdin),
        clock: Clock::default(),
        random: Random::default(),
        find_part: setup.find_part,
        parts: BTreeMap::new(),
        reused_parts: HashSet::new(),
    })));
    let time = setup.limits.time;
    let status = match program {
        Program::Module(module) => watch(module.engine(), &system, time, |store| {
            preview1::run(store, module)
        }),
        Program::Component(component) => watch(component.engine(), &system, time, |store| {
            preview2::run(store, component)
        }),
    }?;
    let system = Arc::into_inner(system.0).expect("the guest's store is gone");
    let system = system.into_inner().unwrap_or_else(PoisonError::into_inner);
    let (log, changes) = system
        .tree
        .finish(setup.ignores_old_outputs)
        .map_err(Failure::Stopped)?;
    Ok(Finished {
        status,
        log,
        changes,
        printed: system.streams.printed,
        stdin: system.streams.stdin,
        parts: system.parts,
        parts_reused: system.reused_parts.len(),
    })
}

/// Runs the guest on a thread with room for its stack, and interrupts it when its time is up.
fn watch<T: Default + Send + 'static>(
    engine: &Engine,
    system: &Shared,
    limit: Duration,
    start: impl FnOnce(&mut Store<Guest<T>>) -> Result<u8, Failure> + Send,
) -> Result<u8, Failure> {
    let guest = Guest {
        system: system.clone(),
        api: T::default(),
    };
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| guest);
    // Other runs share the engine, and move its epoch when their own time is up.
    let started = Instant::now();
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |_| {
        if started.elapsed() < limit {
            return Ok(UpdateDeadline::Continue(1));
        }
        Err(PluginError::TimeLimit(limit).into())
    });
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let guest = thread::Builder::new()
            .stack_size(GUEST_STACK + HOST_STACK)
            .spawn_scoped(scope, move || {
                let _running = running;
                start(&mut store)
            });
        let guest =
            guest.map_err(|error| Failure::Stopped(PluginError::Runtime(error.to_string())))?;
        let mut wait = limit;
        // Keep ticking, because a tick that comes during the deadline callback is missed.
        while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
            engine.increment_epoch();
            wait = Duration::from_millis(50);
        }
        guest
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The status of a guest that did not return: it called `exit`, or was stopped.
fn exit_status(error: wasmtime::Error) -> Result<u8, Failure> {
    if let Some(&I32Exit(status)) = error.downcast_ref() {
        // A status that does not fit must not wrap around to success.
        return Ok(u8::try_from(status).unwrap_or(u8::MAX));
    }
    Err(Failure::Stopped(error.downcast().unwrap_or_else(|error| {
        let cause = error
            .downcast_ref::<Trap>()
            .map_or_else(|| error.root_cause().to_string(), Trap::to_string);
        let cause = cause.trim_start_matches("wasm trap: ");
        let frame = error
            .downcast_ref::<WasmBacktrace>()
            .and_then(|trace| trace.frames().first());
        PluginError::Trap(match frame.and_then(|frame| frame.func_name()) {
            Some(name) => format!("{cause}, in {name:?}"),
            None => cause.to_owned(),
        })
    })))
}
