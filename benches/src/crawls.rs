//! `try_crawl`, beside the walkers of folders and rayon's `scope`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use crossbeam_utils::CachePadded;
use workcrew::Pool;

use crate::answer::sum;
use crate::peers::with_rayon;
use crate::race::{Race, Rounds, Standings};
use crate::table::Table;
use crate::work::{WORKERS, Work};

pub fn rows(table: &mut Table, root: &Path) {
    table.row("`try_crawl`, a tree of folders", |rounds| folders(rounds, root));
    table.row("`try_crawl`, a tree of 250 ns items", |rounds| {
        tree(rounds, WORKERS, Work::of(250)).target(1.0).run()
    });
}

/// Each walker adds up the lengths of the paths below `root`, and skips what it may not read.
fn folders(rounds: Rounds, root: &Path) -> Standings {
    let root = &root.canonicalize().expect("--tree names a folder");
    let (ours, rayon) = (Pool::new(WORKERS), Arc::new(with_rayon::pool(WORKERS)));
    rounds
        .race(walkdir::WalkDir::new(root).into_iter().count())
        .target(1.0)
        .ours(|| {
            let crawl = ours.try_crawl([root.clone()], |folder, found, _| list(&folder, found));
            sum(crawl.all_settled().into_iter().flatten())
        })
        .peer("jwalk", || with_jwalk(&rayon, root))
        .peer("ignore", || with_ignore(root))
        .run()
}

fn list(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<u64> {
    let mut length = 0;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        length += path.as_os_str().len() as u64;
        if entry.file_type()?.is_dir() {
            found.push(path);
        }
    }
    Ok(length)
}

/// It counts on the pool's threads, so that no file passes through its ordered queue.
fn with_jwalk(pool: &Arc<rayon::ThreadPool>, root: &Path) -> u64 {
    let total = Arc::new(AtomicU64::new(0));
    let (pool, shared) = (Arc::clone(pool), Arc::clone(&total));
    let walk = jwalk::WalkDir::new(root)
        .skip_hidden(false)
        .parallelism(jwalk::Parallelism::RayonExistingPool { pool, busy_timeout: None })
        .process_read_dir(move |depth, folder, (), entries| {
            if depth.is_some() {
                let prefix = folder.as_os_str().len() + 1;
                let lengths = entries.iter().flatten().map(|entry| prefix + entry.file_name.len());
                shared.fetch_add(lengths.sum::<usize>() as u64, Relaxed);
                entries.retain(|entry| entry.as_ref().is_ok_and(|entry| entry.file_type.is_dir()));
            }
        });
    walk.into_iter().for_each(drop);
    total.load(Relaxed)
}

fn with_ignore(root: &Path) -> u64 {
    let sums = Sums::new(WORKERS + 1); // It makes one more visitor, for the root.
    let (sums, mut visitors) = (&sums, 0..);
    let mut builder = ignore::WalkBuilder::new(root);
    builder.standard_filters(false).threads(WORKERS).build_parallel().run(|| {
        let visitor = visitors.next().expect("the range is endless");
        Box::new(move |entry| {
            if let Some(entry) = entry.ok().filter(|entry| entry.depth() > 0) {
                sums.add(visitor, entry.path().as_os_str().len() as u64);
            }
            ignore::WalkState::Continue
        })
    });
    sums.total()
}

/// A sum for each thread, so that threads share no cache line.
struct Sums(Vec<CachePadded<AtomicU64>>);

impl Sums {
    fn new(threads: usize) -> Self {
        Self((0..threads).map(|_| CachePadded::default()).collect())
    }

    fn add(&self, thread: usize, value: u64) {
        let sum = &self.0[thread];
        sum.store(sum.load(Relaxed).wrapping_add(value), Relaxed);
    }

    fn total(&self) -> u64 {
        sum(self.0.iter().map(|sum| sum.load(Relaxed)))
    }
}

const NODES: u64 = 200_000;

/// The children of a node in a binary tree of `nodes`, numbered level by level.
pub fn children(node: u64, nodes: u64) -> std::ops::Range<u64> {
    2 * node + 1..nodes.min(2 * node + 3)
}

pub fn tree(rounds: Rounds, workers: usize, work: Work) -> Race<'static> {
    fn visit<'s>(scope: &rayon::Scope<'s>, node: u64, work: Work, sums: &'s Sums) {
        for child in children(node, NODES) {
            scope.spawn(move |scope| visit(scope, child, work, sums));
        }
        sums.add(rayon::current_thread_index().expect("on a worker"), work.run(node));
    }

    let (ours, rayon) = (Pool::new(workers), with_rayon::pool(workers));
    rounds
        .race(NODES as usize)
        .ours(move || {
            let crawl = ours.try_crawl([0], |node, found, _| {
                found.extend(children(node, NODES));
                Ok::<_, Infallible>(work.run(node))
            });
            crawl.all().map(sum)
        })
        .peer("rayon `scope`", move || {
            let sums = Sums::new(workers);
            rayon.scope(|scope| visit(scope, 0, work, &sums));
            sums.total()
        })
}
