//! The collector thread's agenda.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::sync::{Condvar, Mutex, now, sleep};
use super::unwind::contain;

/// When an action is due. The number keeps equal times in order of arrival.
type Slot = (Instant, u64);

/// Actions to run at given times, on the thread that calls [`serve`](Self::serve).
#[derive(Default)]
pub(crate) struct Timers {
    agenda: Mutex<Agenda>,
    changed: Condvar,
}

#[derive(Default)]
struct Agenda {
    actions: BTreeMap<Slot, Box<dyn FnOnce() + Send>>,
    arrivals: u64,
    /// When the thread will look again by itself. A later action need not wake it.
    next_look: Option<Instant>,
    stopped: bool,
}

/// A pending action. Dropping it frees the action, unless that has already begun.
pub(crate) struct Alarm {
    /// `None` once the action is to stay.
    timers: Option<Arc<Timers>>,
    slot: Slot,
}

impl Timers {
    pub(crate) fn set(
        self: &Arc<Self>,
        at: Instant,
        action: impl FnOnce() + Send + 'static,
    ) -> Alarm {
        let mut agenda = self.agenda.lock();
        agenda.arrivals += 1;
        let slot = (at, agenda.arrivals);
        agenda.actions.insert(slot, Box::new(action));
        if agenda.next_look.is_none_or(|look| at < look) {
            agenda.next_look = Some(at);
            drop(agenda);
            self.changed.notify_one();
        }
        Alarm { timers: Some(Arc::clone(self)), slot }
    }

    /// Runs actions as they fall due, until [`stop`](Self::stop).
    pub(crate) fn serve(&self) {
        let mut agenda = self.agenda.lock();
        while !agenda.stopped {
            let now = now();
            if let Some(due) = agenda.actions.first_entry().filter(|first| first.key().0 <= now) {
                let action = due.remove();
                drop(agenda);
                contain(action);
                agenda = self.agenda.lock();
            } else {
                // Keeping the time of an action that has been freed costs one idle look, and saves
                // a wake-up for each of the short-lived alarms that are set until then.
                let first = agenda.actions.keys().next().map(|&(at, _)| at);
                let look = first.or(agenda.next_look.filter(|&look| look > now));
                agenda.next_look = look;
                sleep(&self.changed, &mut agenda, look);
            }
        }
    }

    pub(crate) fn stop(&self) {
        self.agenda.lock().stopped = true;
        self.changed.notify_one();
    }
}

impl Alarm {
    pub(crate) fn at(&self) -> Instant {
        self.slot.0
    }

    /// Leaves the action on the agenda.
    pub(crate) fn keep(mut self) {
        self.timers = None;
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let action = self.timers.as_ref().map(|t| t.agenda.lock().actions.remove(&self.slot));
        drop(action);
    }
}
