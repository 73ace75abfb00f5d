/* What is said of a nest, at exit and as soon as it looks wrong. */

static const char *rank;
static char *report_file;

static const char *const WHY_NOT_COMPARED[FATES] = {
    [FAILED] = "the variant did not finish",
    [UNFORESEEN] = "they break what the variant assumes, so their writes are not known",
    [NO_ROOM] = "there was no memory, or no process, to spare",
    [AMONG_THREADS] = "other threads may have been at work",
    [SHARED] = "they write memory that other processes share",
};

static void prepare_report(void)
{
    static const char *const ranks[] = {
        "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"};
    const char *file = getenv("LOOPWRIGHT_CHECK_REPORT");
    char folder[PATH_MAX];
    for (size_t k = 0; !rank && k < sizeof ranks / sizeof *ranks; k++)
        rank = getenv(ranks[k]);
    /* The program may change its folder. */
    if (file && *file && asprintf(&report_file, "%s/%s", *file != '/' && getcwd(folder, sizeof folder) ? folder : "",
                                  file + (*file == '/')) < 0)
        report_file = NULL;
}

static const char *verdict_on(const struct nest *nest)
{
    const struct tally *tally = &nest->tally;
    if (tally->worst.verdict == WRONG)
        return nest->traits & EXACT || tally->fates[FAILED]
                   ? "WRONG"
                   : "looks WRONG, since the difference is too large for rounding";
    if (tally->worst.verdict == UNCLEAR)
        return "differs in structures of mixed types, where rounding cannot be told from an error";
    if (tally->worst.verdict == ROUNDING)
        return nest->traits & REASSOCIATED ? "looks like rounding, from sums that the variant regroups"
                                           : "looks like rounding, as from fused multiply-add";
    if (!tally->fates[COMPARED])
        return tally->calls ? "not checked" : "never ran";
    return nest->traits & HAS_GUARDS && !tally->guards_passed ? "not checked, since the guards never passed"
                                                              : "same results, bit for bit";
}

static void print_time(FILE *out, const char *name, long nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double time = nanoseconds;
    int unit = 0;
    for (; unit < 3 && time >= 999.5; unit++)
        time /= 1000;
    fprintf(out, "%s %.*f %s", name, time >= 100 ? 0 : time >= 10 ? 1 : 2, time, units[unit]);
}

static void print_difference(FILE *out, const struct nest *nest)
{
    const struct tally *tally = &nest->tally;
    fputs("  difference  ", out);
    if (tally->worst.verdict == SAME) {
        fputs("0\n", out);
        return;
    }
    if (tally->worst.relative < __builtin_infl())
        fprintf(out, "%.2Lg of the largest result, ", tally->worst.relative);
    fprintf(out, "in call %ld: %s\n", tally->worst_call, tally->worst.example);
    if (tally->worst.verdict > ROUNDING && !(nest->traits & (EXACT | REASSOCIATED)) && !tally->fates[FAILED])
        fputs("              to be sure, build with -fno-fast-math -ffp-contract=off, where the two must agree\n", out);
}

static void print_figures(FILE *out, const struct nest *nest)
{
    const struct tally *tally = &nest->tally;
    long compared = tally->fates[COMPARED], guarded = compared + tally->fates[UNFORESEEN];
    fprintf(out, "  compared    %ld of %ld calls\n", compared, tally->calls);
    for (int fate = FAILED; fate < FATES; fate++)
        if (tally->fates[fate])
            fprintf(out, "  left out    %ld of the sampled calls: %s\n", tally->fates[fate], WHY_NOT_COMPARED[fate]);
    if (compared || tally->fates[FAILED])
        print_difference(out, nest);
    if (!(nest->traits & HAS_GUARDS))
        fputs("  guards      the variant has none\n", out);
    else if (guarded)
        fprintf(out, "  guards      passed in %ld of %ld sampled calls\n", tally->guards_passed, guarded);
    if (compared) {
        print_time(out, "  time        original", tally->original_ns);
        print_time(out, ", variant", tally->variant_ns);
        fputs(", in the compared calls\n", out);
    }
}

/* In one write, so that the reports of several processes do not mix. */
static void report(const struct nest *nest, void (*details)(FILE *, const struct nest *))
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return;
    fprintf(out, "loopwright check%s%s: %s: %s\n", rank ? ", rank " : "", rank ? rank : "", nest->label,
            verdict_on(nest));
    if (nest->tally.calls)
        details(out, nest);
    fclose(out);
    int file = report_file ? open(report_file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (file < 0 || write(file, text, length) != (ssize_t)length) {
        if (report_file)
            dprintf(STDERR_FILENO, "loopwright check: cannot write %s: %m\n", report_file);
        dprintf(STDERR_FILENO, "%s", text);
    }
    if (file >= 0)
        close(file);
    free(text);
}
