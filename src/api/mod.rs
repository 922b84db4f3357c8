//! The public ways to start work.

pub(crate) mod batch;
mod crawl;
mod endings;
pub(crate) mod erase;
pub(crate) mod job;
mod join;
mod map;
pub(crate) mod markers;
mod options;
#[cfg(feature = "indicatif")]
mod progress_bar;
#[cfg(doctest)]
mod rejections;
#[cfg(feature = "journal")]
mod resume;
mod scope;
mod short_map;
mod submit;
