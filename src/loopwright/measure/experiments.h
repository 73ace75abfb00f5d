/* The part of the probe that times copies of a nest which compute nonsense. Each runs in a child that then ends. */

extern int loopwright_fork(void) __asm__("fork");
extern int loopwright_waitpid(int, int *, int) __asm__("waitpid");
extern int loopwright_mprotect(void *, unsigned long, int) __asm__("mprotect");
extern void *loopwright_fopen(const char *, const char *) __asm__("fopen");
extern int loopwright_fscanf(void *, const char *, ...) __asm__("fscanf");

enum { loopwright_read_only = 1, loopwright_most_repeats = 20, loopwright_repeating_time = 100000000 };

/* Memory that is shared with a file or another process would carry the nonsense out of the child. */
LOOPWRIGHT_RARE static void loopwright_seal(const void *results)
{
    void *maps = loopwright_fopen("/proc/self/maps", "r");
    unsigned long start, end;
    char rights[5];
    if (!maps)
        loopwright_exit(1);
    while (loopwright_fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, rights) == 3)
        if (rights[1] == 'w' && rights[3] == 's' && (unsigned long)results - start >= end - start)
            if (loopwright_mprotect((void *)start, end - start, loopwright_read_only))
                loopwright_exit(1);
#ifdef __SSE2__
    /* Nonsense soon becomes subnormal, which would be slow, or infinite, which may trap. */
    __builtin_ia32_ldmxcsr(0x9fc0);
#endif
}

/* Gives the number of the copy to run, or -1. It is asked again after each, with whether that one's guards passed.
   Every `watched_call`th call is used, and the least time of each copy is added to the tally of that number. */
__attribute__((weak)) int loopwright_experiment(int id, int copies, int ran)
{
    static struct loopwright_sums *own;
    static long copy, began, first_began, least, repeats;
    struct loopwright_values *values = loopwright_values_of(id);
    long every;
    if (own) {
        long now = loopwright_now();
        least = repeats++ && least < now - began ? least : now - began;
        if (ran && repeats < loopwright_most_repeats && now - first_began < loopwright_repeating_time) {
            began = loopwright_now();
            return copy;
        }
        own->entries += ran, own->trips += least;
        loopwright_exit(0);
    }
    if (!values || (every = loopwright_board->orders[id].watched_call, values->samples++ % every != every / 2))
        return -1;
    for (copy = 0; copy < copies; copy++) {
        int saved = *loopwright_errno(), child = loopwright_fork();
        if (!child) {
            loopwright_seal(own = &values->tally[copy]);
            began = first_began = loopwright_now();
            return copy;
        }
        while (child > 0 && loopwright_waitpid(child, 0, 0) < 0 && *loopwright_errno() == 4)
            continue;
        *loopwright_errno() = saved;
    }
    return -1;
}
