//! Without a tracer: fills a ledger from the compiler's own list of dependencies.

use std::time::Instant;

use autocache_core::compiler::{Invocation, Language, prerequisites, rivals};
use autocache_core::files::{Files, Links};
use autocache_core::path::show;
use autocache_core::reason::{Cause, Reason};
use autocache_core::trace::{Act, Follow, Ledger, Request};

use super::respell;
use crate::run::traced::Run;
use crate::run::{CommandStep, Input};
use crate::step::{Attempt, Capture, Exit};

impl CommandStep<'_> {
    /// The list is made first and apart, so the compile runs unchanged and its inputs can be seen to stand still.
    pub(super) fn infer<'a>(
        &self,
        attempt: &Attempt,
        invocation: &Invocation,
        mut ledger: Ledger,
        mut capture: Capture<'a>,
    ) -> (Exit, Result<Run<'a>, Reason>) {
        if let Err(reason) = self.list_dependencies(invocation, &mut ledger) {
            ledger.refuse(reason);
        }
        let started = Instant::now();
        let print = &mut |stream, bytes: &[u8]| capture.print(stream, bytes);
        let (exit, stdin) = self.launch.supervise(
            &self.reporter,
            attempt.situation.streams,
            Input::Ignored,
            print,
        );
        (
            exit,
            stdin.map(|stdin| Run {
                ledger,
                capture,
                stdin,
                duration: started.elapsed(),
            }),
        )
    }

    fn list_dependencies(
        &self,
        invocation: &Invocation,
        ledger: &mut Ledger,
    ) -> Result<(), Reason> {
        let compile = invocation.compile;
        let unseen = |subject: &[u8]| Cause::Unseen.about(show(subject));
        if let Some(option) = compile.reads_unlisted_files() {
            return Err(unseen(option));
        }
        let listed = if compile.language == Language::Preprocessed {
            vec![compile.source.clone()]
        } else {
            let answer = self
                .question(
                    [&b"-M"[..], b"-w"]
                        .into_iter()
                        .chain(compile.preprocessor_arguments()),
                )
                .output();
            let rule = answer.ok().filter(|answer| answer.status.success());
            rule.and_then(|rule| prerequisites(&rule.stdout))
                .ok_or_else(|| unseen(&compile.source))?
        };
        let listed: Vec<Vec<u8>> = listed.iter().map(|path| respell(path)).collect();
        let (files, started): (&dyn Files, _) = (&self.disk, ledger.started());
        let mut note = |path: &[u8], act| {
            ledger
                .access(files, Request::known(path, Follow::Yes), act)
                .cloned()
        };
        for path in &listed {
            let file = note(path, Act::Read).ok_or_else(|| unseen(path))?;
            // It may name other headers now than when the list was made.
            if files
                .stat_one(&file, Links::Keep)
                .is_ok_and(|stat| stat.ctime.unwrap_or(stat.mtime) >= started)
            {
                return Err(Cause::InputDisturbed.about(show(path)));
            }
        }
        for rival in rivals(invocation, &listed) {
            let is_precompiled =
                rival.as_bytes().ends_with(b".gch") || rival.as_bytes().ends_with(b".pch");
            if note(&respell(rival.as_bytes()), Act::Probe).is_some() && is_precompiled {
                return Err(unseen(rival.as_bytes()));
            }
        }
        for program in [&invocation.compiler.path]
            .into_iter()
            .chain(&invocation.compiler.helpers)
        {
            note(program.as_bytes(), Act::Run);
        }
        for output in compile.outputs() {
            note(
                &respell(output),
                Act::Overwrite {
                    creates: Some(0o666),
                },
            );
        }
        Ok(())
    }
}
