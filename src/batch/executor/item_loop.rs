//! The loop over the items of a chunk. It runs outside the batch's lock.
//!
//! An item with no options costs a few loads and stores. Everything else is behind two tests: one
//! before an item ([`ItemLoop::check`]) and one after it ([`ItemLoop::conclude`]). A success needs
//! neither while all items have the same options, and none of those needs the time.

use std::cell::Cell;
use std::mem::needs_drop;
use std::time::Instant;

use super::{Assignment, BETWEEN_ATTEMPTS, CUT_OFF, ChunkData, Completion};
use crate::attempt::context::JobContext;
use crate::attempt::options::Hooks;
use crate::attempt::verdict::{self, Returned, Ruling, Verdict};
use crate::batch::buffer::Runner;
use crate::batch::context::Context;
use crate::batch::item::{Details, Needs, Tag, Tags};
use crate::batch::sink::Goal;
use crate::batch::source::input::SharedLabeler;
use crate::limit::shared::Wakeups;
use crate::limit::ticket::{Owner, Ticket};
use crate::primitive::sync::{AcqRel, Relaxed, Release, now};
use crate::primitive::unwind::{catch, discard, discard_each};
use crate::runtime::queue::{Queue, Status};
use crate::runtime::shared::Job;
use crate::tuning::{CLOCK_STRIDE, CONTENDED_CLOCK_STRIDE, OVERDUE, PLAIN_CLOCK_STRIDE};
use crate::value::{Cause, Failure, Panic};

/// Why a worker left its chunk.
pub(crate) enum Exit<'a, X, T, E> {
    /// All that it started has its outcome, or has been reported as timed out.
    Done,
    /// The current item failed, and has no slot for that.
    Failed(Failure<E>),
    /// The journal failed the current item, which stops the batch.
    Fatal(Failure<E>),
    Retry(Tag<'a, T, E>, X, Instant),
    /// A function of the items that the current one found has panicked. That item has its outcome.
    Panicked(Panic),
}

/// What all workers of a batch need for an attempt, apart from the job.
pub(crate) struct AttemptSpec<'a, X, T, E> {
    pub(crate) hooks: Hooks<'a, X, E>,
    /// For a crawl: what labels the items that it finds, if anything does.
    pub(crate) crawl: Option<Option<SharedLabeler<'a, X, T, E>>>,
}

/// A worker's state while it serves a batch.
pub(crate) struct ItemLoop<'w, 'a, X, T, E> {
    context: &'w Context,
    queue: &'w Queue<Job>,
    spec: &'w AttemptSpec<'a, X, T, E>,
    ctx: JobContext,
    /// Has the limits of the items that have no ticket of their own.
    pub(in crate::batch) ticket: Ticket<'a>,
    /// Whether a pause or higher work takes the worker away.
    is_preemptible: bool,
    found: Vec<X>,
    chunk: ChunkState<'a, T, E>,
    /// What the current item has, if it has details.
    needs: Option<Needs<'a, T, E>>,
    spare: Option<X>,
    /// What the chunk's finished items had. Dropped together, they fetch shared cache lines once.
    spent: Vec<Needs<'a, T, E>>,
}

struct ChunkState<'a, T, E> {
    tags: Tags<'a, T, E>,
    start: Instant,
    watched: Option<Goal>,
    has_options: bool,
    /// Whether each item has to go through both tests.
    tests_each: bool,
    /// An item's index, less its offset.
    base: usize,
    /// The queue as it was at the last check.
    status: Status,
    /// The offsets at which the next check, and the next look at the clock, are due.
    next_check: usize,
    next_clock: usize,
    clock_stride: usize,
}

type ChunkRunner<'a, X, T, E> = Runner<X, T, E, ChunkData<'a, X, T, E>>;

impl<'w, 'a, X: 'a, T, E> ItemLoop<'w, 'a, X, T, E> {
    /// Items may turn slow, and results or errors large, in the middle of a chunk.
    const LONGEST_STRIDE: usize =
        if needs_drop::<(T, E)>() { CLOCK_STRIDE } else { PLAIN_CLOCK_STRIDE };

    pub(in crate::batch) fn new(
        context: &'w Context,
        spec: &'w AttemptSpec<'a, X, T, E>,
        ctx: JobContext,
        ticket: Ticket<'a>,
        is_preemptible: bool,
    ) -> Self {
        let queue = &context.pool.queue;
        let chunk = ChunkState::new(Tags::plain(0), context.born, None, Status::default());
        let (found, needs, spare, spent) = Default::default();
        Self {
            context,
            queue,
            spec,
            ctx,
            ticket,
            is_preemptible,
            found,
            chunk,
            needs,
            spare,
            spent,
        }
    }

    pub(super) fn worker(&self) -> usize {
        self.ctx.worker()
    }

    /// `CONTEXT` says whether `job` may look at its context.
    #[inline(always)]
    pub(super) fn run<const CONTEXT: bool>(
        &mut self,
        Assignment { key, mut runner, tags, start, watched }: Assignment<'a, X, T, E>,
        mut job: impl FnMut(X, &mut Vec<X>, &JobContext) -> Result<T, E>,
    ) -> Completion<'a, X, T, E> {
        self.begin_chunk(ChunkState::new(tags, start, watched, self.queue.status()));
        let exit = loop {
            let returned = catch(|| {
                self.spec.hooks.origin.enter(|| {
                    match runner.is_unfenced() && !self.chunk.has_options {
                        true => self.drive::<true, CONTEXT>(&mut runner, &mut job),
                        false => self.drive::<false, CONTEXT>(&mut runner, &mut job),
                    }
                })
            });
            let Some(returned) = returned.transpose() else { break Exit::Done };
            if let Some(exit) = self.conclude(&mut runner, returned) {
                break exit;
            }
        };
        let runner = runner.stop();
        self.ticket.release(false, &mut Wakeups::default());
        self.spent.clear();
        Completion { key, runner, exit }
    }

    /// Runs items until one returns what has to be concluded. `QUICK` compiles out the tests that
    /// would show on items of nanoseconds with no options.
    #[inline(always)]
    fn drive<const QUICK: bool, const CONTEXT: bool>(
        &mut self,
        runner: &mut ChunkRunner<'a, X, T, E>,
        job: &mut impl FnMut(X, &mut Vec<X>, &JobContext) -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        while runner.has_next() && self.check(runner.offset(), runner.data()) {
            let (queue, ChunkState { base, status, next_check, has_options, .. }) =
                (self.queue, &self.chunk);
            let (base, status, has_options) = (*base, *status, !QUICK && *has_options);
            let is_check_due = Cell::new(false);
            let result = runner.drive::<QUICK, _>(
                *next_check,
                || queue.has_changed(status) || is_check_due.get(),
                |offset, item, data| {
                    if CONTEXT {
                        self.ctx.move_to(base.wrapping_add(offset));
                    }
                    let item = if has_options { self.prepare(item)? } else { item };
                    match job(item, &mut self.found, &self.ctx) {
                        returned if CONTEXT && !self.ctx.is_untouched() => Err(returned),
                        Ok(value) if !has_options => Ok(value),
                        Ok(value) if self.try_succeed(data) => {
                            is_check_due.set(self.ctx.is_cancelled() || !self.ticket.renew());
                            Ok(value)
                        }
                        returned => Err(returned),
                    }
                },
            );
            if let Err(returned) = result {
                return Some(returned);
            }
        }
        None
    }

    fn begin_chunk(&mut self, mut chunk: ChunkState<'a, T, E>) {
        let options = &self.context.options;
        chunk.tests_each = !chunk.tags.is_plain()
            || options.timing.is_limited()
            || chunk.watched.is_some_and(|goal| goal.is_met(true));
        chunk.has_options = chunk.tests_each
            || self.spec.hooks.clone.is_some()
            || self.spec.crawl.is_some()
            || self.ticket.has_limits()
            || !options.tokens.is_empty();
        chunk.clock_stride = self.longest_stride(chunk.status);
        chunk.next_clock = chunk.clock_stride;
        self.ctx.begin(1, chunk.start);
        self.chunk = chunk;
    }

    fn longest_stride(&self, status: Status) -> usize {
        let is_wanted = status.is_contended() && self.is_preemptible;
        if is_wanted { CONTENDED_CLOCK_STRIDE } else { Self::LONGEST_STRIDE }
    }

    /// Whether the item at `offset` may start. The first of a chunk always does.
    #[inline(never)]
    fn check(&mut self, offset: usize, data: &ChunkData<'a, X, T, E>) -> bool {
        if self.queue.has_changed(self.chunk.status) {
            // Other work may have come, which must not wait for many items if these turn slow.
            self.chunk.status = self.queue.status();
            if self.is_preemptible {
                (self.chunk.next_clock, self.chunk.clock_stride) = (offset, 1);
            }
        }
        let (longest_stride, options) =
            (self.longest_stride(self.chunk.status), &self.context.options);
        let chunk = &mut self.chunk;
        let now = (offset >= chunk.next_clock || options.timing.is_limited()).then(now);
        if offset >= chunk.next_clock {
            chunk.next_clock = offset + chunk.clock_stride;
            chunk.clock_stride = longest_stride.min(2 * chunk.clock_stride);
        }
        let is_preempted = self.is_preemptible && chunk.status.preempts(options.priority);
        let is_late = |now| {
            now - chunk.start >= OVERDUE || options.timing.deadline.is_some_and(|at| now >= at)
        };
        if offset > 0 && (is_preempted || now.is_some_and(is_late) || self.ctx.is_cancelled()) {
            return false;
        }
        chunk.next_check =
            if chunk.tests_each || is_preempted { offset + 1 } else { chunk.next_clock };
        !chunk.has_options || self.begin_attempt(offset, now, data)
    }

    /// Takes the item's limits, unless it is the first of its chunk and so has them already.
    fn begin_attempt(
        &mut self,
        offset: usize,
        now: Option<Instant>,
        data: &ChunkData<'a, X, T, E>,
    ) -> bool {
        let (tag, context) = (self.chunk.tags.get(offset), self.context);
        let try_start = |ticket: &mut Ticket<'a>| {
            let start = |owner: &Owner<'_>| ticket.try_start(owner, false, &mut Wakeups::default());
            context.as_owner(tag.index, false, start).is_ok()
        };
        if let Some(details) = &tag.details {
            self.ticket.release(false, &mut Wakeups::default());
            let mut needs = std::mem::take(&mut *details.needs.lock());
            if offset > 0 && needs.ticket.has_limits() && !try_start(&mut needs.ticket) {
                *details.needs.lock() = needs;
                return false;
            }
            self.needs = Some(needs);
        } else if offset > 0 && !self.ticket.renew() {
            self.ticket.release(false, &mut Wakeups::default());
            if !try_start(&mut self.ticket) {
                return false;
            }
        }
        self.ctx.begin(tag.attempts + 1, now.unwrap_or(self.chunk.start));
        self.chunk.base = tag.index.wrapping_sub(offset);
        if let Some(now) = now.filter(|_| context.options.timing.is_limited()) {
            data.attempt.store((now - context.born).as_nanos() as u64, Release);
        }
        true
    }

    /// Keeps a copy of `item` for a retry, or gives what the journal has in place of the job.
    #[inline]
    fn prepare(&mut self, item: X) -> Result<X, Result<T, E>> {
        let checkpoint = self.needs.as_mut().and_then(|needs| needs.checkpoint.as_mut());
        if let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.is_settled()) {
            discard(item);
            return Err(checkpoint.load());
        }
        self.spare = verdict::spare(&self.spec.hooks, &self.ctx, &item);
        Ok(item)
    }

    /// Ends the current attempt as a success, unless it has to be concluded.
    #[inline]
    fn try_succeed(&mut self, data: &ChunkData<'a, X, T, E>) -> bool {
        let needs_labels = !self.found.is_empty() && matches!(self.spec.crawl, Some(Some(_)));
        if self.chunk.tests_each || needs_labels {
            return false;
        }
        discard(self.spare.take());
        self.ticket.note_attempt(1, true, false);
        if !self.found.is_empty() {
            data.found.lock().0.append(&mut self.found);
        }
        true
    }

    /// Ends the current attempt, and returns why the chunk ends with it, if it does.
    #[inline(never)]
    fn conclude(
        &mut self,
        runner: &mut ChunkRunner<'a, X, T, E>,
        returned: Returned<T, E>,
    ) -> Option<Exit<'a, X, T, E>> {
        let (mut tag, mut needs) = (self.chunk.tags.get(runner.offset()), self.needs.take());
        self.ctx.move_to(tag.index);
        let has_own_ticket = needs.is_some();
        let (ticket, checkpoint) = match &mut needs {
            Some(Needs { ticket, checkpoint }) => (ticket, checkpoint.as_ref()),
            None => (&mut self.ticket, None),
        };
        let about = (tag.name(), ticket.is_adaptive());
        let Ruling { verdict, error, overloaded } =
            verdict::judge(&self.spec.hooks, &mut self.ctx, about, self.spare.take(), returned);
        let is_cut_off = self.context.options.timing.is_limited()
            && runner.data().attempt.swap(BETWEEN_ATTEMPTS, AcqRel) == CUT_OFF;
        let succeeded = matches!(verdict, Verdict::Success(_));
        ticket.note_attempt(tag.attempts + 1, succeeded, overloaded);
        if has_own_ticket || !succeeded {
            let keeps_queues = has_own_ticket && matches!(verdict, Verdict::Retry(..));
            ticket.release(keeps_queues, &mut Wakeups::default());
        }
        if is_cut_off || !succeeded {
            discard_each(self.found.drain(..));
        }
        if is_cut_off {
            discard(verdict);
            discard(error);
            return Some(Exit::Done);
        }
        if error.is_some() || matches!(verdict, Verdict::Retry(..)) {
            let details =
                tag.to_mut().details.get_or_insert_with(|| Details::with_limits_of(ticket));
            let older = details.last_error.lock().update(error);
            drop(older);
        }
        let was_loaded = checkpoint.is_some_and(|checkpoint| checkpoint.is_settled());
        let attempts = if was_loaded { 0 } else { tag.attempts + 1 };
        let (result, is_fatal) = match verdict {
            Verdict::Retry(item, at) => {
                tag.details
                    .iter()
                    .zip(needs)
                    .for_each(|(details, needs)| *details.needs.lock() = needs);
                return Some(Exit::Retry(Tag { attempts, ..tag.into_owned() }, item, at));
            }
            Verdict::Failure(cause) => (Err(cause), was_loaded),
            Verdict::Success(value) => {
                match checkpoint.filter(|_| !was_loaded).map(|c| catch(|| c.store(&value))) {
                    None | Some(Ok(Ok(()))) => (Ok(value), false),
                    Some(failed) => {
                        discard(value);
                        (
                            Err(failed
                                .map_or_else(Cause::Panicked, |e| Cause::Failed(e.unwrap_err()))),
                            true,
                        )
                    }
                }
            }
        };
        let outcome = result.map_err(|cause| tag.failure(attempts, cause));
        self.spent.extend(needs);
        tag.details.as_ref().filter(|_| tag.attempts > 0).inspect(|details| details.clear());
        let panic = self.publish_found(runner.data()).err();
        let ends_chunk = self.chunk.watched.is_some_and(|goal| goal.is_met(outcome.is_ok()));
        if outcome.is_err() {
            runner.data().has_failures.store(true, Relaxed);
        }
        match outcome {
            Err(failure) if is_fatal => Some(Exit::Fatal(failure)),
            outcome => match runner.put(outcome) {
                Err(failure) => Some(Exit::Failed(failure)),
                Ok(()) => panic.map(Exit::Panicked).or(ends_chunk.then_some(Exit::Done)),
            },
        }
    }

    /// Labels what the attempt has found, and hands it to the executor.
    fn publish_found(&mut self, data: &ChunkData<'a, X, T, E>) -> Result<(), Panic> {
        if self.found.is_empty() {
            return Ok(());
        }
        let (mut details, mut labelled) = (Vec::new(), Ok(()));
        if let Some(Some(labeler)) = &self.spec.crawl {
            let (mut found, mut labeler) =
                (std::mem::take(&mut self.found).into_iter(), labeler.lock());
            let kept = found.by_ref().filter_map(|item| labeler.label(item, &mut details));
            labelled = catch(|| self.found.extend(kept));
            drop(labeler);
            discard_each(found);
        }
        let mut published = data.found.lock();
        published.0.append(&mut self.found);
        published.1.append(&mut details);
        labelled
    }
}

impl<'a, T, E> ChunkState<'a, T, E> {
    fn new(tags: Tags<'a, T, E>, start: Instant, watched: Option<Goal>, status: Status) -> Self {
        let (base, has_options, tests_each) = (tags.first.unwrap_or(0), false, false);
        Self {
            tags,
            start,
            watched,
            has_options,
            tests_each,
            base,
            status,
            next_check: 0,
            next_clock: 0,
            clock_stride: 1,
        }
    }
}
