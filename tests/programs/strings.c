// Makes programs from awkward strings, and writes what each one's source must be into N.expected.
#include "common.h"
#include <sys/mman.h>

static struct cl cl;

// A copy that ends where readable memory does.
static const char *unterminated(const char *text) {
    size_t page = getpagesize(), length = strlen(text);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + page, page, PROT_NONE));
    return memcpy(pages + page - length, text, length);
}

static void make(cl_uint count, const char **strings, const size_t *lengths) {
    static int made;
    char name[32];
    snprintf(name, sizeof name, "%d.expected", made++);
    FILE *file = fopen(name, "w");
    for (cl_uint i = 0; i < count; i++) fwrite(strings[i], 1, lengths && lengths[i] ? lengths[i] : strlen(strings[i]), file);
    fclose(file);
    CHECK(clReleaseProgram(MAKE(clCreateProgramWithSource, cl.context, count, strings, lengths)));
}

int main(void) {
    cl = open_cl();
    make(1, (const char *[]){INC_SOURCE}, NULL);
    make(2, (const char *[]){unterminated("kernel void "), unterminated("a() {}")}, (size_t[]){12, 6});
    make(4, (const char *[]){"kernel void b", "", "() {} and not this", " // end"}, (size_t[]){0, 0, 5, 0});
    make(1, (const char *[]){"// caf\xe9 \xff\xfe \xc3\n\"'<b>\x1b[31m\r\n"}, NULL);
    make(1, (const char *[]){"// before\0after"}, (size_t[]){15});

    size_t size = 10 << 20;
    char *large = malloc(size);
    for (size_t i = 0; i < size; i++) large[i] = i % 61 == 60 ? '\n' : i % 61 < 2 ? '/' : 'a' + i / 61 % 26;
    make(1, (const char *[]){large}, &size);
    free(large);

    const char *broken = "#error the_reason\n";
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &broken, NULL);
    printf("build %d\n", clBuildProgram(program, 0, NULL, "-D ANSWER=42", NULL, NULL));
    CHECK(clReleaseProgram(program));
    close_cl(&cl);
}
