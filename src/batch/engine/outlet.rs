//! A batch as its handle or stream sees it: without the type of its items.

use std::ops::Range;
use std::task::Poll;
use std::thread;
use std::time::Instant;

use super::bells::Want;
use super::blueprint::Mode;
use super::gathered::Gathered;
use super::state::{Audience, Engine, State};
use crate::batch::board::results::Segment;
use crate::batch::board::{Fate, Goal};
use crate::primitive::sync::{NAP, after, earliest, is_past};
use crate::primitive::unwind::discard_each;
use crate::value::{Outcome, Progress, Stop};

pub(crate) trait Outlet<T, E>: Send + Sync {
    /// Cancels the rest.
    fn halt(&self);

    fn set_paused(&self, paused: bool);

    fn progress(&self) -> Progress;

    /// Returns whether the batch has finished.
    fn wait(&self, deadline: Option<Instant>) -> bool;

    /// Waits for the outcome that meets `goal`, or else for all of them. Raises a callback's panic.
    fn join(&self, goal: Option<Goal>) -> Result<Gathered<T, E>, Outcome<T, E>>;

    /// The next outcomes of a stream. The first counts as delivered now, and the others when they
    /// come back as `delivered`. Raises a callback's panic.
    fn next(
        &self,
        delivered: Range<usize>,
        deadline: Option<Instant>,
    ) -> Poll<Option<Segment<T, E>>>;

    fn unorder(&self);

    /// Gives up all outcomes, present and future. A stream is cancelled, and a handle resumed.
    fn detach(&self, audience: Audience);

    /// Drops outcomes that a stream had taken and not delivered.
    fn give_back(&self, outcomes: std::vec::IntoIter<Outcome<T, E>>, audience: Audience);
}

impl<'a, X: Send, T: Send, E: Send> Engine<'a, X, T, E> {
    fn raise_panic(&self) {
        let panic = self.lock().panic.take();
        if let Some(panic) = panic {
            panic.resume();
        }
    }

    /// Takes all results, and closes the way to later ones.
    fn take_results(&self, audience: Audience) -> (Gathered<T, E>, Vec<Segment<T, E>>) {
        let mut gathered = self.gathered.lock();
        let mut state = self.lock();
        let taken = std::mem::replace(&mut *gathered, Gathered::new(false));
        drop(gathered);
        let segments = state.board.results.drain().collect();
        state.board.drop_results();
        if state.audience == Audience::Present {
            state.audience = audience;
        }
        self.commit(state);
        (taken, segments)
    }

    fn dispose_all(
        &self,
        gathered: Gathered<T, E>,
        segments: Vec<Segment<T, E>>,
        audience: Audience,
    ) {
        match gathered {
            Gathered::Values(values) => discard_each(values),
            Gathered::Outcomes(list) => self.dispose(list.into_iter(), audience),
        }
        self.dispose(segments.into_iter().flat_map(Segment::into_listed), audience);
    }

    fn deliver(state: &mut State<'a, X, T, E>) -> Option<Option<Segment<T, E>>> {
        if state.board.fate() == Fate::Dropped {
            return Some(None);
        }
        if state.board.results.deliverable.outcomes == 0 {
            state.board.harvest();
        }
        // The window counts what the stream has taken, so take only a small part of it.
        let most = (state.board.window.limit() / 8).max(1);
        let Some(segment) = (!state.is_poisoned()).then(|| state.board.results.pop(most)).flatten()
        else {
            return state.is_finished().then_some(None);
        };
        let first = segment.indices().start;
        state.board.window.retire(first..first + 1);
        Some(Some(segment))
    }
}

impl<'a, X: Send, T: Send, E: Send> Outlet<T, E> for Engine<'a, X, T, E> {
    fn halt(&self) {
        self.update(|state| state.board.halt(Stop::Cancelled));
    }

    fn set_paused(&self, paused: bool) {
        self.update(|state| {
            // A closing pool has resumed everything, and waits for this batch.
            let paused = paused && !self.pool.census.is_closing();
            state.pauser = paused.then(|| thread::current().id());
            if paused {
                state.board.recall(None);
            }
        });
    }

    fn progress(&self) -> Progress {
        self.update(State::progress)
    }

    fn wait(&self, deadline: Option<Instant>) -> bool {
        self.wait_for(Want::Finished, deadline, |state| state.is_finished().then_some(())).is_some()
    }

    fn join(&self, goal: Option<Goal>) -> Result<Gathered<T, E>, Outcome<T, E>> {
        let decided = self.wait_for(Want::Decision, None, |state| {
            state.pauser = None;
            goal.into_iter().for_each(|goal| state.board.pursue(goal));
            state.is_decided().then(|| (state.board.decision(), state.panic.is_some()))
        });
        let (decision, poisoned) = decided.expect("there is no deadline");
        if poisoned {
            self.wait(None);
            self.raise_panic();
        }
        let (mut gathered, mut segments) = self.take_results(Audience::Satisfied);
        let Some(index) = decision else {
            let total = segments.last().map(|last| last.indices().end);
            segments.into_iter().for_each(|segment| gathered.slot(segment, total));
            return Ok(gathered);
        };
        let outcome =
            gathered.extract(index).or_else(|| segments.iter_mut().find_map(|s| s.extract(index)));
        self.dispose_all(gathered, segments, Audience::Satisfied);
        Err(outcome.expect("the deciding outcome is kept"))
    }

    fn next(
        &self,
        mut delivered: Range<usize>,
        deadline: Option<Instant>,
    ) -> Poll<Option<Segment<T, E>>> {
        // Being woken for every run would slow the workers down, so first wait briefly for many.
        let patiently = self.wait_for(Want::Outcomes, earliest(deadline, after(NAP)), |state| {
            state.board.window.retire(std::mem::take(&mut delivered));
            Self::deliver(state)
        });
        let urgently = || {
            self.wait_for(Want::NextOutcome, deadline, |state| {
                state.board.recall(state.board.results.awaited());
                Self::deliver(state)
            })
        };
        match patiently.or_else(|| (!is_past(deadline)).then(urgently).flatten()) {
            None => Poll::Pending,
            Some(segment) => {
                if segment.is_none() {
                    self.raise_panic();
                }
                Poll::Ready(segment)
            }
        }
    }

    fn unorder(&self) {
        self.update(|state| state.board.results.unorder());
    }

    fn detach(&self, audience: Audience) {
        // Counted, so that a scope does not end while these results are being dropped.
        self.update(|state| {
            state.sweepers += 1;
            state.pauser = None;
            if matches!(self.mode, Mode::Stream | Mode::Sink) {
                state.board.halt(Stop::Cancelled);
            }
        });
        let (gathered, segments) = self.take_results(audience);
        self.pool.id().as_guest(|| self.dispose_all(gathered, segments, audience));
        self.update(|state| state.sweepers -= 1);
    }

    fn give_back(&self, outcomes: std::vec::IntoIter<Outcome<T, E>>, audience: Audience) {
        self.dispose(outcomes, audience);
    }
}
