//! Building blocks that know nothing of pools or jobs.

pub(crate) mod barrier;
pub(crate) mod event;
pub(crate) mod inline_fn;
#[cfg(all(test, loom))]
mod loom_sync;
#[cfg_attr(all(test, loom), expect(dead_code, reason = "loom's threads do not spin"))]
mod spin;
pub(crate) mod sync;
pub(crate) mod token;
pub(crate) mod unwind;

/// Removes an entry if it is there. A large slab gives its memory back with its last entry.
pub(crate) fn remove_entry<T>(slab: &mut slab::Slab<T>, key: usize) -> Option<T> {
    let entry = slab.try_remove(key);
    if slab.is_empty() && slab.capacity() > 64 {
        *slab = slab::Slab::new();
    }
    entry
}
