CARGO ?= cargo
CARGO_TARGET_DIR ?= target
RELEASE = $(abspath $(CARGO_TARGET_DIR))/release

.PHONY: build demo test test-vm bench lint clean

build:
	$(CARGO) build --release --locked --workspace --bins

demo: build
	PATH="$(RELEASE):$$PATH" examples/demo/run.sh

test:
	$(CARGO) build --locked --workspace --bins
	SB_TEST_NO_BUILD=1 $(CARGO) test --locked --workspace --no-fail-fast

test-vm:
	tests/vm/run.sh

bench: build
	PATH="$(RELEASE):$$PATH" bench/run.sh

lint:
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck

clean:
	$(CARGO) clean
