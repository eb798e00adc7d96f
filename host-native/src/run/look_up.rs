//! Makes a command's key, and looks it up.

use std::path::PathBuf;
use std::time::Duration;

use autocache_core::command::Command;
use autocache_core::digest::Digest;
use autocache_core::files::Files;
use autocache_core::fingerprint::{Part, Step};
use autocache_core::inputs::{Scan, ScanError};
use autocache_core::record::{Situation, Stdin, Streams};
use autocache_core::survey::Survey;
use autocache_core::{path, trace};

use super::{CommandStep, Finish, Input, launch, stdin};
use crate::error::{CacheError, Result};
use crate::platform;
use crate::step::Attempt;

impl CommandStep<'_> {
    pub(super) fn look_up(&self) -> Result<Finish> {
        // Before the scan: whatever writes to our standard input may be writing the inputs too.
        let (input, stdin) = if self.request.key_stdin {
            stdin::read_whole()
        } else {
            (Input::Watched, Ok(None))
        };
        let keyed = self.watch_tool().and_then(|(tool, digest)| {
            Ok((
                tool,
                self.context(digest, stdin.map_err(|error| self.reporter.trouble(error))?),
            ))
        });
        let resolve = |path: &path::Path| self.disk.resolve(path);
        let files = self.ambient_files();
        if let (Ok((_, context)), Some(content)) = (&keyed, self.recall())
            && let Some(report) = self
                .attempt(
                    Step {
                        content,
                        ..Step::of_context(context.clone())
                    },
                    &files,
                    &resolve,
                )
                .hit()
        {
            return Ok(Finish::Done(report));
        }
        let (mut inputs, (tool, context)) = match (
            self.watch(self.declared.clone(), self.reporter.identity.id()),
            keyed,
        ) {
            (Ok(inputs), Ok(keyed)) => (inputs, keyed),
            (Err(ScanError::Uncacheable(reason)), _) | (Ok(_), Err(reason)) => {
                return Ok(self.uncached(reason, input));
            }
            (Err(wrong), _) => {
                return Err(CacheError::Invalid(
                    format!("--in: {wrong}").replace("<folder>/", ""),
                ));
            }
        };
        let observations = std::mem::take(&mut inputs.scan.observations);
        let step = Step {
            content: inputs.scan.content,
            inputs: observations,
            ..Step::of_context(context)
        };
        let attempt = self.attempt(step, &files, &resolve);
        let stood_still = || {
            // The observations went into the step, so that a hit copies none.
            let before = Scan {
                observations: attempt.step.inputs.clone(),
                ..inputs.scan.clone()
            };
            self.stood_still(&inputs, &before)
                .and_then(|()| self.stood_still(&tool, &tool.scan))
        };
        let run = |baseline: &[Survey]| match self.is_traced() {
            true => self.execute_traced(&attempt, input, &stood_still),
            false => self.execute(&attempt, input, baseline, &stood_still),
        };
        Ok(Finish::Done(
            attempt.perform_while(|| stood_still().is_ok(), run),
        ))
    }

    fn attempt<'a>(
        &'a self,
        step: Step,
        files: &'a dyn Files,
        resolve: &'a dyn Fn(&path::Path) -> PathBuf,
    ) -> Attempt<'a> {
        let core = &self.store.core;
        Attempt {
            store: &self.store,
            reporter: &self.reporter,
            files,
            resolve,
            declared: &self.declared,
            key: core.key(&core.fingerprint(step.content, &step.context, &step.dependencies)),
            step,
            situation: Situation {
                streams: if self.rules.strict {
                    Streams::PIPES
                } else {
                    platform::streams()
                },
                stdin: if self.request.key_stdin {
                    Stdin::Empty
                } else {
                    platform::stdin_state(Duration::ZERO)
                },
                place: self.place.id(),
            },
            choices: self.choices,
            umask: self.umask,
        }
    }

    fn context(&self, tool: Digest, stdin: Option<Digest>) -> Vec<Part> {
        let extra: Vec<Vec<u8>> = self
            .request
            .extra_key
            .iter()
            .map(|text| text.as_encoded_bytes().to_vec())
            .collect();
        let command = Command {
            name: &self.words[0],
            tool,
            arguments: &self.words[1..],
            environment: &launch::environment(),
            rules: &self.rules,
            declared: &self.declared,
            place: &self.place,
            sharing: self.request.sharing,
            platform: &format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
            umask: self.umask,
            stdin,
            extra: &extra,
        };
        let mut context = command.context();
        context.extend(self.is_traced().then(trace::part));
        context
    }
}
