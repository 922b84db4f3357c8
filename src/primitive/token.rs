//! Cancellation tokens.
//!
//! # Invariants
//!
//! 1. A node's flag is set under its lock, and its listeners are taken in the same step. So a
//!    listener is either taken, or sees the flag when it arrives.
//! 2. Listeners keep their node alive, and a node its parent; a parent only knows its children
//!    weakly. So dropping a token in the middle of a tree cuts nobody off.
//! 3. Nothing recurses, and no lock is held while another is taken or a hook runs.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use slab::Slab;

use super::event::Event;
use super::remove_entry;
use super::sync::{Acquire, AtomicBool, Mutex, Release, after};
use super::unwind::contain;

/// A flag that cancels the work attached to it. Clones share the flag.
///
/// Attach one with `cancel_on`; it may serve any number of jobs, batches and pools. Dropping a
/// token cancels nothing.
///
/// ```
/// use workcrew::{CancelToken, Pool};
///
/// let (pool, stop) = (Pool::new(2), CancelToken::new());
/// let handle = pool.batch(0.., |n: u64, _| n).cancel_on(&stop).spawn();
/// stop.cancel();
/// assert!(handle.try_join_all().unwrap_err().is_cancelled());
/// ```
#[derive(Clone, Default)]
#[doc(alias = "CancellationToken", alias = "AbortSignal")]
pub struct CancelToken(Arc<Node>);

#[derive(Default)]
struct Node {
    cancelled: AtomicBool,
    listeners: Mutex<Slab<Listener>>,
    fired: Event,
    parent: Option<(Arc<Node>, usize)>,
}

enum Listener {
    Child(Weak<Node>),
    Hook(Box<dyn FnOnce() + Send>),
}

impl CancelToken {
    /// A token that has not fired.
    ///
    /// ```
    /// assert!(!workcrew::CancelToken::new().is_cancelled());
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that fires with this one, and that can also be fired alone.
    ///
    /// ```
    /// let parent = workcrew::CancelToken::new();
    /// let (first, second) = (parent.child(), parent.child());
    /// first.cancel();
    /// assert!(!parent.is_cancelled() && !second.is_cancelled());
    /// parent.cancel();
    /// assert!(second.is_cancelled());
    /// ```
    #[must_use]
    pub fn child(&self) -> Self {
        // The lock is held until the child exists, or a `cancel` could find it unborn.
        let mut listeners = self.0.listeners.lock();
        let cancelled = self.is_cancelled();
        Self(Arc::new_cyclic(|child| Node {
            cancelled: AtomicBool::new(cancelled),
            listeners: Mutex::default(),
            fired: Event::default(),
            parent: (!cancelled)
                .then(|| (Arc::clone(&self.0), listeners.insert(Listener::Child(child.clone())))),
        }))
    }

    /// Fires this token and its descendants, then runs their hooks on this thread. Attached jobs
    /// that have not started settle here too. It does not wait for running jobs.
    ///
    /// It takes locks, so call it from a thread, as the `ctrlc` crate does, and never from a raw
    /// signal handler.
    ///
    /// ```
    /// let token = workcrew::CancelToken::new();
    /// token.clone().cancel();
    /// assert!(token.is_cancelled());
    /// ```
    pub fn cancel(&self) {
        let mut nodes = vec![Arc::clone(&self.0)];
        let mut hooks = Vec::new();
        while let Some(node) = nodes.pop() {
            let listeners = {
                let mut listeners = node.listeners.lock();
                node.cancelled.store(true, Release); // Invariant 1.
                std::mem::take(&mut *listeners)
            };
            node.fired.notify();
            for (_, listener) in listeners {
                match listener {
                    Listener::Child(child) => nodes.extend(child.upgrade()),
                    Listener::Hook(hook) => hooks.push(hook),
                }
            }
        }
        hooks.into_iter().for_each(contain);
    }

    /// Whether the token has fired. One atomic load. [`cancel`](Self::cancel) has an example.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Acquire)
    }

    /// Blocks until the token fires or `limit` has passed, and returns whether it has fired.
    ///
    /// ```
    /// let token = workcrew::CancelToken::new();
    /// assert!(!token.wait_timeout(std::time::Duration::from_millis(1)));
    /// ```
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        self.0.fired.wait(after(limit), || self.is_cancelled())
    }

    /// Runs `hook` when the token fires, unless the guard has been dropped. Use it to interrupt
    /// what cannot poll: shut a socket down, or kill a child process.
    ///
    /// The hook runs on the thread that cancels, or here if the token has already fired. For a
    /// timeout that is the pool's timer thread, so keep it short. Its panic is contained.
    ///
    /// ```
    /// let token = workcrew::CancelToken::new();
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let _guard = token.on_cancel(move || sender.send("stop").unwrap());
    /// token.cancel();
    /// assert_eq!(receiver.recv(), Ok("stop"));
    /// ```
    pub fn on_cancel(&self, hook: impl FnOnce() + Send + 'static) -> CancelGuard {
        let mut listeners = self.0.listeners.lock();
        if self.is_cancelled() {
            drop(listeners);
            contain(hook);
            return CancelGuard(None);
        }
        CancelGuard(Some((self.clone(), listeners.insert(Listener::Hook(Box::new(hook))))))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // Invariant 3: unlink a chain of ancestors in a loop.
        let mut link = self.parent.take();
        while let Some((parent, key)) = link {
            remove_entry(&mut parent.listeners.lock(), key);
            link = Arc::into_inner(parent).and_then(|mut parent| parent.parent.take());
        }
    }
}

/// Keeps a hook of [`CancelToken::on_cancel`] registered.
///
/// Dropping it frees the hook, but does not hold back a `cancel` that has already begun.
#[derive(Debug)]
#[must_use = "the hook is removed when the guard is dropped"]
pub struct CancelGuard(Option<(CancelToken, usize)>);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        if let Some((token, key)) = &self.0 {
            let hook = remove_entry(&mut token.0.listeners.lock(), *key);
            drop(hook);
        }
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("cancelled", &self.is_cancelled()).finish()
    }
}

impl std::panic::UnwindSafe for CancelToken {}
impl std::panic::RefUnwindSafe for CancelToken {}
