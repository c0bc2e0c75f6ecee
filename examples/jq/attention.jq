# Lists the repositories that are missing or have drifted.
#   sb-seed status seed.json --root ws | jq -r -f attention.jq
.repositories[] | select(.status == "missing" or .status == "drifted") | [.name, .reason // .status] | @tsv
