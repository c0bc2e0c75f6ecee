fn main() -> std::process::ExitCode {
    sb_verify::main()
}
