//! The peers' pools and loops. Their preludes name the same methods, so each gets a module.

pub mod with_rayon {
    use rayon::prelude::*;
    use rayon::{ThreadPool, ThreadPoolBuilder};

    pub fn pool(workers: usize) -> ThreadPool {
        ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
    }

    pub fn map<X: Sync, T: Send>(
        pool: &ThreadPool,
        items: &[X],
        f: impl Fn(&X) -> T + Sync + Send,
    ) -> Vec<T> {
        pool.install(|| nested_map(items, f))
    }

    /// For a caller that is on the pool already.
    pub fn nested_map<X: Sync, T: Send>(items: &[X], f: impl Fn(&X) -> T + Sync + Send) -> Vec<T> {
        items.par_iter().map(f).collect()
    }

    pub fn map_singly(
        pool: &ThreadPool,
        items: &[u64],
        f: impl Fn(&u64) -> u64 + Sync + Send,
    ) -> Vec<u64> {
        pool.install(|| items.par_iter().with_max_len(1).map(f).collect())
    }

    pub fn sum<X: Sync>(
        pool: &ThreadPool,
        items: &[X],
        f: impl Fn(&X) -> u64 + Sync + Send,
    ) -> u64 {
        pool.install(|| items.par_iter().map(f).reduce(|| 0, u64::wrapping_add))
    }

    pub fn for_each<X: Send>(pool: &ThreadPool, items: &mut [X], f: impl Fn(&mut X) + Sync + Send) {
        pool.install(|| items.par_iter_mut().for_each(f));
    }
}

pub mod with_paralight {
    use paralight::prelude::*;

    use crate::work::WORKERS;

    pub fn pool() -> ThreadPool {
        let num_threads = ThreadCount::try_from(WORKERS).unwrap();
        let (range_strategy, cpu_pinning) = (RangeStrategy::WorkStealing, CpuPinningPolicy::No);
        ThreadPoolBuilder { num_threads, range_strategy, cpu_pinning }.build()
    }

    pub fn map<X: Sync, T: Send>(
        pool: &mut ThreadPool,
        items: &[X],
        f: impl Fn(&X) -> T + Sync,
    ) -> Vec<T> {
        items.par_iter().map(f).with_thread_pool(pool).collect()
    }

    pub fn sum(pool: &mut ThreadPool, items: &[u64], f: impl Fn(&u64) -> u64 + Sync) -> u64 {
        items.par_iter().map(f).with_thread_pool(pool).reduce(|| 0, u64::wrapping_add)
    }

    pub fn for_each(pool: &mut ThreadPool, items: &mut [u64], f: impl Fn(&mut u64) + Sync) {
        items.par_iter_mut().with_thread_pool(pool).for_each(f);
    }
}

pub mod with_orx {
    use orx_parallel::*;

    use crate::work::WORKERS;

    pub fn map<X: Sync, T: Send>(items: &[X], f: impl Fn(&X) -> T + Copy + Send + Sync) -> Vec<T> {
        items.par().num_threads(WORKERS).map(f).collect()
    }

    pub fn sum(items: &[u64], f: impl Fn(&u64) -> u64 + Copy + Send + Sync) -> u64 {
        items.par().num_threads(WORKERS).map(f).reduce(u64::wrapping_add).unwrap_or(0)
    }

    pub fn for_each(items: &mut [u64], f: impl Fn(&mut u64) + Copy + Send + Sync) {
        items.into_par().num_threads(WORKERS).for_each(f);
    }
}

pub mod with_pariter {
    use pariter::IteratorExt;

    pub fn map<X: Send + 'static, T: Send + 'static>(
        workers: usize,
        buffer: usize,
        items: impl Iterator<Item = X>,
        f: impl Fn(X) -> T + Clone + Send + 'static,
    ) -> impl Iterator<Item = T> {
        items.parallel_map_custom(|builder| builder.threads(workers).buffer_size(buffer), f)
    }
}
