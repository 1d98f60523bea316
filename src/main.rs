fn main() -> std::process::ExitCode {
    psigw::command_line()
}
