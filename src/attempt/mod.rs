//! One attempt at a job: what it is told, the options that it runs under, and the verdict on it.
//! Single jobs and batch items both go through here.

pub(crate) mod context;
pub(crate) mod options;
pub(crate) mod trace;
pub(crate) mod verdict;
