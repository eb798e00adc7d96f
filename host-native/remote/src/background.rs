//! Separates this process from the build that started it.

/// Closes the file descriptors inherited from the build. Whoever reads the other end of a pipe would wait for us.
///
/// Call it before opening a file or starting a thread.
#[allow(unsafe_code)]
pub fn close_inherited() {
    let names = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = names
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: this process has one thread and has opened nothing that is still open, so no value owns these.
        unsafe { libc::close(descriptor) };
    }
}

#[allow(unsafe_code)]
pub fn lower_priority() {
    // SAFETY: it takes no pointer, and a failure changes nothing.
    unsafe { libc::nice(10) };
}

/// Goes on in a process that is no child of the step's, and so is not taken for one that the step left behind.
///
/// Call it before starting a thread.
#[allow(unsafe_code)]
pub fn leave_parent() -> std::io::Result<()> {
    // SAFETY: this process has one thread, so the child may do anything that it could.
    match unsafe { libc::fork() } {
        0 => Ok(()),
        1.. => std::process::exit(0),
        _ => Err(std::io::Error::last_os_error()),
    }
}
