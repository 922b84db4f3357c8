//! `Journal` and `Batch::resume`, through the public API.
#![cfg(feature = "journal")]

mod endings;
mod files;
mod options;
mod processes;
mod scratch;
#[allow(dead_code, unused_imports, reason = "the promise tests use the rest")]
#[path = "../promises/support/mod.rs"]
mod support;
mod values;

static_assertions::assert_impl_all!(workcrew::Journal: std::fmt::Debug, Send, Sync);
