//! What a program or a script may ask for or do, beyond reading and writing files.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ask {
    Clock,
    /// Random numbers, and anything else that is new in each run, such as how long something took.
    Chance,
    HostName,
    User,
    Processors,
    Memory,
    /// How busy the machine is.
    Load,
    Limits,
    Network,
    Architecture,
    Kernel,
    /// The processor's features.
    Features,
    FileTimes,
    FileOwners,
    MakeFlags,
    /// It names the user's cache folder, so what it writes there may be its result.
    CacheFolder,
    /// It compiles Python to bytecode on purpose.
    Bytecode,
    /// It chooses tests by how the last run went.
    LastRun,
    /// It replaces the list of folders that `tsc` leaves out, which holds the output folder.
    OwnExclusions,
    /// It lists the variables.
    Environment,
    TerminalWidth,
    /// It takes the path of its own folder apart.
    PartOfPath,
    /// It gives the size, a checksum or an encoded form of a text.
    OtherForm,
    /// It names `.git` or lists a folder, and so may tell a worktree from a clone.
    Repository,
    /// It learns more of a file's size than whether it is empty.
    FileSizes,
    /// It chooses a file's mode, or passes a mode or the umask on.
    Modes,
    /// It uses the value of `HOME`.
    Home,
    /// It uses the value of `PATH`.
    SearchPath,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Asks(u32);

impl Asks {
    pub(crate) fn has(self, ask: Ask) -> bool {
        self.0 & 1 << ask as u32 != 0
    }

    pub(crate) fn add(&mut self, others: Self) {
        self.0 |= others.0;
    }

    pub(crate) fn without(self, ask: Ask) -> Self {
        Self(self.0 & !(1 << ask as u32))
    }
}

impl FromIterator<Ask> for Asks {
    fn from_iter<I: IntoIterator<Item = Ask>>(asks: I) -> Self {
        Self((asks.into_iter()).fold(0, |all, ask| all | 1 << ask as u32))
    }
}
