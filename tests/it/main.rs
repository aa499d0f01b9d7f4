//! End-to-end tests: the real binary, real git and real processes, in scratch folders.

mod gates;
mod packs;
mod packs_base;
mod packs_fnmatch;
mod packs_hook;
mod packs_quarantine;
mod packs_run;
mod paths;
mod replay;
mod support;
