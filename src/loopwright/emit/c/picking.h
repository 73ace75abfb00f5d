/* Picking among the versions of a nest while the program runs. It is copied as helpers.h is; picking.f90 is its twin.
   Version 0 is the original and 1 the winner of the tuning. Times are in nanoseconds.
   Nothing is held while a version runs, and nobody waits, so threads, recursion, jumps and forks can only lose a timing. */

#define LW_ASIDE static __attribute__((__unused__, __noinline__))

#ifdef __linux__
extern int LW_clock_gettime(int, long *) __asm__("clock_gettime");
extern char *LW_getenv(const char *) __asm__("getenv");
extern long LW_write(int, const void *, unsigned long) __asm__("write");
#define LW_LIBC(call, otherwise) call
#else
#define LW_LIBC(call, otherwise) otherwise
#endif

/* The race among calls of about one shape. `field` has a bit for each version that is still in it, and `waiting` for
   each that has yet to take its turn in this round. `ratios` are a version's costs over the best of each round, sorted. */
struct LW_heat {
    long LW_sizes, LW_calls, LW_field, LW_waiting, LW_turn, LW_round, LW_rounds[8];
    double LW_all_work, LW_cheapest, LW_turn_time, LW_turn_work, LW_costs[8], LW_ratios[8][9];
};

/* `pick` is 1 more than the version that it has settled on. */
typedef struct {
    int LW_pick, LW_begun, LW_busy;
    long LW_calls, LW_turns, LW_seed, LW_first;
    struct LW_heat LW_heats[16];
} LW_race[1];

LW_HELPER long LW_picked(LW_race LW_r) { return __atomic_load_n(&LW_r->LW_pick, __ATOMIC_RELAXED) - 1; }

/* Adds a loop's length to a hash. Lengths that agree in their first three bits count as the same. */
LW_HELPER long LW_shape(long LW_hash, long LW_length) {
    long LW_scale = 0;
    for (; LW_length >= 8; LW_length /= 2) LW_scale += 4;
    return (LW_hash * 251 + LW_scale + LW_length) % 8388593;
}

LW_ASIDE long LW_now(void) {
    long LW_time[2] = {0, 0};
    (void)LW_LIBC(LW_clock_gettime(1 /* CLOCK_MONOTONIC */, LW_time), 0);
    return LW_time[0] * 1000000000L + LW_time[1] + 1;
}

LW_ASIDE void LW_say(const char *LW_what, const char *LW_name, long LW_version, long LW_call) {
    char LW_line[256];
    int LW_size = __builtin_snprintf(
        LW_line, sizeof LW_line, "loopwright: %.60s %.120s=%ld in call %ld\n", LW_what, LW_name, LW_version, LW_call);
    (void)LW_LIBC(LW_write(2, LW_line, (unsigned long)LW_size), LW_size);
}

LW_ASIDE void LW_commit(LW_race LW_r, const char *LW_how, const char *LW_name, long LW_version, long LW_call) {
    const char *LW_asked = LW_LIBC(LW_getenv("LOOPWRIGHT_PICK_REPORT"), "");
    int LW_before = __atomic_exchange_n(&LW_r->LW_pick, (int)LW_version + 1, __ATOMIC_RELAXED);
    if (!LW_before && LW_asked && *LW_asked && *LW_asked != '0') LW_say(LW_how, LW_name, LW_version, LW_call);
}

/* The version that LOOPWRIGHT_PICK gives this nest, or -1. The last entry that concerns it counts. */
LW_ASIDE long LW_fixed(const char *LW_name, long LW_last) {
    const char *LW_at_entry = LW_LIBC(LW_getenv("LOOPWRIGHT_PICK"), ""), *LW_value = 0;
    while (LW_at_entry && *LW_at_entry) {
        unsigned long LW_size = __builtin_strcspn(LW_at_entry, "=,");
        if (LW_at_entry[LW_size] != '=') {
            if (LW_size) LW_value = LW_at_entry;
        } else if (!__builtin_strncmp(LW_at_entry, LW_name, LW_size) && (!LW_name[LW_size] || LW_name[LW_size] == '/')) {
            LW_value = LW_at_entry + LW_size + 1;
        }
        LW_at_entry += __builtin_strcspn(LW_at_entry, ",");
        LW_at_entry += *LW_at_entry == ',';
    }
    if (!LW_value) return -1;
    if (__builtin_strcspn(LW_value, ",") == 1 && *LW_value >= '0' && *LW_value - '0' <= LW_last) return *LW_value - '0';
    LW_say("LOOPWRIGHT_PICK names no version, so", LW_name, 1, 1);
    return 1;
}

LW_HELPER double LW_weight(const struct LW_heat *LW_h) { return LW_h->LW_all_work * LW_h->LW_cheapest; }

LW_HELPER double LW_median(const struct LW_heat *LW_h, long LW_v) {
    return LW_h->LW_ratios[LW_v][(LW_h->LW_rounds[LW_v] - 1) / 2];
}

/* The heat of this shape, or else the one that has taken the least time. */
LW_HELPER long LW_heat_for(LW_race LW_r, long LW_sizes) {
    struct LW_heat *LW_h, *LW_lightest = LW_r->LW_heats;
    for (LW_h = LW_r->LW_heats; LW_h < LW_r->LW_heats + 16; LW_h++) {
        if (LW_h->LW_calls && LW_h->LW_sizes == LW_sizes) return LW_h - LW_r->LW_heats;
        if (LW_weight(LW_h) < LW_weight(LW_lightest)) LW_lightest = LW_h;
    }
    return LW_lightest - LW_r->LW_heats;
}

/* The first two rounds drop only what neither a cold start nor a time slice explains. Later ones drop steady losers. */
LW_HELPER void LW_end_round(struct LW_heat *LW_h) {
    long LW_v, LW_i, LW_leader = -1, LW_before = LW_h->LW_round++, LW_field = LW_h->LW_field;
    double LW_loss, LW_best = 1e30, LW_call = LW_weight(LW_h) / (double)LW_h->LW_calls;
    for (LW_v = 0; LW_v < 8; LW_v++)
        if ((LW_field >> LW_v & 1) && LW_h->LW_costs[LW_v] < LW_best) LW_best = LW_h->LW_costs[LW_v];
    for (LW_v = 0; LW_v < 8; LW_v++) {
        double *LW_own = LW_h->LW_ratios[LW_v], LW_ratio = LW_h->LW_costs[LW_v] / LW_best;
        if (!(LW_field >> LW_v & 1)) continue;
        for (LW_i = LW_h->LW_rounds[LW_v]++; LW_i && LW_own[LW_i - 1] > LW_ratio; LW_i--) LW_own[LW_i] = LW_own[LW_i - 1];
        LW_own[LW_i] = LW_ratio;
        if (LW_leader < 0 || LW_median(LW_h, LW_v) < LW_median(LW_h, LW_leader)) LW_leader = LW_v;
        LW_loss = LW_own[LW_before / 4] - 1;
        if (LW_before < 2 ? LW_loss > 1 && LW_loss * LW_call > 4e7 : LW_loss * (double)LW_before > 0.5)
            LW_h->LW_field &= ~(1L << LW_v);
    }
    LW_h->LW_field |= 1L << LW_leader;
    LW_h->LW_waiting = LW_h->LW_round < 9 && LW_h->LW_field != 1L << LW_leader ? LW_h->LW_field : 0;
    LW_h->LW_turn = LW_leader;
}

/* A turn is long enough for the clock. Their order is random, so that it cannot fall in step with the program. */
LW_HELPER void LW_add_to_turn(LW_race LW_r, struct LW_heat *LW_h, double LW_time, double LW_work) {
    LW_h->LW_turn_work += LW_work;
    if ((LW_h->LW_turn_time += LW_time) < 5e4) return;
    LW_h->LW_costs[LW_h->LW_turn] = LW_h->LW_turn_time / LW_h->LW_turn_work;
    LW_h->LW_turn_time = LW_h->LW_turn_work = 0;
    LW_r->LW_turns++;
    if (!(LW_h->LW_waiting &= ~(1L << LW_h->LW_turn))) LW_end_round(LW_h);
    while (LW_h->LW_waiting) {
        LW_r->LW_seed = (LW_r->LW_seed * 75 + 74) % 65537;
        if (LW_h->LW_waiting >> (LW_h->LW_turn = LW_r->LW_seed % 8) & 1) break;
    }
}

/* The heats that have ended hold most of the time. */
LW_HELPER int LW_is_decided(LW_race LW_r) {
    const struct LW_heat *LW_h;
    double LW_balance = 0;
    for (LW_h = LW_r->LW_heats; LW_h < LW_r->LW_heats + 16; LW_h++)
        LW_balance += LW_weight(LW_h) * (LW_h->LW_waiting ? -3 : 1);
    return LW_balance > 0;
}

/* The version that would have taken the least time. Close calls go to the winner, and so does what the original saves
   in tiny calls by having no guards, since larger calls may follow. */
LW_HELPER long LW_fastest(LW_race LW_r, long LW_entrants) {
    const struct LW_heat *LW_h;
    long LW_v, LW_found = 1;
    double LW_times_of[8] = {0};
    for (LW_h = LW_r->LW_heats; LW_h < LW_r->LW_heats + 16; LW_h++) {
        if (LW_h->LW_round < (LW_h->LW_waiting ? 2 : 1)) continue;
        for (LW_v = 0; LW_v < 8; LW_v++)
            if (LW_entrants >> LW_v & 1) LW_times_of[LW_v] += LW_weight(LW_h) * LW_median(LW_h, LW_v);
        LW_times_of[0] += 100 * (double)LW_h->LW_calls;
    }
    LW_times_of[1] *= 0.98;
    for (LW_v = 0; LW_v < 8; LW_v++)
        if ((LW_entrants >> LW_v & 1) && LW_times_of[LW_v] < LW_times_of[LW_found]) LW_found = LW_v;
    return LW_found;
}

/* The version for a call, while none is picked. `work` is 0 if the call's size is not known. */
LW_ASIDE long LW_next_up(LW_race LW_r, const char *LW_name, long LW_last, long LW_sizes, long LW_work) {
    long LW_version = 1;
    if (!__atomic_load_n(&LW_r->LW_begun, __ATOMIC_RELAXED)) {
        long LW_given = LW_fixed(LW_name, LW_last);
        if (LW_given >= 0) {
            LW_commit(LW_r, "fixed", LW_name, LW_given, 1);
            return LW_given;
        }
        __atomic_store_n(&LW_r->LW_begun, 1, __ATOMIC_RELAXED);
    }
    if (LW_work > 0 && !__atomic_exchange_n(&LW_r->LW_busy, 1, __ATOMIC_ACQUIRE)) {
        const struct LW_heat *LW_h = LW_r->LW_heats + LW_heat_for(LW_r, LW_sizes);
        if (LW_h->LW_calls && LW_h->LW_sizes == LW_sizes) LW_version = LW_h->LW_turn;
        __atomic_store_n(&LW_r->LW_busy, 0, __ATOMIC_RELEASE);
    }
    return LW_version;
}

/* Takes the time of a call. `entrants` has a bit for each version in the race. The first `patience` calls of a shape
   only warm up. Nothing is picked in the first tenth of a second, in which other shapes may turn up. */
LW_ASIDE void LW_clocked(LW_race LW_r, const char *LW_name, long LW_entrants, long LW_patience, long LW_sizes,
                         long LW_work, long LW_version, long LW_began) {
    long LW_ended = LW_now();
    if (__atomic_exchange_n(&LW_r->LW_busy, 1, __ATOMIC_ACQUIRE)) return;
    if (!LW_r->LW_calls++) LW_r->LW_first = LW_began;
    if (LW_work > 0) {
        struct LW_heat *LW_h = LW_r->LW_heats + LW_heat_for(LW_r, LW_sizes);
        double LW_time = (double)(LW_ended - LW_began + 1), LW_cost = LW_time / (double)LW_work;
        if (!LW_h->LW_calls || LW_h->LW_sizes != LW_sizes) {
            __builtin_memset(LW_h, 0, sizeof *LW_h);
            LW_h->LW_sizes = LW_sizes;
            LW_h->LW_field = LW_h->LW_waiting = LW_entrants;
            LW_h->LW_turn = 1;
        }
        if (!LW_h->LW_calls++ || LW_cost < LW_h->LW_cheapest) LW_h->LW_cheapest = LW_cost;
        LW_h->LW_all_work += (double)LW_work;
        if (LW_h->LW_waiting && LW_h->LW_calls > LW_patience && LW_version == LW_h->LW_turn)
            LW_add_to_turn(LW_r, LW_h, LW_time, (double)LW_work);
    }
    if (LW_picked(LW_r) < 0 && (LW_r->LW_calls >= 1000000 || LW_r->LW_turns >= 1500 ||
                                (LW_ended - LW_r->LW_first >= 100000000 && LW_is_decided(LW_r))))
        LW_commit(LW_r, "picked", LW_name, LW_fastest(LW_r, LW_entrants), LW_r->LW_calls);
    __atomic_store_n(&LW_r->LW_busy, 0, __ATOMIC_RELEASE);
}
