//! What admission knows of an item.

/// Stands for a user's key while items have it. Small, and reused once freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyId(pub(crate) usize);

/// What an item needs of the batch's limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Claims {
    pub(crate) key: Option<KeyId>,
    pub(crate) cost: u64,
}

/// An item, apart from its value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    pub(crate) index: usize,
    /// Attempts made so far.
    pub(crate) attempts: u32,
    pub(crate) claims: Claims,
}

pub(crate) type Entry<X> = (Tag, X);
