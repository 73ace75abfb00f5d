/* Repeatable inputs, and a checksum that keeps the compiler from dropping the work. */
#include <stdio.h>
#include <stdlib.h>

#define FILLED(type, count) ((type *)fill_##type(malloc(sizeof(type) * (count)), (count)))

#define DEFINE_DATA(type)                                           \
    static inline void *fill_##type(void *memory, long count)       \
    {                                                               \
        for (long i = 0; i < count; i++)                            \
            ((type *)memory)[i] = (type)(rand() % 201 - 100) / 7;   \
        return memory;                                              \
    }                                                               \
    static inline int show_##type(const void *memory, long count)   \
    {                                                               \
        double sum = 0;                                             \
        for (long i = 0; i < count; i++)                            \
            sum += ((const type *)memory)[i] * (double)(i % 5 + 1); \
        return printf("%.10g\n", sum) < 0;                          \
    }

DEFINE_DATA(double)
DEFINE_DATA(float)
DEFINE_DATA(int)
