/* A copy of the process, in which a variant cannot harm the program and no other thread writes. */

/* The copy waits until the program has run the original, and then has this long. */
enum { PATIENCE_SECONDS = 20, PATIENCE_FACTOR = 50 };

struct copy {
    pid_t id;
    int pipe[2];
};

static int is_copy;

static void vanish(void)
{
    _exit(0);
}

/* None of the program's handlers may run a second time, and none of its output be written twice. */
static void withdraw(const struct copy *copy, pid_t parent)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGALRM};
    unsigned seconds;
    sigset_t blocked;
    is_copy = 1;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    atexit(vanish);
    sigfillset(&blocked);
    for (size_t k = 0; k < sizeof fatal / sizeof *fatal; k++) {
        signal(fatal[k], SIG_DFL);
        sigdelset(&blocked, fatal[k]);
    }
    if (getppid() != parent || read(copy->pipe[0], &seconds, sizeof seconds) != sizeof seconds)
        vanish();
    for (int file = 0; file < 256; file++)
        if (file != STDERR_FILENO)
            close(file);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    alarm(seconds);
}

/* Returns in both processes, or else with 0. */
static int make_copy(struct copy *copy)
{
    pid_t parent = getpid();
    sigset_t all, before;
    if (pipe2(copy->pipe, O_CLOEXEC))
        return 0;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    copy->id = fork();
    if (!copy->id) {
        withdraw(copy, parent);
        return 1;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (copy->id < 0) {
        close(copy->pipe[0]);
        close(copy->pipe[1]);
    }
    return copy->id > 0;
}

/* Lets it run to its end. Returns the signal that ended it, or 0. */
static int await_copy(const struct copy *copy, long original_ns)
{
    unsigned seconds = PATIENCE_SECONDS + PATIENCE_FACTOR * original_ns / SECOND;
    int status = 0;
    if (write(copy->pipe[1], &seconds, sizeof seconds) != sizeof seconds)
        kill(copy->id, SIGKILL);
    close(copy->pipe[0]);
    close(copy->pipe[1]);
    while (waitpid(copy->id, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}
