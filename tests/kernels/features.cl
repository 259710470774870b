// One kernel for each thing that OpenCL passes to a kernel and CUDA does not.
#include "features.h"

uint place(void) {
    uint x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    uint z = get_global_id(2) - get_global_offset(2);
    return (z * get_global_size(1) + y) * get_global_size(0) + x;
}

__attribute__((noinline)) float shape_in(uint d) {
    return get_global_id(d) + 3 * get_global_offset(d) + 5 * get_num_groups(d) + 7 * get_group_id(d) +
           11 * get_local_size(d) + 13 * get_global_size(d) + 17 * get_work_dim();
}

kernel void shapes(global const float *in, global float *out) {
    out[place()] = in[place()] + shape_in(0) + 2 * shape_in(1) + 4 * shape_in(2);
}

kernel void any_size(global const float *in, global float *out) {
    out[place()] = in[place()] + get_local_size(0) + 1000 * get_local_size(1);
}

kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void locals(global const float *in, global float *out, local char *small, local float4 *wide) {
    local int own[64];
    uint me = get_local_id(0);
    own[me] = me, small[me] = me % 7, wide[me] = (float4)(in[place()], 1, 2, 3);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[place()] = own[63 - me] + small[(me + 1) % 64] + wide[(me + 2) % 64].x;
}

constant float TABLE[4] = {2, 3, 5, 7};

kernel void constants(global const float *in, global float *out, constant float *weights, constant int *steps) {
    constant float *either = place() % 2 ? weights : TABLE;
    float sum = either[place() % 4];
    for (int k = 0; k < 8; k++)
        sum += weights[k] * in[place() + steps[k] % 4];
    out[place()] = sum;
}

typedef struct { char tag; float scale; long shift; int picks[3]; } Settings;

kernel void structs(global const float *in, global float *out, char c, Settings s, float3 v, short h, global int *none) {
    out[place()] = in[place()] * s.scale + s.shift + s.tag + s.picks[place() % 3] + v.z + c + h + (none ? 1 : 0);
}

kernel void prints(global const float *in, global float *out) {
    out[place()] = in[place()] + 1;
    if (place() == 3)
        printf("%s; %d, %.1f // %v2hld \"{\"\n", "%envreg3", 3, in[3], (int2)(1, 2));
}

kernel void inlined(global const float *in, global float *out) {
    float v = in[place()];
    v = step_often(v, 100 + in[0]);  // caller
    out[place()] = v + sin(v * 1e6f);
}

kernel void atomics(global const float *in, global int *out, local float *tile) {
    event_t copied = async_work_group_copy(tile, in + get_group_id(0) * 64, 64, 0);
    wait_group_events(1, &copied);
    atomic_add(out + place() % 256, (int)(tile[63 - get_local_id(0)] * 10));
}

constant sampler_t SMOOTH = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;

kernel void reads_images(global const float *in, global float *out, read_only image2d_t bytes,
                         read_only image3d_t whole, sampler_t given) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float sum = read_imagef(bytes, given, at - 3).x + read_imagef(bytes, SMOOTH, convert_float2(at) / 99).y;
    sum += read_imagef(bytes, at % 64).z + read_imagei(whole, given, (int4)(at % 20, 3, 0)).x;
    sum += get_image_width(bytes) + get_image_height(bytes) + get_image_depth(whole);
    out[place()] = sum + get_image_channel_order(bytes) + get_image_channel_data_type(whole);
}

kernel void writes_images(global const float *in, global float *out, write_only image2d_t bytes,
                          write_only image2d_t whole) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(bytes, at, (float4)(in[place()], 0.25f, 0.5f, get_image_width(bytes) / 100.0f));
    write_imageui(whole, at, (uint4)(place()));
}

// It is launched with more groups in dimension 1 than CUDA takes.
kernel void tall(global const float *in, global float *out) {
    out[place()] = in[place()] + 1;
}
