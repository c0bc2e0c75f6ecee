//! Profiles: what a toolchain or an agent needs from outside the repository, as data.
