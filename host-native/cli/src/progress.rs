//! A progress bar on stderr, for a terminal only.

use std::time::{Duration, Instant};

use autocache::internal::Progress;
use indicatif::{ProgressBar, ProgressStyle};

/// The bar appears only after this long.
const DELAY: Duration = Duration::from_millis(200);

/// Calls `work`, and shows what it reports.
pub fn with_progress<T>(work: impl FnOnce(Progress) -> T) -> T {
    let started = Instant::now();
    let bar = std::sync::OnceLock::new();
    let result = work(&|doing, done, total| {
        if started.elapsed() > DELAY {
            let bar: &ProgressBar = bar.get_or_init(|| {
                let style = ProgressStyle::with_template("{msg} [{bar:30}] {percent}%  {elapsed}")
                    .expect("the template is valid");
                ProgressBar::new(total).with_style(style.progress_chars("=> "))
            });
            bar.set_message(doing);
            bar.set_length(total);
            bar.set_position(done);
        }
    });
    bar.get()
        .into_iter()
        .for_each(ProgressBar::finish_and_clear);
    result
}
