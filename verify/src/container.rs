//! The engines have no driver yet, so no selection that reaches this names one.

use std::collections::BTreeMap;

use sb_runtime::select::Selection;
use sb_shared::{Error, Result};

pub(crate) fn pinned_image(_: &Selection, _: Option<&str>) -> Result<()> {
    Err(Error::unavailable("this runtime has no driver"))
}

pub(crate) fn discard(_: &Selection, _: &str, _: &BTreeMap<String, String>) -> Result<bool> {
    Ok(false)
}
