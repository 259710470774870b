kernel void blame(global const float *in, global float *out, local float *tile, int rounds) {
    size_t x = get_global_id(0), y = get_global_id(1) - get_global_offset(1);
    uint i = y * get_global_size(0) + x, me = get_local_id(0);
    float v = in[i];
    float far = in[(i * 2654435761u) >> 10];  // Its first use, on the next line, is what stalls.
    tile[me] = v + far;
    barrier(CLK_LOCAL_MEM_FENCE);
    v += tile[get_local_size(0) - 1 - me];
    for (int r = 0; r < rounds; r++)
        v = sqrt(v * v + 1.0f) / 1.01f;
    out[i] = v + get_num_groups(1) + get_group_id(0);
}
