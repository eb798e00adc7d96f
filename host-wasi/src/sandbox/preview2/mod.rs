//! WASI 0.2, for command components.
//!
//! `wasmtime-wasi` supplies the interfaces that reveal nothing about the machine: polling, the stream
//! methods, exit, terminals (there are none) and sockets (all refused). We implement all the others.

mod files;
mod parts;
mod process;
mod streams;

use wasmtime::Store;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker, ResourceTable};
use wasmtime_wasi::p2::bindings::sync::{CommandPre, cli, clocks, filesystem, random};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::{Failure, Guest, exit_status};

/// The most bytes that one call reads. A guest that wants more calls again.
const MAX_READ: usize = 1 << 20;

pub(super) struct Preview2 {
    context: WasiCtx,
    table: ResourceTable,
}

type Host = Guest<Preview2>;

impl Default for Preview2 {
    fn default() -> Self {
        let mut context = WasiCtx::builder();
        context
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        Self {
            context: context.build(),
            table: ResourceTable::new(),
        }
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.api.context,
            table: &mut self.api.table,
        }
    }
}

pub(super) fn run(store: &mut Store<Host>, component: &Component) -> Result<u8, Failure> {
    let linked = link(component).map_err(Failure::Start)?;
    let command = CommandPre::new(linked)
        .map_err(|error| Failure::Start(error.context("it is not a WASI command")))?;
    let ended = command
        .instantiate(&mut *store)
        .and_then(|command| command.wasi_cli_run().call_run(store));
    ended.map_or_else(exit_status, |result| Ok(u8::from(result.is_err())))
}

pub(super) fn link(component: &Component) -> wasmtime::Result<InstancePre<Host>> {
    let mut linker = Linker::new(component.engine());
    define_interfaces(&mut linker)?;
    linker.instantiate_pre(component)
}

fn define_interfaces(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    let ours = [
        cli::environment::add_to_linker::<Host, HasSelf<Host>>,
        cli::stdin::add_to_linker::<Host, HasSelf<Host>>,
        cli::stdout::add_to_linker::<Host, HasSelf<Host>>,
        cli::stderr::add_to_linker::<Host, HasSelf<Host>>,
        clocks::monotonic_clock::add_to_linker::<Host, HasSelf<Host>>,
        clocks::wall_clock::add_to_linker::<Host, HasSelf<Host>>,
        filesystem::preopens::add_to_linker::<Host, HasSelf<Host>>,
        filesystem::types::add_to_linker::<Host, HasSelf<Host>>,
        random::insecure::add_to_linker::<Host, HasSelf<Host>>,
        random::insecure_seed::add_to_linker::<Host, HasSelf<Host>>,
        random::random::add_to_linker::<Host, HasSelf<Host>>,
        parts::wit::add_to_linker::<Host, HasSelf<Host>>,
    ];
    ours.into_iter()
        .try_for_each(|add| add(linker, |host| host))
}
