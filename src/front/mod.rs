//! The public ways to start work.

pub(crate) mod batch;
mod endings;
pub(crate) mod job;
mod map;
pub(crate) mod options;
#[cfg(feature = "indicatif")]
mod progress_bar;
pub(crate) mod region;
#[cfg(doctest)]
mod rejections;
mod scope;
mod submit;
