fn main() -> std::process::ExitCode {
    sb_seed::main()
}
