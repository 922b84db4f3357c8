//! Reading a batch's input: by a worker, a little at a time, or by one thread from start to end.

use super::shared::{Guard, SharedBatch, State};
use super::source::BoxedInput;
use super::source::input::{Input, Read};
use crate::primitive::sync::now;
use crate::primitive::unwind::discard;
use crate::runtime::current;
use crate::runtime::shared::Occupation;
use crate::runtime::wait::Dependency;
use crate::runtime::work::Help;

/// Does one read of the workers' input. The caller holds the batch's code.
pub(super) fn read_shared<'g, 'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    batch: &'g SharedBatch<'a, X, T, E>,
    state: Guard<'g, 'a, X, T, E>,
    read: Read<'a, X, T, E>,
    mut input: BoxedInput<'a, X, T, E>,
) -> Guard<'g, 'a, X, T, E> {
    batch.commit(state);
    let (result, input) = batch.context.pool.occupied(Occupation::Callback, || {
        let result = input.read(read);
        let mut input = Some(input);
        discard(input.take_if(|_| result.is_last()));
        (result, input)
    });
    #[cfg(all(test, not(loom)))]
    crate::scaling::note_read();
    let (time, mut state) = (now(), batch.lock());
    state.scheduler.store.set_time(time);
    state.scheduler.end_read(result, input, &batch.context);
    state
}

/// Lets the thread that launches a batch do the first read of the workers' input.
pub(super) fn read_first<'g, 'a, X: Send + 'a, T: Send + 'a, E: Send + 'a>(
    batch: &'g SharedBatch<'a, X, T, E>,
    mut state: Guard<'g, 'a, X, T, E>,
) -> Guard<'g, 'a, X, T, E> {
    match state.scheduler.begin_read(false, &batch.context) {
        Some((read, Some(input))) => read_shared(batch, state, read, input),
        _ => state,
    }
}

/// Reads `input` as the window allows, until it ends or the batch stops. Never unwinds.
pub(crate) fn read_all<'a, I: Iterator<Item: Send + 'a>, T: Send + 'a, E: Send + 'a>(
    batch: &SharedBatch<'a, I::Item, T, E>,
    input: Input<'a, I, T, E>,
) {
    let (context, work) = (&batch.context, batch.context.work());
    let _edge = Dependency::on(Help::Always, || work.clone());
    let mut input = Some(input);
    let next_read = |state: &mut State<'a, I::Item, T, E>| {
        if !state.scheduler.store.source.is_open() {
            return Some(None);
        }
        // The next read may block, so a worker first runs what no other worker would.
        let is_needed = context.pool.id().worker().is_some()
            && state.workers.serving == 0
            && state.demand(true, context) > 0
            && !context.pool.has_free_worker();
        let is_urgent =
            state.scheduler.store.is_out_of_items() && state.workers.serving < context.concurrency;
        state.scheduler.store.set_time(now());
        let read = (!is_needed).then(|| state.scheduler.begin_read(is_urgent, context)).flatten();
        state.waiting.reader = read.is_none();
        read.map(|(read, _)| Some(read))
    };
    current::with_work(&work, || {
        while let Some(Some(read)) =
            batch.wait(&batch.events.reader, None, Help::LastResort, next_read)
        {
            let result = context.pool.occupied(Occupation::Callback, || {
                let own = input.as_mut().expect("the input has not ended");
                let result = own.read(read);
                discard(input.take_if(|_| result.is_last()));
                result
            });
            batch.update(|state| state.scheduler.end_read(result, None, context));
        }
        context.pool.occupied(Occupation::Callback, || discard(input));
    });
}
