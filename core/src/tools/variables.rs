//! The variables that runtimes act on with no call that we see, and those that only tell one session from another.

use super::languages::Language;
use crate::base::pattern::matches_any;

/// The loader and the C library read these for every program.
pub(crate) const OF_EVERY_PROGRAM: &[&str] = &[
    "{LD_*,GLIBC_TUNABLES,MALLOC_*,POSIXLY_CORRECT,ARGP_HELP_FMT,MSGVERB,SEV_LEVEL,TMPDIR}",
    "{LANG,LANGUAGE,LC_*,LOCPATH,NLSPATH,GCONV_PATH,OUTPUT_CHARSET,TZ,TZDIR,DATEMSK}",
    "{RES_OPTIONS,LOCALDOMAIN,HOSTALIASES,RESOLV_*}",
];

/// These count for what was found through them, unless the project's own code names them.
pub(crate) const HOME_AND_PATH: [&[u8]; 2] = [b"HOME", b"PATH"];

/// Go's runtime and its library read these. A program that was not heard may be written in Go.
pub(crate) const OF_GO: &str = "{GO[A-Z]*,ZONEINFO}";

/// A toolchain reads these to lay its messages out.
pub(crate) const DISPLAY: &str =
    "{TERM,TERM_*,TERMINFO*,COLORTERM,COLUMNS,NO_COLOR,CLICOLOR*,GCC_{COLORS,URLS},CI}";

/// The pattern for those of them that it heeds. Only its colours and links can be turned on in a pipe.
pub(crate) fn display_variables(is_at_terminal: bool) -> &'static [u8] {
    match is_at_terminal {
        true => DISPLAY.as_bytes(),
        false => b"{GCC_{COLORS,URLS},NO_COLOR,CLICOLOR*,TERM_URLS}",
    }
}

/// These identify a terminal, a desktop session, a CI job or its commit.
const OF_SESSIONS: &[&str] = &[
    "{TERM*,COLORTERM,TMUX*,STY,WINDOW*,SSH_*,GPG_TTY,VSCODE_*,ITERM_*,KITTY_*,KONSOLE_*,GNOME_*,ALACRITTY_*,WEZTERM_*,WT_*,VTE_*}",
    "{DISPLAY,WAYLAND_DISPLAY,XAUTHORITY,XDG_{SESSION_*,SEAT*,VTNR},DBUS_*,SESSION_MANAGER,INVOCATION_ID,JOURNAL_STREAM,SYSTEMD_EXEC_PID,WSL_INTEROP}",
    "{GITHUB_*,RUNNER_*,ACTIONS_*,CI_*,GITLAB_*,BUILDKITE_*,CIRCLE_*,TRAVIS_*,JENKINS_*,BUILD_{ID,NUMBER,TAG,URL},SOURCE_DATE_EPOCH}",
];

pub(super) fn identifies_session(name: &[u8]) -> bool {
    matches_any(OF_SESSIONS, name)
}

impl Language {
    /// A pattern for the variables that its interpreter acts on without calling the C library's `getenv` for them by name.
    pub(crate) fn own_variables(self) -> Option<&'static str> {
        Some(match self {
            Self::Shell => {
                "{BASH*,SHELLOPTS,ENV,CDPATH,IFS,GLOB*,EXECIGNORE,FUNCNEST,PS4,OPT{IND,ERR},TMOUT,TIMEFORMAT,TEXTDOMAIN*,POSIX_*,ZDOTDIR,FPATH,*NULLCMD}"
            }
            Self::Awk => "{AWK*,GAWK*,MAWK*}",
            Self::Python => "{PYTHON*,_PYTHON*,PYPY*,__PYVENV_LAUNCHER__}",
            Self::Node => {
                "{NODE_*,UV_*,ICU_*,OPENSSL_*,SSL_*,DENO_*,BUN_*,TMP,TEMP,TERM,COLORTERM,{NO,FORCE}_COLOR,CI,TMUX,TERM_PROGRAM*,TEAMCITY_VERSION}"
            }
            Self::Perl => "PERL*",
            Self::Ruby => "RUBY*",
            Self::M4 | Self::CMake | Self::Other | Self::Java => return None,
        })
    }
}
