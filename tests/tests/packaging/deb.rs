//! The Debian package.

use sb_tests::{Run, World, has_programs};

use crate::make;

#[test]
fn the_package_is_whole_and_lintian_finds_no_error() {
    if !has_programs(&["dpkg-shlibdeps", "lintian"]) {
        return;
    }
    let world = World::new();
    let mut make = make(&world, "deb");
    // Cargo needs the caller's own home and toolchain. Debug binaries are slow to compress.
    make.envs(std::env::vars_os().filter(|(name, _)| name != "BINARIES" && name != "MAKEFLAGS"));
    make.env("DPKG_DEB_COMPRESSOR_TYPE", "gzip").env("DPKG_DEB_COMPRESSOR_LEVEL", "1");
    make.env("DEB_DIR", world.path(".")).run().ok();

    world.sh("lintian --allow-root --fail-on error sb_*.deb").ok();
    world.sh("dpkg-deb --field sb_*.deb Depends").ok().prints("git (>= ").prints("libc6");
    world.sh("dpkg-deb --raw-extract sb_*.deb root; cd root; md5sum -c DEBIAN/md5sums").ok();
    world.sh("root/usr/bin/sb-runtime --version").ok().prints(env!("CARGO_PKG_VERSION"));
    world.sh("zcat root/usr/share/doc/sb/crates.gz").ok().prints("\nclap v");
}
