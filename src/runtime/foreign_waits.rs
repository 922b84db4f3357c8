//! The waits for other pools in which a pool's workers are asleep.
//!
//! A place in the pool's full queue comes when one of those waits ends. So a worker of another pool
//! that waits for a place helps with them, as it may be the only one that can.
//!
//! A wait counts only while its worker has no wake-up pending. That worker has then searched all
//! that it waits for, and has not met the blocked submit, or it would have let that in. So the work
//! to help with does not wait for the helper's own job, which would be buried under it.

use std::sync::Arc;

use slab::Slab;

use super::work::{Help, Node, Work};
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

    pub(crate) fn for_each(&self, mut visit: impl FnMut(&Arc<dyn Work>, Help)) {
        for (_, Wait { work, help, sleeper: (parker, wakeups) }) in self.waits.lock().iter() {
            if parker.wakeups() == *wakeups {
                visit(work, *help);
            }
        }
    }
}
