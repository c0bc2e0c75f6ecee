//! One suite for every driver, through `sb-runtime exec`.

mod test_engines;
