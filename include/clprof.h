/* Annotations for clprof: marks, ranges, names, pause, resume and flush. C99 or C++11.
 *
 * There is nothing to link but OpenCL itself. Each function asks the loader once for clprof's
 * extension function of the same name, and does nothing if the layer is not there. Names are copied.
 *
 * Before including this file, a program may define:
 *   CLPROF_DISABLE        to compile every annotation away;
 *   CLPROF_LOOK_UP(name)  if it opens OpenCL with dlopen, as a call of its own pointer to
 *                         clGetExtensionFunctionAddressForPlatform with a null platform.
 *
 * SPDX-License-Identifier: Apache-2.0 */

#ifndef CLPROF_H
#define CLPROF_H

#include <stdint.h>

#if defined(CLPROF_DISABLE) || !defined(__linux__)

#define CLPROF_CALL_(result, name, parameters, use)                                                \
    typedef result(*function_type) parameters;                                                     \
    function_type function = 0;                                                                    \
    if (function) use

#else

#ifndef CLPROF_LOOK_UP
#include <CL/cl.h>
#ifdef CL_VERSION_1_2
#define CLPROF_LOOK_UP(name) clGetExtensionFunctionAddressForPlatform(0, name)
#else
#define CLPROF_LOOK_UP(name) clGetExtensionFunctionAddress(name)
#endif
#endif

/* Looks a function up once. Until then `cached` holds its own address, because null means that the
 * layer is absent. Threads that race on the first call all store the same value. */
#define CLPROF_CALL_(result, name, parameters, use)                                                \
    static void *cached = &cached;                                                                 \
    void *address = __atomic_load_n(&cached, __ATOMIC_ACQUIRE);                                    \
    result(*function) parameters;                                                                  \
    if (address == &cached) {                                                                      \
        address = CLPROF_LOOK_UP(#name);                                                           \
        __atomic_store_n(&cached, address, __ATOMIC_RELEASE);                                      \
    }                                                                                              \
    __builtin_memcpy(&function, &address, sizeof function);                                        \
    if (function) use

#endif

/* Puts an instant on this thread's track. */
static inline void clprofMark(const char *name) {
    CLPROF_CALL_(void, clprofMark, (const char *), function(name));
}

/* Opens a range on this thread. Ranges nest. */
static inline void clprofRangePush(const char *name) {
    CLPROF_CALL_(void, clprofRangePush, (const char *), function(name));
}

/* Closes the range that this thread opened last. */
static inline void clprofRangePop(void) {
    CLPROF_CALL_(void, clprofRangePop, (void), function());
}

/* Opens a range that may overlap others, and that any thread may stop. */
static inline uint64_t clprofRangeStart(const char *name) {
    CLPROF_CALL_(uint64_t, clprofRangeStart, (const char *), return function(name));
    return 0;
}

/* Closes a range from clprofRangeStart. */
static inline void clprofRangeStop(uint64_t range) {
    CLPROF_CALL_(void, clprofRangeStop, (uint64_t), function(range));
}

/* Names a queue, a buffer or another OpenCL object, or the SVM or USM that holds an address. */
static inline void clprofNameObject(void *handle, const char *name) {
    CLPROF_CALL_(void, clprofNameObject, (void *, const char *), function(handle, name));
}

/* Stops recording in this process. */
static inline void clprofPause(void) {
    CLPROF_CALL_(void, clprofPause, (void), function());
}

/* Resumes recording after clprofPause, or starts it in a run with --paused. */
static inline void clprofResume(void) {
    CLPROF_CALL_(void, clprofResume, (void), function());
}

/* Puts the calls so far, and every command that has ended, in the trace's file. It does not wait for
 * the device. Returns 1 once they are there, and 0 without the layer or if the file does not answer. */
static inline int clprofFlush(void) {
    CLPROF_CALL_(int, clprofFlush, (void), return function());
    return 0;
}

#undef CLPROF_CALL_

#ifdef __cplusplus
namespace clprof {

/* A range on this thread that lasts until the end of the scope. */
class Range {
  public:
    explicit Range(const char *name) { clprofRangePush(name); }
    ~Range() { clprofRangePop(); }
    Range(const Range &) = delete;
    Range &operator=(const Range &) = delete;
};

} /* namespace clprof */
#endif

#endif
