// Two levels of inlined functions, in an included file.
float step_once(float v) {
    return sqrt(v * v + 1.0f) * 0.5f;  // hottest
}

float step_often(float v, int rounds) {
    for (int r = 0; r < rounds; r++)
        v = step_once(v);
    return v;
}
