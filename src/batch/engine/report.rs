//! The thread that calls a batch's progress callbacks.

use std::sync::Arc;
use std::time::Duration;

use super::bells::Want;
use super::state::{Engine, State};
use crate::primitive::sync::{after, now};
use crate::primitive::unwind::{catch, discard_each};
use crate::value::Progress;

/// Changes within this time are merged into one report.
const PERIOD: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Underway,
    /// The last report of a batch that ran to its end.
    Completed,
    /// The last report of a batch that was stopped.
    Stopped,
}

pub(crate) type Observer<'a> = Box<dyn FnMut(&Progress, Stage) + Send + 'a>;

/// Keeps its batch from finishing until it is dropped, whether or not it ever ran.
pub(crate) struct Reporter<'a, X: Send, T: Send, E: Send> {
    engine: Arc<Engine<'a, X, T, E>>,
    observers: Vec<Observer<'a>>,
}

impl<X, T, E> State<'_, X, T, E> {
    pub(super) fn progress(&mut self) -> Progress {
        self.board.harvest();
        self.board.progress(self.settled_at.unwrap_or_else(now))
    }

    fn next_report(&mut self) -> Option<(Progress, Stage)> {
        if !self.board.changed && !self.board.is_settled() {
            return None;
        }
        let progress = self.progress();
        // A run tells nobody of each item, so keep looking while one may hide results.
        self.board.changed = self.board.has_wide_run();
        let stage =
            match (self.board.is_settled(), self.board.stop().is_some() || self.panic.is_some()) {
                (false, _) => Stage::Underway,
                (true, false) => Stage::Completed,
                (true, true) => Stage::Stopped,
            };
        Some((progress, stage))
    }
}

impl<'a, X: Send, T: Send, E: Send> Reporter<'a, X, T, E> {
    pub(crate) fn new(engine: &Arc<Engine<'a, X, T, E>>, observers: Vec<Observer<'a>>) -> Self {
        engine.lock().reporting = true;
        Self { engine: Arc::clone(engine), observers }
    }

    pub(crate) fn run(mut self) {
        let mut reported = None;
        while let Some((progress, stage)) =
            self.engine.wait_for(Want::Change, None, State::next_report)
        {
            let next = after(PERIOD);
            let news = Some((Progress { elapsed: Duration::ZERO, ..progress }, stage));
            if std::mem::replace(&mut reported, news) != news {
                let call =
                    || self.observers.iter_mut().for_each(|observer| observer(&progress, stage));
                if let Err(panic) = catch(call) {
                    return self.engine.fail(panic, true);
                }
            }
            if stage != Stage::Underway {
                return;
            }
            self.engine
                .wait_for(Want::Settled, next, |state| state.board.is_settled().then_some(()));
        }
    }
}

impl<X: Send, T: Send, E: Send> Drop for Reporter<'_, X, T, E> {
    fn drop(&mut self) {
        discard_each(self.observers.drain(..));
        self.engine.update(|state| state.reporting = false);
    }
}
