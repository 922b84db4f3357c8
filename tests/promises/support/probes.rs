//! Shared state that is `Copy` and `'static`, so that any closure can capture it.

use std::any::Any;
use std::sync::{Condvar, Mutex};

/// Keeps `value` for the rest of the process, where a leak checker can still reach it.
fn keep<T: Any + Sync>(value: T) -> &'static T {
    static KEPT: Mutex<Vec<&'static (dyn Any + Sync)>> = Mutex::new(Vec::new());
    let value = &*Box::leak(Box::new(value));
    KEPT.lock().unwrap().push(value);
    value
}

/// A counter that can be waited for.
#[derive(Clone, Copy)]
pub(crate) struct Count(&'static (Mutex<usize>, Condvar));

impl Count {
    pub(crate) fn new() -> Self {
        Self(keep(Default::default()))
    }

    /// Adds one, and returns the new count.
    pub(crate) fn bump(self) -> usize {
        let mut count = self.0.0.lock().unwrap();
        *count += 1;
        self.0.1.notify_all();
        *count
    }

    pub(crate) fn get(self) -> usize {
        *self.0.0.lock().unwrap()
    }

    pub(crate) fn reach(self, goal: usize) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |count| *count < goal));
    }

    /// Adds one, and waits until the count is `goal`.
    pub(crate) fn meet(self, goal: usize) {
        self.bump();
        self.reach(goal);
    }

    /// Waits until the count is `goal`, gives it time to go further, and returns it.
    pub(crate) fn settle_from(self, goal: usize) -> usize {
        self.reach(goal);
        super::linger();
        self.get()
    }

    /// `items`, each of which is counted as it is read.
    pub(crate) fn reads<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().inspect(move |_| _ = self.bump())
    }

    /// A value that is counted when it is dropped.
    pub(crate) fn token(self) -> OnDrop<impl FnMut() + Copy + Send + Sync + use<>> {
        OnDrop(move || _ = self.bump())
    }
}

/// Holds threads until it is opened.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    pub arrivals: Count,
    opened: Count,
}

impl Gate {
    pub(crate) fn new() -> Self {
        Self { arrivals: Count::new(), opened: Count::new() }
    }

    pub(crate) fn pass(self) {
        self.arrivals.bump();
        self.opened.reach(1);
    }

    pub(crate) fn pass_if(self, condition: bool) {
        if condition {
            self.pass();
        }
    }

    pub(crate) fn await_arrivals(self, threads: usize) {
        self.arrivals.reach(threads);
    }

    pub(crate) fn open(self) {
        self.opened.bump();
    }
}

/// Events in the order in which they happened.
pub(crate) struct Log<T: 'static>(&'static Mutex<Vec<T>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Log<T> {}

impl<T: Clone + Send> Log<T> {
    pub(crate) fn new() -> Self {
        Self(keep(Mutex::default()))
    }

    pub(crate) fn push(self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub(crate) fn get(self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// The most that was ever held at once.
#[derive(Clone, Copy)]
pub(crate) struct Peak(&'static Mutex<(u64, u64)>);

impl Peak {
    pub(crate) fn new() -> Self {
        Self(keep(Mutex::default()))
    }

    /// Holds `amount` until the guard is dropped.
    pub(crate) fn hold(self, amount: u64) -> OnDrop<impl FnMut() + use<>> {
        let (held, most) = &mut *self.0.lock().unwrap();
        *held += amount;
        *most = (*most).max(*held);
        OnDrop(move || self.0.lock().unwrap().0 -= amount)
    }

    pub(crate) fn get(self) -> u64 {
        self.0.lock().unwrap().1
    }
}

#[derive(Clone)]
pub(crate) struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl<F: FnMut()> std::fmt::Debug for OnDrop<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OnDrop")
    }
}
