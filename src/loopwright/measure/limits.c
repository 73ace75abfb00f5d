/* limits ELEMENT BYTES prints the most operations a second on that type of element (0 double, 1 float, 2 int,
   3 byte), and the most bytes a second that can be read from data of that size.
   Each is the best of many short tries. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined __AVX512F__
#define WIDTH 64
#elif defined __AVX__
#define WIDTH 32
#else
#define WIDTH 16
#endif
enum { CHAINS = 12, STEPS = 200000, TRIES = 20, STREAMS = 4 };

static volatile double seed = 0.5, sink;
typedef unsigned long words __attribute__((vector_size(WIDTH)));

/* Independent chains of one instruction, which counts as so many operations in each lane. */
#define DEFINE_PEAK(name, type, operations, step)                                   \
    static double name(void)                                                        \
    {                                                                               \
        typedef type vector __attribute__((vector_size(WIDTH)));                    \
        vector v[CHAINS], factor = (vector){0} + (type)seed;                        \
        for (int c = 0; c < CHAINS; c++)                                            \
            v[c] = factor + (type)(c * seed);                                       \
        for (int s = 0; s < STEPS; s++)                                             \
            _Pragma("GCC unroll 12") for (int c = 0; c < CHAINS; c++) v[c] = step;  \
        for (int c = 1; c < CHAINS; c++)                                            \
            v[0] += v[c];                                                           \
        for (unsigned lane = 0; lane < WIDTH / sizeof(type); lane++)                \
            sink = v[0][lane];                                                      \
        return 1.0 * operations * STEPS * CHAINS * WIDTH / sizeof(type);            \
    }

DEFINE_PEAK(doubles, double, 2, v[c] * factor + factor)
DEFINE_PEAK(floats, float, 2, v[c] * factor + factor)
DEFINE_PEAK(ints, unsigned, 1, v[c] + v[(c + CHAINS / 2) % CHAINS])
DEFINE_PEAK(bytes, unsigned char, 1, v[c] + v[(c + CHAINS / 2) % CHAINS])

static words *data;
static long length;

/* Each thread reads its part as several streams at once, which keeps more loads in flight than one does. */
static double read_part(void)
{
    const words *part = data + omp_get_thread_num() * STREAMS * length;
    words sums[STREAMS] = {0};
    for (long i = 0; i < length; i++)
        for (int s = 0; s < STREAMS; s++)
            sums[s] += part[s * length + i];
    for (int s = 0; s < STREAMS; s++)
        for (unsigned lane = 0; lane < WIDTH / sizeof(long); lane++)
            sink = sums[s][lane];
    return 1.0 * STREAMS * length * WIDTH;
}

static double best_rate(double (*work)(void))
{
    double best = 0;
    for (int try = 0; try < TRIES; try++) {
        double done = 0, start = omp_get_wtime();
#pragma omp parallel reduction(+ : done)
        done += work();
        double rate = done / (omp_get_wtime() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    double (*peaks[])(void) = {doubles, floats, ints, bytes};
    if (argc != 3)
        return 2;
    long block = WIDTH * STREAMS * omp_get_max_threads();
    length = atol(argv[2]) / block + 1;
    if (!(data = aligned_alloc(WIDTH, length * block)))
        return 1;
    memset(data, 1, length * block);
    printf("%g %g\n", best_rate(peaks[atoi(argv[1])]), best_rate(read_part));
}
