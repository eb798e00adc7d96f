//! Asks the compiler what it would do now, for a compile that is not traced.

use std::cell::OnceCell;
use std::process::{Output, Stdio};

use autocache_core::base::Digest;
use autocache_core::front::cc::{Commands, Invocation, Language};

use super::compiler::question;
use crate::process::Launch;

/// Each question is asked once, when its answer is first needed. There is no answer if the compiler fails.
pub(super) struct Survey<'a> {
    launch: &'a Launch,
    commands: OnceCell<Option<Commands>>,
    text: OnceCell<Option<Output>>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(launch: &'a Launch) -> Self {
        Self {
            launch,
            commands: OnceCell::new(),
            text: OnceCell::new(),
        }
    }

    fn ask<'w>(&self, arguments: impl IntoIterator<Item = &'w [u8]>) -> Option<Output> {
        let answer = question(self.launch, arguments)
            .stderr(Stdio::piped())
            .output();
        answer.ok().filter(|answer| answer.status.success())
    }

    pub(super) fn commands(&self, invocation: &Invocation) -> Option<&Commands> {
        let ask = || {
            Some(Commands(
                self.ask(invocation.question_of_commands())?.stderr,
            ))
        };
        self.commands.get_or_init(ask).as_ref()
    }

    /// The preprocessor's output. `more` are further arguments that leave it as it is, and count only at the first call.
    pub(super) fn text(&self, invocation: &Invocation, more: &[&[u8]]) -> Option<&Output> {
        let ask = || {
            let arguments = invocation.question_of_text(self.commands(invocation)?);
            self.ask(arguments.chain(more.iter().copied()))
        };
        self.text.get_or_init(ask).as_ref()
    }

    pub(super) fn digest_of_commands(&self, invocation: &Invocation) -> Digest {
        let commands = self.commands(invocation).map(|commands| &commands.0[..]);
        invocation.digest_of_survey(commands.as_slice())
    }

    pub(super) fn digest_of_text(&self, invocation: &Invocation) -> Digest {
        let is_preprocessed = invocation.compile.language == Language::Preprocessed;
        match (!is_preprocessed)
            .then(|| self.text(invocation, &[]))
            .flatten()
        {
            Some(output) => invocation.digest_of_survey(&[&output.stdout, &output.stderr]),
            None => invocation.digest_of_survey(&[]),
        }
    }
}
