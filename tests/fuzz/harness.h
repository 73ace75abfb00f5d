/* What a random kernel and the harness share. */
enum { ARRAYS = 6, RESULTS = 16, FIXED_ROW = 48 };
enum kind { BYTES, SMALL, FLOAT, DOUBLE };
enum form { FLAT, DENSE, FIXED, ROWS };

/* A kernel uses one in every `stride` elements. */
struct array { enum kind kind; int size, rank, margin, stride; enum form form; };

struct call {
    int n, m, side, flag, inc, ran;
    int ld[ARRAYS];
    unsigned long count[ARRAYS];
    void *data[ARRAYS];
    int *order;
    void *alpha;
    double results[RESULTS];
};

struct kernel {
    int seed, most;
    void (*original)(struct call *), (*variant)(struct call *);
    struct array arrays[ARRAYS];
};

extern const struct kernel kernels[];
extern const int kernel_count, check_traps, may_overlap;
