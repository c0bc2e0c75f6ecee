//! The flags that `sb-runtime exec` and `sb-envelope` share, and what each does to a plan.

mod grants;
mod limits;
mod network;

pub use grants::GrantOptions;
pub use limits::LimitOptions;
pub use network::NetworkOptions;
