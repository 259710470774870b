# Distributed under the terms of the Apache License 2.0.

EAPI=7

# This does not inherit cros-rust. That eclass takes crates only from the board's own registry, and builds
# with panic=abort, with which a fault in the layer would end the traced program.
inherit multiprocessing toolchain-funcs

DESCRIPTION="OpenCL layer that sends every call and device command to Perfetto"
SRC_URI="${P}-source.tar.gz"
RESTRICT="fetch"

# The licences after the first are those of the crates that are linked in.
LICENSE="Apache-2.0 Boost-1.0 BSD ISC MIT ZLIB"
SLOT="0"
KEYWORDS="-* amd64 arm64"

BDEPEND=">=virtual/rust-1.92"
RDEPEND="
	chromeos-base/perfetto
	dev-libs/opencl-icd-loader
"

pkg_nofetch() {
	einfo "Run packaging/chromeos/source in a checkout of clprof, and put ${A} among the distfiles."
}

src_compile() {
	# Perfetto's SDK is C++, which the cc crate builds with these.
	tc-export AR CC CXX
	CARGO_HOME="${T}/cargo" cargo build --frozen --release --jobs "$(makeopts_jobs)" \
		--package cl-profiler-layer --features system-default --target "${CHOST}" \
		--config "target.${CBUILD:-${CHOST}}.linker='$(tc-getBUILD_CC)'" \
		--config "target.${CHOST}.linker='${CC}'" || die
}

src_install() {
	exeinto "/usr/$(get_libdir)/clprof"
	doexe "target/${CHOST}/release/libcl_profiler_layer.so"
	dobin packaging/chromeos/clprof-launch
	doheader include/clprof.h
}
