//! The waits for other pools in which a pool's workers are asleep.
//!
//! Whoever waits for the whole pool depends on those waits, and so does whoever waits for a place in
//! its queue while all of its workers are in one. A worker of another pool then helps with them, as it
//! may be the only one that can.
//!
//! A wait counts only while its worker has no wake-up pending. That worker has then searched all
//! that it waits for, and would have let in a blocked submit that it met.

use std::sync::Arc;

use slab::Slab;

use super::work::{Help, Node, PoolId, Ran, Reason, Work};
use crate::primitive::event::Parker;
use crate::primitive::sync::Mutex;

#[derive(Default)]
pub(crate) struct ForeignWaits {
    /// Notified when a wait is added. It has no edges.
    pub(crate) node: Node,
    waits: Mutex<Slab<Wait>>,
}

struct Wait {
    work: Arc<dyn Work>,
    help: Help,
    /// The worker's parker, and its count of wake-ups from before its last search.
    sleeper: (Parker, usize),
}

impl ForeignWaits {
    /// Lists this worker's wait for `work` while it does `sleep`.
    pub(super) fn during(
        &self,
        (work, help): (&Arc<dyn Work>, Help),
        (parker, wakeups): (&Parker, usize),
        sleep: impl FnOnce(),
    ) {
        let wait = Wait { work: Arc::clone(work), help, sleeper: (parker.clone(), wakeups) };
        let key = self.waits.lock().insert(wait);
        self.node.changed.notify();
        sleep();
        let wait = self.waits.lock().remove(key);
        drop(wait);
    }

    /// The waits, each with the way in which its worker helps.
    pub(crate) fn list(&self) -> Vec<(Arc<dyn Work>, Help)> {
        let waits = self.waits.lock();
        let asleep = waits.iter().filter(|(_, wait)| wait.sleeper.0.wakeups() == wait.sleeper.1);
        asleep.map(|(_, wait)| (Arc::clone(&wait.work), wait.help)).collect()
    }
}

/// All work of a pool, as a node of the wait-for graph.
pub(super) struct WholePool(pub(super) PoolId, pub(super) Arc<ForeignWaits>);

impl Work for WholePool {
    fn pool_id(&self) -> PoolId {
        self.0
    }

    fn node(&self) -> &Node {
        &self.1.node
    }

    fn for_each_dependency(&self, visit: &mut dyn FnMut(&Arc<dyn Work>, Help)) {
        self.1.list().iter().for_each(|(work, help)| visit(work, *help));
    }

    fn run(&self, _: Reason) -> Ran {
        Ran::Deferred // This worker's own sleep would notify the node, so it polls.
    }

    fn has_ended(&self) -> bool {
        false
    }
}
