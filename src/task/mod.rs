//! Single jobs: [`detached`] ones have no handle, [`plain`] ones no options, and [`scheduled`] ones
//! both. The last two keep their outcome in a [`promise`].

pub(crate) mod detached;
pub(crate) mod handle;
pub(crate) mod plain;
pub(crate) mod promise;
pub(crate) mod scheduled;
