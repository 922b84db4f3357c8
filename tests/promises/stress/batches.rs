//! The operations of a stress round that set up a batch and end it.

use std::task::Poll;

use workcrew::{Batch, Fallible, Pool, Scope};

use super::client::Client;
use super::records::Value;
use super::workload::{KEYS, Workload};
use super::{micros, pick};
use crate::support::*;

type AnyBatch<'p> = Batch<'p, 'static, Input<Value>, Value, Value, Fallible>;

impl Client {
    pub(super) fn batch(&mut self, pool: &Pool) {
        let (length, fault) = (pick(&mut self.random, Length::BOTH), self.random.u8(..24));
        let mut workload = self.workload(300, length == Length::Exact && fault > 0);
        workload.concurrency = pick(&mut self.random, [1, 2, usize::MAX, usize::MAX]);
        workload.per_key = pick(&mut self.random, [1, 2, usize::MAX, usize::MAX]);
        workload.is_queued = !self.is_nested && self.one_in(8);
        let batch = self.set_up(pool, &workload, length, fault);
        if self.one_in(2) {
            return self.end(batch, &workload, None);
        }
        let _all_dropped = OnDrop(|| workload.record.expect(workload.record.values_alive() == 0));
        pool.scope(|s| self.end(batch, &workload, Some(s)));
    }

    /// A low `fault` picks the callback that panics.
    fn set_up<'p>(
        &mut self,
        pool: &'p Pool,
        workload: &Workload,
        length: Length,
        fault: u8,
    ) -> AnyBatch<'p> {
        let at = self.random.usize(..=workload.items);
        let trip = move |callback: u8, n: usize| {
            if (callback, n) == (fault, at) { boom(n) } else { n }
        };
        let [reader, init, job, reporter] = [(); 4].map(|()| workload.clone());
        let input = length.of((0..workload.items).map(move |n| reader.item(trip(0, n))));
        let batch = pool.try_batch_with(
            input,
            move || init.item(0),
            move |_, item, ctx| job.run(item, ctx.attempt(), Some(ctx)),
        );
        let mut batch =
            self.options(workload).on_batch(batch).max_concurrency(workload.concurrency);
        if workload.per_key < usize::MAX {
            batch = batch.limit_by(workload.per_key, move |item| trip(0, item.index) % KEYS);
        }
        if self.one_in(3) {
            batch = batch.window(self.random.usize(1..30));
        }
        if self.one_in(4) {
            batch = batch.budget(10, |item| item.index as u64 % 13);
        }
        if self.one_in(3) {
            batch = batch.name_by(|item| item.index.to_string());
        }
        if self.one_in(5) {
            batch = batch.stop_after(self.random.usize(1..5));
        }
        if self.one_in(5) {
            batch = batch.priority_by(|item| item.index % 7);
        }
        if self.one_in(4) {
            let mut before = 0;
            batch = batch.on_progress(move |progress| {
                reporter.record.expect((before..=reporter.items + 1).contains(&progress.finished));
                trip(1, progress.finished.min(at));
                before = progress.finished;
            });
        }
        batch
    }

    /// The items form a chain, so they are numbered as they would be in a list. Each is also found
    /// a second time, as a duplicate. A failure cuts the chain short.
    pub(super) fn crawl(&mut self, pool: &Pool) {
        let workload = self.workload(100, false);
        let job = workload.clone();
        let seeds = Vec::from_iter((workload.items > 0).then(|| workload.item(0)));
        let crawl = pool.try_crawl(seeds, move |item, found, ctx| {
            let next = item.index + 1;
            found.extend((next - 1..job.items).take(2).map(|index| job.item(index)));
            job.run(item, ctx.attempt(), Some(ctx))
        });
        let crawl = self.options(&workload).on_batch(crawl).unique_by(|item| item.index);
        let ending = self.random.choice(Ending::ALL).unwrap();
        let outcomes = ending.run(pool, crawl);
        outcomes.iter().enumerate().for_each(|(i, outcome)| _ = workload.record.report(i, outcome));
        let looks_complete = outcomes.iter().all(Result::is_ok);
        workload.record.expect(!looks_complete || outcomes.len() == workload.items);
    }

    fn end<'s>(
        &mut self,
        batch: AnyBatch<'_>,
        workload: &Workload,
        scope: Option<&'s Scope<'s, '_>>,
    ) {
        if self.one_in(6) {
            let needs = |item: &Value| [3, 10].map(|back| item.index.checked_sub(back));
            let batch = batch.dependencies(|item| item.index, |i| needs(i).into_iter().flatten());
            return self.end_any(batch.unwrap(), workload, scope);
        }
        self.end_any(batch, workload, scope);
    }

    fn end_any<'s, I: Iterator<Item = Value> + Send + 'static>(
        &mut self,
        batch: Batch<'_, 'static, I, Value, Value, Fallible>,
        workload: &Workload,
        scope: Option<&'s Scope<'s, '_>>,
    ) {
        let (record, quit) = (&workload.record, self.random.usize(..=2 * workload.items));
        match self.random.u8(..8) {
            0 => workload.check_outcomes(&batch.all_settled()),
            1 => record.expect(batch.all().map_or(true, |all| all.len() == workload.items)),
            2 => {
                let mut indices = 0..quit;
                _ = batch.try_for_each(|outcome| {
                    indices.next().map(|index| _ = record.report(index, &outcome)).ok_or(())
                });
            }
            3..=5 => {
                let handle = if let Some(s) = scope { batch.spawn_in(s) } else { batch.spawn() };
                for _ in 0..self.random.u8(..4) {
                    match self.random.u8(..8) {
                        0 => handle.cancel(),
                        1 | 2 => handle.pause(),
                        3 => handle.resume(),
                        4 => record.expect(handle.progress().finished <= workload.items + 1),
                        _ => _ = handle.wait_timeout(micros(&mut self.random, 300)),
                    }
                }
                match self.random.u8(..7) {
                    0 => drop(handle),
                    1 => drop(handle.any()),
                    2 => drop(handle.race()),
                    3 => drop(handle.try_join_all()),
                    _ => workload.check_outcomes(&handle.join_all()),
                }
            }
            _ => {
                let stream = if let Some(s) = scope { batch.stream_in(s) } else { batch.stream() };
                if self.one_in(2) {
                    return workload.check_outcomes(&stream.collect::<Vec<_>>());
                }
                let mut stream = stream.unordered();
                for _ in 0..quit {
                    match stream.next_timeout(micros(&mut self.random, 200)) {
                        Poll::Ready(Some((index, outcome))) => _ = record.report(index, &outcome),
                        Poll::Ready(None) => break,
                        Poll::Pending if self.one_in(20) => stream.cancel(),
                        Poll::Pending => {}
                    }
                }
            }
        }
    }
}
