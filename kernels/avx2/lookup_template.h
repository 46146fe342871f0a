/* A table of 256 bytes from shuffles of 16. Include lanes.h first.
 *
 * Each half of the table is 8 pieces, and each piece is stored XORed with the one before it. Taking 16 off
 * the index for each further piece turns it negative, and the shuffle's result to 0, after its own piece. So
 * the XOR of all results is the entry. */

LW_INLINE bytes look_up(bytes indices, bytes unused, const void *constants) {
    const bytes *pieces = constants;
    bytes rest = indices & 0x7f, low = shuffle(pieces[0], rest), high = shuffle(pieces[8], rest);
    (void)unused;
    LW_UNROLL
    for (int piece = 1; piece < 8; piece++) {
        rest -= 16;
        low ^= shuffle(pieces[piece], rest);
        high ^= shuffle(pieces[8 + piece], rest);
    }
    return by_top_bit(indices, low, high);
}

static void lookup(const lw_block *block, const uint8_t table[LW_TABLE_BYTES]) {
    bytes pieces[16];
    LW_UNROLL
    for (size_t piece = 0; piece < 16; piece++)
        pieces[piece] =
            repeat_16(table + 16 * piece) ^ (piece % 8 ? repeat_16(table + 16 * piece - 16) : (bytes){0});
    map_block(block, ONE_INPUT, look_up, pieces);
}
