# A GitHub Actions job: copy it to .github/workflows/, and gate.sh to ci/.
name: attestation
# This event takes the workflow and the checkout from the target branch. The change is only fetched, never run.
on: pull_request_target
permissions:
  contents: read
jobs:
  gate:
    runs-on: self-hosted # or any runner with git, jq and sb-verify
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - env:
          TARGET: origin/${{ github.base_ref }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          git fetch --quiet origin "$COMMIT" +refs/notes/sb:refs/notes/sb
          ci/gate.sh "$TARGET" "$COMMIT"
