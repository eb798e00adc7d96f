//! The thread that made a call, and the call's arguments in its memory or in the log.

use std::cell::RefCell;
use std::io;

use autocache_core::base::Files;
use autocache_core::tools::Handling;
use autocache_core::trace::Logged;

use super::calls::Operand;
use super::processes::{Program, Thread};
use super::sockets::Span;
use super::tracee::Tracee;

const LONGEST_NOTICE: usize = 8192;

pub(super) struct Caller<'a> {
    pub files: &'a dyn Files,
    /// It is no thread for a call that was logged, since that one may have gone.
    pub tracee: Tracee,
    pub thread: Thread,
    pub program: Option<&'a Program>,
    /// The name in a call that was logged, and what its process found.
    pub logged: Option<(&'a [u8], Logged<'a>)>,
    /// The paths that have been read, by their addresses. Each step around the thread asks for them.
    pub names: RefCell<Vec<(u64, Vec<u8>)>>,
}

impl Caller<'_> {
    pub(super) fn handling(&self) -> Handling {
        self.program.map(|it| it.handling).unwrap_or_default()
    }

    /// The text of a path argument. It is empty for a call on the descriptor itself.
    pub(super) fn name(&self, Operand { address, .. }: Operand) -> io::Result<Vec<u8>> {
        let mut names = self.names.borrow_mut();
        match (self.logged, names.iter().find(|(at, _)| *at == address)) {
            _ if address == 0 => Ok(Vec::new()),
            (Some((name, _)), _) => Ok(name.into()),
            (_, Some((_, name))) => Ok(name.clone()),
            _ => {
                let name = self.tracee.read_text(address)?;
                names.push((address, name.clone()));
                Ok(name)
            }
        }
    }

    pub(super) fn notice(&self, (address, length): Span) -> io::Result<Vec<u8>> {
        if let Some((text, _)) = self.logged {
            return Ok(text.into());
        }
        let mut notice = vec![0; length.min(LONGEST_NOTICE)];
        self.tracee.read(address, &mut notice)?;
        Ok(notice)
    }
}
