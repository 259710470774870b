TARGET := $(or $(CARGO_TARGET_DIR),target)
PREFIX ?= /usr/local
LINTERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clprof-tests/lint/bin
APPLICATIONS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/clprof-tests/wheels/applications
PYTHON_FILES = $(shell find . \( -name '.?*' -o -name target -o -name shared \) -prune -o -name '*.py' -print)
# Lint and test select the same, so that they share one build of Perfetto's C++ SDK.
SYSTEM_LAYER := --profile system --package cl-profiler-layer --features system-default
WINDOWS := x86_64-pc-windows-msvc
PORTABLE := --package clprof-format --package clprof-analysis --package clprof-render

.PHONY: bench bench-growth build cross-check demo deb dist install lint test

# `clprof` builds the layer that it embeds. A plain `cargo build --release` would compile it a second time.
build:
	cargo build --release --package clprof
	install $(TARGET)/release/nested/*/release/libcl_profiler_layer.so $(TARGET)/release

install: build
	packaging/install $(TARGET)/release/clprof "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

deb: build
	packaging/deb $(TARGET)/release/clprof $(TARGET)/dist

# A wheel and a tarball for each processor, which need only glibc 2.17, in target/dist.
ARCHITECTURES ?= x86_64 aarch64
dist:
	for arch in $(ARCHITECTURES); do tools/cross $$arch packaging/dist || exit; done

# Profiles a small image pipeline, leaves demo.pftrace, and shows the hot lines of its heaviest kernel.
# The kernel is captured in a second run, as capturing would show in the first one's figures.
demo:
	@tools/install_dependencies demo
	cargo build --profile demo
	$(CC) -O2 -g -Iinclude demo/edges.c -o $(TARGET)/demo/edges -lOpenCL
	$(TARGET)/demo/clprof run -o demo.pftrace -- $(TARGET)/demo/edges
	rm -rf $(TARGET)/demo/caps
	$(TARGET)/demo/clprof run --quiet --capture $(TARGET)/demo/caps --kernels blur -o $(TARGET)/demo/captured.pftrace \
		-- $(TARGET)/demo/edges >/dev/null
	$(TARGET)/demo/clprof inspect $(TARGET)/demo/caps/blur-1.clcap

# The layer's own costs on the mock, then launches and programs on the driver that the loader finds.
# BENCH_ARGS takes the options of benches/compare.py, such as --peer 'NAME=COMMAND'.
bench: build
	@tools/install_dependencies bench
	$(MAKE) -C tests/mock-icd OUT=$(abspath $(TARGET))/mock-icd
	$(CC) -O2 benches/launch.c -o $(TARGET)/release/launch -lOpenCL -lpthread
	$(CC) -O2 benches/stacks.c -o $(TARGET)/release/stacks -lOpenCL -lpthread
	$(CC) -O2 -shared -fPIC benches/events_layer.c -o $(TARGET)/release/libevents_layer.so
	-$(CC) -O2 benches/gemm.c -o $(TARGET)/release/gemm -lclblast -lOpenCL
	OCL_ICD_VENDORS=$(abspath $(TARGET))/mock-icd MOCK_IDLE=1 benches/compare.py $(TARGET)/release calls reports $(BENCH_ARGS)
	PYTHONPATH=$(APPLICATIONS) benches/compare.py $(TARGET)/release launches programs $(BENCH_ARGS)
	OCL_ICD_VENDORS=$(abspath $(TARGET))/mock-icd MOCK_IDLE=1 benches/stacks.py $(TARGET)/release
	$(CC) -O2 tests/programs/one_kernel.c -o $(TARGET)/release/one_kernel -lOpenCL -pthread
	benches/capture.py $(TARGET)/release

# Whether ten times as many of anything costs at most 15 times the CPU, in every command.
bench-growth: build
	@tools/install_dependencies demo
	$(MAKE) -C tests/mock-icd OUT=$(abspath $(TARGET))/mock-icd
	$(CC) -O2 -Iinclude tests/programs/grow.c -o $(TARGET)/release/grow -lOpenCL -lpthread -ldl
	OCL_ICD_VENDORS=$(abspath $(TARGET))/mock-icd benches/growth.py $(TARGET)/release

lint:
	@tools/install_dependencies lint
	cargo fmt --all --check
	rustfmt --edition 2024 --check .fuzz/*.rs
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy $(SYSTEM_LAYER) -- -D warnings
	sysroot=$$(tools/rust_target $(WINDOWS)) && cargo check --target $(WINDOWS) $(PORTABLE) \
		--config "target.$(WINDOWS).rustflags = ['--sysroot', '$$sysroot']"
	cp Cargo.lock .fuzz
	cargo clippy --manifest-path .fuzz/Cargo.toml --target-dir $(TARGET) --config profile.dev.opt-level=1 -- -D warnings
	$(LINTERS)/ruff check $(PYTHON_FILES)
	$(LINTERS)/mypy --ignore-missing-imports --scripts-are-modules $(filter-out ./tests/%,$(PYTHON_FILES))

# Whether everything still compiles for aarch64, and the layer for Android.
cross-check:
	tools/cross aarch64 cargo check --target-dir $(TARGET)/cross
	tools/cross android cargo check --target-dir $(TARGET)/cross --package cl-profiler-layer

test: lint
	@tools/install_dependencies test
	cargo build $(SYSTEM_LAYER)
	cargo test --workspace --lib -- --ignored ::headers::
	cargo test --workspace --no-fail-fast
