//! The window on a fake clock, with fake memory.
