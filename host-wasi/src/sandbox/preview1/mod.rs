//! WASI preview 1, for modules. Layouts and numbers are those of `wasi_snapshot_preview1`.

mod descriptors;
mod memory;
mod paths;
mod process;

use wasmtime::{Caller, Extern, ExternType, InstancePre, Linker, Module, Store, format_err};
use wasmtime_wasi::I32Exit;

use self::descriptors::Descriptors;
use self::memory::Memory;
use super::fault::{Errno, Fault, Outcome};
use super::tree::Tree;
use super::{Failure, Guest, System, exit_status};

const MODULE: &str = "wasi_snapshot_preview1";
pub(super) const START: &str = "_start";
pub(super) const NO_START: &str = "it is not a WASI command: it exports no function `_start`";

#[derive(Default)]
pub(super) struct Preview1 {
    memory: Option<wasmtime::Memory>,
    descriptors: Descriptors,
}

/// The state that one WASI call can use.
struct Call<'a> {
    memory: Memory<'a>,
    system: &'a mut System,
    descriptors: &'a mut Descriptors,
}

pub(super) fn run(store: &mut Store<Guest<Preview1>>, module: &Module) -> Result<u8, Failure> {
    let linked = link(module).map_err(Failure::Start)?;
    let start = module.get_export(START);
    let start = start.as_ref().and_then(ExternType::func);
    if !start.is_some_and(|start| start.params().len() == 0 && start.results().len() == 0) {
        return Err(Failure::Start(format_err!(NO_START)));
    }
    let ended = linked.instantiate(&mut *store).and_then(|instance| {
        instance
            .get_typed_func::<(), ()>(&mut *store, START)?
            .call(store, ())
    });
    ended.map_or_else(exit_status, |()| Ok(0))
}

fn dispatch(
    caller: &mut Caller<'_, Guest<Preview1>>,
    function: impl FnOnce(&mut Call<'_>) -> Outcome<()>,
) -> wasmtime::Result<u32> {
    let memory = caller.data().api.memory;
    let memory = memory.or_else(|| caller.get_export("memory").and_then(Extern::into_memory));
    let memory = memory.ok_or_else(|| format_err!("it calls WASI but exports no `memory`"))?;
    let (bytes, guest) = memory.data_and_store_mut(caller);
    guest.api.memory = Some(memory);
    let mut call = Call {
        memory: Memory(bytes),
        system: &mut guest.system.lock(),
        descriptors: &mut guest.api.descriptors,
    };
    match function(&mut call) {
        Ok(()) => Ok(0),
        Err(Fault::Errno(errno)) => Ok(errno as u32),
        Err(Fault::Stop(error)) => Err(error.into()),
    }
}

pub(super) fn link(module: &Module) -> wasmtime::Result<InstancePre<Guest<Preview1>>> {
    let mut linker = Linker::new(module.engine());
    define_calls(&mut linker)?;
    linker.instantiate_pre(module)
}

fn define_calls(linker: &mut Linker<Guest<Preview1>>) -> wasmtime::Result<()> {
    // Each function is the method of `Call` with its name, unless an expression follows.
    macro_rules! define {
        ($($name:ident($($arg:ident: $type:ty),*) $(=> |$call:pat_param| $body:expr)?;)*) => {$(
            linker.func_wrap(MODULE, stringify!($name), |mut caller: Caller<'_, _>, $($arg: $type),*| {
                dispatch(&mut caller, define!(@body $name($($arg),*) $($call, $body)?))
            })?;
        )*};
        (@body $name:ident($($arg:ident),*)) => { |call| call.$name($($arg),*) };
        (@body $name:ident($($arg:ident),*) $call:pat_param, $body:expr) => { |$call| $body };
    }
    // Each of these methods returns a count, which is written to the address in one more argument.
    macro_rules! define_counting {
        ($($name:ident($($arg:ident: $type:ty),*);)*) => { define! {$(
            $name($($arg: $type,)* result: u32) => |call| {
                let count = call.$name($($arg),*)?;
                Ok(call.memory.put_size(result, count)?)
            };
        )*}};
    }
    define_counting! {
        poll_oneoff(subscriptions: u32, events: u32, count: u32);
        fd_pread(fd: u32, buffers: u32, count: u32, offset: u64);
        fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64);
        fd_read(fd: u32, buffers: u32, count: u32);
        fd_readdir(fd: u32, buffer: u32, len: u32, cookie: u64);
        fd_write(fd: u32, buffers: u32, count: u32);
        path_readlink(fd: u32, path: u32, len: u32, buffer: u32, room: u32);
    }
    define! {
        args_get(list: u32, text: u32);
        args_sizes_get(count: u32, size: u32);
        environ_get(list: u32, text: u32);
        environ_sizes_get(count: u32, size: u32);
        clock_res_get(clock: u32, result: u32);
        clock_time_get(clock: u32, _precision: u64, result: u32) => |call| call.time(clock, result);
        random_get(buffer: u32, len: u32);
        sched_yield() => |_| Ok(());
        proc_raise(_signal: u32) => |_| Err(Errno::Unsupported.into());

        fd_allocate(fd: u32, offset: u64, len: u64);
        fd_close(fd: u32);
        fd_fdstat_get(fd: u32, result: u32);
        fd_fdstat_set_flags(fd: u32, flags: u32);
        fd_filestat_get(fd: u32, result: u32);
        fd_filestat_set_size(fd: u32, size: u64);
        fd_prestat_dir_name(fd: u32, buffer: u32, len: u32);
        fd_prestat_get(fd: u32, result: u32);
        fd_renumber(fd: u32, to: u32);
        fd_seek(fd: u32, offset: i64, whence: u32, result: u32);
        fd_tell(fd: u32, result: u32) => |call| call.fd_seek(fd, 0, descriptors::FROM_HERE, result);
        fd_advise(fd: u32, _offset: u64, _len: u64, advice: u32) => |call| call.advise(fd, advice);
        fd_datasync(fd: u32) => |call| call.no_effect(fd);
        fd_sync(fd: u32) => |call| call.no_effect(fd);
        fd_filestat_set_times(fd: u32, _atime: u64, _mtime: u64, flags: u32)
            => |call| descriptors::check_time_flags(flags).and_then(|()| call.no_effect(fd));
        fd_fdstat_set_rights(fd: u32, _base: u64, _inheriting: u64) => |call| call.refuse(fd, Errno::Unsupported);

        path_create_directory(fd: u32, path: u32, len: u32) => |call| call.at_path(fd, (path, len), Tree::make_folder);
        path_filestat_get(fd: u32, lookup: u32, path: u32, len: u32, result: u32)
            => |call| call.stat(fd, lookup, (path, len), result);
        path_filestat_set_times(fd: u32, lookup: u32, path: u32, len: u32, _atime: u64, _mtime: u64, flags: u32)
            => |call| descriptors::check_time_flags(flags).and_then(|()| call.find(fd, lookup, (path, len)).map(drop));
        path_link(fd: u32, _lookup: u32, _path: u32, _len: u32, _to_fd: u32, _to: u32, _to_len: u32)
            => |call| call.refuse(fd, Errno::Unsupported);
        path_open(fd: u32, lookup: u32, path: u32, len: u32, how: u32, rights: u64, _inheriting: u64, flags: u32, result: u32)
            => |call| call.open(fd, (path, len), paths::open_flags(lookup, how, rights)?, flags, result);
        path_remove_directory(fd: u32, path: u32, len: u32) => |call| call.at_path(fd, (path, len), Tree::remove_folder);
        path_rename(fd: u32, path: u32, len: u32, to_fd: u32, to: u32, to_len: u32)
            => |call| call.rename(fd, (path, len), to_fd, (to, to_len));
        path_symlink(target: u32, target_len: u32, fd: u32, path: u32, len: u32)
            => |call| call.symlink((target, target_len), fd, (path, len));
        path_unlink_file(fd: u32, path: u32, len: u32) => |call| call.at_path(fd, (path, len), Tree::remove_file);

        sock_accept(fd: u32, _flags: u32, _result: u32) => |call| call.refuse(fd, Errno::NotSocket);
        sock_recv(fd: u32, _buffers: u32, _count: u32, _flags: u32, _size: u32, _result: u32)
            => |call| call.refuse(fd, Errno::NotSocket);
        sock_send(fd: u32, _buffers: u32, _count: u32, _flags: u32, _result: u32)
            => |call| call.refuse(fd, Errno::NotSocket);
        sock_shutdown(fd: u32, _how: u32) => |call| call.refuse(fd, Errno::NotSocket);
    }
    linker.func_wrap(MODULE, "proc_exit", |status: i32| -> wasmtime::Result<()> {
        Err(I32Exit(status).into())
    })?;
    Ok(())
}
