/* look_up_pairs of kernels/shared/integer_lanes.h, with one load for each lane. A gather instruction is no
 * faster, and on some CPUs far slower. `volatile` keeps the compiler from extracting the indices one by one.
 */
LW_INLINE void look_up_pairs(const uint16_t *table, ints indices, ints *firsts, ints *seconds) {
    const volatile int32_t *stored = (const int32_t *)&indices;
    ints pairs = {0};
    LW_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        pairs[lane] = lw_load_i32(table + stored[lane]);
    *firsts = pairs & 0xffff;
    *seconds = (ints)((words)pairs >> 16);
}
