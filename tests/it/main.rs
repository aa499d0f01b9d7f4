//! End-to-end tests: the real binary, real git and real processes, in scratch folders.

mod support;
