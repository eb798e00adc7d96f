//! Keeps bytes in this process's memory, on a system with no `/proc`. A thread gives them to whoever knows a random password.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

/// Bounds the wait for a process that is stopped.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));

/// Returns a handle that works until this process ends.
#[cfg(feature = "command")]
pub(crate) fn keep(bytes: Vec<u8>) -> io::Result<String> {
    use autocache_core::base::Digest;

    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    let password = Digest::from_bytes(random).to_string();
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let handle = format!("{}:{password}", listener.local_addr()?.port());
    let answer = move |mut stream: TcpStream| {
        let mut given = [0; 64];
        stream.set_read_timeout(PATIENCE)?;
        stream.read_exact(&mut given)?;
        // BLAKE3's hashes are compared in constant time.
        match blake3::hash(&given) == blake3::hash(password.as_bytes()) {
            true => stream.write_all(&bytes),
            false => Ok(()),
        }
    };
    let serve = move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| drop(answer(stream)))
    };
    std::thread::Builder::new().spawn(serve)?;
    Ok(handle)
}

pub(crate) fn read(handle: &str) -> io::Result<Vec<u8>> {
    let (port, password) = handle.split_once(':').ok_or(io::ErrorKind::InvalidInput)?;
    let mut stream =
        TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse().map_err(io::Error::other)?))?;
    stream.set_read_timeout(PATIENCE)?;
    stream.write_all(password.as_bytes())?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map(|_| bytes)
}

/// # Safety
///
/// No other thread may be running.
#[cfg(all(feature = "command", not(target_os = "linux")))]
#[allow(unsafe_code)]
pub(crate) unsafe fn erase_variable(name: &str) {
    // SAFETY: the caller promises that nothing else uses the environment.
    unsafe { std::env::remove_var(name) }
}

#[cfg(all(test, feature = "command"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_handle_gives_the_bytes() {
        let handle = keep(b"secret".into()).unwrap();
        let (port, _) = handle.split_once(':').unwrap();
        assert_eq!(read(&format!("{port}:{}", "0".repeat(64))).unwrap(), b"");
        assert_eq!(read(&handle).unwrap(), b"secret");
    }
}
