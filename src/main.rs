fn main() -> std::process::ExitCode {
    spike_seal::cli::main()
}
