# Edits a plan so that the command's writes are thrown away, and it gets ten minutes.
#   sb-envelope plan task packages/a | jq -f dry-run.jq | sb-runtime exec --plan - -- npm test
if .schema == "sb.plan/1" then
  .mounts |= map(
    if .kind != "write" then .
    elif .create then {path, kind: "scratch", why} # Its source may not exist yet.
    else .kind = "throwaway" end)
  | .limits.timeoutMs = 600000
else . end # An error goes on as it is, so that sb-runtime repeats its cause.
