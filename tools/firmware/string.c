/* All that the library takes from a C library. The firmware links none. */
#include <stdint.h>
#include <string.h>

typedef uint32_t __attribute__((aligned(1), may_alias)) loose_word;

#ifdef __ARM_FEATURE_MVE
void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
    void *next = to;
    __asm__ volatile("wlstp.8 lr, %2, 2f\n"
                     "1: vldrb.8 q0, [%1], #16\n"
                     "vstrb.8 q0, [%0], #16\n"
                     "letp lr, 1b\n"
                     "2:"
                     : "+r"(next), "+r"(from)
                     : "r"(bytes)
                     : "lr", "q0", "memory");
    return to;
}

void *memset(void *to, int value, size_t bytes) {
    void *next = to;
    __asm__ volatile("vdup.8 q0, %1\n"
                     "wlstp.8 lr, %2, 2f\n"
                     "1: vstrb.8 q0, [%0], #16\n"
                     "letp lr, 1b\n"
                     "2:"
                     : "+&r"(next)
                     : "r"(value), "r"(bytes)
                     : "lr", "q0", "memory");
    return to;
}
#else
void *memcpy(void *restrict to, const void *restrict from, size_t bytes) {
    uint8_t *next = to;
    const uint8_t *source = from;
    for (const uint8_t *end = source + (bytes & ~(size_t)3); source != end; source += 4, next += 4)
        *(loose_word *)next = *(const loose_word *)source;
    for (bytes &= 3; bytes; bytes--)
        *next++ = *source++;
    return to;
}

void *memset(void *to, int value, size_t bytes) {
    const uint32_t word = (uint8_t)value * 0x01010101U;
    loose_word *words = to;
    for (; bytes >= 16; bytes -= 16, words += 4)
        words[0] = words[1] = words[2] = words[3] = word;
    for (; bytes >= 4; bytes -= 4)
        *words++ = word;
    uint8_t *next = (uint8_t *)words;
    for (; bytes; bytes--)
        *next++ = (uint8_t)value;
    return to;
}
#endif

void *memmove(void *to, const void *from, size_t bytes) {
    const int forwards = (uintptr_t)to < (uintptr_t)from;
    for (size_t i = 0; i < bytes; i++) {
        const size_t at = forwards ? i : bytes - 1 - i;
        ((uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

int memcmp(const void *a, const void *b, size_t bytes) {
    int difference = 0;
    size_t i = 0;
    for (const loose_word *x = a, *y = b; i + 16 <= bytes; x += 4, y += 4, i += 16)
        if ((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]) | (x[3] ^ y[3]))
            break;
    while (i + 4 <= bytes && ((const loose_word *)a)[i / 4] == ((const loose_word *)b)[i / 4])
        i += 4;
    for (; i < bytes && !difference; i++)
        difference = ((const uint8_t *)a)[i] - ((const uint8_t *)b)[i];
    return difference;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

int strcmp(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return (uint8_t)*a - (uint8_t)*b;
}
