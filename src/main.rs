fn main() -> std::process::ExitCode {
    dtool::cli::main()
}
