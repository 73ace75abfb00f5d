/* Functions that variants call. Each paragraph is copied into a file that needs it, with that file's prefix for LW_.
   They need no header, and compile as C89. */

#define LW_HELPER static __inline__ __attribute__((__unused__))

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wvariadic-macros"
#define LW_QUOTE(...) #__VA_ARGS__
#pragma GCC diagnostic pop

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wvariadic-macros"
#define LW_EXPANDS_TO(x, ...) (__builtin_strcmp(LW_QUOTE(x), LW_QUOTE(__VA_ARGS__)) == 0)
#pragma GCC diagnostic pop

#define LW_HAS_NO_ADDRESS(x) (!__builtin_strchr(LW_QUOTE(x), '&'))

/* The sizes differ if x is an expression without its parentheses, such as 100 + 1. */
#define LW_IS_CONSTANT(x, type) \
    (__builtin_constant_p(x) && __builtin_types_compatible_p(__typeof__(x), type) && sizeof +x == sizeof +(x))

#if __GNUC__ >= 9 || __clang_major__ >= 13
#define LW_RARELY(test, odds) __builtin_expect_with_probability(!!(test), 1, odds)
#else
#define LW_RARELY(test, odds) __builtin_expect(!!(test), 0)
#endif

#if __GNUC__ >= 9 || __clang_major__ >= 13
#define LW_WITH_ODDS(test, odds) __builtin_expect_with_probability(!!(test), 1, odds)
#else
#define LW_WITH_ODDS(test, odds) __builtin_expect(!!(test), (odds) > 0.5)
#endif

LW_HELPER long LW_min(long LW_a, long LW_b) { return LW_a < LW_b ? LW_a : LW_b; }

LW_HELPER long LW_max(long LW_a, long LW_b) { return LW_a > LW_b ? LW_a : LW_b; }

LW_HELPER long LW_floor(long LW_a, long LW_b) { return (LW_a < 0 ? LW_a - LW_b + 1 : LW_a) / LW_b; }

/* A product that sticks at 2^58, so that sums of a few cannot overflow. */
LW_HELPER long LW_times(long LW_a, long LW_b) {
    long LW_c, LW_huge = 1L << 58;
    if (!__builtin_smull_overflow(LW_a, LW_b, &LW_c) && -LW_huge < LW_c && LW_c < LW_huge) return LW_c;
    return (LW_a < 0) == (LW_b < 0) ? LW_huge : -LW_huge;
}

LW_HELPER unsigned long LW_at(unsigned long LW_start, long LW_index, unsigned long LW_size) {
    return LW_start + (unsigned long)LW_index * LW_size;
}

LW_HELPER unsigned long LW_known_size(unsigned long LW_size) { return LW_size >> 62 ? 1UL << 62 : LW_size; }

LW_HELPER int LW_apart(unsigned long LW_first, unsigned long LW_end, unsigned long LW_other, unsigned long LW_other_end) {
    return LW_end <= LW_other || LW_other_end <= LW_first;
}

LW_HELPER void LW_prefetch(const void *LW_near, long LW_bytes) {
    __builtin_prefetch((const void *)((unsigned long)LW_near + (unsigned long)LW_bytes));
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wvariadic-macros"
#if defined __clang__ || __GNUC__ >= 12
#define LW_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define LW_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, __extension__(__typeof__((a) < (b))){__VA_ARGS__})
#endif
#pragma GCC diagnostic pop

/* Compilers would otherwise keep and advance a pointer for each of many rows, far more than there are registers. */
LW_HELPER long LW_opaque(long LW_a) {
    __asm__("" : "+r"(LW_a));
    return LW_a;
}

#define LW_aligned(x, bytes) ((__typeof__(x))__builtin_assume_aligned((const void *)(x), bytes))

/* Memory that starts on a cache line, or null. More than 4 GiB is never worth the risk of running out. */
LW_HELPER void *LW_allocate(long LW_bytes) {
    char *LW_raw = LW_bytes >> 32 ? 0 : (char *)__builtin_malloc((unsigned long)LW_bytes + 64 + sizeof(void *));
    void **LW_start;
    if (!LW_raw) return 0;
    LW_start = (void **)(void *)(LW_raw + sizeof(void *) + (-((unsigned long)LW_raw + sizeof(void *)) & 63));
    LW_start[-1] = LW_raw;
    return LW_start;
}

LW_HELPER void LW_release(void *LW_start) {
    if (LW_start) __builtin_free(((void **)LW_start)[-1]);
}

/* The cores, or the bytes of a level of the cache; 0 if that is not known. The numbers are those of Linux's sysconf. */
#ifdef __linux__
extern long LW_sysconf(int) __asm__("sysconf");
LW_HELPER long LW_machine(long LW_level) {
    static long LW_known[4];
    long LW_found = __atomic_load_n(LW_known + LW_level, __ATOMIC_RELAXED);
    if (!LW_found) {
        LW_found = LW_max(LW_sysconf(LW_level ? 185 + 3 * (int)LW_level : 84), 0) + 1;
        __atomic_store_n(LW_known + LW_level, LW_found, __ATOMIC_RELAXED);
    }
    return LW_found - 1;
}
#else
LW_HELPER long LW_machine(long LW_level) { return 0 * LW_level; }
#endif

#ifdef _OPENMP
extern int omp_get_max_threads(void);
LW_HELPER long LW_threads(void) { return omp_get_max_threads(); }
#else
LW_HELPER long LW_threads(void) { return 1; }
#endif

#ifdef _OPENMP
extern int omp_get_thread_num(void);
LW_HELPER long LW_thread(void) { return omp_get_thread_num(); }
#else
LW_HELPER long LW_thread(void) { return 0; }
#endif

/* The ranges of memory that a nest uses. Two may overlap if they are one row, or if both are only read. */
struct LW_range { unsigned long LW_first, LW_end, LW_row; long LW_owner, LW_written; };

typedef struct {
    struct LW_range *LW_ranges;
    long LW_count, LW_room, LW_full;
} LW_ledger;

LW_HELPER void LW_enter(LW_ledger *LW_list, long LW_owner, long LW_written, unsigned long LW_row,
                        unsigned long LW_first, unsigned long LW_end) {
    struct LW_range *LW_r = LW_list->LW_count ? &LW_list->LW_ranges[LW_list->LW_count - 1] : 0;
    if (LW_r && LW_r->LW_owner == LW_owner && LW_r->LW_row == LW_row) {
        if (LW_first < LW_r->LW_first) LW_r->LW_first = LW_first;
        if (LW_end > LW_r->LW_end) LW_r->LW_end = LW_end;
        LW_r->LW_written |= LW_written;
        return;
    }
    if (LW_list->LW_count == LW_list->LW_room) {
        long LW_room = 2 * LW_list->LW_room + 256;
        void *LW_grown = LW_list->LW_full ? 0 : __builtin_realloc(LW_list->LW_ranges, (unsigned long)LW_room * sizeof *LW_r);
        if ((LW_list->LW_full = !LW_grown) != 0) return;
        LW_list->LW_ranges = (struct LW_range *)LW_grown;
        LW_list->LW_room = LW_room;
    }
    LW_r = &LW_list->LW_ranges[LW_list->LW_count++];
    LW_r->LW_first = LW_first, LW_r->LW_end = LW_end, LW_r->LW_row = LW_row;
    LW_r->LW_owner = LW_owner, LW_r->LW_written = LW_written;
}

/* Frees the list and tells whether it has no clash. The sort is Shell's, since qsort would need its header. */
LW_HELPER int LW_settle(LW_ledger *LW_list) {
    struct LW_range *LW_r = LW_list->LW_ranges, LW_held;
    long LW_gap = 1, LW_i, LW_j, LW_mixed = 0, LW_clash = LW_list->LW_full;
    while (LW_gap < LW_list->LW_count / 3) LW_gap = 3 * LW_gap + 1;
    for (; LW_gap; LW_gap /= 3)
        for (LW_i = LW_gap; LW_i < LW_list->LW_count; LW_i++) {
            LW_held = LW_r[LW_i];
            for (LW_j = LW_i; LW_j >= LW_gap && LW_r[LW_j - LW_gap].LW_first > LW_held.LW_first; LW_j -= LW_gap)
                LW_r[LW_j] = LW_r[LW_j - LW_gap];
            LW_r[LW_j] = LW_held;
        }
    for (LW_i = 1, LW_j = 0; LW_i < LW_list->LW_count; LW_i++) {
        if (LW_r[LW_i].LW_first >= LW_r[LW_j].LW_end) {
            LW_j = LW_i, LW_mixed = 0;
            continue;
        }
        if (LW_r[LW_i].LW_end > LW_r[LW_j].LW_end) LW_r[LW_j].LW_end = LW_r[LW_i].LW_end;
        LW_mixed |= LW_r[LW_i].LW_owner != LW_r[LW_j].LW_owner || LW_r[LW_i].LW_row != LW_r[LW_j].LW_row;
        LW_r[LW_j].LW_written |= LW_r[LW_i].LW_written;
        LW_clash |= LW_mixed && LW_r[LW_j].LW_written;
    }
    __builtin_free(LW_r);
    return !LW_clash;
}
