//! A thread pool for blocking programs: a concurrency limit, results in input order, bounded
//! memory, progress, cancellation, timeouts, retry, priority, rate limits and dependencies. There
//! is no async runtime and no global pool.
//!
//! ```
//! use workcrew::Pool;
//!
//! let pool = Pool::default(); // One worker for each CPU.
//! let lengths = pool.map(["one", "three"], str::len);
//! let answer = pool.submit(|| 6 * 7);
//! assert_eq!((lengths, answer.join()?), (vec![3, 5], 42));
//! # Ok::<(), workcrew::Failure>(())
//! ```
//!
//! Jobs run only on the pool's workers, so their number is the limit on concurrency. For blocking
//! I/O, ask for more workers than there are CPUs: [`Pool::new`], or [`Pool::builder`].
//!
//! # Starting work
//!
//! | You have | Use | You get |
//! |---|---|---|
//! | A job whose result nobody needs | [`Pool::execute`] | |
//! | A job | [`Pool::submit`], [`Pool::try_submit`] | A [`Task`] |
//! | A job that needs options | [`Pool::job`], [`Pool::try_job`] | A [`Job`] to set up and submit |
//! | Jobs that borrow | [`Pool::scope`] | A [`Scope`] |
//! | Items and a function | [`Pool::map`], [`Pool::try_map`] | A `Vec`, in input order |
//! | Items that need options | [`Pool::batch`], [`Pool::try_batch`], [`Pool::try_batch_with`] | A [`Batch`] to set up and end |
//!
//! The queue of single jobs is bounded, so `execute` and `submit` block while it is full. A batch
//! reads its input lazily, a [window](Batch::window) at a time.
//!
//! # Choosing an ending
//!
//! A batch does nothing until it is given an ending.
//!
//! | Ending | Gives | Blocks | A failed job | May borrow | Results held |
//! |---|---|---|---|---|---|
//! | [`all`](Batch::all) | All values | Yes | Stops the rest | Yes | All |
//! | [`all_settled`](Batch::all_settled) | All outcomes | Yes | Is an outcome | Yes | All |
//! | [`try_for_each`](Batch::try_for_each) | Each outcome, to a sink | Yes | Is an outcome | Yes | A window |
//! | [`stream`](Batch::stream) | An iterator of outcomes | No | Is an outcome | With [`stream_in`](Batch::stream_in) | A window |
//! | [`spawn`](Batch::spawn) | A [`Handle`] | No | Depends on the join | With [`spawn_in`](Batch::spawn_in) | All |
//!
//! All keep input order, unless a stream is made [`unordered`](Stream::unordered). A handle can be
//! paused, cancelled and polled, and is joined with [`join_all`](Handle::join_all),
//! [`try_join_all`](Handle::try_join_all), [`any`](Handle::any) or [`race`](Handle::race).
//!
//! Every ending but `try_for_each` needs a `Send` input, and a sink has to be `Send`. So read
//! `BufReader::new(io::stdin()).lines()`, and write to `io::stdout()` without `lock`.
//!
//! # Options
//!
//! All options work together, under every ending. Work that waits for any of them holds no worker.
//!
//! | To | Jobs and batches | Batches only |
//! |---|---|---|
//! | Stop | [`cancel_on`](Batch::cancel_on), [`timeout`](Batch::timeout), [`deadline`](Batch::deadline) | |
//! | Try again | [`retry`](Batch::retry), [`retry_if`](Batch::retry_if), [`retry_after`](Batch::retry_after) | |
//! | Limit | [`rate`](Batch::rate) | [`max_concurrency`](Batch::max_concurrency), [`limit_by`](Batch::limit_by), [`budget`](Batch::budget), [`window`](Batch::window) |
//! | Order | [`priority`](Batch::priority) | [`priority_by`](Batch::priority_by), [`dependencies`](Batch::dependencies) |
//! | Watch | | [`on_progress`](Batch::on_progress) |
//!
//! Retry needs a `try_` builder, and a closure or items that are `Clone`.
//!
//! ```
//! use std::{io, time::Duration};
//! use workcrew::{CancelToken, Pool, RateLimit, Retry};
//! # fn fetch(_: &str, path: &str, _: Option<Duration>) -> io::Result<String> { Ok(path.into()) }
//!
//! let pages = [("a.example", "/1"), ("a.example", "/2"), ("b.example", "/1")];
//! let stop = CancelToken::new();
//! let outcomes = Pool::new(16)
//!     .try_batch(pages, |(host, path), ctx| fetch(host, path, ctx.remaining()))
//!     .limit_by(4, |&(host, _)| host)
//!     .rate(&RateLimit::per_second(50))
//!     .retry(Retry::attempts(3))
//!     .retry_if(|error| error.kind() != io::ErrorKind::NotFound)
//!     .timeout(Duration::from_secs(5))
//!     .cancel_on(&stop)
//!     .all_settled();
//! for failure in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
//!     eprintln!("{:?}: {}", pages[failure.index()], failure.cause());
//! }
//! ```
//!
//! # Failures and panics
//!
//! Every accepted job settles exactly once, as an [`Outcome`]: its value, or a [`Failure`] with
//! the item's position, the number of attempts and the [`Cause`]. A batch that was stopped never
//! looks complete: what it did not run is listed as failures.
//!
//! A closure that uses `?` has to name its error type, as with `io::Result::Ok` or `anyhow::Ok`:
//!
//! ```
//! use std::{fs, io};
//!
//! let pool = workcrew::Pool::new(2);
//! let lines = pool.try_batch(["Cargo.toml"], |path, ctx| {
//!     ctx.check()?;
//!     io::Result::Ok(fs::read_to_string(path)?.lines().count())
//! });
//! assert!(lines.all()?[0] > 0);
//! # io::Result::Ok(())
//! ```
//!
//! A job's panic is its outcome, and costs no worker. Only `map`, `try_map` and `scope`, which have
//! no outcome to put it in, raise it again. A panic in the input or in a callback stops that batch,
//! and is raised in whoever waits for it.
//!
//! # Cancellation and timeouts
//!
//! A job that has not started settles as cancelled at once. A running one cannot be stopped from
//! outside, so it asks its [`JobContext`]: [`check`](JobContext::check) in a loop,
//! [`sleep`](JobContext::sleep) for a wait, [`remaining`](JobContext::remaining) for a call that
//! takes a timeout, and [`token`](JobContext::token) to interrupt anything else.
//!
//! # Nesting
//!
//! A job may wait for other work of its pool, even with one worker and a full queue: its worker runs
//! that work, and only that work, meanwhile. Nested work inherits no options.
//!
//! A sink, a progress callback and a stream's input run on threads that are not workers. They may
//! submit work, but if they wait for it, it needs a free worker. A batch that was started inside a
//! job keeps that job's worker, so with one worker such a wait never ends. Like that worker's own,
//! their submits never block.
//!
//! # Dropping
//!
//! | Dropping a | Does this |
//! |---|---|
//! | [`Task`] or [`Handle`] | Lets the work go on, and drops its results |
//! | [`Stream`] | Cancels the rest |
//! | [`Pool`] | Finishes all accepted work and joins the threads; [`shutdown_timeout`](Pool::shutdown_timeout) sets a limit |
//!
//! # Features
//!
//! Both are off by default.
//!
//! - `indicatif`: `Batch::progress_bar` drives a `ProgressBar`.
//! - `tracing`: a job runs inside the span that submitted it. Retries (`INFO`), timeouts (`WARN`)
//!   and panics (`ERROR`) are events with the target `workcrew`. The event for a running attempt's
//!   timeout comes when that attempt returns.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/migration.md")]
mod manual {}

mod api;
mod attempt;
mod batch;
#[cfg(feature = "journal")]
mod journal;
mod limit;
#[cfg(all(test, loom))]
mod models;
mod primitive;
mod runtime;
mod task;
mod tuning;
mod value;

pub use api::batch::Batch;
pub use api::erase::Scope;
pub use api::job::Job;
pub use api::markers::{CanFail, Crawl, Fallible, NotCrawl, Numbered, Plain};
pub use attempt::context::JobContext;
pub use batch::handle::Handle;
pub use batch::stream::{Stream, Unordered};
#[cfg(feature = "journal")]
pub use journal::Journal;
pub use limit::handles::{Limit, RateLimit};
pub use limit::per_key::{AnyLimit, PerKey};
pub use primitive::token::{CancelGuard, CancelToken};
pub use runtime::builder::PoolBuilder;
pub use runtime::pool::Pool;
pub use task::handle::{Task, TaskFuture};
pub use value::{
    AllFailed, BuildError, Cancelled, Cause, Failure, GraphError, Outcome, Panic, Priority,
    Progress, QueueFull, Retry, Stats,
};
