//! The `sb-runtime` program.

fn main() -> std::process::ExitCode {
    sb_runtime::main()
}
