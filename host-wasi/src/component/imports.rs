//! The component's one import, answered by whichever [`Files`] the current call was given.

use std::ptr::NonNull;

use autocache_core::base::{FileResult, Files, Path};
use wasmtime::Store;

use super::convert::{Convert, lift};
use super::wit::{files, types};

/// The files of the current call. A wasmtime store's data must be `'static`, so this holds a pointer
/// instead of the caller's reference.
#[derive(Default)]
pub(super) struct Imports(Option<NonNull<dyn Files>>);

// SAFETY: the pointer is set only for the length of `lend`, which keeps the store on its thread.
#[allow(unsafe_code)]
unsafe impl Send for Imports {}

/// Runs `call` with `files` as the component's files.
pub(super) fn lend<T>(
    store: &mut Store<Imports>,
    files: &dyn Files,
    call: impl FnOnce(&mut Store<Imports>) -> T,
) -> T {
    struct Loan<'a>(&'a mut Store<Imports>);
    impl Drop for Loan<'_> {
        fn drop(&mut self) {
            self.0.data_mut().0 = None;
        }
    }
    // SAFETY: only the lifetime changes, and the loan clears the pointer before that lifetime ends.
    #[allow(unsafe_code)]
    let files =
        unsafe { std::mem::transmute::<NonNull<dyn Files + '_>, NonNull<dyn Files>>(files.into()) };
    let loan = Loan(store);
    loan.0.data_mut().0 = Some(files);
    call(loan.0)
}

type Answers<T> = Vec<Result<T, files::FileError>>;

impl Imports {
    fn ask<T: Convert>(
        &self,
        paths: Vec<Vec<u8>>,
        question: impl FnOnce(&dyn Files, &[&Path]) -> Vec<FileResult<T>>,
    ) -> Answers<T::Wit> {
        let Some(files) = self.0 else {
            return Vec::new();
        };
        let paths: Vec<Path> = lift(paths);
        // SAFETY: the pointer is set, so `lend` is further up this stack and holds the reference.
        #[allow(unsafe_code)]
        let answers = question(unsafe { files.as_ref() }, &paths.iter().collect::<Vec<_>>());
        answers.lower()
    }
}

impl types::Host for Imports {}

impl files::Host for Imports {
    fn stat(&mut self, paths: Vec<Vec<u8>>, links: files::Links) -> Answers<files::FileStat> {
        self.ask(paths, |files, paths| files.stat(paths, lift(links)))
    }

    fn names(&mut self, paths: Vec<Vec<u8>>) -> Answers<Vec<Vec<u8>>> {
        self.ask(paths, |files, paths| files.list(paths))
    }

    fn digest(&mut self, paths: Vec<Vec<u8>>) -> Answers<Vec<u8>> {
        self.ask(paths, |files, paths| files.digest(paths))
    }

    fn read_link(&mut self, paths: Vec<Vec<u8>>) -> Answers<Vec<u8>> {
        self.ask(paths, |files, paths| files.read_link(paths))
    }
}
