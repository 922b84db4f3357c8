//! The input side of a batch: reading items, labelling them, and bounding how many are held.

pub(crate) mod labels;
pub(crate) mod source;
pub(crate) mod window;
