# Tells an agent why its patch did not pass. It prints nothing for a pass.
#   sb-verify run --keep-going --checks checks.json patch.json | jq -r -f failures.jq
def verdict: .reason // .outcome;

if .error then "error: \(.error.message)"
elif .outcome == "passed" then empty
else
  "The patch did not pass: \(verdict)",
  (.checks[] | select(.outcome != "passed") | "\(.argv | join(" ")): \(verdict)\n\(.outputPreview)")
end
