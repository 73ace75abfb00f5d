/* Runs each kernel and its variant on the same random memory, and compares all of it. */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

enum { ROUNDS = 12, PAGE = 4096, VECTOR = 3, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
enum aliasing { APART, SAME, SHIFTED, SHORT_ROWS };

struct block { char *start, *mapping; size_t bytes, mapped; };
struct world { struct call call; struct block blocks[ARRAYS]; void **rows[ARRAYS]; double alpha[2]; };

static unsigned next(unsigned long *state, unsigned below) {
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (unsigned)(*state >> 33) % below;
}

static double real(unsigned long *state, int wild, enum kind kind) {
    double tiny = kind == FLOAT ? FLT_MIN / 8 : DBL_MIN / 8, odd[] = {-0.0, 0.0, INFINITY, -INFINITY, NAN, tiny, -tiny};
    return wild && !next(state, 24) ? odd[next(state, 7)] : ((int)next(state, 2001) - 1000) / 997.0;
}

static struct block allocate(size_t bytes, int at_page_end) {
    struct block block = {.bytes = bytes};
    if (!at_page_end) {
        block.start = malloc(bytes);
        return block;
    }
    block.mapped = (bytes + PAGE - 1) / PAGE * PAGE + PAGE;
    block.mapping = mmap(0, block.mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block.mapping + block.mapped - PAGE, PAGE, PROT_NONE);
    block.start = block.mapping + block.mapped - PAGE - bytes;
    return block;
}

static void create(struct world *world, const struct kernel *kernel, int round) {
    unsigned long state = kernel->seed * 131UL + round;
    struct call *call = &world->call;
    memset(world, 0, sizeof *world);
    next(&state, 2);
    call->n = round == 0 ? 0 : round == 1 ? 1 : round == 2 ? kernel->most : 2 + (int)next(&state, kernel->most - 1);
    call->m = round > 2 && next(&state, 2) ? (int)next(&state, kernel->most + 2) - 1 : call->n;
    if (round == 0) call->m = next(&state, 3);
    call->side = call->n > call->m ? call->n : call->m;
    if (call->side < 1) call->side = 1;
    call->flag = next(&state, 2);
    call->inc = 1 + next(&state, 3);
    enum aliasing aliasing = round < 8 ? APART : (enum aliasing)(1 + round % 3);
    if (!may_overlap && aliasing != SHORT_ROWS) aliasing = APART;
    int wild = round % 3 == 2, at_page_end = round % 2;
    call->order = malloc(call->side * sizeof *call->order);
    for (int k = 0; k < call->side; k++) call->order[k] = round % 4 == 3 ? (int)next(&state, call->side) : call->side - 1 - k;

    for (int a = 0; a < ARRAYS; a++) {
        const struct array *array = &kernel->arrays[a];
        int side = call->side + array->margin, ld = array->form == FIXED ? FIXED_ROW : side;
        size_t count = array->rank == 1 ? (size_t)side : (size_t)side * ld * (array->rank == 3 ? ld : 1);
        call->count[a] = count *= array->stride;
        size_t slack = aliasing == SHIFTED ? 3 * side : 0;
        world->blocks[a] = allocate((count + slack) * array->size, at_page_end);
        char *start = world->blocks[a].start;
        size_t bytes = world->blocks[a].bytes;
        if (array->kind == BYTES) for (size_t k = 0; k < bytes; k++) start[k] = next(&state, 256);
        for (size_t k = 0; array->kind == SMALL && k < bytes; k += array->size) {
            long value = (long)next(&state, 255) - 127;
            memcpy(start + k, &value, array->size);
        }
        if (array->kind == FLOAT) for (size_t k = 0; k < bytes / 4; k++) ((float *)start)[k] = real(&state, wild, FLOAT);
        if (array->kind == DOUBLE) for (size_t k = 0; k < bytes / 8; k++) ((double *)start)[k] = real(&state, wild, DOUBLE);
        for (int b = 0; b < a && (aliasing == SAME || aliasing == SHIFTED); b++)
            if (kernel->arrays[b].kind == array->kind && kernel->arrays[b].size == array->size &&
                world->blocks[b].bytes >= bytes && next(&state, 3)) {
                start = world->blocks[b].start + (slack ? next(&state, slack + 1) * array->size : 0);
                break;
            }
        call->ld[a] = aliasing == SHORT_ROWS && array->form == FLAT ? (int)next(&state, ld + 1) : ld;
        call->data[a] = start;
        if (array->form == ROWS) {
            call->data[a] = world->rows[a] = malloc(side * sizeof(void *));
            for (int k = 0; k < side; k++) {
                int row = aliasing == SHORT_ROWS ? (int)next(&state, side) : round % 2 ? k : side - 1 - k;
                world->rows[a][k] = start + (size_t)row * ld * array->size;
            }
        }
    }
    memcpy(world->alpha, call->data[VECTOR], kernel->arrays[VECTOR].size);
    call->alpha = aliasing == SAME || aliasing == SHIFTED ? call->data[VECTOR] : world->alpha;
}

static void destroy(struct world *world) {
    for (int a = 0; a < ARRAYS; a++) {
        if (world->blocks[a].mapping) munmap(world->blocks[a].mapping, world->blocks[a].mapped);
        else free(world->blocks[a].start);
        free(world->rows[a]);
    }
    free(world->call.order);
}

static int same(const char *x, const char *y, size_t bytes, enum kind kind) {
    size_t size = kind == FLOAT ? 4 : kind == DOUBLE ? 8 : 1;
    if (!memcmp(x, y, bytes)) return 1;
    for (size_t k = 0; k < bytes; k += size) {
        if (!memcmp(x + k, y + k, size)) continue;
        if (kind == FLOAT && isnan(*(const float *)(x + k)) && isnan(*(const float *)(y + k))) continue;
        if (kind == DOUBLE && isnan(*(const double *)(x + k)) && isnan(*(const double *)(y + k))) continue;
        return 0;
    }
    return 1;
}

/* Returns how often the variant ran, or -1 for another answer. */
static int compare(const struct kernel *kernel, int round) {
    struct world wanted, got;
    create(&wanted, kernel, round);
    create(&got, kernel, round);
    feclearexcept(TRAPS);
    kernel->original(&wanted.call);
    int quiet = check_traps ? TRAPS & ~fetestexcept(TRAPS) : 0;
    feclearexcept(TRAPS);
    feenableexcept(quiet);
    kernel->variant(&got.call);
    fedisableexcept(TRAPS);
    int equal = same((char *)wanted.call.results, (char *)got.call.results, sizeof got.call.results, DOUBLE);
    for (int a = 0; a < ARRAYS; a++)
        equal &= same(wanted.blocks[a].start, got.blocks[a].start, got.blocks[a].bytes, kernel->arrays[a].kind);
    destroy(&wanted);
    destroy(&got);
    return equal ? got.call.ran : -1;
}

/* Runs the kernels from the given position on, and prints a line before and after each. */
int main(int argc, char **argv) {
    for (int k = argc > 1 ? atoi(argv[1]) : 0; k < kernel_count; k++) {
        int ran = 0, wrong = -1;
        printf("start %d\n", k);
        fflush(stdout);
        alarm(60);
        for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(3) if (round == 7)
            {
                int result = compare(&kernels[k], round);
#pragma omp critical
                if (result < 0) wrong = round;
                else ran += result > 0;
            }
        }
        printf("end %d %d %d\n", k, ran, wrong);
    }
    return 0;
}
