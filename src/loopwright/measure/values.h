/* The part of the probe that learns which values a nest's parameters have, in bounded memory. values.py reads it.

   Each table is a sketch with two places for every case. A new case joins the lighter place, and takes its name with a
   chance in proportion to its weight. So heavy cases are counted almost exactly, and any sum over cases is unbiased. */

enum {
    loopwright_most_values = 16, loopwright_places = 256, loopwright_most_tallies = 32,
    loopwright_samples_in_a_round = 64, loopwright_least_gap = 2000,
    loopwright_dense_samples = 4096, loopwright_mean_gap = 255, loopwright_much_work = 20000
};

struct loopwright_case { long weight, value[loopwright_most_values]; };

/* Of a loop that data steers, or of a branch as a loop of at most one trip. */
struct loopwright_sums { long entries, trips, least, most; };

/* The call that is being timed also stands for so many `others`.
   `extreme` has the calls in which each value was least and greatest. `under_way` has the trips of a loop's latest
   entry plus one, where that is counted turn by turn. */
struct loopwright_values {
    long given, skipped, stride, samples, round_began, others;
    unsigned long chance;
    struct loopwright_case now, by_calls[loopwright_places], by_time[loopwright_places];
    struct loopwright_case extreme[loopwright_most_values][2], trips[loopwright_places];
    struct loopwright_sums tally[loopwright_most_tallies];
    long under_way[loopwright_most_tallies], sampled[loopwright_most_tallies];
};

/* Null unless the calling thread records the values of this region. */
static struct loopwright_values *loopwright_values_of(int id)
{
    static struct loopwright_values *all;
    if (!loopwright_counting || !loopwright_board->orders[id].sample_bytes)
        return 0;
    if (!all) {
        int saved = *loopwright_errno(), file = loopwright_open(loopwright_folder, "values", loopwright_own_rank);
        long bytes = loopwright_regions * sizeof *all;
        loopwright_ftruncate(file, bytes);
        all = (struct loopwright_values *)loopwright_mmap(0, bytes, loopwright_protection, loopwright_shared, file, 0);
        loopwright_close(file);
        *loopwright_errno() = saved;
    }
    return (long)all == -1 ? 0 : all + id;
}

static unsigned long loopwright_below(struct loopwright_values *values, unsigned long limit)
{
    values->chance = values->chance * 6364136223846793005UL + 1442695040888963407UL;
    return (values->chance >> 16) % limit;
}

static int loopwright_is_same(const struct loopwright_case *one, const struct loopwright_case *other)
{
    return !__builtin_memcmp(one->value, other->value, sizeof one->value);
}

LOOPWRIGHT_RARE static void loopwright_add_case(
    struct loopwright_values *values, struct loopwright_case *table, const struct loopwright_case *seen)
{
    struct loopwright_case *one, *other;
    unsigned long hash = 0;
    long i, total;
    for (i = 0; i < loopwright_most_values; i++)
        hash = (hash + (hash >> 29) + seen->value[i]) * 0x9e3779b97f4a7c15UL;
    one = table + (hash >> 56), other = table + (hash >> 48 & 255);
    if (!loopwright_is_same(one, seen) && (loopwright_is_same(other, seen) || other->weight < one->weight))
        one = other;
    total = one->weight + seen->weight;
    if (loopwright_below(values, total) < (unsigned long)seen->weight)
        *one = *seen;
    one->weight = total;
}

/* Whether to time this call. Where calls follow each other closely, only a random few of them are, and all that have
   many iterations. */
__attribute__((weak)) int loopwright_sampling(int id, long work)
{
    struct loopwright_values *values = loopwright_values_of(id);
    if (!values)
        return 0;
    values->others = 0;
    if (work >= loopwright_much_work)
        return 1;
    if (values->skipped-- > 0)
        return 0;
    values->others = values->stride ? values->stride - 1 : 0;
    if (!(values->samples++ % loopwright_samples_in_a_round)) {
        long now = loopwright_now(), gap = (now - values->round_began) / loopwright_samples_in_a_round;
        long stride = values->stride * loopwright_least_gap / (gap + 1);
        values->stride = stride < 1 ? 1 : stride, values->round_began = now;
    }
    values->skipped = loopwright_below(values, 2 * values->stride - 1);
    return 1;
}

/* The next value of the call that is about to begin. The first one tells the region's nests apart. */
__attribute__((weak)) void loopwright_value(int id, long value)
{
    struct loopwright_values *values = loopwright_values_of(id);
    if (values && values->given < loopwright_most_values)
        values->now.value[values->given++] = value;
}

static void loopwright_end_case(int id, long nanoseconds)
{
    struct loopwright_values *values = loopwright_values_of(id);
    long i, end;
    if (!values || !values->given)
        return;
    values->now.weight = 1 + values->others;
    loopwright_add_case(values, values->by_calls, &values->now);
    values->now.weight *= nanoseconds + 1;
    loopwright_add_case(values, values->by_time, &values->now);
    for (i = 0; i < values->given; i++)
        for (end = 0; end < 2; end++) {
            struct loopwright_case *extreme = &values->extreme[i][end];
            long beyond = end ? values->now.value[i] > extreme->value[i] : values->now.value[i] < extreme->value[i];
            if (beyond || !extreme->weight)
                *extreme = values->now;
        }
    __builtin_memset(&values->now, 0, sizeof values->now);
    values->given = 0;
}

/* How much of the weight of a loop's entries to pass over before the next sample. At first none; then a number that is nearly
   memoryless, so that a new call may draw afresh. */
__attribute__((weak)) int loopwright_gap(int id, int loop)
{
    struct loopwright_values *values = loopwright_values_of(id);
    const long step = 2 * loopwright_mean_gap / 3;
    if (!values || values->sampled[loop] < loopwright_dense_samples)
        return 0;
    return step * __builtin_ctzl(loopwright_below(values, 1L << 32) >> 16 | 1 << 15) + loopwright_below(values, step);
}

/* The trips of one entry of a loop, or one value of a variable. It also stands for those passed over. */
__attribute__((weak)) void loopwright_trips(int id, int loop, long trips, long weight)
{
    struct loopwright_values *values = loopwright_values_of(id);
    struct loopwright_case seen = {0, {0}};
    seen.weight = weight, seen.value[0] = loop, seen.value[1] = trips;
    if (!values)
        return;
    if (values->sampled[loop]++ >= loopwright_dense_samples)
        seen.weight = weight > 2 * loopwright_mean_gap ? weight : loopwright_mean_gap + weight / 2;
    loopwright_add_case(values, values->trips, &seen);
}

/* All the entries of a loop in this call. */
__attribute__((weak)) void loopwright_tally(int id, int loop, long entries, long trips, long least, long most)
{
    struct loopwright_values *values = loopwright_values_of(id);
    struct loopwright_sums *tally;
    long calls;
    if (!values || !entries)
        return;
    tally = &values->tally[loop], calls = 1 + values->others;
    if (!tally->entries || least < tally->least)
        tally->least = least;
    if (most > tally->most)
        tally->most = most;
    tally->entries += calls * entries, tally->trips += calls * trips;
}

/* A loop is entered, or begins a trip. It may be left by any jump, so only its next entry ends this one. */
__attribute__((weak)) void loopwright_turn(int id, int loop, int is_trip)
{
    struct loopwright_values *values = loopwright_values_of(id);
    long trips;
    if (!values)
        return;
    if (is_trip) {
        values->under_way[loop]++;
        return;
    }
    trips = values->under_way[loop] - 1;
    values->under_way[loop] = 1;
    if (trips < 0)
        return;
    loopwright_tally(id, loop, 1, trips, trips, trips);
    if (values->sampled[loop] < loopwright_dense_samples || (long)loopwright_below(values, loopwright_mean_gap) <= trips)
        loopwright_trips(id, loop, trips, trips + 1);
}
