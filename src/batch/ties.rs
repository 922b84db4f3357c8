//! What a batch has registered elsewhere: with the pool, its scope, the timers and users' tokens.

use std::sync::Arc;
use std::time::Instant;

use super::context::{Context, Ending};
use crate::primitive::token::CancelGuard;
use crate::runtime::registry::Activity;
use crate::runtime::scope::{Member, ScopeState};
use crate::runtime::timers::{Action, Timer};
use crate::runtime::work::Signal;

#[derive(Default)]
pub(super) struct Ties {
    registry: Option<(usize, Activity)>,
    /// The scope that lists the batch, and the key there.
    scope: Option<(Arc<ScopeState>, usize)>,
    /// Held while the scope should wait for the batch before it ends streams and pauses.
    member: Option<Member>,
    timer: Option<Timer>,
    tokens: Vec<CancelGuard>,
}

impl Ties {
    pub(super) fn register(
        &mut self,
        activity: Activity,
        scope: Option<&Arc<ScopeState>>,
        context: &Context,
    ) {
        let is_stream = context.ending == Ending::Stream;
        self.registry = Some((context.pool.registry.insert(context.work(), activity), activity));
        self.scope =
            scope.map(|scope| (Arc::clone(scope), scope.add_batch(context.work(), is_stream)));
    }

    pub(super) fn keep_tokens(&mut self, tokens: Vec<CancelGuard>) {
        self.tokens = tokens;
    }

    pub(super) fn set_activity(&mut self, activity: Activity, context: &Context) {
        if let Some((key, before)) = self.registry.as_mut().filter(|(_, was)| *was != activity) {
            *before = activity;
            context.pool.registry.set_activity(*key, activity);
        }
    }

    /// Makes the scope wait for a batch that `has_work`, unless it is paused.
    pub(super) fn set_awaited(&mut self, has_work: bool, is_paused: bool) {
        let is_awaited = has_work && !is_paused;
        if let Some((scope, _)) =
            self.scope.as_ref().filter(|_| is_awaited != self.member.is_some())
        {
            if is_paused {
                scope.batch_was_paused();
            }
            self.member = is_awaited.then(|| Member::of(scope));
        }
    }

    /// A tick that comes early is harmless, and cheaper than moving the timer for each chunk.
    pub(super) fn tick_by(&mut self, due: Instant, context: &Context) {
        if self.timer.as_ref().is_none_or(|timer| due < timer.at()) {
            let tick = Action::Signal(context.signaller(Signal::Tick));
            self.timer = Some(context.pool.timers.set(due, tick));
        }
    }

    pub(super) fn note_tick(&mut self, now: Instant) {
        self.timer.take_if(|timer| timer.at() <= now);
    }

    /// Takes the batch off the lists of its pool and its scope. Dropping this undoes the rest.
    pub(super) fn unregister(&self, context: &Context) {
        self.registry.iter().for_each(|&(key, _)| context.pool.unregister(key));
        self.scope.iter().for_each(|(scope, key)| scope.remove_batch(*key));
    }
}
