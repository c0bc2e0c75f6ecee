//! The generated man pages, completions and schemas, as their readers meet them.
//! That they are fresh is a test of the generator, in `packaging/manual`.

mod completions;
mod pages;
mod schemas;

use std::path::PathBuf;

/// The files in a directory of the checkout.
fn files(directory: &str) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(sb_tests::project_root().join(directory)).sort_by_file_name();
    let paths = walk.into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<PathBuf> = paths.filter(|path| path.is_file()).collect();
    assert!(!files.is_empty(), "{directory} is empty");
    files
}
