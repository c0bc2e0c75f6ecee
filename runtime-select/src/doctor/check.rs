//! One finding of `doctor`, in JSON and on a terminal.

use sb_shared::Error;
use sb_shared::output::{self, Colour};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub(super) struct Check {
    /// `selection`, a runtime's name for its start, or `RUNTIME.FEATURE`.
    id: String,
    pub(super) state: State,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Ok,
    /// The runtime works, but lacks this.
    Warning,
    Failed,
    /// It could not be tried: the runtime is not installed, or has no image.
    Skipped,
}

impl Check {
    pub(super) fn ok(id: impl ToString, detail: impl ToString) -> Self {
        Self { id: id.to_string(), state: State::Ok, detail: detail.to_string(), remedy: None }
    }

    pub(super) fn lacking(id: impl ToString, state: State, detail: &str, remedy: &str) -> Self {
        Self { state, remedy: Some(remedy.to_owned()), ..Self::ok(id, detail) }
    }

    pub(super) fn of_error(id: impl ToString, state: State, error: &Error) -> Self {
        Self { state, remedy: error.hint().map(str::to_owned), ..Self::ok(id, error) }
    }

    pub(super) fn show(&self) {
        let (colour, word) = match self.state {
            State::Ok => (Colour::Green, "ok     "),
            State::Warning => (Colour::Yellow, "warning"),
            State::Failed => (Colour::Red, "failed "),
            State::Skipped => (Colour::Yellow, "skipped"),
        };
        let name = match self.id.split_once('.') {
            Some((_, feature)) => format!("  {feature}"),
            None => self.id.clone(),
        };
        output::status(colour, word, format_args!("{name:17} {}", self.detail.replace('\n', " ")));
        if let Some(remedy) = &self.remedy {
            output::progress(format_args!("{:25} hint: {remedy}", ""));
        }
    }
}
