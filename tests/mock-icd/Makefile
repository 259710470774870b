# Builds the mock driver into OUT, a folder that OCL_ICD_VENDORS can name.
OUT ?= ../../target/mock-icd
LIBRARY = $(abspath $(OUT))/libmock-icd.so

# The driver's functions have the API's names; -Bsymbolic keeps the loader's from replacing them.
$(LIBRARY): $(wildcard *.c *.h) Makefile
	mkdir -p $(OUT)
	$(CC) -std=gnu17 -O2 -g -Wall -Werror -shared -fPIC -pthread -Wl,-Bsymbolic,-z,nodelete,-z,defs $(filter %.c,$^) -o $@
	echo $@ > $(OUT)/mock.icd
