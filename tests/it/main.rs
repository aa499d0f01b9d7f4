//! End-to-end tests: the real binary, real git and real processes, in scratch folders.

mod blind;
mod bundle;
mod bundle_repositories;
mod cheats;
mod confined;
mod faults;
mod gates;
mod lifecycle;
mod locking;
mod markdown;
mod output;
mod packs;
mod packs_base;
mod packs_fnmatch;
mod packs_hook;
mod packs_quarantine;
mod packs_run;
mod paths;
mod properties;
mod replay;
mod repositories;
mod runners;
mod sign;
mod support;
