// Kernels with one planted fault each. With -D MENDED each becomes its twin, which gives the same
// outputs without the fault. A comment names the fault on the line that must be blamed for it.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SIDE 2048

kernel void scattered(global const float *in, global float *out) {
#ifdef MENDED
    uint i = get_global_id(1) * SIDE + get_global_id(0);
#else
    uint i = get_global_id(0) * SIDE + get_global_id(1);
#endif
    float v = in[i];  // scattered_access
    v = v * 2.0f + 1.0f;
    out[i] = v;  // scattered_access
}

kernel void conflicting(global const float *in, global float *out) {
#ifdef MENDED
    local float tile[32][33];
#else
    local float tile[32][32];
#endif
    uint x = get_local_id(0), y = get_local_id(1), i = get_global_id(1) * SIDE + get_global_id(0);
    for (uint row = y; row < 32; row += 8)
        tile[row][x] = in[i] + row;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0.0f;
    for (uint k = 0; k < 16; k++)
        sum += tile[x][(y + k) % 32];  // bank_conflicts
    out[i] = sum;
}

kernel void divergent(global const float *in, global float *out, int rounds) {
    uint i = get_global_id(1) * SIDE + get_global_id(0);
#ifdef MENDED
    i = (i & ~63u) | (i % 32 * 2) | (i / 32 % 2);
#endif
    float v = in[i];
    if (i % 2) {  // divergence
        for (int r = 0; r < rounds; r++)
            v = v * 0.5f + 1.0f;
    } else {
        for (int r = 0; r < rounds; r++)
            v = v * v * 0.25f + 0.125f;
    }
    out[i] = v;
}

#ifdef MENDED
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("unroll 1")
#endif

kernel void spilling(global const float *in, global float *out) {
    uint i = get_global_id(1) * SIDE + get_global_id(0);
    float v = in[i], powers[24], sum = 0.0f;
    UNROLL for (int k = 0; k < 24; k++)
        powers[k] = v = v * 0.75f + 0.25f;  // spills
    UNROLL for (int k = 0; k < 24; k++)
        sum += powers[23 - k] * powers[k];  // spills
    out[i] = sum;
}

kernel void crowded(global const float *in, global float *out) {
#ifdef MENDED
    local float tile[64];
#else
    local float tile[10000];
#endif
    uint me = get_local_id(0), i = get_global_id(1) * SIDE + get_global_id(0);
    tile[me] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[63 - me];
}

kernel void doubled(global const float *in, global float *out, int rounds) {
    uint i = get_global_id(1) * SIDE + get_global_id(0);
    float v = in[i];
    for (int r = 0; r < rounds; r++)
#ifdef MENDED
        v = v * 0.9f + 0.1f;
#else
        v = v * 0.9 + 0.1;  // double_precision
#endif
    out[i] = v;
}
