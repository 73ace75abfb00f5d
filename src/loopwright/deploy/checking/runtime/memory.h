/* The memory that a call may write, and images of it. */

struct range {
    unsigned long first, end;
    int real_size;
};

struct ranges {
    struct range *items;
    size_t count, room, bytes;
    int is_incomplete;
};

static void add_range(struct ranges *ranges, struct range range)
{
    if (range.end <= range.first)
        return;
    if (ranges->count == ranges->room) {
        size_t room = 2 * ranges->room + 16;
        struct range *items = realloc(ranges->items, room * sizeof *items);
        if (!items) {
            ranges->is_incomplete = 1;
            return;
        }
        ranges->items = items;
        ranges->room = room;
    }
    ranges->items[ranges->count++] = range;
    ranges->bytes += range.end - range.first;
}

static void forget(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

/* A write under a condition may be listed where there is no memory. `is_shared`: other processes see some of it. */
static struct ranges writable_part(const struct ranges *listed, int *is_shared)
{
    struct ranges kept = {.is_incomplete = listed->is_incomplete};
    unsigned long first, end;
    char rights[5];
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return (struct ranges){.is_incomplete = 1};
    while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &first, &end, rights) == 3)
        for (size_t k = 0; rights[1] == 'w' && k < listed->count; k++) {
            struct range part = listed->items[k];
            part.first = part.first > first ? part.first : first;
            part.end = part.end < end ? part.end : end;
            *is_shared |= part.first < part.end && rights[3] == 's';
            add_range(&kept, part);
        }
    fclose(maps);
    return kept;
}

static void *mapped(size_t bytes, int sharing)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void save(const struct ranges *ranges, char *image)
{
    for (size_t k = 0; k < ranges->count; k++) {
        struct range range = ranges->items[k];
        image = mempcpy(image, (const void *)range.first, range.end - range.first);
    }
}

static void restore(const struct ranges *ranges, const char *image)
{
    for (size_t k = 0; k < ranges->count; k++) {
        struct range range = ranges->items[k];
        memcpy((void *)range.first, image, range.end - range.first);
        image += range.end - range.first;
    }
}
