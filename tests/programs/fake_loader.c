// fake_loader LAYER SLOTS RESULTS STEP...: stands in for a loader of any generation, over a driver that fails every
// call. RESULTS has a letter for what each slot returns: `c` a code, `h` a handle, `v` nothing. The steps are `init`,
// `init_with_properties`, `deinit`, `reload`, and `call`, which calls every slot with zeros.
#include "common.h"
#include <dlfcn.h>
#include <sys/mman.h>

enum { API_VERSION = 0x4240, NAME };
typedef long slot(long, long, long, long, long, long, long, long, long, long, long, long, long, long);

static long reached;
static long give_code(void) { return reached++, CL_INVALID_VALUE; }
static long give_handle(void) { return reached++, 0; }

// The table ends where readable memory does.
static slot **make_table(cl_uint slots, const char *results) {
    size_t page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + page, page, PROT_NONE));
    void **table = (void **)(pages + page) - slots;
    for (cl_uint i = 0; i < slots; i++) table[i] = results[i] == 'h' ? give_handle : give_code;
    return (slot **)table;
}

static void *load(const char *path) {
    void *layer = dlopen(path, RTLD_NOW);
    if (!layer) fprintf(stderr, "%s\n", dlerror()), exit(1);
    cl_int (*info)(cl_uint, size_t, void *, size_t *) = dlsym(layer, "clGetLayerInfo");
    char name[256];
    size_t size;
    CHECK(INFO(cl_uint, info, API_VERSION) != 100);
    CHECK(info(NAME, sizeof name, name, &size));
    CHECK(size != strlen(name) + 1);
    CHECK(info(NAME, 1, name, NULL) != CL_INVALID_VALUE || info(0, 0, NULL, &size) != CL_INVALID_VALUE);
    return layer;
}

int main(int argc, char **argv) {
    cl_uint slots = atoi(argv[2]), given = 0;
    const char *results = argv[3];
    slot **driver = make_table(slots, results), **table = NULL;
    void *layer = load(argv[1]);
    for (int step = 4; step < argc; step++) {
        cl_int (*init)(cl_uint, slot **, cl_uint *, slot ***, void *) =
            dlsym(layer, is(argv[step], "init") ? "clInitLayer" : "clInitLayerWithProperties");
        long before = reached;
        if (!strncmp(argv[step], "init", 4)) {
            CHECK(init(slots, driver, &given, &table, NULL));
            CHECK(reached != before);
        }
        if (is(argv[step], "deinit")) CHECK(((cl_int (*)(void))dlsym(layer, "clDeinitLayer"))());
        if (is(argv[step], "reload")) dlclose(layer), usleep(150000), layer = load(argv[1]);
        for (cl_uint i = 0; is(argv[step], "call") && i < slots; i++, before = reached) {
            long result = (i < given && table[i] ? table[i] : driver[i])(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
            bool right = results[i] == 'v' || (results[i] == 'h' ? result == 0 : (cl_int)result == CL_INVALID_VALUE);
            if (!right || reached == before) fprintf(stderr, "slot %u was not passed on\n", i), exit(1);
        }
    }
}
