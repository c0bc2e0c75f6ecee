//! The flags that choose a runtime and its settings.

use clap::Args;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Runtime")]
pub struct SelectOptions {
    /// The sandbox runtime [env: SB_RUNTIME]
    #[arg(long, value_name = "NAME")]
    pub runtime: Option<String>,
}
