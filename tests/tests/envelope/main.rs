//! sb-envelope, driven as a shell user would.

mod caches;
mod declarations;
mod git_view;
mod hiding;
mod kinds;
mod outside;
mod patch;
mod properties;
mod real_work;
mod refusals;
mod repo;
