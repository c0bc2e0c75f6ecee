//! A real smart-HTTP git server on loopback.
