/* Moves files and runs one command at a time for a tuner on another machine. connection.py holds the other side.

   Requests come on standard input: a letter, and then numbers of 8 bytes and texts that have their length in front.
   When the tuner goes away or falls silent, it kills what it has started and ends. Its shell then removes the folder. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, SILENT_SECONDS = 120, LOOK_EVERY = 25000000, SLICE = 4000000, OPEN_FOLDERS = 16 };
enum { RUNNING, ENDED, TOO_SLOW };

static volatile pid_t job;
static volatile long started, ended;
static volatile sig_atomic_t leaving;
static long pause_at, pause_length, first_error;
static const char *walk_from, *walk_to;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void rest(long nanoseconds)
{
    struct timespec time;
    time.tv_sec = nanoseconds / 1000000000, time.tv_nsec = nanoseconds % 1000000000;
    nanosleep(&time, 0);
}

/* A process group is not enough, since Ninja and mpirun give each of their children one. */
static int end_job(void)
{
    DIR *processes = job ? opendir("/proc") : 0;
    struct dirent *entry;
    int status = 0, pass;
    if (!job)
        return 0;
    kill(job, SIGKILL), kill(-job, SIGKILL);
    for (pass = 0; processes && pass < 2; pass++)
        for (rewinddir(processes); (entry = readdir(processes));)
            if (atoi(entry->d_name) > 0 && getsid(atoi(entry->d_name)) == job)
                kill(atoi(entry->d_name), SIGKILL);
    if (processes)
        closedir(processes);
    while (waitpid(job, &status, 0) < 0 && errno == EINTR) {}
    job = 0;
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static void leave(void)
{
    end_job();
    _exit(0);
}

static void on_signal(int number)
{
    if (number != SIGCHLD)
        leaving = 1;
    else if (!ended)
        ended = now();
}

static void *take(void *room, long bytes)
{
    long done = 0;
    while (done < bytes) {
        alarm(SILENT_SECONDS);
        if (leaving || !room)
            leave();
        done += fread((char *)room + done, 1, bytes - done, stdin);
        if (feof(stdin) || (ferror(stdin) && errno != EINTR))
            leave();
        clearerr(stdin);
    }
    return room;
}

static long number(void)
{
    long value;
    return *(long *)take(&value, sizeof value);
}

static char *text(void)
{
    long bytes = number();
    return (char *)take(calloc(bytes + 1, 1), bytes);
}

static char **texts(void)
{
    long count = number(), i;
    char **all = (char **)calloc(count + 1, sizeof *all);
    for (i = 0; i < count; i++)
        all[i] = text();
    return all;
}

static void drop(char **all)
{
    char **each;
    for (each = all; *each; each++)
        free(*each);
    free(all);
}

static void give(const void *data, long bytes)
{
    long done = 0;
    while (done < bytes) {
        long written = write(1, (const char *)data + done, bytes - done);
        alarm(SILENT_SECONDS);
        if (leaving || (written < 0 && errno != EINTR))
            leave();
        done += written > 0 ? written : 0;
    }
}

static void give_number(long value) { give(&value, sizeof value); }

static void give_text(const char *data, long bytes) { give_number(bytes), give(data, bytes); }

static void note(int has_failed)
{
    if (has_failed && !first_error)
        first_error = errno ? errno : ENOSPC;
}

static void make_parents(char *path)
{
    char *slash;
    for (slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        *slash = 0, mkdir(path, 0777), *slash = '/';
}

/* A path that ends in a slash is a folder. A file is made anew, since other names may lead to the old one. */
static void put(char *path)
{
    long mode = number(), time = number(), size = number(), pieces = number();
    struct timespec times[2];
    int file;
    make_parents(path);
    if (path[strlen(path) - 1] == '/')
        return;
    unlink(path);
    note((file = open(path, O_WRONLY | O_CREAT, mode)) < 0 || ftruncate(file, size));
    while (pieces--) {
        long offset = number(), bytes = number();
        void *data = take(malloc(bytes), bytes);
        note(pwrite(file, data, bytes, offset) != bytes);
        free(data);
    }
    times[0].tv_sec = time / 1000000000, times[0].tv_nsec = time % 1000000000, times[1] = times[0];
    if (time)
        futimens(file, times);
    close(file);
}

/* Holes and zeros stay behind. */
static void give_content(const char *path, long size)
{
    static char piece[16 * PAGE], zeros[sizeof piece];
    int file = open(path, O_RDONLY);
    long offset = 0, bytes;
    note(file < 0);
    for (; offset < size; offset += bytes) {
        long data = lseek(file, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        offset = data < 0 ? offset : data;
        if ((bytes = pread(file, piece, sizeof piece, offset)) <= 0)
            break;
        if (memcmp(piece, zeros, bytes))
            give_number(offset), give_text(piece, bytes);
    }
    give_number(-1);
    close(file);
}

static int give_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind, (void)place;
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) {
        give_text(path, strlen(path)), give_number(status->st_mode), give_number(status->st_size);
        give_number(status->st_ctim.tv_sec * 1000000000L + status->st_ctim.tv_nsec);
        give_number(status->st_mtim.tv_sec * 1000000000L + status->st_mtim.tv_nsec);
    }
    return 0;
}

static int give_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (S_ISREG(status->st_mode))
        give_entry(path, status, kind, place), give_content(path, status->st_size);
    return 0;
}

static int link_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    char *other = (char *)malloc(strlen(walk_to) + strlen(path) + 2);
    (void)status, (void)place;
    sprintf(other, "%s%s%s", walk_to, path + strlen(walk_from), kind == FTW_D ? "/" : "");
    make_parents(other);
    note(kind == FTW_F && link(path, other));
    free(other);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void become(const char *folder, char **streams, char **variables, char **command)
{
    int each;
    setsid();
    for (each = 1; each < 32; each++)
        signal(each, SIG_DFL);
    dup2(open(streams[0], O_RDONLY | O_CLOEXEC), 0);
    for (each = 1; each < 3; each++)
        make_parents(streams[each]), dup2(open(streams[each], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), each);
    while (*variables)
        putenv(*variables++);
    if (!chdir(folder))
        execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

static void start(const char *folder)
{
    char **streams = texts(), **variables = texts(), **command = texts();
    pause_at = number(), pause_length = number();
    end_job();
    ended = 0, started = now();
    if (!(job = fork()))
        become(folder, streams, variables, command);
    note(job < 0);
    job = job < 0 ? 0 : job;
    drop(streams), drop(variables), drop(command);
}

/* At each offset lie the time that a region has taken, and when its present call began. */
static int is_too_slow(const char *board, long limit, const long *offsets, long count)
{
    int file = count ? open(board, O_RDONLY) : -1, found = 0;
    long time = now(), pair[2];
    while (file >= 0 && count--)
        if (pread(file, pair, sizeof pair, offsets[count]) == sizeof pair)
            found |= pair[0] + (pair[1] && pair[1] < time ? time - pair[1] : 0) > limit;
    close(file);
    return found;
}

/* So that the times which a program prints differ from those of other runs. */
static void stutter(void)
{
    rest(SLICE), kill(-job, SIGSTOP), rest(SLICE);
    if (pause_at >= 0 && now() - started >= pause_at)
        rest(pause_length), pause_at = -1;
    kill(-job, SIGCONT);
}

static void await(const char *board)
{
    long until = now() + number(), limit = number(), count = number(), state = RUNNING;
    long *offsets = (long *)take(malloc((count + 1) * sizeof *offsets), count * sizeof *offsets);
    while (job && !ended && !leaving && state == RUNNING && now() < until) {
        pause_length ? stutter() : rest(LOOK_EVERY);
        state = is_too_slow(board, limit, offsets, count) ? TOO_SLOW : RUNNING;
    }
    state = ended || !job ? ENDED : state;
    give_number(state), give_number(started), give_number((ended ? ended : now()) - started);
    give_number(state == RUNNING ? 0 : end_job());
    free(offsets);
}

int main(void)
{
    static const int signals[] = {SIGCHLD, SIGALRM, SIGHUP, SIGTERM, SIGPIPE};
    struct sigaction action;
    unsigned i;
    memset(&action, 0, sizeof action);
    action.sa_handler = on_signal, action.sa_flags = SA_NOCLDSTOP;
    for (i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, 0);
    for (;;) {
        char letter, *first, *second;
        take(&letter, 1);
        first = text();
        switch (letter) {
        case 'P': put(first); break;
        case 'S': start(first); break;
        case 'W': await(first); break;
        case 'K': end_job(); break;
        case 'L': case 'F': nftw(first, letter == 'L' ? give_entry : give_file, OPEN_FOLDERS, FTW_PHYS), give_number(0); break;
        case 'H': walk_from = first, walk_to = second = text(), nftw(first, link_entry, OPEN_FOLDERS, FTW_PHYS), free(second); break;
        case 'Y': second = text(), unlink(first), note(symlink(second, first)), free(second); break;
        case 'R': nftw(first, remove_entry, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH); break;
        default: give_number(first_error), give(first, strlen(first)), first_error = 0;
        }
        free(first);
    }
}
