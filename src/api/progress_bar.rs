//! The `indicatif` feature.

use indicatif::ProgressBar;

use super::batch::Batch;
use crate::batch::reporter::Stage;

impl<I: Iterator, T, E, M> Batch<'_, '_, I, T, E, M> {
    /// Drives `bar`: its length once the total is known, and its position. In the end the bar is
    /// finished, or abandoned where it stands if the batch was stopped. Cancelled items do not move
    /// it. It works beside [`on_progress`](Self::on_progress), and needs the `indicatif` feature.
    ///
    /// ```
    /// let bar = indicatif::ProgressBar::no_length();
    /// workcrew::Pool::new(2).batch(0..100, |n, _| n).progress_bar(bar.clone()).all_settled();
    /// assert_eq!((bar.position(), bar.length(), bar.is_finished()), (100, Some(100), true));
    /// ```
    pub fn progress_bar(mut self, bar: ProgressBar) -> Self {
        self.setup.observers.push(Box::new(move |progress, stage| {
            match progress.total {
                Some(total) => bar.set_length(total as u64),
                None if bar.length().is_some_and(|length| length < progress.finished as u64) => {
                    bar.unset_length()
                }
                None => {}
            }
            bar.set_position((progress.finished - progress.cancelled) as u64);
            match stage {
                Stage::Underway => {}
                Stage::Completed => bar.finish(),
                Stage::Stopped => bar.abandon(),
            }
        }));
        self
    }
}
