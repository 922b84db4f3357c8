//! The one way to wait for work.
//!
//! A waiter adds an edge to the wait-for graph, from the work that its thread is doing to the work
//! that it waits for. If it is a worker, it then searches the graph from there for work of its own
//! pool, and runs it (leapfrogging). So it helps with whatever its wait depends on, through other
//! jobs, scopes, readers, sinks, callbacks and pools, and with nothing else.
//!
//! # Invariant
//!
//! Before it sleeps, a worker has listened to each node that it can reach, and only then found
//! nothing to run there and read the node's edges. A node is notified when either changes. So
//! nothing that the worker could run appears without waking it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::current;
use super::work::{Help, PoolId, Ran, Reason, Work, address};
use crate::primitive::event::{Event, Parker};
use crate::primitive::sync::{earliest, is_past, poll_deadline};

/// An edge from this thread's work, and from that work's scope, for as long as it lives.
pub(crate) struct Dependency {
    from: Arc<dyn Work>,
    keys: (usize, Option<usize>),
}

impl Dependency {
    /// `None` if this thread does no work that anybody could wait for, or does that very work.
    pub(crate) fn on(help: Help, work: impl FnOnce() -> Arc<dyn Work>) -> Option<Self> {
        let (from, to) = (current::work()?, work());
        if address(&*from) == address(&*to) {
            return None;
        }
        let in_scope = from.scope_node().map(|scope| scope.add_edge(Arc::clone(&to), help));
        Some(Self { keys: (from.node().add_edge(to, help), in_scope), from })
    }
}

impl Drop for Dependency {
    fn drop(&mut self) {
        self.from.node().remove_edge(self.keys.0);
        if let (Some(scope), Some(key)) = (self.from.scope_node(), self.keys.1) {
            scope.remove_edge(key);
        }
    }
}

/// Calls `poll` until it gives something or `deadline` comes. `event` must be notified when that
/// may have changed, and `work` is what it depends on.
pub(crate) fn wait_until<R>(
    work: impl FnOnce() -> Arc<dyn Work>,
    event: &Event,
    deadline: Option<Instant>,
    help: Help,
    mut poll: impl FnMut() -> Option<R>,
) -> Option<R> {
    let help = if deadline.is_some() { Help::LastResort } else { help };
    let work = current::is_nested().then(work);
    let _edge = work.as_ref().and_then(|work| Dependency::on(help, || Arc::clone(work)));
    let helper = current::worker_pool().zip(work.as_ref());
    // A worker mostly finds something to run, so it listens only once it has not.
    if let Some((pool, work)) = helper {
        loop {
            let found = poll();
            if found.is_some() || is_past(deadline) {
                return found;
            }
            if run_if_own(pool, work, help) < Ran::Something(Default::default()) {
                break;
            }
        }
    }
    let parker = Parker::current();
    loop {
        let wakeups = parker.wakeups();
        event.listen(&parker.waker);
        let found = poll();
        if found.is_some() || is_past(deadline) {
            event.unlisten(&parker.waker);
            return found;
        }
        let searched = helper.map(|(pool, work)| search(pool, work, help, &parker.waker));
        let (ran, is_foreign) = searched.unwrap_or((Ran::Nothing, false));
        match ran {
            Ran::Something(_) => {}
            // Nobody announces that the idle worker has taken other work instead.
            Ran::Deferred => parker.spin_and_park(wakeups, earliest(deadline, poll_deadline())),
            Ran::Nothing => {
                let sleep = || parker.spin_and_park(wakeups, deadline);
                let foreign = helper.filter(|_| is_foreign);
                match foreign.and_then(|(_, work)| Some((work, current::foreign_waits()?))) {
                    Some((work, waits)) => waits.during((work, help), (&parker, wakeups), sleep),
                    None => sleep(),
                }
            }
        }
    }
}

/// Runs the nearest work of `pool` that `root` depends on, or else listens to all of it. Also says
/// whether it has met work of another pool.
fn search(pool: PoolId, root: &Arc<dyn Work>, help: Help, waker: &Waker) -> (Ran, bool) {
    let (mut next, mut frontier) = (Some((Arc::clone(root), help)), VecDeque::new());
    // What has been seen is kept alive, so that no new work can get its address.
    let (mut seen, mut best, mut is_foreign) = (HashMap::new(), Ran::Nothing, false);
    while let Some((work, help)) = next {
        work.node().changed.listen(waker);
        is_foreign |= work.pool_id() != pool;
        best = best.max(run_if_own(pool, &work, help));
        if best > Ran::Deferred {
            break;
        }
        let help = if work.is_timed() { Help::LastResort } else { help };
        work.for_each_dependency(&mut |to, own| {
            let help = help.max(own);
            if seen.insert((address(&**to), help == Help::Always), Arc::clone(to)).is_none() {
                frontier.push_back((Arc::clone(to), help));
            }
        });
        next = frontier.pop_front();
    }
    (best, is_foreign)
}

fn run_if_own(pool: PoolId, work: &Arc<dyn Work>, help: Help) -> Ran {
    if work.pool_id() == pool { run(work, Reason::Awaited(help)) } else { Ran::Nothing }
}

/// Runs some of `work` on this worker.
#[inline]
pub(crate) fn run(work: &Arc<dyn Work>, reason: Reason) -> Ran {
    current::with_work(work, || work.run(reason))
}
