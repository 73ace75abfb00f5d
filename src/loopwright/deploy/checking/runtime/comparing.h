/* How the variant's results differ from the original's. The program may have floating-point traps on. */

static const long double FLOAT_ROUNDING = 1e-4L, DOUBLE_ROUNDING = 1e-10L;

/* One range: before the call, after the variant, and after the original. */
struct images {
    const char *before, *variant, *original;
    size_t bytes;
    int real_size;
};

enum class { FINITE, INFINITE, NOT_A_NUMBER };

static enum class class_of(const char *place, int size)
{
    uint32_t narrow;
    uint64_t bits, infinity = size == 4 ? 0x7f800000 : 0x7ff0000000000000;
    if (size == 4)
        memcpy(&narrow, place, 4);
    else
        memcpy(&bits, place, 8);
    bits = size == 4 ? narrow & 0x7fffffff : bits << 1 >> 1;
    return bits < infinity ? FINITE : bits == infinity ? INFINITE : NOT_A_NUMBER;
}

static long double value_of(const char *place, int size)
{
    float narrow;
    double wide;
    if (class_of(place, size) == NOT_A_NUMBER)
        return __builtin_nanl("");
    if (size == 4)
        return *(float *)memcpy(&narrow, place, 4);
    return *(double *)memcpy(&wide, place, 8);
}

static long double larger(long double scale, const char *place, int size)
{
    long double magnitude = class_of(place, size) == FINITE ? __builtin_fabsl(value_of(place, size)) : 0;
    return magnitude > scale ? magnitude : scale;
}

/* Only elements that the call changed set the scale, since the others may hold anything. */
static struct difference of_reals(struct images images)
{
    struct difference found = {SAME};
    int size = images.real_size, digits = size == 4 ? 9 : 17;
    long double scale = 0, widest = -1;
    size_t where = 0;
    for (size_t at = 0; at + size <= images.bytes; at += size) {
        const char *ours = images.variant + at, *theirs = images.original + at;
        enum class our_class = class_of(ours, size), their_class = class_of(theirs, size);
        int differs = memcmp(ours, theirs, size) && (our_class != NOT_A_NUMBER || their_class != NOT_A_NUMBER);
        if (differs || memcmp(images.before + at, theirs, size))
            scale = larger(larger(scale, ours, size), theirs, size);
        if (!differs)
            continue;
        long double gap = __builtin_infl();
        if (our_class == FINITE && their_class == FINITE)
            gap = __builtin_fabsl(value_of(ours, size) - value_of(theirs, size));
        if (gap > widest) {
            widest = gap;
            where = at;
        }
    }
    if (widest < 0)
        return found;
    found.relative = scale > 0 ? widest / scale : widest;
    found.verdict = found.relative > (size == 4 ? FLOAT_ROUNDING : DOUBLE_ROUNDING) ? WRONG : ROUNDING;
    snprintf(found.example, sizeof found.example, "the variant has %.*Lg where the original has %.*Lg", digits,
             value_of(images.variant + where, size), digits, value_of(images.original + where, size));
    return found;
}

static struct difference of_bytes(struct images images)
{
    struct difference found = {WRONG, __builtin_infl()};
    size_t count = 0;
    for (size_t at = 0; at < images.bytes; at++)
        count += images.variant[at] != images.original[at];
    snprintf(found.example, sizeof found.example, "integers or other exact values differ, in %zu of %zu bytes", count,
             images.bytes);
    return found;
}

/* The range of one member of an array of structures also covers the others, and reads them as its own type. */
static int mixes_types(const struct ranges *ranges, struct range range)
{
    for (size_t k = 0; k < ranges->count; k++) {
        struct range other = ranges->items[k];
        if (other.real_size != range.real_size && other.first < range.end && range.first < other.end)
            return 1;
    }
    return 0;
}

/* The original's results are in their place. In an `exact` build, rounding explains nothing. */
static struct difference compare(const struct ranges *ranges, const char *before, const char *variant, int exact)
{
    struct difference worst = {SAME};
    for (size_t k = 0, at = 0; k < ranges->count; k++) {
        struct range range = ranges->items[k];
        struct images images = {
            before + at, variant + at, (const char *)range.first, range.end - range.first, range.real_size};
        at += images.bytes;
        if (!memcmp(images.variant, images.original, images.bytes))
            continue;
        struct difference found = range.real_size ? of_reals(images) : of_bytes(images);
        if (exact && found.verdict != SAME)
            found.verdict = WRONG;
        if (!exact && is_worse(&found, &worst) && mixes_types(ranges, range))
            found.verdict = UNCLEAR;
        if (is_worse(&found, &worst))
            worst = found;
    }
    return worst;
}
