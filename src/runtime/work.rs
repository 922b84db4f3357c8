//! What the pool knows of a single job, a batch or a scope.

use std::sync::{Arc, Weak};
use std::time::Duration;

use slab::Slab;

use crate::primitive::event::Event;
use crate::primitive::sync::Mutex;

/// Tells apart the pools that are alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PoolId(pub(super) usize);

/// Every method may be called at any time, even long after the work has ended, and then does
/// nothing. None of them unwinds.
pub(crate) trait Work: Send + Sync {
    fn pool_id(&self) -> PoolId;

    /// The work's place in the wait-for graph.
    fn node(&self) -> &Node;

    /// Visits what the work waits for, each with the way in which its waiter would help.
    fn for_each_dependency(&self, visit: &mut dyn FnMut(&Arc<dyn Work>, Help)) {
        self.node().edges.lock().iter().for_each(|(_, (work, help))| visit(work, *help));
    }

    /// The node of the scope that the work belongs to.
    fn scope_node(&self) -> Option<&Node> {
        None
    }

    /// Runs some of the work, if any can start. Called on its pool's workers only.
    fn run(&self, reason: Reason) -> Ran;

    fn signal(&self, _signal: Signal) {}

    /// Whether a queue entry for it is stale.
    fn has_ended(&self) -> bool;

    /// Whether it has a timeout or a deadline, so that a wait for it can end before it does.
    fn is_timed(&self) -> bool {
        false
    }

    /// Whether its caller would go on as if it had run, so that `cancel_all` must spare it.
    fn is_essential(&self) -> bool {
        false
    }

    /// Brings the pool's counters up to date, and counts the items that wait to start.
    fn queued_items(&self) -> usize {
        0
    }
}

/// Why a worker runs some work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It took the work from the queue.
    Queued,
    /// It was idle, and took nested work that another worker had offered.
    Stolen,
    /// Its own job waits for that work. Priorities and the pool's pause do not apply.
    Awaited(Help),
    /// Its own job waits for the scope that the work belongs to.
    ScopeAwaited(Help),
}

/// When a waiting worker runs what it waits for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Help {
    Always,
    /// The wait can end before the work does, so an idle worker should run it if there is one.
    /// Otherwise the waiter runs one item at a time.
    LastResort,
}

impl Reason {
    /// How a waiter helps, if the worker is one.
    pub(crate) fn help(self) -> Option<Help> {
        match self {
            Self::Queued | Self::Stolen => None,
            Self::Awaited(help) | Self::ScopeAwaited(help) => Some(help),
        }
    }
}

/// What came of [`Work::run`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ran {
    /// Nothing could start. The node's event tells a waiter when that changes.
    Nothing,
    /// Something could start, but is left to an idle worker.
    Deferred,
    /// With the time of a batch's last slice. Single jobs are not timed.
    Something(Duration),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Cancel,
    /// The item with this index, which waited for a time or a limit, should try again.
    Wake(usize),
    /// Other work waits behind the item with this index, in a queue.
    Unblock(usize),
    /// A timer is due, or the pool was paused or resumed.
    Tick,
    Resume,
    /// Ends a pause if this thread began it.
    ResumeOwnPause,
    /// The work's scope has no job left.
    ScopeEnding,
    PoolClosing,
}

/// How timers, limits and tokens reach work, without keeping it alive.
#[derive(Clone)]
pub(crate) struct Signaller(pub(crate) Weak<dyn Work>, pub(crate) Signal);

impl Signaller {
    /// Takes the work's lock, so call it with none held.
    pub(crate) fn send(self) {
        if let Some(work) = self.0.upgrade() {
            work.signal(self.1);
        }
    }
}

/// A node of the wait-for graph.
#[derive(Default)]
pub(crate) struct Node {
    /// Notified when the work could use a worker, or waits for something new.
    pub(crate) changed: Event,
    /// What the work's threads wait for, and the scopes that they have open.
    edges: Mutex<Slab<(Arc<dyn Work>, Help)>>,
}

impl Node {
    /// Returns the key of the new edge. `help` is how its waiter would help, as others then do.
    pub(crate) fn add_edge(&self, to: Arc<dyn Work>, help: Help) -> usize {
        let key = self.edges.lock().insert((to, help));
        self.changed.notify();
        key
    }

    pub(crate) fn remove_edge(&self, key: usize) {
        let work = self.edges.lock().remove(key);
        drop(work);
    }
}

/// Identifies work while it is alive.
pub(crate) fn address(work: &(impl Work + ?Sized)) -> usize {
    std::ptr::from_ref(work).addr()
}
