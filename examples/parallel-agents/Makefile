# Runs one agent for each component, side by side, and applies the patches that pass their checks.
#
#   make -j4 REPO=~/src/app COMPONENTS='packages/a packages/b' CHECKS=checks.json
#
# Each patch is tested alone, on the commit where its agent began. Test the result before you commit it.

REPO ?= $(error name the repository with REPO=)
COMPONENTS ?= $(shell sb-envelope list "$(REPO)" | jq -r '.components[].path')
CHECKS ?= checks.json
# Holds each component's worktree, log, patch and evidence. Remove a component's folder to try it again.
WORK ?= work
# Runs on the host in each new worktree, before the agent has touched it: `npm ci && npm run build`.
PREPARE ?= true
OPTIONS ?= --profile claude --timeout 30m
AGENT ?= sh -c 'claude --permission-mode acceptEdits -p "Make the tests of $$SB_COMPONENT pass"'

.PHONY: apply
.DELETE_ON_ERROR:
.SECONDARY:

# One at a time, because they share the index. A patch that conflicts is left out whole.
apply: $(COMPONENTS:%=$(WORK)/%/evidence.json)
	@left=0; \
	for component in $(COMPONENTS); do \
	    job="$(WORK)/$$component"; \
	    outcome=$$(jq -r '.outcome // .error.message' "$$job/evidence.json"); \
	    if [ -e "$$job/applied" ]; then :; \
	    elif [ "$$outcome" = passed ] && git -C "$(REPO)" apply --index <"$$job/patch.diff"; \
	    then touch "$$job/applied"; echo "applied: $$component"; \
	    else left=1; echo "not applied: $$component ($$outcome)"; fi; \
	done; \
	exit $$left

$(WORK)/%/prepared:
	rm -rf "$(@D)/tree" && mkdir -p "$(@D)"
	flock "$(WORK)" git -C "$(REPO)" worktree add --quiet --force --detach "$(abspath $(@D))/tree"
	cd "$(@D)/tree" && $(PREPARE)
	touch "$@"

# Every worktree is made before any agent starts, since an envelope hides only those that exist.
# An agent that gives up or runs out of time may still have left a good change.
$(WORK)/%/patch.json: | $(COMPONENTS:%=$(WORK)/%/prepared)
	-sb-envelope run "$(@D)/tree" $* $(OPTIONS) -- $(AGENT) </dev/null >"$(@D)/agent.log" 2>&1
	sb-envelope patch "$(@D)/tree" $* --out "$(@D)/patch.diff" >"$@"

# A failure (1) or an empty patch (2) is a result to keep. No verdict (3) is tried again next time.
$(WORK)/%/evidence.json: $(WORK)/%/patch.json $(CHECKS)
	sb-verify run --checks "$(CHECKS)" "$<" >"$@" || [ $$? -le 2 ]
