//! End-to-end tests: the real binary, real git and real processes, in scratch folders.

mod bundle;
mod bundle_repositories;
mod gates;
mod markdown;
mod blind;
mod cheats;
mod confined;
mod faults;
mod gates;
mod lifecycle;
mod locking;
mod output;
mod packs;
mod packs_base;
mod packs_fnmatch;
mod packs_hook;
mod packs_quarantine;
mod packs_run;
mod paths;
mod replay;
mod sign;
mod properties;
mod replay;
mod repositories;
mod runners;
mod support;
