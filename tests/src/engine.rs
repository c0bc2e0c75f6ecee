//! Private docker and podman engines, and an image made from the host.
