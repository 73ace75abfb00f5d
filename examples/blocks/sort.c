/* Sorts many rows of small keys. Which algorithm is best depends on their length. Usage: sort [LENGTH [ROWS]] */
#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 256 };

int by_value(const void *a, const void *b) {
    return *(const unsigned char *)a - *(const unsigned char *)b;
}

static void sort(unsigned char *keys, int length) {
#pragma loopwright block=sort
    qsort(keys, length, 1, by_value);
#pragma loopwright endblock
}

int main(int argc, char **argv) {
    int length = argc > 1 ? atoi(argv[1]) : 100, rows = argc > 2 ? atoi(argv[2]) : 20000;
    unsigned char *keys = malloc((size_t)length + 1);
    if (!keys)
        return 1;
    unsigned seed = 1, checksum = 0;
    for (int row = 0; row < rows; row++) {
        for (int i = 0; i < length; i++) {
            seed = seed * 1664525 + 1013904223;
            keys[i] = (seed >> 16) % KEYS;
        }
        sort(keys, length);
        for (int i = 0; i < length; i++)
            checksum = checksum * 31 + keys[i];
    }
    printf("checksum: %u\n", checksum);
    free(keys);
    return 0;
}
