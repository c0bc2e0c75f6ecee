# Lists what a plan lets the command change on the host, and why.
#   sb-envelope plan task packages/a --profile claude | jq -r -f writable.jq
.mounts[] | select(.kind == "write") | [.source // .path, .why] | @tsv
