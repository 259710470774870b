Mark launches that a first launch on another queue held up

PoCL compiles that launch under a lock that a running kernel needs, so a 3 ms
kernel showed 240 ms. A launch that waits beside a build no longer counts that
time twice, and diff marks totals that include held-up launches.
