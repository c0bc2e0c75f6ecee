//! The `sb-envelope` program.

fn main() -> std::process::ExitCode {
    sb_envelope::main()
}
