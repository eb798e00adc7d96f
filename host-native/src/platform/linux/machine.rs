//! Answers what a traced step's record asks about the machine.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use autocache_core::base::{Condition, Digest, Endpoint, Fields};
use autocache_core::trace::{Socket, is_of_the_machine};
use procfs::net::{self, TcpState, UnixState};
use procfs::{ProcError, ProcResult};

use crate::platform::path_from_bytes;

/// No file that describes the machine comes near this size.
const LARGEST_FILE: u64 = 16 << 20;

/// How long a port of this machine may take to refuse a connection.
const REFUSAL: Duration = Duration::from_millis(100);

/// Stands for whatever answers at a port that no socket has, as one that the firewall forwards.
const STRANGER: Socket = 0;

pub(crate) fn answer(condition: &Condition) -> io::Result<Digest> {
    let (mut fields, system) = (Fields::default(), rustix::system::uname());
    match condition {
        Condition::Architecture => fields
            .push(system.sysname().to_bytes())
            .push(system.machine().to_bytes()),
        Condition::Kernel => fields
            .push(system.release().to_bytes())
            .push(system.version().to_bytes()),
        Condition::Features => fields.push(features()?),
        Condition::Processors => fields
            .push(
                rustix::thread::sched_getaffinity(None)?
                    .count()
                    .to_le_bytes(),
            )
            .push(std::thread::available_parallelism()?.get().to_le_bytes())
            .push(contents("/sys/devices/system/cpu/online".as_ref())),
        Condition::Memory => {
            let memory = rustix::system::sysinfo();
            fields
                .push(memory.totalram.to_le_bytes())
                .push(memory.mem_unit.to_le_bytes())
        }
        Condition::Limits => fields.push(fs::read("/proc/self/limits")?),
        Condition::TerminalWidth => {
            let size = File::open("/dev/tty")
                .ok()
                .and_then(|terminal| rustix::termios::tcgetwinsize(terminal).ok());
            fields.push(size.map_or(0, |size| size.ws_col).to_le_bytes())
        }
        Condition::HostName => fields
            .push(system.nodename().to_bytes())
            .push(system.domainname().to_bytes()),
        Condition::User => {
            let status = fs::read_to_string("/proc/self/status")?;
            let is_of_user = |line: &&str| {
                ["Uid:", "Gid:", "Groups:"]
                    .iter()
                    .any(|name| line.starts_with(name))
            };
            fields.push_all(Vec::from_iter(status.lines().filter(is_of_user)))
        }
        Condition::Network => {
            let devices = fs::read_to_string("/proc/net/dev")?;
            let names = devices
                .lines()
                .filter_map(|line| Some(line.split_once(':')?.0.trim()));
            // These have the addresses of the interfaces that are up.
            let addresses =
                ["/proc/net/if_inet6", "/proc/net/fib_trie"].map(|path| contents(path.as_ref()));
            fields.push_all(Vec::from_iter(names)).push_all(addresses)
        }
        // A record may come from a remote, and has no reason to name any other file.
        Condition::SystemFile(path) if is_of_the_machine(path.as_bytes()) => {
            fields.push(contents(&path_from_bytes(path.as_bytes())))
        }
        Condition::Socket(name) => {
            let endpoint = &Endpoint::named(name).ok_or(io::ErrorKind::InvalidData)?;
            return Ok(Endpoint::digest_of_use(!users(endpoint)?.is_empty()));
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok(Digest::from_bytes(fields.hash("autocache 1 machine")))
}

/// How many seconds local time is ahead of UTC.
#[allow(unsafe_code)]
pub(crate) fn utc_offset() -> i32 {
    let now = crate::clock::now() / crate::clock::SECOND;
    // SAFETY: all zeros is a valid `tm`, and `localtime_r` only reads and writes through the two references.
    let local = unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&now, &mut local);
        local
    };
    local.tm_gmtoff as i32
}

/// The first processor's line of features. The kernel writes the file as it is read, so stopping there is quick.
fn features() -> io::Result<String> {
    let mut lines = BufReader::new(File::open("/proc/cpuinfo")?).lines();
    let is_it = |line: &String| line.starts_with("flags") || line.starts_with("Features");
    lines
        .find(|line| line.as_ref().ok().is_none_or(is_it))
        .unwrap_or(Ok(String::new()))
}

/// A file's bytes, a folder's names, or the kind of error.
fn contents(path: &Path) -> Vec<u8> {
    let read = || -> io::Result<Vec<u8>> {
        if path.is_dir() {
            let names =
                fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_encoded_bytes()));
            return Ok(names.collect::<io::Result<Vec<_>>>()?.join(&0));
        }
        let mut bytes = Vec::new();
        File::open(path)?
            .take(LARGEST_FILE)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    };
    read().unwrap_or_else(|error| format!("\0{:?}", error.kind()).into_bytes())
}

/// The rows of a table for IPv4 and of one for IPv6, which a kernel may lack.
fn both<T>(
    four: ProcResult<Vec<T>>,
    six: ProcResult<Vec<T>>,
) -> io::Result<impl Iterator<Item = T>> {
    let six = match six {
        Err(ProcError::NotFound(_)) => Vec::new(),
        six => six.map_err(io::Error::other)?,
    };
    Ok(four.map_err(io::Error::other)?.into_iter().chain(six))
}

/// Whether a socket that is bound to `bound` gets what is sent to `target`, or keeps another from binding there.
fn overlaps(bound: SocketAddr, target: SocketAddr) -> bool {
    let covers =
        |wide: IpAddr, other: IpAddr| wide.is_unspecified() && (wide.is_ipv6() || other.is_ipv4());
    let [one, other] = [bound, target].map(|address| address.ip().to_canonical());
    bound.port() == target.port() && (one == other || covers(one, other) || covers(other, one))
}

/// The sockets that wait for connections or datagrams at `endpoint`.
pub(crate) fn users(endpoint: &Endpoint) -> io::Result<Vec<Socket>> {
    Ok(match endpoint {
        Endpoint::Tcp(address) => {
            let rows = both(net::tcp(), net::tcp6())?;
            let here = rows.filter(|row| {
                row.state == TcpState::Listen && overlaps(row.local_address, *address)
            });
            let mut users = Vec::from_iter(here.map(|row| row.inode));
            if users.is_empty() && endpoint.is_local() {
                let error = TcpStream::connect_timeout(address, REFUSAL).err();
                let is_answered = error.is_none_or(|error| error.kind() == io::ErrorKind::TimedOut);
                users.extend(is_answered.then_some(STRANGER));
            }
            users
        }
        Endpoint::Udp(address) => {
            let rows = both(net::udp(), net::udp6())?;
            rows.filter(|row| overlaps(row.local_address, *address))
                .map(|row| row.inode)
                .collect()
        }
        Endpoint::Abstract(name) => {
            // The table shows a NUL as `@`, and the parser ends a name at a space.
            let shown = name.iter().map(|&byte| if byte == 0 { b'@' } else { byte });
            let shown = Vec::from_iter(
                [b'@']
                    .into_iter()
                    .chain(shown)
                    .take_while(|byte| !byte.is_ascii_whitespace()),
            );
            let rows = net::unix().map_err(io::Error::other)?.into_iter();
            let is_here = |path: &std::path::PathBuf| path.as_os_str().as_encoded_bytes() == shown;
            let here = rows.filter(|row| {
                row.state == UnixState::UNCONNECTED && row.path.as_ref().is_some_and(is_here)
            });
            here.map(|row| row.inode).collect()
        }
    })
}

/// Whether it is certain that no connection waits at a listening socket.
pub(crate) fn is_idle(socket: Socket, is_tcp: bool) -> bool {
    if is_tcp {
        let row = both(net::tcp(), net::tcp6())
            .ok()
            .and_then(|mut rows| rows.find(|row| row.inode == socket));
        return row.is_some_and(|row| row.state == TcpState::Listen && row.rx_queue == 0);
    }
    // A connection that has not been accepted has a row of its own, with the listener's name.
    let rows = net::unix().unwrap_or_default();
    let listener = rows
        .iter()
        .find(|row| row.inode == socket && row.path.is_some());
    listener.is_some_and(|listener| {
        !rows
            .iter()
            .any(|row| row.state == UnixState::CONNECTING && row.path == listener.path)
    })
}
