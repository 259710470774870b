// A library that leaks a buffer from a function that it does not export. FRAME sets the size of that function's frame.
#include "common.h"

void earlier_export(void) { puts("never called"); }

__attribute__((noinline)) static void hidden(cl_context context, size_t bytes) {
    volatile char frame[FRAME] = {0};
    MAKE(clCreateBuffer, context, frame[0], bytes, NULL);
}

void exported(cl_context context, size_t bytes) {
    hidden(context, bytes);
    puts("leaked");
}
